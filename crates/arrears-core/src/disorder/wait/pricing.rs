//! From counts to answers. The wait is the user's decision, so nothing is chosen that was not asked for.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::counts::Counts;
use super::{Basis, Curve, Engine, Held, MAX_HELD, Nine};
use crate::disorder::{Breakdown, Dictionary, MAX_VALUES, Names, Population, Profile};
use crate::time::Micros;

/// How many values of each field are named for a wait.
const NAMED_MISSES: usize = 10;

/// What the user wants to know.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    /// Whose front the wait is held behind.
    pub engine: Engine,
    /// The length of the tumbling windows, above zero. Without one a record is lost when it is late.
    pub window: Option<Micros>,
    /// Waits to price.
    pub waits: Vec<Micros>,
    /// The longest wait that the user can afford.
    pub budget: Option<Micros>,
    /// The greatest share of records that the user can lose.
    pub max_loss: Option<f64>,
}

/// The price of every wait.
#[derive(Debug, Clone, PartialEq)]
pub struct Pricing {
    /// What was asked.
    pub question: Question,
    /// How the counts stand to the engine's.
    pub basis: Basis,
    /// The records measured.
    pub records: u64,
    /// The records behind the watermark.
    pub late: Curve,
    /// The records that are dropped or, without a window, late.
    pub lost: Curve,
    /// Each of [`Question::waits`].
    pub waits: Vec<Choice>,
    /// [`Question::budget`].
    pub budget: Option<Choice>,
    /// The answer to [`Question::max_loss`].
    pub max_loss: Option<MaxLoss>,
    /// The slow populations, slowest first. Each curve is without that one and those before it.
    pub separately: Vec<Separately>,
    /// How the watermark fared, for Flink on partitions whose interleaving is known.
    pub held: Option<Held>,
}

/// The counts at one wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Point {
    /// The wait.
    pub wait: Micros,
    /// The records behind the watermark.
    pub late: u64,
    /// Those whose window had closed, if there is a window.
    pub dropped: Option<u64>,
}

/// A wait that the user named or asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    /// Its counts.
    pub point: Point,
    /// For each breakdown, the values that lose the most records.
    pub misses: Vec<(String, Vec<Miss>)>,
}

/// The records that one breakdown value loses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Miss {
    /// The value.
    pub value: String,
    /// How many it loses.
    pub lost: u64,
    /// How many it has.
    pub records: u64,
}

/// The wait for a loss.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MaxLoss {
    /// This one meets it on this data.
    Met(Choice),
    /// The watermark was held for too much of the input to say.
    Held,
}

/// What is still lost when a slow population goes another way. The watermark stays as it was.
#[derive(Debug, Clone, PartialEq)]
pub struct Separately {
    /// The population.
    pub population: Population,
    /// The field and values that pick it out. Without any, it is all that needs a wait of [`Population::low`] or more.
    pub filter: Option<(String, Vec<String>)>,
    /// The other records that are lost.
    pub lost: Curve,
    /// A bound once filters are on different fields, since their overlap is not counted.
    pub basis: Basis,
}

impl Point {
    /// The records that are dropped or, without a window, late.
    pub fn lost(self) -> u64 {
        self.dropped.unwrap_or(self.late)
    }
}

impl Pricing {
    /// The counts at a wait. See [`Curve::at`].
    pub fn at(&self, wait: Micros) -> Point {
        Point { wait, late: self.late.at(wait), dropped: self.question.window.map(|_| self.lost.at(wait)) }
    }

    /// Every wait at which a count falls.
    pub fn curve(&self) -> Vec<Point> {
        let waits: BTreeSet<_> = self.late.steps().iter().chain(self.lost.steps()).map(|&(wait, _)| wait).collect();
        waits.into_iter().map(|wait| self.at(wait)).collect()
    }

    /// A count as a share of all records.
    pub fn share(&self, records: u64) -> f64 {
        records as f64 / self.records.max(1) as f64
    }

    /// Whether so much was read under a held watermark that the counts say little about a wait.
    pub fn is_held(&self) -> bool {
        self.held.as_ref().is_some_and(|held| self.share(held.records) > MAX_HELD)
    }

    /// What each further nine costs. Empty if the watermark [`is_held`](Self::is_held).
    pub fn nines(&self) -> Vec<Nine> {
        if self.is_held() { Vec::new() } else { self.lost.nines(self.records) }
    }

    /// The wait on a curve for [`Question::max_loss`], unless the watermark [`is_held`](Self::is_held).
    pub fn wait_for_max_loss(&self, lost: &Curve) -> Option<Micros> {
        // 0.7% of 1,000 is 7, and a hair under it in binary.
        let allowed = self.question.max_loss? * self.records as f64 * (1.0 + 4.0 * f64::EPSILON);
        (!self.is_held()).then(|| lost.least_wait(allowed as u64))
    }
}

/// A finished pass.
pub(super) struct Counted<'a> {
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
        let choose = |wait| Choice {
            point: pricing.at(wait),
            misses: fields.iter().map(|field| (field.name.clone(), self.misses(field, wait))).collect(),
        };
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
        misses.truncate(NAMED_MISSES);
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
