//! Questions and answers. The wait is the user's decision, so nothing is chosen that was not asked for.

use std::collections::BTreeSet;

use super::{Basis, Curve, Engine, Held, MAX_HELD, Nine};
use crate::disorder::Population;
use crate::time::Micros;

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
    /// Who loses them, the breakdown that tells most first.
    pub misses: Vec<Misses>,
}

/// Who loses records, by one breakdown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Misses {
    /// The breakdown's name.
    pub field: String,
    /// The values that lose any, most first.
    pub values: Vec<Miss>,
    /// Whether the loss falls on them much as their records do.
    pub is_even: bool,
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
