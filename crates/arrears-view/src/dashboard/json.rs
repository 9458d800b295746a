//! The monitor's JSON. A group's case is that of `diagnose`, and a topic's figures are those of `disorder`.

use arrears_core::lag::GroupDiagnosis;
use arrears_core::words::instant;
use serde_json::{Value, json};

use super::overview::by_urgency;
use super::{Cluster, Topic, hidden_because};
use crate::disorder::compare::json::Report as ComparisonJson;
use crate::disorder::json::Report as ProfileJson;
use crate::json::Millis;
use crate::lag::basis_name;
use crate::lag::diagnosis::{DiagnosisJson, Spell};

/// How each cluster's polls are going, and a line for each group, the most urgent first.
pub fn groups(clusters: &[Cluster<'_>]) -> Value {
    let groups: Vec<_> = by_urgency(clusters).into_iter().map(|(cluster, group)| line(cluster, group)).collect();
    json!({"clusters": clusters.iter().map(status).collect::<Vec<_>>(), "groups": groups})
}

fn status(cluster: &Cluster<'_>) -> Value {
    json!({
        "name": cluster.name,
        "up": cluster.polls.is_up(),
        "blind": hidden_because(&cluster.diagnosis),
        "answered_at": cluster.polls.answered_at.map(instant),
        "polls": cluster.polls.total,
        "failed_polls": cluster.polls.failed,
    })
}

fn line(cluster: &str, group: &GroupDiagnosis<'_>) -> Value {
    let reading = &group.reading;
    json!({
        "cluster": cluster,
        "name": &*reading.group.name,
        "verdict": group.verdict().name(),
        "likely": group.ground.is_likely(),
        "needs_attention": group.needs_attention,
        "unread": reading.unread.figure.value(),
        "unread_basis": basis_name(&reading.unread.figure),
        "max_age_ms": reading.max_age.figure.value().map(Millis),
        "max_age_basis": basis_name(&reading.max_age.figure),
        "in_flight": reading.in_flight.as_ref().and_then(|held| held.count.figure.value()),
        "in_flight_age_ms": reading.in_flight.as_ref().and_then(|held| held.max_age.figure.value()).map(Millis),
    })
}

/// The cluster's first group in full, with its past.
pub fn group(cluster: &Cluster<'_>, spell: Spell<'_>) -> Value {
    let marks = cluster.diagnosis.groups.iter().take(1).flat_map(|group| group.history.marks());
    let past = marks.map(|mark| {
        json!({"at": instant(mark.at), "unread": mark.unread, "max_age_ms": mark.age.map(Millis), "members": mark.members})
    });
    let mut diagnosis = json!(DiagnosisJson::new(&cluster.diagnosis, spell));
    json!({"cluster": status(cluster), "group": diagnosis["groups"][0].take(), "past": past.collect::<Vec<_>>()})
}

/// A line for each measured topic.
pub fn topics(topics: &[Topic<'_>]) -> Value {
    json!({"topics": topics.iter().map(topic_line).collect::<Vec<_>>()})
}

fn topic_line(Topic { cluster, name, live }: &Topic<'_>) -> Value {
    json!({
        "cluster": cluster,
        "name": name,
        "records": live.total().count(),
        "drift": live.is_drift(),
        "read_at": live.read_at.map(instant),
        "blind": live.outage,
    })
}

/// One topic in full.
pub fn topic(topic: &Topic<'_>) -> Value {
    let live = topic.live;
    let mut whole = topic_line(topic);
    whole["current"] = json!(live.current.as_ref().map(ProfileJson::from));
    whole["latest"] = json!(live.latest.as_ref().map(ProfileJson::from));
    whole["comparison"] =
        json!(live.compared().map(|(comparison, old, new)| ComparisonJson::new(comparison, old, new)));
    whole
}
