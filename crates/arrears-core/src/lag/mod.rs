//! How far behind a group is, and why.
//!
//! A broker fills in a [`Snapshot`], which holds only what it said. A [`Report`] is the arithmetic on that.
//! A [`History`] is a bounded record of many snapshots, and a [`Diagnosis`] is a pure function of it and the latest one.

mod arrival;
mod diagnosis;
mod figure;
mod history;
mod reading;
mod report;
mod snapshot;
mod tally;
#[cfg(test)]
mod tests;

pub use arrival::{Arrival, is_credible};
pub use diagnosis::{
    Advice, Capacity, Churn, Diagnosis, Expiry, Finding, Forecast, Ground, GroupDiagnosis, Lever, Limit, Loss, Rates,
    Remedy, Shape, Step, Verdict, Wall,
};
pub use figure::{Basis, Cause, Figure, Total, Unknown};
pub use history::{Change, Departure, Event, GroupHistory, History, Jump, Mark, Work};
pub use reading::{Reading, State};
pub use report::{GroupReading, InFlight, Report, Standing};
pub use snapshot::{
    Cursor, Group, GroupState, Log, Member, Membership, Partition, Position, Retention, Sample, Sharing, Snapshot,
    Waiting,
};
pub use tally::{Abandoned, Counters, Dialect, Readership, Records, Redelivery, Tally, Window};
