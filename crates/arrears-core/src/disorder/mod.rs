//! How far out of order a source delivers. Nothing here takes a "now", so a reader that is an hour behind gets the
//! same answer as one that is caught up.

mod breakdown;
mod calendar;
mod chance;
mod dictionary;
mod drift;
mod file_order;
mod findings;
mod fronts;
mod future;
mod histogram;
mod merge;
mod method;
mod populations;
mod profile;
mod profiler;
mod recent;
mod records;
mod timeline;
pub mod wait;

pub use breakdown::{Breakdown, MAX_VALUES, OVERFLOW, Segment};
pub use calendar::WEEKDAYS;
pub use chance::Share;
pub use dictionary::{Dictionary, Texts};
pub use drift::{Change, Comparison, Fate, SegmentChange, Shift, Tolerance, WaitChange};
pub use file_order::{FileOrderCheck, NotArrivalOrder};
pub use findings::{Finding, FindingKind};
pub use fronts::Fronts;
pub use future::FutureDated;
pub use histogram::{Bucket, Histogram, Percentile, Summary};
pub use method::{Method, MethodDiffers, Order};
pub use populations::{Cause, Population};
pub use profile::{Implausible, PLAUSIBLE, Profile, Skipped, Span};
pub use profiler::Profiler;
pub use recent::Recent;
pub use records::{Labels, Measure, NONE, Names, Records, TIMES, extremes, value_name};
pub use timeline::Timeline;
