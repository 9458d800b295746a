//! Long work, off the caller's thread. Python handles signals only on its main thread, which so stays free for Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use arrears_scan::Interrupt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::messages::refused;

/// How often signals are looked for. Each look takes the GIL.
pub const PULSE: Duration = Duration::from_millis(50);
/// Work that is blocked in a read cannot stop. After this long it is left to end by itself.
const GRACE: Duration = Duration::from_millis(500);

/// Runs `work` on another thread, and `feed` on this one, both without the GIL. An error from `feed` or from a signal
/// handler raises `interrupt`.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    interrupt: &Interrupt,
    feed: impl FnOnce() -> PyResult<()> + Send,
    work: impl FnOnce() -> arrears_scan::Result<T> + Send + 'static,
) -> PyResult<T> {
    py.detach(|| {
        let (done, outcome) = mpsc::channel();
        thread::Builder::new().spawn(move || _ = done.send(catch_unwind(AssertUnwindSafe(work))))?;
        let outcome = feed().and_then(|()| wait_for(&outcome)).inspect_err(|_| {
            interrupt.raise();
            let _ = outcome.recv_timeout(GRACE);
        })?;
        outcome
            .map_err(|panic| fault(panic.downcast_ref::<String>().map_or("a thread panicked", String::as_str)))?
            .map_err(refused)
    })
}

fn wait_for<T>(outcome: &Receiver<T>) -> PyResult<T> {
    loop {
        match outcome.recv_timeout(PULSE) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Timeout) => check_signals()?,
            Err(RecvTimeoutError::Disconnected) => return Err(fault("a thread ended early")),
        }
    }
}

/// Runs Python's signal handlers, from a thread that has let go of the GIL.
pub fn check_signals() -> PyResult<()> {
    Python::attach(|py| py.check_signals())
}

fn fault(cause: &str) -> PyErr {
    PyRuntimeError::new_err(format!("this is a fault in arrears: {cause}"))
}
