//! What a stream's owner has agreed before any incident.
//!
//! A [`Policy`] is a list of rules, and the [`Terms`] of one group on one topic are what its rules add up to.

mod values;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Deserialize;
pub use values::{Loss, Pattern, Period, PositionStore, StartFrom};

use crate::time::{DAY, MINUTE, Micros};

/// The `[[stream]]` tables of the config.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Vec<Terms>")]
pub struct Policy {
    /// The most specific first.
    rules: Vec<Terms>,
}

impl From<Vec<Terms>> for Policy {
    fn from(mut rules: Vec<Terms>) -> Self {
        rules.sort_by_key(|rule| Reverse((rule.topic.specificity(), rule.group.specificity())));
        Self { rules }
    }
}

impl Policy {
    /// The policy of those who have agreed nothing.
    pub const NONE: &Self = &Self { rules: Vec::new() };

    /// This policy with one age limit for every stream, if one is given.
    pub fn with_max_age(mut self, max_age: Option<Micros>) -> Self {
        self.rules.insert(0, Terms { max_age: max_age.map(Period), ..Terms::default() });
        self
    }

    /// The terms of `group` on `topic`. Each key comes from the most specific rule that sets it.
    pub fn terms(&self, topic: &str, group: &str) -> Terms {
        self.covering(topic, group).fold(Terms::default(), Terms::or)
    }

    /// The same as the [`Terms::max_age`] of [`Policy::terms`], and cheap enough to ask for every partition.
    pub fn max_age(&self, topic: &str, group: &str) -> Micros {
        self.covering(topic, group).find_map(|rule| rule.max_age).map_or(DEFAULT_MAX_AGE, |age| age.0)
    }

    /// How long a store outside the broker keeps the position, if the reader has one. As cheap as [`Policy::max_age`].
    pub fn position_lifetime(&self, topic: &str, group: &str) -> Option<Micros> {
        self.covering(topic, group).find_map(|rule| Some(rule.position_store.as_ref()?.lifetime.0))
    }

    /// The topics of the rules that match none of `topics`. A typo there leaves a stream without its terms.
    pub fn unmatched<'a>(&self, topics: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
        let unused = self.rules.iter().filter(|rule| !topics.clone().any(|topic| rule.topic.matches(topic)));
        unused.map(|rule| rule.topic.to_string()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn covering(&self, topic: &str, group: &str) -> impl Iterator<Item = &Terms> {
        self.rules.iter().filter(move |rule| rule.topic.matches(topic) && rule.group.matches(group))
    }
}

/// The age limit of a stream that has none of its own.
pub const DEFAULT_MAX_AGE: Micros = 5 * MINUTE;
/// How long records stay set aside where the policy does not say.
pub const DEFAULT_SET_ASIDE_FOR: Micros = 3 * DAY;

/// One rule, or the sum of several. `None` means that nobody has answered.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    topic: Pattern,
    #[serde(default)]
    group: Pattern,
    /// Who decides whatever is not approved here.
    pub owner: Option<String>,
    /// How much one operation may skip without capturing it.
    pub tolerable_loss: Option<Loss>,
    /// Members may be added up to this number.
    pub max_members: Option<u32>,
    /// Batches may grow up to this many records.
    pub max_batch: Option<u32>,
    /// Whether records may be handled out of order to catch up.
    pub waive_order: Option<bool>,
    /// What handling a record does outside the system, and so does again on a replay.
    pub outside_effects: Option<Vec<String>>,
    /// The longest reader outage to survive unaided.
    pub outage: Option<Period>,
    /// Who answers for set-aside records.
    pub set_aside_owner: Option<String>,
    /// How long they may stay set aside.
    pub set_aside_for: Option<Period>,
    /// The longest that a record should wait.
    pub max_age: Option<Period>,
    /// Where a reader without a valid position begins.
    pub start_from: Option<StartFrom>,
    /// Where the reader keeps its position, if not in the broker.
    pub position_store: Option<PositionStore>,
}

impl Terms {
    /// Whether `records` that span `span` may be skipped uncaptured. With no answer, none may.
    pub fn tolerates(&self, records: u64, span: Option<Micros>) -> bool {
        match self.tolerable_loss {
            None | Some(Loss::None) => records == 0,
            Some(Loss::Records(most)) => records <= most,
            Some(Loss::Span(longest)) => span.is_some_and(|span| span <= longest),
            Some(Loss::Any) => true,
        }
    }

    /// Whether the owner has recorded a yes to waiving order.
    pub fn may_waive_order(&self) -> bool {
        self.waive_order == Some(true)
    }

    fn or(self, wider: &Self) -> Self {
        let wider = wider.clone();
        Self {
            owner: self.owner.or(wider.owner),
            tolerable_loss: self.tolerable_loss.or(wider.tolerable_loss),
            max_members: self.max_members.or(wider.max_members),
            max_batch: self.max_batch.or(wider.max_batch),
            waive_order: self.waive_order.or(wider.waive_order),
            outside_effects: self.outside_effects.or(wider.outside_effects),
            outage: self.outage.or(wider.outage),
            set_aside_owner: self.set_aside_owner.or(wider.set_aside_owner),
            set_aside_for: self.set_aside_for.or(wider.set_aside_for),
            max_age: self.max_age.or(wider.max_age),
            start_from: self.start_from.or(wider.start_from),
            position_store: self.position_store.or(wider.position_store),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(topic: &str, group: &str) -> Terms {
        Terms { topic: topic.to_owned().into(), group: group.to_owned().into(), ..Terms::default() }
    }

    #[test]
    fn with_no_policy_nothing_may_be_lost_or_reordered() {
        let terms = Policy::default().terms("orders", "billing");
        assert!(!terms.tolerates(1, Some(0)) && !terms.may_waive_order());
        assert_eq!(Policy::default().max_age("orders", "billing"), 5 * MINUTE);
    }

    #[test]
    fn each_key_comes_from_the_most_specific_rule_that_sets_it() {
        let policy = Policy::from(vec![
            Terms { owner: Some("platform".into()), tolerable_loss: Some(Loss::Any), ..rule("*", "*") },
            Terms { tolerable_loss: Some(Loss::Records(9)), ..rule("pay*", "audit") },
            Terms { tolerable_loss: Some(Loss::None), ..rule("pay*", "*") },
            Terms { max_age: Some(Period(1)), ..rule("pay", "*") },
        ]);
        let loss = |topic, group| policy.terms(topic, group).tolerable_loss.unwrap();
        assert_eq!(
            [loss("clicks", "a"), loss("pay", "a"), loss("pay", "audit")],
            [Loss::Any, Loss::None, Loss::Records(9)]
        );
        assert_eq!(policy.terms("pay", "a").owner.as_deref(), Some("platform"));
        assert_eq!([policy.max_age("pay", "a"), policy.max_age("payouts", "a")], [1, DEFAULT_MAX_AGE]);
    }
}
