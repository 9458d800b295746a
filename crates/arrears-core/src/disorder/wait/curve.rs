//! How many records miss each wait.

use crate::time::Micros;

/// A falling staircase from a wait of zero to the first wait that nothing misses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Curve(Vec<(Micros, u64)>);

/// The wait that keeps a number of nines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Nine {
    /// 2 for 99%. `None` stands for every record.
    pub nines: Option<u32>,
    /// The least wait that does it.
    pub wait: Micros,
    /// How much longer that is than the one before.
    pub extra: Micros,
    /// The records that still miss.
    pub lost: u64,
}

impl Curve {
    /// From the records that need each rung.
    pub(super) fn new(rungs: &[Micros], needing: &[u64]) -> Self {
        let mut beyond: u64 = needing.iter().sum();
        let mut steps = vec![(0, beyond)];
        for (&wait, &records) in rungs.iter().zip(needing).filter(|&(_, &records)| records > 0) {
            beyond -= records;
            steps.push((wait, beyond));
        }
        Self(steps)
    }

    /// Each wait at which the count falls, with the count from there on.
    pub fn steps(&self) -> &[(Micros, u64)] {
        &self.0
    }

    /// The records that miss a wait: exact for a step, a round wait or a named one, and otherwise at most.
    pub fn at(&self, wait: Micros) -> u64 {
        self.0[self.0.partition_point(|&(step, _)| step <= wait).saturating_sub(1)].1
    }

    /// The first step that at most `allowed` records miss.
    pub fn least_wait(&self, allowed: u64) -> Micros {
        self.0[self.0.partition_point(|&(_, missing)| missing > allowed)].0
    }

    /// The price of each nine that this many records can support, then of keeping them all.
    pub fn nines(&self, records: u64) -> Vec<Nine> {
        let mut before = 0;
        let price = |nines: Option<u32>| {
            let wait = self.least_wait(nines.map_or(0, |nines| records / 10_u64.pow(nines)));
            Nine { nines, wait, extra: wait - std::mem::replace(&mut before, wait), lost: self.at(wait) }
        };
        (1..=records.max(1).ilog10()).map(Some).chain([None]).map(price).collect()
    }
}
