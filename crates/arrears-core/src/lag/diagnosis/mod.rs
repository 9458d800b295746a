//! Why each group is behind and what happens next, as a pure function of a history and its latest snapshot.

mod advice;
mod age;
mod capacity;
mod competing;
mod evidence;
mod forecast;
mod judge;
mod partitions;
mod terms;
mod trend;
mod verdict;

use std::cmp::Reverse;
use std::sync::LazyLock;

pub use advice::{Advice, Lever, Remedy, Step};
pub(super) use age::correct;
pub use capacity::{Capacity, Wall};
pub use forecast::{Expiry, Forecast, Limit, Loss};
pub use verdict::{Finding, Ground, Rates, Shape, Verdict};

use super::{
    Basis, Cause, Figure, Group, GroupHistory, GroupReading, History, Partition, Reading, Sharing, Snapshot, State,
    Work,
};
use crate::policy::Policy;
use crate::time::{HOUR, Micros};

/// How far back "lately" reaches.
const LATELY: Micros = HOUR;

/// Every group of a snapshot, the most urgent first.
#[derive(Debug, Clone)]
pub struct Diagnosis<'a> {
    /// The latest poll.
    pub snapshot: &'a Snapshot,
    /// Those that need attention, by how soon they lose records and then by verdict and age; then the rest.
    pub groups: Vec<GroupDiagnosis<'a>>,
    /// Groups that the broker has lately stopped listing. They have no verdict, since they may have been deleted.
    pub vanished: Vec<(&'a str, &'a GroupHistory)>,
}

impl<'a> Diagnosis<'a> {
    /// Diagnoses `snapshot`, which must be the last that `history` recorded.
    pub fn new(history: &'a History, snapshot: &'a Snapshot, policy: &'a Policy) -> Self {
        static UNSEEN: LazyLock<GroupHistory> = LazyLock::new(GroupHistory::default);
        let diagnose = |group: &'a Group| {
            let history = history.group(&group.name).unwrap_or(&UNSEEN);
            GroupDiagnosis::new(group, history, snapshot, policy)
        };
        let mut groups: Vec<_> = snapshot.groups.iter().map(diagnose).collect();
        groups.sort_by_cached_key(|group| Reverse(group.urgency()));
        let is_recent = |at: Micros| snapshot.taken_at - at < LATELY;
        let vanished = history.groups().filter(|(_, group)| group.vanished_at().is_some_and(is_recent)).collect();
        Self { snapshot, groups, vanished }
    }

    /// Whether any group needs attention.
    pub fn needs_attention(&self) -> bool {
        self.groups.iter().any(|group| group.needs_attention)
    }

    /// Whether the broker hid something that could need attention.
    pub fn is_partly_blind(&self) -> bool {
        !self.snapshot.blind_spots.is_empty() || self.groups.iter().any(GroupDiagnosis::is_partly_blind)
    }
}

/// Members that keep leaving and coming back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Churn {
    /// How many times in a row, as far as polls could see.
    pub cycles: usize,
    /// The mean time from one to the next.
    pub period: Micros,
    /// The share of that time spent rebalancing or without members.
    pub unsettled: f64,
    /// The share of it that the loop costs: the same, or more where work was held and never committed.
    pub time_lost: f64,
}

impl Churn {
    fn new(history: &GroupHistory, now: Micros) -> Option<Self> {
        let [first, .., last] = history.roster.cycles[..] else { return None };
        let cycles = history.roster.cycles.len();
        let unsettled = (history.roster.unsettled - first.unsettled) as f64 / (now - first.at).max(1) as f64;
        Some(Self { cycles, period: (last.at - first.at) / (cycles as Micros - 1), unsettled, time_lost: unsettled })
    }

    fn with_time_lost(self, findings: &[Finding]) -> Self {
        let span = (self.period * (self.cycles as Micros - 1)).max(1);
        let caught = findings.iter().filter(|finding| finding.ground == Ground::Cycling);
        let wasted: f64 = caught.map(|finding| (finding.parked as f64 / span as f64).min(1.0)).sum();
        Self { time_lost: self.unsettled.max(wasted / findings.len().max(1) as f64), ..self }
    }
}

/// The diagnosis of one group.
#[derive(Debug, Clone)]
pub struct GroupDiagnosis<'a> {
    /// Its figures, with ages corrected by the history.
    pub reading: GroupReading<'a>,
    /// Its marks and events.
    pub history: &'a GroupHistory,
    /// A finding for each partition of the reading, in the same order.
    pub findings: Vec<Finding>,
    /// The place of the partition that gives the group its verdict.
    pub worst: Option<usize>,
    /// What the group's verdict rests on.
    pub ground: Ground,
    /// The age limit that its oldest record is over, if it is over one.
    pub exceeded: Option<Micros>,
    /// Whether the verdict is a fault, an age is over its limit, or records or the position are being lost.
    pub needs_attention: bool,
    /// How long it has been watched.
    pub watched: Micros,
    /// The longest time between commits that is normal for it.
    pub rhythm: Option<Micros>,
    /// How its members share the work.
    pub sharing: Option<Sharing>,
    /// The sum of its partitions' rates, if all are known.
    pub rates: Option<Rates>,
    /// What happens next.
    pub forecast: Forecast,
    /// Its members against its work, if it has any.
    pub capacity: Option<Capacity>,
    /// The loop that it is in.
    pub churn: Option<Churn>,
    policy: &'a Policy,
}

impl<'a> GroupDiagnosis<'a> {
    fn new(group: &'a Group, history: &'a GroupHistory, snapshot: &Snapshot, policy: &'a Policy) -> Self {
        let now = snapshot.taken_at;
        let churn = Churn::new(history, now);
        let lifetime = |partition: &Partition| {
            policy.position_lifetime(&partition.topic, &group.name).or(snapshot.position_lifetime)
        };
        let (reading, findings) = partitions::diagnose(group, history, snapshot, churn, policy, &lifetime);
        let worst = worst(&reading.partitions, &findings);
        let ground = match (worst, &group.cursors) {
            (Some(worst), _) => findings[worst].ground,
            (None, Err(unknown)) if unknown.cause != Cause::NoPosition => Ground::Blind,
            // A group that is evicted before its first commit shows no partitions between members.
            (None, _) if churn.is_some_and(|churn| churn.cycles >= 3) => Ground::Cycling,
            (None, _) => Ground::NoPosition,
        };
        let over_limit = |reading: &Reading<'_>| {
            let (age, limit) = (reading.surely_oldest()?, policy.max_age(&reading.cursor.partition.topic, &group.name));
            (age > limit).then_some((age, limit))
        };
        let exceeded = reading.partitions.iter().filter_map(over_limit).max().map(|(_, limit)| limit);
        let forecast = Forecast::of_group(&findings);
        let is_expiring = reading.partitions.iter().zip(&findings).any(|(reading, finding)| {
            let soon = || match reading.cursor.tally {
                Some(_) => Some(LATELY),
                None => lifetime(&reading.cursor.partition).map(|all| all / 4),
            };
            finding.forecast.expiry.is_some_and(|due| Some(due.latest) < soon())
        });
        let is_passed_by = |reading: &Reading<'_>| reading.cursor.tally.as_ref().is_some_and(|tally| tally.is_past_end);
        let is_losing = reading.lost.figure.value() > Some(0)
            || forecast.loss.is_some_and(|loss| loss.after < LATELY)
            || reading.partitions.iter().any(is_passed_by);
        let add = |sum: Rates, finding: &Finding| {
            finding.rates.map(|rates| Rates { arrival: sum.arrival + rates.arrival, drain: sum.drain + rates.drain })
        };
        Self {
            needs_attention: ground.verdict().is_fault() || exceeded.is_some() || is_losing || is_expiring,
            watched: history.marks().first().map_or(0, |first| now - first.at),
            rhythm: history.rhythm.period(),
            sharing: history.roster.sharing,
            rates: findings.iter().try_fold(Rates::default(), add).filter(|_| !findings.is_empty()),
            capacity: Capacity::new(&reading, &findings, history),
            churn: churn.filter(|_| ground == Ground::Cycling).map(|churn| churn.with_time_lost(&findings)),
            reading,
            history,
            findings,
            worst,
            ground,
            exceeded,
            forecast,
            policy,
        }
    }

    /// The verdict of its worst partition.
    pub fn verdict(&self) -> Verdict {
        self.ground.verdict()
    }

    /// The partition that gives the group its verdict.
    pub fn culprit(&self) -> Option<(&Reading<'a>, &Finding)> {
        self.worst.map(|place| (&self.reading.partitions[place], &self.findings[place]))
    }

    /// The shape of that partition's lag.
    pub fn shape(&self) -> Option<Shape> {
        self.culprit()?.1.shape()
    }

    /// What has become of records in about the last hour.
    pub fn recent_work(&self) -> Work {
        let marks = self.history.marks();
        let before = marks.last().and_then(|last| marks.iter().rfind(|mark| last.at - mark.at > LATELY));
        self.history.work().since(before.map_or_else(Work::default, |mark| mark.work))
    }

    /// Whether the broker hid its positions or some of its partitions.
    pub fn is_partly_blind(&self) -> bool {
        self.ground == Ground::Blind || self.findings.iter().any(|finding| finding.ground == Ground::Blind)
    }

    /// Whether a record may have waited for longer than its figures say, so that no age limit can be said to be kept.
    pub fn may_be_older(&self) -> bool {
        // Where records in flight are not told apart, a history can only ever give a lower bound.
        let can_tell = |reading: &&Reading<'_>| reading.cursor.tally.is_none() || reading.in_flight.is_some();
        let mut placed =
            self.reading.partitions.iter().filter(can_tell).filter(|reading| reading.state != State::NoPosition);
        placed.any(|reading| matches!(reading.age, Figure::Unknown(_) | Figure::Known(_, Basis::AtLeast)))
    }

    /// A sort key, greatest for the most urgent.
    pub fn urgency(&self) -> impl Ord + use<> {
        // A deadline that is days away should not outrank a fault.
        let deadline = self.forecast.loss.map(|loss| loss.after).filter(|after| *after < 6 * HOUR);
        let age = self.reading.oldest();
        (
            self.needs_attention,
            deadline.map(Reverse),
            self.verdict().is_fault(),
            self.exceeded.and(age),
            self.verdict(),
            age,
        )
    }
}

/// The place of the partition with the most pressing verdict, and among those the oldest record.
fn worst(readings: &[Reading<'_>], findings: &[Finding]) -> Option<usize> {
    let weight = |place: &usize| {
        let (reading, finding) = (&readings[*place], &findings[*place]);
        // Many readers never commit in a partition that has had no record since they started.
        let is_dormant = reading.state == State::NoPosition
            && finding.ground == Ground::NoPosition
            && finding.rates.is_some_and(|rates| rates.arrival == 0.0);
        (!is_dormant, finding.verdict(), !finding.ground.is_likely(), reading.oldest(), Reverse(*place))
    };
    (0..findings.len()).max_by_key(weight)
}
