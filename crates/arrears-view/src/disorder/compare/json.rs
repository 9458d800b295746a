//! The result of `compare` as JSON.

use arrears_core::disorder::{Change, Comparison, Fate, Percentile, Profile, Summary};
use serde::Serialize;
use serde_json::{Value, json};

use crate::disorder::json::{Figures, Finding, Ordered, findings};
use crate::json::Millis;

/// The result of `compare`.
#[derive(Serialize)]
pub struct Report<'a> {
    drift: bool,
    tolerance: f64,
    floor_ms: Millis,
    old: Side,
    new: Side,
    #[serde(flatten)]
    distributions: Ordered<Changed>,
    segments: Vec<Segment<'a>>,
    uncompared: &'a [String],
    traffic_ratio: Option<f64>,
    waits: Vec<Value>,
}

#[derive(Serialize)]
struct Side {
    records: u64,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Changed {
    drift: bool,
    moved: Vec<&'static str>,
    shift: Option<Value>,
    old: Option<Figures>,
    new: Option<Figures>,
}

#[derive(Serialize)]
struct Segment<'a> {
    field: &'a str,
    value: &'a str,
    change: Fate,
    share: f64,
    with_the_whole: bool,
    #[serde(flatten)]
    changed: Changed,
}

impl From<&Change> for Changed {
    fn from(change: &Change) -> Self {
        let figures = |summary: Summary| (summary.count > 0).then(|| summary.into());
        let moved = Percentile::ALL.into_iter().zip(change.moved).filter(|&(_, moved)| moved);
        Self {
            drift: change.is_drift,
            moved: moved.map(|(percentile, _)| percentile.name).collect(),
            shift: change.shift.map(|shift| {
                json!({ "beyond_ms": Millis(shift.beyond), "old_share": shift.old.fraction(), "new_share": shift.new.fraction() })
            }),
            old: figures(change.old),
            new: figures(change.new),
        }
    }
}

impl<'a> Report<'a> {
    /// `comparison` is of these two.
    pub fn new(comparison: &'a Comparison, old: &Profile, new: &Profile) -> Self {
        let side = |profile: &Profile| Side { records: profile.records(), findings: findings(profile) };
        let late = |(least, most): (u64, u64), profile: &Profile| json!({ "late": most, "late_at_least": least, "loss": most as f64 / profile.records().max(1) as f64 });
        let waits = comparison.waits.iter().map(|change| {
            json!({ "wait_ms": Millis(change.wait), "old": late(change.old, old), "new": late(change.new, new) })
        });
        let segments = comparison.segments.iter().map(|segment| Segment {
            field: &segment.field,
            value: &segment.value,
            change: segment.fate,
            share: segment.share,
            with_the_whole: segment.is_echo,
            changed: (&segment.change).into(),
        });
        let distributions = comparison.distributions.iter().map(|(name, change)| ((*name).to_owned(), change.into()));
        Self {
            drift: comparison.is_drift(),
            tolerance: comparison.tolerance.relative,
            floor_ms: Millis(comparison.tolerance.floor),
            old: side(old),
            new: side(new),
            distributions: Ordered(distributions.collect()),
            segments: segments.collect(),
            uncompared: &comparison.uncompared,
            traffic_ratio: comparison.traffic,
            waits: waits.collect(),
        }
    }
}
