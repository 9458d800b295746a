//! Where captured records are published, and who will receive them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Cost, Kind, Place, Plan, Refusal, TopicFacts, refuse};
use crate::lag::{Cause, Snapshot};
use crate::policy::Policy;
use crate::words::{count, counted, duration, printable};

/// Records to publish.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// What they amount to.
    pub cost: Cost,
    /// Where each partition's records go.
    pub routes: Vec<Route>,
    /// Every group that is known to read there.
    pub receivers: Vec<Receiver>,
    /// What else the user must know.
    pub notes: Vec<String>,
}

/// One partition's records stay together and in order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// Where they were captured.
    pub from: Place,
    /// Where they go.
    pub to: Place,
}

/// A group that will be handed the records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receiver {
    /// Its name.
    pub group: String,
    /// The topic in which it reads them.
    pub topic: String,
    /// Whether it has also been offered the originals, and so gets duplicates.
    pub is_repeat: bool,
    /// The outside effects that the policy lists for it.
    pub effects: Vec<String>,
}

/// What it takes to find out, after a crash, how far publishing got.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Publication {
    /// The identity that the broker gave the writer, and stores with its records.
    pub writer: i64,
    /// That identity's generation.
    pub epoch: i16,
    /// Where each destination ended before the first write.
    pub ends: Vec<(Place, i64)>,
}

impl Delivery {
    /// The topics that the records skipped by `source` go to.
    pub fn topics<'a>(source: &'a Plan, to_topic: Option<&'a str>) -> Vec<&'a str> {
        let skipping = source.steps.iter().filter(|step| step.skips());
        skipping.map(|step| to_topic.unwrap_or(&step.place.topic)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Routes the records skipped by `source`. `topics` describes [`Delivery::topics`], and so does `readers`
    /// where the broker does not list the groups of a topic.
    pub fn new(
        source: &Plan,
        cost: Cost,
        to_topic: Option<&str>,
        topics: &BTreeMap<String, TopicFacts>,
        readers: Option<&Snapshot>,
        policy: &Policy,
    ) -> Result<Self, Refusal> {
        let mut delivery = Self { cost, routes: Vec::new(), receivers: Vec::new(), notes: Vec::new() };
        for from in source.steps.iter().filter(|step| step.skips()).map(|step| step.place.clone()) {
            let topic = to_topic.unwrap_or(&from.topic);
            let partitions = topics.get(topic).map_or(0, |facts| facts.logs.len() as i32);
            let Some(partition) = from.partition.checked_rem(partitions) else {
                refuse!("there is no topic '{}'. Create it first", printable(topic));
            };
            delivery.routes.push(Route { to: source.numbering.place(topic, partition), from });
        }
        for (topic, facts) in topics {
            let is_origin = delivery.routes.iter().any(|route| route.from.topic == *topic);
            delivery.check_settings(topic, facts, is_origin, readers)?;
            let first = delivery.receivers.len();
            delivery.receivers.extend(receivers(topic, facts, is_origin.then_some(source), readers, policy));
            if is_origin && matches!(source.request.kind, Kind::SetAside { .. } | Kind::Discard) {
                delivery
                    .notes
                    .push("The record that blocked the group is among them. Fix its handler first.".to_owned());
            }
            if is_origin {
                let groups = delivery.receivers[first..].iter().map(|receiver| receiver.group.as_str());
                delivery.notes.extend(order(
                    topic,
                    groups.chain([source.request.group.as_str()]).filter(|group| !group.is_empty()),
                    policy,
                )?);
            }
        }
        let Some(readers) = readers else { return Ok(delivery) };
        let hidden = readers.groups.iter().filter_map(|group| group.cursors.as_ref().err());
        if let Some(unknown) =
            hidden.filter(|unknown| unknown.cause != Cause::NoPosition).chain(&readers.blind_spots).next()
        {
            delivery.notes.push(format!("More groups may receive them: {}.", printable(&unknown.reason)));
        }
        Ok(delivery)
    }

    /// Refuses to publish more than the destinations have room for. `delivered` records are there already.
    pub fn require_room(&self, topics: &BTreeMap<String, TopicFacts>, delivered: u64) -> Result<(), Refusal> {
        let needed = self.cost.records.saturating_sub(delivered);
        for (topic, room) in topics.iter().filter_map(|(topic, facts)| Some((topic, facts.settings?.room?))) {
            if room < needed {
                refuse!(
                    "'{}' has room for {} of these {}. Past its limit the broker refuses records or drops unread ones. \
                     Let it drain, raise the limit, or give a --to-topic",
                    printable(topic),
                    count(room),
                    counted(needed, "record")
                );
            }
        }
        Ok(())
    }

    /// Refuses to publish other records than `reviewed` lists, or to anybody else.
    pub fn require_reviewed(&self, reviewed: &Plan) -> Result<(), Refusal> {
        let Some(listed) =
            reviewed.delivery.as_ref().filter(|listed| (&listed.routes, listed.cost) == (&self.routes, self.cost))
        else {
            refuse!("the capture or its destination is not the one that the plan was made for. Plan again");
        };
        let is_listed =
            |new: &&Receiver| listed.receivers.iter().any(|old| (&old.group, &old.topic) == (&new.group, &new.topic));
        match self.receivers.iter().find(|receiver| !is_listed(receiver)) {
            Some(new) => refuse!(
                "group '{}' would receive the records, and the plan does not list it. Plan again",
                printable(&new.group)
            ),
            None => Ok(()),
        }
    }

    fn check_settings(
        &mut self,
        topic: &str,
        facts: &TopicFacts,
        is_origin: bool,
        now: Option<&Snapshot>,
    ) -> Result<(), Refusal> {
        let name = printable(topic);
        let settings = match facts.settings {
            Some(settings) if settings.is_compacted => refuse!(
                "topic '{name}' is compacted, so these records would replace newer ones with the same key. \
                 Give a --to-topic that is not"
            ),
            None if is_origin => refuse!(
                "the settings of topic '{name}' are hidden. If it is compacted, these records would replace newer ones. \
                 Get permission to describe its configs, or give a --to-topic"
            ),
            Some(settings) => settings,
            None => {
                self.notes.push(format!("The settings of {name} are hidden. Make sure that it is not compacted."));
                return Ok(());
            }
        };
        let age = self.cost.stamps.zip(now).map(|((oldest, _), now)| now.taken_at.saturating_sub(oldest));
        if settings.restamps {
            self.notes.push(format!("{name} replaces timestamps with the broker's own."));
        } else if let Some(retention) = settings.retention.filter(|retention| age > Some(*retention)) {
            self.notes.push(format!(
                "The records keep their timestamps, and some are older than the {} that {name} retains. The broker may \
                 delete them again within minutes. The capture is kept.",
                duration(retention)
            ));
        }
        Ok(())
    }
}

/// `origin` is the plan that skipped the records, if they come from this very topic.
fn receivers(
    topic: &str,
    facts: &TopicFacts,
    origin: Option<&Plan>,
    readers: Option<&Snapshot>,
    policy: &Policy,
) -> Vec<Receiver> {
    let reading = readers
        .into_iter()
        .flat_map(|readers| &readers.groups)
        .filter(|group| group.cursors.iter().flatten().any(|cursor| *cursor.partition.topic == *topic));
    let is_repeat = |group: &str, origin: &Plan| match origin.request.kind {
        Kind::Purge => origin.handed.iter().any(|handed| handed == group),
        _ => group != origin.request.group,
    };
    let receiver = |group: &str| Receiver {
        group: group.to_owned(),
        topic: topic.to_owned(),
        is_repeat: origin.is_some_and(|origin| is_repeat(group, origin)),
        effects: policy.terms(topic, group).outside_effects.unwrap_or_default(),
    };
    reading.map(|group| &*group.name).chain(facts.readers.keys().map(String::as_str)).map(receiver).collect()
}

/// Records that return to their own topic come after newer ones. A recorded no forbids that, and silence is pointed out.
fn order<'a>(topic: &str, groups: impl Iterator<Item = &'a str>, policy: &Policy) -> Result<Option<String>, Refusal> {
    let mut note = None;
    for group in groups {
        let (terms, name) = (policy.terms(topic, group), printable(topic));
        let owner = printable(terms.owner.as_deref().unwrap_or("its owner"));
        match terms.waive_order {
            Some(true) => {}
            Some(false) => refuse!(
                "the policy does not waive order for group '{}' on {name}, and these records would come after newer \
                 ones. Use `arrears undo`, give a --to-topic, or ask {owner}",
                printable(group)
            ),
            None => {
                note =
                    Some(format!("They come after newer records. Nobody has waived order on {name}, so ask {owner}."))
            }
        }
    }
    Ok(note)
}
