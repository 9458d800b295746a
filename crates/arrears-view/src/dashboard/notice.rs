//! What a webhook is told. Slack shows `text` and ignores the rest, which is for programs.

use arrears_core::lag::{Change, Diagnosis, GroupDiagnosis, Verdict};
use arrears_core::monitor::{LiveDisorder, Subject, Turn};
use arrears_core::words::{self, excerpt, printable};
use serde_json::{Value, json};

use super::hidden_because;
use crate::disorder::compare;
use crate::lag::diagnosis::{Spell, verdict};
use crate::lag::{Layout, Margin};

/// One incident opening or closing.
pub struct Notice {
    /// For a person, the headline first.
    pub text: String,
    facts: Value,
}

impl Notice {
    /// Of a cluster or one of its groups.
    pub fn of_cluster(cluster: &str, turn: &Turn, diagnosis: &Diagnosis<'_>, spell: Spell<'_>) -> Self {
        let (on, is_open) = (excerpt(cluster), turn.ended_at.is_none());
        let Subject::Group(name) = &turn.subject else {
            let text = match hidden_because(diagnosis) {
                Some(reason) if is_open => {
                    format!("{on} cannot be seen, in whole or in part. Cause: {}", printable(&reason))
                }
                _ => format!("{on} can be seen again."),
            };
            return Self::new(cluster, turn, &text, None);
        };
        let group = diagnosis.groups.iter().find(|group| *group.reading.group.name == **name);
        let state = match group {
            None => format!(
                "is no longer listed by the broker. It was deleted, or it expired.{}",
                last_loss(diagnosis, name)
            ),
            Some(group) if is_open => case(group, spell),
            Some(group) => format!("is {}.{}", verdict(group.ground), undone(group, turn)),
        };
        Self::new(
            cluster,
            turn,
            &format!("Group {} on {on} {state}", excerpt(name)),
            group.map(|group| group.verdict().name()),
        )
    }

    /// Of a topic's disorder.
    pub fn of_topic(cluster: &str, topic: &str, turn: &Turn, live: &LiveDisorder) -> Self {
        let state = if turn.ended_at.is_none() { "has drifted from its baseline" } else { "is as its baseline again" };
        let mut text = format!("The disorder of {} on {} {state}.", excerpt(topic), excerpt(cluster));
        if let Some((comparison, old, new)) = live.compared() {
            text += &format!("\n{}", compare::Report { comparison, old, new, top: 1 }.verdict());
        }
        Self::new(cluster, turn, &text, None)
    }

    fn new(cluster: &str, turn: &Turn, text: &str, found: Option<&str>) -> Self {
        let (kind, name) = match &turn.subject {
            Subject::Blindness => ("blindness", None),
            Subject::Group(name) => ("group", Some(name)),
            Subject::Drift(name) => ("drift", Some(name)),
        };
        let (state, lead) = match turn.ended_at {
            None => ("open", "OPEN".to_owned()),
            Some(ended_at) => ("closed", format!("CLOSED after {}", words::duration(ended_at - turn.began_at))),
        };
        let facts = json!({
            "state": state,
            "kind": kind,
            "cluster": cluster,
            "name": name,
            "verdict": found,
            "began_at": words::instant(turn.began_at),
            "ended_at": turn.ended_at.map(words::instant),
        });
        Self { text: format!("{lead}: {text}"), facts }
    }

    /// The body to post. Names cannot mention a channel, format the message or make it fetch a link.
    pub fn body(&self) -> String {
        let text = self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "incident": self.facts});
        body.to_string()
    }
}

fn case(group: &GroupDiagnosis<'_>, spell: Spell<'_>) -> String {
    let (mut margin, reading) = (Margin::default(), &group.reading);
    let held = match &margin.in_flight(reading, Layout::of([reading]))[..] {
        [count, age] => format!(" In flight: {count}. Oldest in flight: {age}."),
        _ => String::new(),
    };
    let exceeded = group.exceeded.filter(|limit| reading.max_age.figure.value() > Some(*limit));
    let headline = format!(
        "needs attention: {}. Oldest unread: {}{}. Unread: {}.{held}",
        if group.verdict() == Verdict::Unknown {
            "the cause is not known yet".to_owned()
        } else {
            verdict(group.ground).to_string()
        },
        margin.figure(&reading.max_age.figure, words::duration),
        exceeded.map(|limit| format!(", over the limit of {}", words::duration(limit))).unwrap_or_default(),
        margin.figure(&reading.unread.figure, words::count),
    );
    let advice = group.advice();
    let helps = advice.helps.into_iter().take(1).map(|remedy| remedy.text);
    let next = advice.next.map(|step| format!("Next: {}", spell(group, step)));
    let lines = [headline].into_iter().chain(group.evidence().into_iter().take(2)).chain(group.outlook()).chain(helps);
    lines.chain(next).collect::<Vec<_>>().join("\n")
}

/// A queue that goes takes its backlog with it.
fn last_loss(diagnosis: &Diagnosis<'_>, name: &str) -> String {
    let last =
        diagnosis.vanished.iter().find(|(gone, _)| *gone == name).and_then(|(_, history)| history.events().last());
    let loss = last.filter(|event| matches!(event.change, Change::Jumped { jump, .. } if jump.is_loss()));
    loss.map(|event| format!(" {}", event.describe())).unwrap_or_default()
}

/// Lag also falls when records are skipped or deleted, which must not pass for a recovery.
fn undone(group: &GroupDiagnosis<'_>, turn: &Turn) -> String {
    let before = group.history.marks().iter().rfind(|mark| mark.at < turn.began_at).map(|mark| mark.work);
    let work = group.history.work().since(before.unwrap_or_default());
    let parts =
        [(work.skipped, "skipped"), (work.deleted, "deleted unread")].into_iter().filter(|(count, _)| *count > 0);
    parts.map(|(count, fate)| format!(" Not handled but {fate}: {}.", words::counted(count, "record"))).collect()
}
