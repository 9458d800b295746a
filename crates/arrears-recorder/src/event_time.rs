//! An event time that carries its unit.

use std::time::{Duration, SystemTime};

use arrears_core::time::{MILLISECOND, Micros};

/// When a record's event happened, as its producer stamped it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventTime(pub(crate) Micros);

impl EventTime {
    /// Milliseconds since the Unix epoch, as in a Kafka record.
    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(MILLISECOND))
    }

    /// Microseconds since the Unix epoch.
    #[inline]
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }
}

impl From<SystemTime> for EventTime {
    fn from(time: SystemTime) -> Self {
        let micros = |length: Duration| Micros::try_from(length.as_micros()).unwrap_or(Micros::MAX);
        Self(time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|before| -micros(before.duration()), micros))
    }
}
