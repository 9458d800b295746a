//! Settings of queues and streams under which the broker itself throws records away.

use super::audit::{Check, Flaw, flaw};
use crate::policy::{Loss, StartFrom, Terms};
use crate::time::Micros;
use crate::words::{counted, duration, printable};

/// One such setting.
#[derive(Debug, Clone)]
pub struct Hazard {
    /// The queue or stream.
    pub topic: String,
    /// The group whose records are at stake.
    pub group: String,
    /// What it does.
    pub peril: Peril,
    /// The broker's name for it.
    pub setting: String,
    /// What to do, in that broker's terms.
    pub fix: &'static str,
}

/// What a setting does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peril {
    /// A record is given up after so many deliveries, and goes nowhere.
    DeliveryLimit(u64),
    /// At a limit, the oldest records make room for new ones, and go nowhere.
    DropHead,
    /// A record that has waited so long is dropped, and goes nowhere.
    RecordExpiry(Micros),
    /// The queue is deleted with its records, when it is unused or at a set time.
    QueueExpiry,
    /// The group is deleted once it has been unused for so long.
    PositionLifetime {
        /// That time.
        lifetime: Micros,
        /// The age limit of the records, if they have one.
        retention: Option<Micros>,
    },
    /// A restart of the broker, or a shortage of memory, loses records.
    Volatile,
}

impl Hazard {
    /// The flaw, unless the stream's owner has agreed to it.
    pub(super) fn flaw(&self, terms: &Terms) -> Option<Flaw> {
        let (check, what) = match self.peril {
            Peril::DeliveryLimit(limit) => (
                Check::DeliveryLimit,
                format!("A record is given up after {}, and there is no dead-letter target", counted(limit, "attempt")),
            ),
            Peril::DropHead => {
                (Check::DropHead, "When it is full, its oldest records are dropped, read or not".to_owned())
            }
            Peril::RecordExpiry(age) => (
                Check::RecordExpiry,
                format!("A record that waits for {} is dropped, and there is no dead-letter target", duration(age)),
            ),
            Peril::QueueExpiry => (Check::QueueExpiry, "The broker will delete it, with all its records".to_owned()),
            Peril::Volatile => (Check::Volatile, "The broker may lose its records".to_owned()),
            Peril::PositionLifetime { lifetime, retention } => {
                (Check::PositionLifetime, outlived(lifetime, retention, terms)?)
            }
        };
        let problem = format!("{what} ({}).", printable(&self.setting));
        (terms.tolerable_loss != Some(Loss::Any)).then(|| flaw(check, Some(&self.topic), problem, self.fix))
    }
}

/// Why a group that is deleted after `lifetime` may come back to records that it skips.
fn outlived(lifetime: Micros, retention: Option<Micros>, terms: &Terms) -> Option<String> {
    let kept = format!("The group and its position are deleted after {} unused", duration(lifetime));
    let outage = terms.outage.map_or(0, |outage| outage.0);
    match super::audit::shortfall(lifetime, retention, outage) {
        Some(needed) => Some(format!("{kept}, which is less than {needed}")),
        None if retention.is_some() || matches!(terms.start_from, Some(StartFrom::Earliest | StartFrom::Fail)) => None,
        None => Some(format!("{kept}, and records have no age limit, so a reader that returns later may skip them")),
    }
}
