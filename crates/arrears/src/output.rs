//! Results go to stdout; progress and notes go to stderr.

use std::fmt;
use std::io::{self, Write};

use arrears_core::words;
use serde::Serialize;

/// Stdout did not take the result. A type of its own, so that a broker's broken pipe is not mistaken for it.
#[derive(Debug)]
struct Unwritten(io::Error);

impl fmt::Display for Unwritten {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cannot write the result: {}", self.0)
    }
}

impl std::error::Error for Unwritten {}

/// Drops the error of a reader that left early, as `head` does, so that the command still ends in its own exit code.
pub fn even_if_unread(outcome: anyhow::Result<()>) -> anyhow::Result<()> {
    outcome.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Unwritten>().is_some_and(|unwritten| unwritten.0.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes a result for a person.
pub fn text(result: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    Ok(stdout.write_all(result.as_bytes()).and_then(|()| stdout.flush()).map_err(Unwritten)?)
}

/// Writes a result for a program.
pub fn json(result: &impl Serialize) -> anyhow::Result<()> {
    text(&(serde_json::to_string_pretty(result)? + "\n"))
}

/// Writes a note or an error. It may quote a library that quotes the input, so it is made printable here.
pub fn note(message: &str) {
    for line in message.lines() {
        // With stderr gone there is nowhere left to report that.
        let _ = writeln!(io::stderr(), "{}", words::printable(line));
    }
}
