//! What the policy adds to a diagnosis: who may pull each lever, and what an expired position would cost.

use super::{GroupDiagnosis, Lever, Remedy};
use crate::lag::Reading;
use crate::policy::{StartFrom, Terms};
use crate::words::{count, counted, duration, printable};

impl GroupDiagnosis<'_> {
    fn terms_of(&self, reading: &Reading<'_>) -> Terms {
        self.policy.terms(&reading.cursor.partition.topic, &self.reading.group.name)
    }

    /// The terms on each topic that it reads. A lever that acts on the whole group needs them all to agree.
    fn all_terms(&self) -> Vec<Terms> {
        let topics =
            self.reading.partitions.chunk_by(|one, next| one.cursor.partition.topic == next.cursor.partition.topic);
        topics.map(|readings| self.terms_of(&readings[0])).collect()
    }

    /// Whether a yes to waiving order is on record for everything that it reads.
    pub(super) fn may_waive_order(&self) -> bool {
        !self.reading.partitions.is_empty() && self.all_terms().iter().all(Terms::may_waive_order)
    }

    /// Marks each remedy as approved in advance or as needing the owner.
    pub(super) fn mark(&self, remedies: &mut [Remedy]) {
        if remedies.is_empty() {
            return;
        }
        let (all, own) =
            (self.all_terms(), self.culprit().map(|(reading, _)| self.terms_of(reading)).unwrap_or_default());
        let least = |bound: fn(&Terms) -> Option<u32>| all.iter().map(bound).min().flatten();
        let owner = own.owner.as_deref().map(|owner| format!(", {}", printable(owner))).unwrap_or_default();
        let (members, advised) =
            self.capacity.as_ref().map_or((0, 0), |capacity| (capacity.members, capacity.target()));
        for remedy in remedies {
            let bound = match remedy.lever {
                Lever::Wait | Lever::Start | Lever::WaiveOrder => Some(String::new()),
                Lever::AddMembers => {
                    least(|terms| terms.max_members).filter(|most| *most as usize > members).map(|most| {
                        let beyond = if advised > most as usize {
                            format!("; more needs the owner{owner}")
                        } else {
                            String::new()
                        };
                        format!(" up to {}{beyond}", counted(most.into(), "member"))
                    })
                }
                Lever::LargerBatches => {
                    least(|terms| terms.max_batch).map(|most| format!(" up to {}", counted(most.into(), "record")))
                }
                // A record that comes back does so after newer ones.
                Lever::SetAside if own.waive_order == Some(false) => None,
                Lever::SetAside => {
                    own.set_aside_owner.as_deref().map(|keeper| format!(", and {} answers for it", printable(keeper)))
                }
                Lever::Discard => own
                    .tolerable_loss
                    .filter(|_| own.tolerates(1, Some(0)))
                    .map(|loss| format!(", as the policy tolerates {loss}")),
                _ => None,
            };
            remedy.is_approved = Some(bound.is_some());
            remedy.text +=
                &bound.map_or_else(|| format!(" Needs the owner{owner}."), |bound| format!(" Approved{bound}."));
        }
    }

    /// What happens once the first of its positions has expired.
    pub fn after_expiry(&self) -> String {
        let expiring = || {
            self.reading
                .partitions
                .iter()
                .zip(&self.findings)
                .filter_map(|(reading, finding)| Some((finding.forecast.expiry?, reading)))
        };
        let Some((expiry, first)) =
            expiring().min_by_key(|(expiry, _)| (expiry.earliest.unwrap_or(expiry.latest), expiry.latest))
        else {
            return String::new();
        };
        if expiry.takes_records {
            return "Its records go with it.".to_owned();
        }
        let (terms, topic) = (self.terms_of(first), &first.cursor.partition.topic);
        let readings =
            || expiring().map(|(_, reading)| reading).filter(|reading| reading.cursor.partition.topic == *topic);
        let handled = |reading: &Reading<'_>| {
            let log = reading.cursor.partition.log.as_ref().ok()?;
            Some(reading.cursor.position.offset()?.clamp(log.start, log.end).abs_diff(log.start))
        };
        let sum = |part: &dyn Fn(&Reading<'_>) -> Option<u64>| {
            readings().map(part).sum::<Option<u64>>().map_or("all".to_owned(), count)
        };
        let name = printable(topic);
        let rule = match terms.start_from {
            None => "The reader's start-from rule then skips or repeats records.".to_owned(),
            Some(StartFrom::Latest) => {
                format!(
                    "The reader then starts at the end of {name}, and skips what is unread: {} now, and all that arrives meanwhile.",
                    sum(&|reading| reading.unread.value())
                )
            }
            Some(StartFrom::Earliest) => {
                let effects =
                    terms.outside_effects.iter().flatten().map(|effect| printable(effect)).collect::<Vec<_>>();
                let effects =
                    if effects.is_empty() { String::new() } else { format!(", with their {}", effects.join(" and ")) };
                format!(
                    "The reader then starts at the beginning of {name}, and repeats the handled records that are still retained: up to {}{effects}.",
                    sum(&handled)
                )
            }
            Some(StartFrom::Ago(ago)) => {
                format!(
                    "The reader then starts {} back in {name}: it skips unread records older than that, and repeats handled ones that are newer.",
                    duration(ago)
                )
            }
            Some(StartFrom::Fail) => "The reader then refuses to start until it is given a position.".to_owned(),
        };
        let store = terms.position_store.map(|store| {
            format!(" That position is in a store outside the broker, which {} owns.", printable(&store.owner))
        });
        rule + &store.unwrap_or_default()
    }
}
