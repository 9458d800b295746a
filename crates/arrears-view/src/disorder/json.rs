//! A profile as the JSON that `--json` prints. These names are a promise to scripts, so they have types of their own.

use arrears_core::disorder::{Breakdown, FindingKind, Percentile, Profile, Summary};
use arrears_core::words::instant;
use serde::{Serialize, Serializer};

use super::populations;
use crate::json::Millis;

/// The result of `disorder` and `merge`.
#[derive(Serialize)]
pub struct Report<'p> {
    records: u64,
    skipped: u64,
    skipped_by_cause: SkippedByCause,
    order: String,
    fields: Fields<'p>,
    tz: &'p str,
    #[serde(skip_serializing_if = "Option::is_none")]
    span: Option<Span>,
    disorder: Figures,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged: Option<Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transit: Option<Transit>,
    by: Ordered<Ordered<Figures>>,
    populations: Vec<populations::Json>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct SkippedByCause {
    lacking_a_time: u64,
    unreadable: u64,
}

#[derive(Serialize)]
struct Fields<'p> {
    event_time: &'p str,
    receipt_time: Option<&'p str>,
    partition: Option<&'p str>,
}

#[derive(Serialize)]
struct Span {
    first: String,
    last: String,
}

/// One distribution.
#[derive(Serialize)]
pub struct Figures {
    count: u64,
    #[serde(flatten)]
    disordered: Option<Disordered>,
    p50_ms: Millis,
    p95_ms: Millis,
    p99_ms: Millis,
    p999_ms: Millis,
    max_ms: Millis,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    too_few_for: Vec<&'static str>,
}

#[derive(Serialize)]
struct Disordered {
    out_of_order: u64,
    out_of_order_share: f64,
}

#[derive(Serialize)]
struct Transit {
    #[serde(flatten)]
    figures: Figures,
    ahead: u64,
    ahead_max_ms: Millis,
}

/// A caveat on the figures.
#[derive(Serialize)]
pub struct Finding {
    kind: FindingKind,
    message: String,
    #[serde(flatten)]
    future_dated: Option<FutureDated>,
}

#[derive(Serialize)]
struct FutureDated {
    records: u64,
    furthest_ms: Millis,
    without: Figures,
}

/// An object whose keys keep their order.
pub struct Ordered<V>(pub Vec<(String, V)>);

impl<V: Serialize> Serialize for Ordered<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl From<Summary> for Figures {
    fn from(summary: Summary) -> Self {
        let [p50_ms, p95_ms, p99_ms, p999_ms] = summary.percentiles.map(Millis);
        let unsupported = Percentile::ALL.into_iter().filter(|&percentile| !summary.supports(percentile));
        Self {
            count: summary.count,
            disordered: Some(Disordered {
                out_of_order: summary.positive,
                out_of_order_share: summary.positive_share(),
            }),
            p50_ms,
            p95_ms,
            p99_ms,
            p999_ms,
            max_ms: Millis(summary.max),
            too_few_for: unsupported.map(|percentile| percentile.name).collect(),
        }
    }
}

impl<'p> From<&'p Profile> for Report<'p> {
    fn from(profile: &'p Profile) -> Self {
        let method = &profile.method;
        let transit = |summary: Summary| Transit {
            figures: Figures { disordered: None, ..summary.into() },
            ahead: profile.ahead.count(),
            ahead_max_ms: Millis(profile.ahead.max()),
        };
        Self {
            records: profile.records(),
            skipped: profile.skipped.total(),
            skipped_by_cause: SkippedByCause {
                lacking_a_time: profile.skipped.lacking,
                unreadable: profile.skipped.unreadable,
            },
            order: method.order.to_string(),
            fields: Fields {
                event_time: &method.event_time,
                receipt_time: method.receipt_time.as_deref(),
                partition: method.partition.as_deref(),
            },
            tz: &method.zone,
            span: profile.span.map(|span| Span { first: instant(span.first), last: instant(span.last) }),
            disorder: profile.disorder.summary().into(),
            merged: profile.merged.as_ref().map(|merged| merged.summary().into()),
            transit: profile.transit.as_ref().map(|histogram| transit(histogram.summary())),
            by: Ordered(
                profile.breakdowns().into_iter().map(|(name, breakdown)| (name, segments(&breakdown))).collect(),
            ),
            populations: profile.populations().iter().map(Into::into).collect(),
            findings: findings(profile),
        }
    }
}

fn segments(breakdown: &Breakdown) -> Ordered<Figures> {
    Ordered(breakdown.worst_first().into_iter().map(|segment| (segment.value, segment.summary.into())).collect())
}

/// A profile's findings, each with its evidence.
pub fn findings(profile: &Profile) -> Vec<Finding> {
    let with_evidence = |finding: arrears_core::disorder::Finding| Finding {
        future_dated: profile.future_dated.as_ref().filter(|_| finding.kind == FindingKind::FutureDated).map(|found| {
            FutureDated {
                records: found.records,
                furthest_ms: Millis(found.furthest_us),
                without: found.without.summary().into(),
            }
        }),
        kind: finding.kind,
        message: finding.message,
    };
    profile.findings().into_iter().map(with_evidence).collect()
}
