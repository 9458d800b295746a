//! What a simulated group is like, and what befalls it. Times count from the beginning of the simulation.

use std::ops::Range;

use crate::lag::Retention;
use crate::time::{Micros, SECOND, WEEK};

/// One group and its topic.
#[derive(Debug, Clone)]
pub struct Script {
    /// The group's name.
    pub group: String,
    /// The topic's name.
    pub topic: String,
    /// The mean records a second that each partition gets.
    pub arrival: Vec<f64>,
    /// Whether they come in bursts.
    pub bursts: Option<Bursts>,
    /// The share by which arrival and handling vary from second to second, beside the chance of each arrival.
    pub noise: f64,
    /// The age of the backlog at the beginning.
    pub backlog: Micros,
    /// When records are deleted.
    pub retention: Retention,
    /// The kind of reader.
    pub readers: Readers,
    /// How many there are at the beginning.
    pub members: usize,
    /// The most records a second that each handles.
    pub member_rate: f64,
    /// The most that all handle together.
    pub downstream_rate: f64,
    /// How many records a member takes from one partition before it turns to the next, if it does not mix them.
    pub turn: Option<f64>,
    /// The time between a member's commits.
    pub rhythm: Micros,
    /// Faults, and when each lasts.
    pub faults: Vec<(Range<Micros>, Fault)>,
    /// Things that happen at one moment.
    pub incidents: Vec<(Micros, Incident)>,
}

impl Script {
    /// A healthy group: two members with room to spare, on four partitions of 100 records a second each.
    pub fn new(group: &str, topic: &str) -> Self {
        Self {
            group: group.to_owned(),
            topic: topic.to_owned(),
            arrival: vec![100.0; 4],
            bursts: None,
            noise: 0.1,
            backlog: 0,
            retention: Retention { time: Some(WEEK), ..Retention::default() },
            readers: Readers::Eager,
            members: 2,
            member_rate: 600.0,
            downstream_rate: f64::INFINITY,
            turn: None,
            rhythm: SECOND,
            faults: Vec::new(),
            incidents: Vec::new(),
        }
    }
}

/// All of a period's records arrive at its start.
#[derive(Debug, Clone, Copy)]
pub struct Bursts {
    /// The time from one burst to the next.
    pub period: Micros,
    /// How long each lasts.
    pub length: Micros,
}

/// How readers get their work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    /// A rebalance stops everyone and hides the owners, and a member that rejoins has a new id.
    Eager,
    /// A rebalance stops only what moves, the group has an epoch, and a member keeps its id.
    Incremental,
    /// They assign themselves partitions and never join.
    Hidden,
    /// They compete for records, and acknowledge each.
    Competing,
}

/// Something that is wrong for a while.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// Members handle only this many records a second each.
    Slow(f64),
    /// Nothing gets past the next record of the first so many partitions.
    Stuck(usize),
    /// Every member has shut down.
    Stopped,
    /// Members hold work without finishing it, are evicted, and rejoin.
    Evictions {
        /// How long they may hold it.
        deadline: Micros,
        /// How long they are then away.
        away: Micros,
    },
    /// A transaction is open on the first partition.
    OpenTransaction,
    /// One record of the first partition fails at every delivery.
    Poison,
    /// The broker does not show the group.
    Blind,
}

/// Something that happens at one moment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Incident {
    /// A member commits, leaves, and is replaced after this long.
    Restart(usize, Micros),
    /// A member dies, keeps its partitions until its session ends, and is then replaced.
    Crash(usize),
    /// This many members are added.
    Grow(usize),
    /// Every position is moved to the end.
    Skip,
    /// Every position is moved back by this many records.
    Rewind(u32),
    /// The positions are discarded. Readers resume at the end, or else at the start.
    Expire {
        /// Whether their start-from rule is the newest record.
        to_latest: bool,
    },
    /// The topic is deleted and made again.
    Recreate,
}
