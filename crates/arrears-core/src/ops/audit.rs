//! Which settings will lose data in the next incident?

use std::collections::BTreeMap;

use super::{Hazard, Journal};
use crate::lag::{Cause, Diagnosis, GroupDiagnosis, Partition};
use crate::policy::{Policy, StartFrom, Terms};
use crate::time::{MINUTE, Micros};
use crate::words::{counted, duration, instant, printable};

/// What is audited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// A position is about to expire.
    PositionExpiring,
    /// Records are set aside past their deadline.
    SetAsideOverdue,
    /// Retention comes before a set-aside's deadline.
    SetAsideAfterRetention,
    /// Records are given up after so many deliveries, and go nowhere.
    DeliveryLimit,
    /// A full queue drops its oldest records.
    DropHead,
    /// Records that wait too long are dropped.
    RecordExpiry,
    /// A queue is deleted with its records.
    QueueExpiry,
    /// The broker keeps records only in memory, or may evict them.
    Volatile,
    /// A position can expire while its records are still there.
    PositionLifetime,
    /// A group has more members than it has partitions.
    IdleMembers,
    /// A stream has no owner or no loss class.
    Unclassified,
    /// Part of the cluster could not be read.
    Visibility,
}

/// A check that did not pass.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flaw {
    /// Which.
    pub check: Check,
    /// Whether it could not be made, rather than failed.
    pub is_unknown: bool,
    /// The topic, unless it is about a whole group or cluster.
    pub topic: Option<String>,
    /// What is wrong.
    pub problem: String,
    /// What to do.
    pub fix: String,
}

/// Every flaw, the most pressing kind first, with the groups that have it.
#[derive(Debug, Clone, Default)]
pub struct Audit {
    /// The flaws.
    pub flaws: BTreeMap<Flaw, Vec<String>>,
    /// The groups that read each topic.
    pub streams: BTreeMap<String, Vec<String>>,
    /// The topics of the policy's rules that match nothing here. That is no flaw, since they may be another cluster's.
    pub unused_rules: Vec<String>,
}

pub(super) fn flaw(check: Check, topic: Option<&str>, problem: impl Into<String>, fix: impl Into<String>) -> Flaw {
    Flaw { check, is_unknown: false, topic: topic.map(str::to_owned), problem: problem.into(), fix: fix.into() }
}

fn unknown(check: Check, topic: Option<&str>, problem: impl Into<String>, fix: &str) -> Flaw {
    Flaw { is_unknown: true, ..flaw(check, topic, problem, fix) }
}

fn hidden(reason: &str) -> Flaw {
    unknown(Check::Visibility, None, printable(reason), "Mend that, and check again.")
}

impl Audit {
    /// Audits the groups of `diagnosis`, whose snapshot was taken with lifetimes.
    pub fn new(diagnosis: &Diagnosis<'_>, policy: &Policy) -> Self {
        let mut audit = Self::default();
        audit.flaws.extend(diagnosis.snapshot.blind_spots.iter().map(|spot| (hidden(&spot.reason), Vec::new())));
        for group in &diagnosis.groups {
            let (name, cursors) = (&group.reading.group.name, &group.reading.group.cursors);
            let unread = cursors.as_ref().err().or(group.reading.group.membership.as_ref().err());
            let unread =
                unread.filter(|unknown| unknown.cause != Cause::NoPosition).map(|unknown| hidden(&unknown.reason));
            audit.add(name, unread.into_iter().chain(idle_members(group)));
            audit.add(name, expiring(group, diagnosis.snapshot.position_lifetime, policy));
            for cursors in
                cursors.as_deref().unwrap_or_default().chunk_by(|one, next| one.partition.topic == next.partition.topic)
            {
                let partition = cursors
                    .iter()
                    .map(|cursor| &*cursor.partition)
                    .max_by_key(|partition| partition.retention.is_some());
                let Some(partition) = partition else { continue };
                let terms = policy.terms(&partition.topic, name);
                // Where each record is acknowledged, the group's own settings say how long it lasts.
                let is_positioned = cursors.iter().all(|cursor| cursor.tally.is_none());
                audit.add(
                    name,
                    lifetime(partition, diagnosis.snapshot.position_lifetime, &terms).filter(|_| is_positioned),
                );
                audit.add(name, unclassified(&partition.topic, &terms));
                audit.streams.entry(partition.topic.to_string()).or_default().push(name.to_string());
            }
        }
        audit
    }

    /// Adds the records that are set aside on `cluster`, for the groups and topics that `is_selected`.
    pub fn add_set_aside(
        &mut self,
        journal: &Journal,
        cluster: Option<&str>,
        diagnosis: &Diagnosis<'_>,
        is_selected: impl Fn(&str, &str) -> bool,
    ) {
        let cursors = || diagnosis.snapshot.groups.iter().flat_map(|group| group.cursors.iter().flatten());
        for (operation, owner, deadline) in
            journal.set_aside().filter(|(operation, ..)| operation.plan.cluster.as_deref() == cluster)
        {
            let (number, group) = (operation.number, &operation.plan.request.group);
            let Some(topic) = operation.plan.topics().pop().filter(|topic| is_selected(group, topic)) else { continue };
            let retention = cursors()
                .filter(|cursor| *cursor.partition.topic == *topic)
                .find_map(|cursor| cursor.partition.retention?.time);
            let gone = retention
                .zip(operation.captured.and_then(|cost| cost.stamps))
                .map(|(kept, (oldest, _))| oldest.saturating_add(kept));
            let (owner, due) = (printable(owner), instant(deadline));
            let exits = format!("`arrears restore {number}`, with a --to-topic if they are not to be handled");
            if deadline < diagnosis.snapshot.taken_at {
                let problem = format!("The records that operation {number} set aside were due by {due}.");
                self.add(
                    group,
                    [flaw(Check::SetAsideOverdue, Some(topic), problem, format!("Have {owner} run {exits}."))],
                );
            } else if let Some(gone) = gone.filter(|gone| *gone < deadline && !operation.plan.removes()).map(instant) {
                let problem = format!(
                    "The records that operation {number} set aside are due by {due}, and retention may delete the originals from {gone}."
                );
                let fix = format!("Raise the topic's retention, or have {owner} run {exits}.");
                self.add(group, [flaw(Check::SetAsideAfterRetention, Some(topic), problem, fix)]);
            }
        }
    }

    /// Each topic with each of its groups.
    pub fn readers(&self) -> Vec<(String, String)> {
        self.streams
            .iter()
            .flat_map(|(topic, groups)| groups.iter().map(|group| (topic.clone(), group.clone())))
            .collect()
    }

    /// Adds the settings that throw records away, unless the policy tolerates any loss there, or why they are hidden.
    pub fn add_hazards(&mut self, hazards: Result<Vec<Hazard>, String>, policy: &Policy) {
        match hazards {
            Ok(hazards) => {
                hazards.iter().for_each(|hazard| {
                    self.add(&hazard.group, hazard.flaw(&policy.terms(&hazard.topic, &hazard.group)))
                });
            }
            Err(reason) => {
                _ = self.flaws.insert(hidden(&format!("The broker's settings are hidden: {reason}.")), Vec::new())
            }
        }
    }

    fn add(&mut self, group: &str, flaws: impl IntoIterator<Item = Flaw>) {
        flaws.into_iter().for_each(|flaw| self.flaws.entry(flaw).or_default().push(group.to_owned()));
    }
}

fn lifetime(partition: &Partition, brokers: Option<Micros>, terms: &Terms) -> Option<Flaw> {
    let (check, topic) = (Check::PositionLifetime, Some(&*partition.topic));
    let Some(lifetime) = terms.position_store.as_ref().map(|store| store.lifetime.0).or(brokers) else {
        return Some(unknown(
            check,
            None,
            "The broker does not show how long it keeps positions.",
            "Allow DescribeConfigs on the cluster.",
        ));
    };
    let Some(retention) = partition.retention else {
        return Some(unknown(
            check,
            topic,
            "The broker does not show the topic's retention.",
            "Allow DescribeConfigs on the topic.",
        ));
    };
    let outage = terms.outage.map_or(0, |outage| outage.0);
    let needed = retention.time.unwrap_or(0).saturating_add(outage);
    let kept = format!("A position is kept for {}", duration(lifetime));
    if let Some(shortfall) = shortfall(lifetime, retention.time, outage) {
        let raise = match &terms.position_store {
            Some(store) => format!("Have {} keep positions for at least {}", printable(&store.owner), duration(needed)),
            None => format!(
                "Raise the brokers' position lifetime (on Kafka, offsets.retention.minutes={})",
                (needed - 1) / MINUTE + 1
            ),
        };
        return Some(flaw(check, topic, format!("{kept}, which is less than {shortfall}."), raise + "."));
    }
    // No lifetime outlasts records that never age out, so there the start-from rule must be one that skips nothing.
    (retention.time.is_none() && !matches!(terms.start_from, Some(StartFrom::Earliest | StartFrom::Fail))).then(|| {
        let fix = "Have the reader start from the earliest record, or fail, when it has no position, and record that as start_from in the policy.";
        flaw(check, topic, format!("{kept}, and records have no age limit, so a reader that returns later may skip them."), fix)
    })
}

/// What a position's `lifetime` should be at least, in words, if it is less.
pub(super) fn shortfall(lifetime: Micros, retention: Option<Micros>, outage: Micros) -> Option<String> {
    let parts = [
        retention.map(|time| format!("the {} of retention", duration(time))),
        (outage > 0).then(|| format!("the outage of {} to survive", duration(outage))),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (lifetime < retention.unwrap_or(0).saturating_add(outage)).then(|| parts.join(" plus "))
}

/// A position is about to expire in the last quarter of its lifetime.
fn expiring(group: &GroupDiagnosis<'_>, brokers: Option<Micros>, policy: &Policy) -> Option<Flaw> {
    let due = group.reading.partitions.iter().zip(&group.findings).filter_map(|(reading, finding)| {
        let (topic, expiry) = (&*reading.cursor.partition.topic, finding.forecast.expiry?);
        let lifetime = policy.position_lifetime(topic, &group.reading.group.name).or(brokers)?;
        Some((expiry.earliest.unwrap_or(expiry.latest), topic)).filter(|(left, _)| *left < lifetime / 4)
    });
    let (left, topic) = due.min()?;
    let when = if left == 0 { "at any moment".to_owned() } else { format!("in {}", duration(left)) };
    let problem = format!("No member holds the position, which may expire {when}. {}", group.after_expiry());
    let fix =
        "Start the reader. Until then, keep a copy of its positions: `arrears move --all-topics --shift 0 --export`.";
    Some(flaw(Check::PositionExpiring, Some(topic), problem, fix))
}

fn idle_members(group: &GroupDiagnosis<'_>) -> Option<Flaw> {
    let capacity = group.capacity.as_ref().filter(|_| !group.reading.group.is_tallied())?;
    // Members that hold only topics that were not selected are at work.
    let ceiling = capacity.ceiling.filter(|ceiling| capacity.members > *ceiling && capacity.idle > 0)?;
    let problem = format!("It has {} members, and its partitions give work to at most {ceiling}.", capacity.members);
    let fix = format!("Stop the {} without work, or add partitions.", counted(capacity.idle as u64, "member"));
    Some(flaw(Check::IdleMembers, None, problem, fix))
}

fn unclassified(topic: &str, terms: &Terms) -> Option<Flaw> {
    let has_owner = terms.owner.as_ref().is_some_and(|owner| !owner.trim().is_empty());
    let lacking = match (has_owner, terms.tolerable_loss.is_some()) {
        (true, true) => return None,
        (false, true) => "owner",
        (true, false) => "tolerable_loss",
        (false, false) => "owner and no tolerable_loss",
    };
    let fix = "Record that in a [[stream]] table of the config. `arrears check --write-policy FILE` drafts one.";
    Some(flaw(Check::Unclassified, Some(topic), format!("The policy gives the stream no {lacking}."), fix))
}
