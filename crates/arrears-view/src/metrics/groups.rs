//! The series of a cluster, its groups and their partitions.

use arrears_core::lag::{Diagnosis, Figure, GroupDiagnosis, Reading};
use arrears_core::monitor::{Polls, Staffing};
use arrears_core::time::seconds;

use super::{Labels, Samples};
use crate::lag::basis_name;

type Row<'a> = (Labels, &'a GroupDiagnosis<'a>);

/// The series of one cluster. Those of each partition are most of them, and can be left out.
pub fn cluster(name: &str, polls: &Polls, diagnosis: &Diagnosis<'_>, staffing: &Staffing, partitions: bool) -> Samples {
    let (mut samples, labels) = (Samples::default(), Labels::default().with("cluster", name));
    let groups: Vec<_> =
        diagnosis.groups.iter().map(|group| (labels.with("group", &group.reading.group.name), group)).collect();
    samples.add_polls(labels, polls, diagnosis);
    samples.add_figures(&groups);
    samples.add_verdicts(&groups);
    samples.add_forecasts(&groups);
    samples.add_members(&groups, staffing);
    samples.add_work(&groups);
    if partitions {
        groups.iter().for_each(|group| samples.add_partitions(group));
    }
    samples
}

impl Samples {
    fn add_polls(&mut self, labels: Labels, polls: &Polls, diagnosis: &Diagnosis<'_>) {
        let one = &[(labels, polls)];
        self.each(one, "arrears_cluster_up", "Whether a broker answered the last poll.", |polls| {
            Some(u8::from(polls.is_up()))
        });
        self.each(one, "arrears_cluster_blind", "Whether any group or partition was hidden at the last poll.", |_| {
            Some(u8::from(diagnosis.is_partly_blind()))
        });
        self.each(one, "arrears_polls_total", "Polls made.", |polls| Some(polls.total));
        self.each(one, "arrears_poll_failures_total", "Polls that no broker answered.", |polls| Some(polls.failed));
        self.each(one, "arrears_poll_duration_seconds", "How long the last poll took.", |polls| {
            (polls.total > 0).then(|| seconds(polls.took))
        });
        self.each(one, "arrears_poll_success_timestamp_seconds", "When a broker last answered a poll.", |polls| {
            polls.answered_at.map(seconds)
        });
    }

    fn add_figures(&mut self, groups: &[Row<'_>]) {
        self.each(groups, "arrears_group_unread_records", "Records retained and not yet handled.", |group| {
            group.reading.unread.figure.value()
        });
        self.each(groups, "arrears_group_age_seconds", "How long the oldest unread record has waited.", |group| {
            group.reading.max_age.figure.value().map(seconds)
        });
        self.each(groups, "arrears_group_in_flight_records", "Records delivered and not yet acknowledged.", |group| {
            group.reading.in_flight.as_ref()?.count.figure.value()
        });
        self.each(groups, "arrears_group_in_flight_age_seconds", "The age of the oldest record in flight.", |group| {
            group.reading.in_flight.as_ref()?.max_age.figure.value().map(seconds)
        });
        self.each(
            groups,
            "arrears_group_in_flight_limit_records",
            "The most records that may be in flight.",
            |group| {
                let limits =
                    group.reading.partitions.iter().map(|reading| Some(reading.cursor.tally.as_ref()?.window?.records));
                limits.reduce(|one, other| Some(one?.saturating_add(other?)))?
            },
        );
        self.each(
            groups,
            "arrears_group_overrun_records",
            "Records that are known to have been deleted, or lately given up on, before they were handled.",
            |group| group.reading.lost.figure.value(),
        );
        let family = self.family("arrears_group_inexact", "Present when a figure is not exact, with its basis.");
        for (labels, GroupDiagnosis { reading, .. }) in groups {
            let held = reading.in_flight.as_ref().and_then(|held| inexact(&held.max_age.figure));
            let bases = [
                ("unread", inexact(&reading.unread.figure)),
                ("age", inexact(&reading.max_age.figure)),
                ("in_flight_age", held),
            ];
            for (figure, basis) in bases.into_iter().filter_map(|(figure, basis)| Some((figure, basis?))) {
                family.add(&labels.with("figure", figure).with("basis", basis), Some(1));
            }
        }
    }

    fn add_verdicts(&mut self, groups: &[Row<'_>]) {
        let family = self.family("arrears_group_verdict", "Present for the verdict that the group has.");
        groups.iter().for_each(|(labels, group)| family.add(&labels.with("verdict", group.verdict().name()), Some(1)));
        // What is hidden may be wrong too, so only a group that is seen whole gets a zero.
        self.each(
            groups,
            "arrears_group_needs_attention",
            "Whether it has a fault, an age over its limit or a loss.",
            |group| {
                let is_seen_whole = !group.is_partly_blind() && !group.may_be_older();
                (group.needs_attention || is_seen_whole).then_some(u8::from(group.needs_attention))
            },
        );
        self.each(
            groups,
            "arrears_group_over_age_limit",
            "Whether a record has waited longer than its stream allows.",
            |group| {
                let mut ages = group.reading.partitions.iter().flat_map(Reading::ages);
                let is_known = group.reading.max_age.figure.value().is_some() && ages.all(|age| age.value().is_some());
                (group.exceeded.is_some() || (is_known && !group.may_be_older()))
                    .then_some(u8::from(group.exceeded.is_some()))
            },
        );
    }

    fn add_forecasts(&mut self, groups: &[Row<'_>]) {
        self.each(groups, "arrears_group_arrival_records_per_second", "How fast records arrive.", |group| {
            group.rates.map(|rates| rates.arrival)
        });
        self.each(groups, "arrears_group_drain_records_per_second", "How fast records are handled.", |group| {
            group.rates.map(|rates| rates.drain)
        });
        self.each(groups, "arrears_group_catch_up_seconds", "The time until nothing waits.", |group| {
            group.forecast.catch_up.map(seconds)
        });
        self.each(
            groups,
            "arrears_group_time_to_loss_seconds",
            "The time until retention may take unread records.",
            |group| group.forecast.loss.map(|loss| seconds(loss.after)),
        );
        self.each(
            groups,
            "arrears_group_time_to_expiry_seconds",
            "The longest until an unused position is discarded.",
            |group| group.forecast.expiry.map(|expiry| seconds(expiry.latest)),
        );
    }

    fn add_members(&mut self, groups: &[Row<'_>], staffing: &Staffing) {
        self.each(groups, "arrears_group_members", "Members in the group.", |group| {
            group.reading.group.membership.as_ref().ok()?.listed().map(<[_]>::len)
        });
        self.each(
            groups,
            "arrears_group_members_needed",
            "Members to run. It rises only where more would help.",
            |group| staffing.needed(group),
        );
        self.each(groups, "arrears_group_members_ceiling", "The most members that can have work.", |group| {
            group.capacity.as_ref()?.ceiling
        });
    }

    fn add_work(&mut self, groups: &[Row<'_>]) {
        let seen = |group: &GroupDiagnosis<'_>| group.reading.group.cursors.is_ok().then(|| group.history.work());
        self.each(groups, "arrears_group_handled_records_total", "Records handled.", |group| Some(seen(group)?.done));
        self.each(groups, "arrears_group_lost_records_total", "Records deleted unread.", |group| {
            Some(seen(group)?.deleted)
        });
        self.each(groups, "arrears_group_skipped_records_total", "Records stepped over.", |group| {
            Some(seen(group)?.skipped)
        });
        self.each(groups, "arrears_group_repeated_records_total", "Records put back to be handled again.", |group| {
            Some(seen(group)?.repeated)
        });
    }

    fn add_partitions(&mut self, (labels, group): &Row<'_>) {
        let rows = partition_rows(labels, &group.reading.partitions);
        self.each(&rows, "arrears_partition_unread_records", "Records retained and not yet handled.", |reading| {
            reading.unread.value()
        });
        self.each(&rows, "arrears_partition_age_seconds", "How long the oldest unread record has waited.", |reading| {
            reading.age.value().map(seconds)
        });
    }
}

/// Each reading under `labels`, its topic and its partition.
pub(super) fn partition_rows<'a>(labels: &Labels, readings: &'a [Reading<'a>]) -> Vec<(Labels, &'a Reading<'a>)> {
    let row = |reading: &'a Reading<'a>| {
        let partition = &reading.cursor.partition;
        (labels.with("topic", &partition.topic).with("partition", partition.index), reading)
    };
    readings.iter().map(row).collect()
}

fn inexact<T: Copy>(figure: &Figure<T>) -> Option<&'static str> {
    (!figure.is_exact()).then(|| basis_name(figure))
}
