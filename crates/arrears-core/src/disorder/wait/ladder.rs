//! The waits at which counts are kept. They are exact at every one, so no answer is read off between two.

use crate::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};

/// The waits that a person would try first.
#[rustfmt::skip]
pub const ROUND_WAITS: [Micros; 23] = [
    0, 10 * MILLISECOND, 50 * MILLISECOND, 100 * MILLISECOND, 250 * MILLISECOND, 500 * MILLISECOND,
    SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND,
    MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE,
    HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 7 * DAY, 30 * DAY,
];

/// A float's exponent and its first seven mantissa bits tell values 0.8% apart, which is closer than the rungs.
const DROPPED_BITS: u32 = 52 - 7;
const KEY_OF_ONE: u64 = 1f64.to_bits() >> DROPPED_BITS;

/// Waits in rising order, from zero to one that nothing exceeds.
#[derive(Debug, Clone)]
pub struct Ladder {
    rungs: Vec<Micros>,
    /// For each key, the first rung whose key is not below it.
    first_of_key: Vec<u32>,
}

#[inline]
fn key(value: Micros) -> usize {
    ((value as f64).to_bits() >> DROPPED_BITS).wrapping_sub(KEY_OF_ONE) as usize
}

/// Whole milliseconds, which is all that engines take, then steps of at most 2%. Each has three digits in the unit that
/// it is shown in, so the wait that a person reads is the wait that was counted.
fn standard_rungs() -> impl Iterator<Item = Micros> {
    let mantissas = (100..250).step_by(2).chain((250..500).step_by(5)).chain((500..1000).step_by(10));
    let hundredths =
        [1, 10, 100].into_iter().flat_map(move |scale| mantissas.clone().map(move |digits| digits * scale));
    let units = [
        (MILLISECOND, 100 * MILLISECOND..SECOND),
        (SECOND, SECOND..2 * MINUTE),
        (MINUTE, 2 * MINUTE..2 * HOUR),
        (HOUR, 2 * HOUR..2 * DAY),
        (DAY, 2 * DAY..730 * DAY),
    ];
    let fine = units.into_iter().flat_map(move |(unit, range)| {
        hundredths.clone().map(move |hundredths| hundredths * unit / 100).filter(move |wait| range.contains(wait))
    });
    let years = std::iter::successors(Some(731 * DAY), |wait| wait.checked_mul(2));
    (0..100).map(|millis| millis * MILLISECOND).chain(fine).chain(years).chain([Micros::MAX])
}

impl Ladder {
    /// The standard rungs and the `named` ones.
    pub fn new(named: impl Iterator<Item = Micros>) -> Self {
        let mut rungs: Vec<_> = standard_rungs().chain(ROUND_WAITS).chain(named).collect();
        rungs.sort_unstable();
        rungs.dedup();
        let mut first_of_key = Vec::new();
        for (rung, &wait) in (0..).zip(&rungs).skip(1) {
            first_of_key.resize(key(wait) + 1, rung);
        }
        Self { rungs, first_of_key }
    }

    /// The waits.
    pub fn rungs(&self) -> &[Micros] {
        &self.rungs
    }

    /// The first rung that is at least `needed`, which is above zero.
    #[inline]
    pub fn rung_for(&self, needed: Micros) -> usize {
        let mut rung = self.first_of_key[key(needed)] as usize;
        // The first step is a coin toss, so it takes no branch.
        rung += usize::from(needed > self.rungs[rung]);
        while needed > self.rungs[rung] {
            rung += 1;
        }
        rung
    }
}
