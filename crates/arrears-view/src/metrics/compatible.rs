//! The lag and offset series of kafka_exporter and kafka-lag-exporter, under their names and labels.

use std::collections::BTreeMap;

use arrears_core::lag::{Diagnosis, GroupReading, Position, Reading, Sharing};
use arrears_core::monitor::Polls;
use arrears_core::time::{MILLISECOND, seconds};

use super::groups::partition_rows;
use super::{Labels, Samples};

/// Both give no lag where nothing is committed.
fn lag(reading: &Reading<'_>) -> Option<u64> {
    reading.cursor.position.offset().and(reading.unread.value())
}

fn age(reading: &Reading<'_>) -> Option<f64> {
    reading.cursor.position.offset().and(reading.age.value()).map(seconds)
}

/// A figure over the partitions that have a position. These series cannot say that a part is missing, so it needs all.
fn over<T>(readings: &[Reading<'_>], part: fn(&Reading<'_>) -> Option<T>, join: fn(T, T) -> T) -> Option<T> {
    let placed = readings.iter().filter(|reading| reading.cursor.position != Position::Absent);
    placed.map(part).reduce(|one, other| Some(join(one?, other?)))?
}

fn topic_rows<'a>(labels: &Labels, group: &'a GroupReading<'a>) -> Vec<(Labels, &'a [Reading<'a>])> {
    let topics = group.partitions.chunk_by(|one, other| one.cursor.partition.topic == other.cursor.partition.topic);
    topics.map(|readings| (labels.with("topic", &readings[0].cursor.partition.topic), readings)).collect()
}

impl Samples {
    /// Adds the series of both. kafka_exporter has no label for the cluster, so one is added only among `several`.
    pub fn add_compatible(&mut self, name: &str, several: bool, polls: &Polls, diagnosis: &Diagnosis<'_>) {
        let exporter = if several { Labels::default().with("cluster", name) } else { Labels::default() };
        let lag_exporter = Labels::default().with("cluster_name", name);
        self.add_logs(&exporter, &lag_exporter, diagnosis);
        // Neither knows of share groups, or of any other kind whose records are acknowledged one by one.
        for group in diagnosis.groups.iter().filter(|group| group.sharing != Some(Sharing::Competing)) {
            self.add_exporter_group(&exporter, &group.reading);
            self.add_lag_exporter_group(&lag_exporter, &group.reading);
        }
        let took = polls.is_up().then_some(polls.took / MILLISECOND);
        self.family("kafka_consumergroup_poll_time_ms", "How long the last poll took.").add(&lag_exporter, took);
    }

    fn add_logs(&mut self, exporter: &Labels, lag_exporter: &Labels, diagnosis: &Diagnosis<'_>) {
        let cursors = diagnosis.snapshot.groups.iter().flat_map(|group| group.cursors.iter().flatten());
        let logs: BTreeMap<_, _> = cursors
            .filter(|cursor| cursor.is_partitioned())
            .map(|cursor| ((&*cursor.partition.topic, cursor.partition.index), cursor.partition.log.as_ref().ok()))
            .collect();
        for (labels, end, start) in [
            (exporter, "kafka_topic_partition_current_offset", "kafka_topic_partition_oldest_offset"),
            (lag_exporter, "kafka_partition_latest_offset", "kafka_partition_earliest_offset"),
        ] {
            let rows: Vec<_> = logs
                .iter()
                .map(|((topic, index), log)| (labels.with("topic", topic).with("partition", index), *log))
                .collect();
            self.each(&rows, end, "The end of the log.", |log| log.map(|log| log.end));
            self.each(&rows, start, "The start of the log.", |log| log.map(|log| log.start));
        }
        let widths: BTreeMap<_, _> = logs.keys().map(|(topic, index)| (topic, i64::from(*index) + 1)).collect();
        let family = self.family("kafka_topic_partitions", "Partitions in the topic.");
        widths.into_iter().for_each(|(topic, width)| family.add(&exporter.with("topic", topic), Some(width)));
    }

    fn add_exporter_group(&mut self, cluster: &Labels, group: &GroupReading<'_>) {
        let labels = cluster.with("consumergroup", &group.group.name);
        let (partitions, topics) = (partition_rows(&labels, &group.partitions), topic_rows(&labels, group));
        let position = |reading: &Reading<'_>| reading.cursor.position.offset();
        self.each(&partitions, "kafka_consumergroup_current_offset", "The position.", |reading| position(reading));
        self.each(&partitions, "kafka_consumergroup_lag", "Unread records.", |reading| lag(reading));
        self.each(&topics, "kafka_consumergroup_current_offset_sum", "The sum of the positions.", |readings| {
            over(readings, position, i64::saturating_add)
        });
        self.each(&topics, "kafka_consumergroup_lag_sum", "Unread records in the topic.", |readings| {
            over(readings, lag, u64::saturating_add)
        });
        let members = group.group.membership.as_ref().ok().map(|membership| membership.members.len());
        self.family("kafka_consumergroup_members", "Members in the group.").add(&labels, members);
    }

    fn add_lag_exporter_group(&mut self, cluster: &Labels, group: &GroupReading<'_>) {
        let labels = cluster.with("group", &group.group.name);
        let mut partitions = partition_rows(&labels, &group.partitions);
        for (labels, reading) in &mut partitions {
            let owner = group.owner(reading).map(|member| [&*member.host, &member.id, &member.client]);
            let [host, id, client] = owner.unwrap_or(["unknown"; 3]);
            *labels = labels.with("member_host", host).with("consumer_id", id).with("client_id", client);
        }
        self.each(&partitions, "kafka_consumergroup_group_offset", "The position.", |reading| {
            reading.cursor.position.offset()
        });
        self.each(&partitions, "kafka_consumergroup_group_lag", "Unread records.", |reading| lag(reading));
        self.each(
            &partitions,
            "kafka_consumergroup_group_lag_seconds",
            "The age of the oldest unread record.",
            |reading| age(reading),
        );
        self.each(
            &topic_rows(&labels, group),
            "kafka_consumergroup_group_topic_sum_lag",
            "Unread records in the topic.",
            |readings| over(readings, lag, u64::saturating_add),
        );
        let whole = &[(labels, &group.partitions)];
        self.each(whole, "kafka_consumergroup_group_sum_lag", "Unread records.", |all| {
            over(all, lag, u64::saturating_add)
        });
        self.each(whole, "kafka_consumergroup_group_max_lag", "The most unread in a partition.", |all| {
            over(all, lag, u64::max)
        });
        self.each(whole, "kafka_consumergroup_group_max_lag_seconds", "The greatest age.", |all| {
            over(all, age, f64::max)
        });
    }
}
