//! What every JSON output shares.

use arrears_core::time::{MILLISECOND, Micros};
use serde::{Serialize, Serializer};

/// A duration, written as milliseconds: a whole number unless it has a fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Millis(pub Micros);

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 % MILLISECOND == 0 {
            serializer.serialize_i64(self.0 / MILLISECOND)
        } else {
            serializer.serialize_f64(self.0 as f64 / MILLISECOND as f64)
        }
    }
}
