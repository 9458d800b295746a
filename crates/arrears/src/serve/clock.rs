//! The wall clock, which stamps and stored times are on, and which may be set at any moment.

use std::time::Instant;

use arrears_core::time::{Micros, SECOND};

/// Less than this may be a thread that was held up between reading one clock and the other.
const LEAST_JUMP: Micros = SECOND;

pub fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

/// Notices when the wall clock is set. A machine that has slept looks like one whose clock was set forward.
pub struct Clock {
    steady: Instant,
    wall: Micros,
}

impl Clock {
    pub fn new() -> Self {
        Self { steady: Instant::now(), wall: now() }
    }

    /// How far it has been set forward since the last call, or zero.
    pub fn jump(&mut self) -> Micros {
        let before = std::mem::replace(self, Self::new());
        let jump = self.wall - before.wall - (self.steady - before.steady).as_micros() as Micros;
        if jump.abs() < LEAST_JUMP { 0 } else { jump }
    }
}
