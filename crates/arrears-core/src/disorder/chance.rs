//! Whether two shares differ by more than chance.

/// The logarithm of the odds against a false alarm: about one in 100,000 for all comparisons together.
const CERTAINTY: f64 = 10.0;

/// Some records out of a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    /// The part.
    pub some: u64,
    /// The whole.
    pub of: u64,
}

impl Share {
    /// From zero to one.
    pub fn fraction(self) -> f64 {
        self.some as f64 / self.of.max(1) as f64
    }

    /// A likelihood-ratio test, which unlike a z-score holds for the few records of a tail. Records come in clumps of
    /// about `clump`, each being one piece of evidence, and this is one of `comparisons`, any of which might be lucky.
    pub(super) fn differs_from(self, other: Self, clump: f64, comparisons: usize) -> bool {
        let pooled = Self { some: self.some + other.some, of: self.of + other.of };
        let evidence = self.log_likelihood() + other.log_likelihood() - pooled.log_likelihood();
        evidence / clump > CERTAINTY + (comparisons.max(1) as f64).ln()
    }

    fn log_likelihood(self) -> f64 {
        let term = |part: u64| if part == 0 { 0.0 } else { part as f64 * (part as f64 / self.of as f64).ln() };
        term(self.some) + term(self.of.saturating_sub(self.some))
    }
}
