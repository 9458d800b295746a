//! How far behind a group is, and why.
//!
//! A broker fills in a [`Snapshot`], which holds only what it said. A [`Report`] is the arithmetic on that.

mod arrival;
mod figure;
mod reading;
mod report;
mod snapshot;
#[cfg(test)]
mod tests;

pub use arrival::{Arrival, is_credible};
pub use figure::{Basis, Cause, Figure, Total, Unknown};
pub use reading::{Reading, State};
pub use report::{GroupReading, Report, Standing};
pub use snapshot::{
    Cursor, Group, GroupState, Log, Member, Membership, Partition, Position, Sample, Snapshot, Waiting,
};
