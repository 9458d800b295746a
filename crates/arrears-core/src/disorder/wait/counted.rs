//! From the counts of a finished pass to answers.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::counts::Counts;
use super::{Basis, Choice, Curve, Engine, Held, MaxLoss, Miss, Misses, Pricing, Question, Separately};
use crate::disorder::{Breakdown, Dictionary, MAX_VALUES, Names, Population, Profile};
use crate::time::Micros;

/// The share of a loss that must be on values with more than their due, for a breakdown to tell anything.
const UNEVEN: f64 = 0.1;

/// A finished pass.
pub struct Counted<'a> {
    pub rungs: &'a [Micros],
    pub parts: &'a [Counts],
    pub profile: &'a Profile,
    pub names: &'a Names,
}

/// A breakdown, with where its counts and the names of its ids are.
struct Field<'a> {
    name: String,
    breakdown: Cow<'a, Breakdown>,
    index: usize,
    values: &'a Dictionary,
}

impl Counted<'_> {
    pub fn price(&self, question: Question, basis: Basis, held: Option<Held>) -> Pricing {
        let (fields, lost) = (self.fields(), self.total(|counts| &counts.lost));
        let late = if question.window.is_some() { self.total(|counts| &counts.late) } else { lost.clone() };
        let mut pricing = Pricing {
            basis,
            records: self.profile.records(),
            late: Curve::new(self.rungs, &late),
            lost: Curve::new(self.rungs, &lost),
            waits: Vec::new(),
            budget: None,
            max_loss: None,
            separately: if question.engine == Engine::Bounded { Vec::new() } else { self.separately(&fields, lost) },
            held,
            question,
        };
        let choose = |wait| Choice { point: pricing.at(wait), misses: self.who_misses(&fields, wait) };
        let met = pricing.wait_for_max_loss(&pricing.lost).map(choose);
        (pricing.waits, pricing.budget, pricing.max_loss) = (
            pricing.question.waits.iter().copied().map(choose).collect(),
            pricing.question.budget.map(choose),
            pricing.question.max_loss.map(|_| met.map_or(MaxLoss::Held, MaxLoss::Met)),
        );
        pricing
    }

    fn total(&self, of: impl Fn(&Counts) -> &Vec<u64>) -> Vec<u64> {
        (0..self.rungs.len()).map(|rung| self.parts.iter().map(|counts| of(counts)[rung]).sum()).collect()
    }

    fn fields(&self) -> Vec<Field<'_>> {
        let dictionaries = [&self.names.partitions].into_iter().chain(&self.names.by).enumerate();
        let named = dictionaries.skip(self.profile.method.partition.is_none().into()).zip(self.profile.breakdowns());
        named.map(|((index, values), (name, breakdown))| Field { name, breakdown, index, values }).collect()
    }

    fn cells(&self, field: &Field) -> impl Iterator<Item = (usize, usize, u64)> {
        self.parts.iter().flat_map(|counts| counts.fields[field.index].cells())
    }

    fn who_misses(&self, fields: &[Field], wait: Micros) -> Vec<Misses> {
        let judged = fields.iter().map(|field| {
            let values = self.misses(field, wait);
            let lost: u64 = values.iter().map(|miss| miss.lost).sum();
            let beyond_fair =
                |miss: &Miss| miss.lost as f64 / lost as f64 - miss.records as f64 / self.profile.records() as f64;
            let unevenness: f64 = values.iter().map(|miss| beyond_fair(miss).max(0.0)).sum();
            (unevenness, Misses { field: field.name.clone(), is_even: values.len() > 1 && unevenness < UNEVEN, values })
        });
        let mut judged: Vec<_> = judged.collect();
        judged.sort_by(|a, b| b.0.total_cmp(&a.0));
        judged.into_iter().map(|(_, misses)| misses).collect()
    }

    fn misses(&self, field: &Field, wait: Micros) -> Vec<Miss> {
        let mut lost = vec![0; MAX_VALUES + 1];
        let missing = self.cells(field).filter(|&(_, rung, _)| self.rungs[rung] > wait);
        missing.for_each(|(id, _, records)| lost[id] += records);
        let miss = |(id, lost): (usize, u64)| {
            if id == MAX_VALUES {
                return Miss { value: "(overflow)".to_owned(), lost, records: field.breakdown.overflow.count() };
            }
            let value = field.values.name(id as u32);
            Miss { lost, records: field.breakdown.values.get(&value).map_or(lost, |all| all.count()), value }
        };
        let mut misses: Vec<_> = lost.into_iter().enumerate().filter(|&(_, lost)| lost > 0).map(miss).collect();
        misses.sort_by_cached_key(|miss| (Reverse(miss.lost), miss.value.clone()));
        misses
    }

    fn separately(&self, fields: &[Field], mut remaining: Vec<u64>) -> Vec<Separately> {
        let total = remaining.clone();
        let mut filtered = vec![BTreeSet::new(); fields.len()];
        let set_aside = |population: Population| {
            let cause = population.explained_by.first();
            let position = cause.and_then(|cause| fields.iter().position(|field| field.name == cause.field));
            let filter = position.map(|position| {
                let field = &fields[position];
                let values = population.values_of(&field.name);
                filtered[position].extend(values.iter().cloned());
                let theirs = self.needing(field, &filtered[position]);
                // Populations need different rungs, so the largest one on each is nearly all that they have there.
                (0..total.len()).for_each(|rung| remaining[rung] = remaining[rung].min(total[rung] - theirs[rung]));
                (field.name.clone(), values)
            });
            if filter.is_none() {
                remaining[self.rungs.partition_point(|&wait| wait < population.low)..].fill(0);
            }
            let overlaps = filtered.iter().filter(|values| !values.is_empty()).count() > 1;
            let basis = if overlaps { Basis::AtMost } else { Basis::Exact };
            Separately { population, filter, lost: Curve::new(self.rungs, &remaining), basis }
        };
        self.profile.populations().into_iter().rev().filter(|population| population.is_slow).map(set_aside).collect()
    }

    fn needing(&self, field: &Field, values: &BTreeSet<String>) -> Vec<u64> {
        let ids = 0..field.values.texts().len().min(MAX_VALUES) as u32;
        let is_picked: Vec<_> = ids.map(|id| values.contains(&field.values.name(id))).collect();
        let mut needing = vec![0; self.rungs.len()];
        let picked = self.cells(field).filter(|&(id, ..)| is_picked.get(id) == Some(&true));
        picked.for_each(|(_, rung, records)| needing[rung] += records);
        needing
    }
}
