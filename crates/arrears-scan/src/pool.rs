//! A reader for each thread, so that what it has learnt lasts from one chunk to the next.

use std::sync::Mutex;
use std::thread::{self, ThreadId};

use foldhash::HashMap;

use crate::pipeline::lock;

/// A reader never changes threads: its small allocations would then share cache lines with those of its first thread.
pub struct Pool<T>(Mutex<HashMap<ThreadId, T>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Pool<T> {
    pub fn with<R>(&self, new: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let thread = thread::current().id();
        let idle = lock(&self.0).remove(&thread);
        let mut reader = idle.unwrap_or_else(new);
        let outcome = work(&mut reader);
        lock(&self.0).insert(thread, reader);
        outcome
    }
}
