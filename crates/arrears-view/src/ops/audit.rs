//! An audit, and the policy that would answer it.

use arrears_core::ops::{Audit, Check, Flaw};
use arrears_core::words::{counted, excerpt};
use serde_json::{Value, json};

use crate::terminal::paragraph;

const NAMES_SHOWN: usize = 8;

const STARTER_HEAD: &str = r#"# A starter policy. Have each stream's owner answer for it, by daylight.
# A key that a stream leaves out comes from the most specific pattern that sets it.

[[stream]]
topic = "*"
# outage = "3d"              # the longest reader outage to survive unaided
# max_age = "5m"             # the longest that a record should wait
# set_aside_for = "3d"       # how long records may stay set aside
"#;

const STARTER_KEYS: &str = r#"# owner = ""
tolerable_loss = "none"      # or "any", a number of records, or a span such as "10m"
# waive_order = false        # may records be handled out of order to catch up?
# max_members = 12           # approved in advance
# max_batch = 2000           # approved in advance
# outside_effects = ["mail", "payments"]
# set_aside_owner = ""
# start_from = "latest"      # the reader's auto.offset.reset
# position_store = { owner = "", lifetime = "30d" }
"#;

fn name(check: Check) -> &'static str {
    match check {
        Check::PositionExpiring => "position_expiring",
        Check::SetAsideOverdue => "set_aside_overdue",
        Check::SetAsideAfterRetention => "set_aside_after_retention",
        Check::DeliveryLimit => "delivery_limit",
        Check::DropHead => "drop_head",
        Check::RecordExpiry => "record_expiry",
        Check::QueueExpiry => "queue_expiry",
        Check::Volatile => "volatile",
        Check::PositionLifetime => "position_lifetime",
        Check::IdleMembers => "idle_members",
        Check::Unclassified => "unclassified",
        Check::Visibility => "visibility",
    }
}

/// `topics a, b and 3 more`
fn listed<'a>(noun: &str, names: impl Iterator<Item = &'a String>) -> Option<String> {
    let mut names: Vec<_> = names.collect();
    names.sort();
    names.dedup();
    let shown: Vec<_> = names.iter().take(NAMES_SHOWN).map(|name| excerpt(name)).collect();
    let more =
        if names.len() > NAMES_SHOWN { format!(" and {} more", names.len() - NAMES_SHOWN) } else { String::new() };
    (!names.is_empty()).then(|| format!("{noun}{} {}{more}", if names.len() > 1 { "s" } else { "" }, shown.join(", ")))
}

/// For a person. Topics with the very same flaw share a paragraph.
pub fn audit_text(audit: &Audit) -> String {
    let kind = |(flaw, _): &(&'_ Flaw, _)| (flaw.check, flaw.is_unknown, flaw.problem.clone(), flaw.fix.clone());
    let mut flaws: Vec<_> = audit.flaws.iter().collect();
    flaws.sort_by_cached_key(kind);
    let mut text = String::new();
    for alike in flaws.chunk_by(|one, next| kind(one) == kind(next)) {
        let (flaw, topics) = (alike[0].0, listed("topic", alike.iter().filter_map(|(flaw, _)| flaw.topic.as_ref())));
        let subject: Vec<_> =
            topics.into_iter().chain(listed("group", alike.iter().flat_map(|(_, groups)| *groups))).collect();
        let lead = if flaw.is_unknown { "UNKNOWN  " } else { "FAIL     " };
        text += &paragraph(
            lead,
            &format!(
                "{}: {}",
                name(flaw.check),
                if subject.is_empty() { "the cluster".to_owned() } else { subject.join("; ") }
            ),
        );
        text += &(paragraph("         ", &flaw.problem) + &paragraph("    Fix  ", &flaw.fix) + "\n");
    }
    if let Some(rules) = listed("topic", audit.unused_rules.iter()) {
        let note = format!("Nothing that is read here matches the policy's {rules}. Check the spelling.");
        text += &(paragraph("NOTE     ", &note) + "\n");
    }
    let unknown = audit.flaws.keys().filter(|flaw| flaw.is_unknown).count() as u64;
    let unmade =
        if unknown > 0 { format!(", and {} could not be made", counted(unknown, "check")) } else { String::new() };
    let (topics, failures) =
        (counted(audit.streams.len() as u64, "topic"), counted(audit.flaws.len() as u64 - unknown, "failure"));
    format!("{text}Checked the readers of {topics}: {failures}{unmade}.\n")
}

/// For a program.
pub fn audit_json(audit: &Audit) -> Value {
    let flaws = |is_unknown: bool| -> Vec<_> {
        let flaw = |(flaw, groups): (&Flaw, _)| json!({"check": name(flaw.check), "topic": flaw.topic, "groups": groups, "message": flaw.problem, "fix": flaw.fix});
        audit.flaws.iter().filter(|(flaw, _)| flaw.is_unknown == is_unknown).map(flaw).collect()
    };
    json!({"topics": audit.streams.len(), "failures": flaws(false), "unknown": flaws(true), "unused_rules": audit.unused_rules})
}

/// A config with a table for each topic that is read. It approves nothing.
pub fn starter_policy(audit: &Audit) -> String {
    let table = |(topic, groups): (&String, &Vec<String>)| {
        // A JSON string is a TOML string too.
        format!(
            "\n# Read by {}.\n[[stream]]\ntopic = {}\n{STARTER_KEYS}",
            listed("group", groups.iter()).unwrap_or_default(),
            json!(topic)
        )
    };
    STARTER_HEAD.to_owned() + &audit.streams.iter().map(table).collect::<String>()
}
