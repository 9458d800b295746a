//! What each watermark delay would drop.
//!
//! An engine is a definition of the front F. At delay D a record is late when its event time is below F − D, and
//! dropped when its window ends at or below F − D. F does not depend on D, so one pass yields the whole curve.

mod counted;
mod counts;
mod curve;
mod engine;
mod flink;
mod holds;
mod ladder;
mod least;
mod pricing;
mod setting;
mod spark;
mod waiter;

pub use curve::{Curve, Nine};
pub use engine::{Basis, Engine, Missing};
pub use holds::{Held, Holder, MAX_HELD};
pub use ladder::ROUND_WAITS;
pub use pricing::{Choice, MaxLoss, Miss, Misses, Point, Pricing, Question, Separately};
pub use setting::Setting;
pub use waiter::Waiter;

use super::TIMES;
use crate::time::Micros;

/// A front that no record is behind.
const NEVER: Micros = *TIMES.start() - 1;
