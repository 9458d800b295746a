//! A cluster in which each verdict can be seen.

use super::{Fault, Incident, Readers, Script};
use crate::lag::Retention;
use crate::time::{DAY, HOUR, MINUTE, Micros, SECOND};

/// By this time every group of the showcase has the verdict that it was written for, and it keeps it for hours.
pub const SHOWCASE_LENGTH: Micros = 20 * MINUTE;

/// A group for each verdict, and for a hot partition, a downstream wall and a skip. Poll every 15 s or more often.
pub fn showcase() -> Vec<Script> {
    let from = |minutes: Micros, fault| vec![(minutes * MINUTE..Micros::MAX, fault)];
    let kept = |time| Retention { time: Some(time), ..Retention::default() };
    let evictions = Fault::Evictions { deadline: MINUTE, away: 20 * SECOND };
    vec![
        Script { arrival: vec![0.0; 4], ..Script::new("audit", "logins") },
        Script { backlog: 40 * SECOND, member_rate: 200.0, ..Script::new("search-index", "products") },
        Script { readers: Readers::Hidden, rhythm: MINUTE, ..Script::new("reports", "exports") },
        Script {
            arrival: vec![2_500.0; 4],
            members: 4,
            member_rate: 3_000.0,
            backlog: 6 * HOUR,
            ..Script::new("warehouse", "clicks")
        },
        Script { arrival: vec![100.0; 8], faults: from(2, Fault::Slow(220.0)), ..Script::new("fraud", "payments") },
        Script { arrival: vec![900.0, 60.0, 60.0, 60.0], members: 4, ..Script::new("feeds", "follows") },
        Script {
            downstream_rate: 300.0,
            incidents: vec![(10 * MINUTE, Incident::Grow(2))],
            ..Script::new("profiles", "signups")
        },
        Script { faults: from(4, Fault::Stuck(1)), retention: kept(3 * HOUR), ..Script::new("billing", "orders") },
        Script { faults: from(6, Fault::Stopped), retention: kept(DAY), ..Script::new("mailer", "receipts") },
        Script { faults: from(8, evictions), ..Script::new("thumbnails", "uploads") },
        Script { faults: from(12, Fault::OpenTransaction), ..Script::new("ledger", "transfers") },
        Script {
            arrival: vec![50.0],
            readers: Readers::Competing,
            faults: from(15, Fault::Poison),
            ..Script::new("webhooks", "callbacks")
        },
        Script { faults: from(18, Fault::Blind), ..Script::new("inventory", "stock") },
        Script {
            backlog: HOUR,
            faults: vec![(0..15 * MINUTE, Fault::Stopped)],
            incidents: vec![(14 * MINUTE, Incident::Skip)],
            ..Script::new("metrics", "samples")
        },
    ]
}
