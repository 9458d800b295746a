//! The result of `wait` as JSON.

use arrears_core::disorder::Profile;
use arrears_core::disorder::wait::{Basis, Choice, Engine, Held, MaxLoss, Misses, Point, Pricing, Separately};
use serde::Serialize;
use serde_json::{Value, json};

use super::{NOT_LAG, engine};
use crate::disorder::json::{Finding, Ordered, findings};
use crate::disorder::populations;
use crate::json::Millis;

/// The result of `wait`.
#[derive(Serialize)]
pub struct Report {
    records: u64,
    skipped: u64,
    order: String,
    engine: Option<&'static str>,
    window_ms: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger_ms: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idle_timeout_ms: Option<Millis>,
    basis: Basis,
    waits: Vec<Chosen>,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<Chosen>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_loss: Option<ForLoss>,
    nines: Vec<Nine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    held: Option<Value>,
    notes: Vec<String>,
    findings: Vec<Finding>,
    curve: Vec<Counts>,
    separately: Vec<Value>,
}

#[derive(Serialize)]
struct Counts {
    wait_ms: Millis,
    late: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<u64>,
}

#[derive(Serialize)]
struct Chosen {
    #[serde(flatten)]
    counts: Counts,
    loss: f64,
    by: Ordered<Vec<Value>>,
    settings: Ordered<String>,
}

#[derive(Serialize)]
struct ForLoss {
    limit: f64,
    #[serde(flatten)]
    chosen: Option<Chosen>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<String>,
}

#[derive(Serialize)]
struct Nine {
    keeps: f64,
    #[serde(flatten)]
    counts: Counts,
    extra_ms: Millis,
}

impl From<Point> for Counts {
    fn from(point: Point) -> Self {
        Self { wait_ms: Millis(point.wait), late: point.late, dropped: point.dropped }
    }
}

impl Report {
    /// `profile` is of the same records.
    pub fn new(pricing: &Pricing, profile: &Profile) -> Self {
        let question = &pricing.question;
        let (name, trigger, idle_timeout) = match question.engine {
            Engine::Unnamed => (None, None, None),
            Engine::Flink { idle_timeout } => (Some("flink"), None, idle_timeout),
            Engine::Spark { trigger } => (Some("spark"), Some(trigger), None),
            Engine::KafkaStreams => (Some("kafka-streams"), None, None),
            Engine::Bounded => (Some("bounded"), None, None),
        };
        let chosen = |choice| chosen(pricing, profile, choice);
        let for_loss = |(limit, answer)| match answer {
            &MaxLoss::Held => ForLoss { limit, chosen: None, refused: engine::why_no_wait(pricing) },
            MaxLoss::Met(choice) => ForLoss { limit, chosen: Some(chosen(choice)), refused: None },
        };
        let nines = pricing.nines().into_iter().map(|nine| Nine {
            keeps: nine.nines.map_or(1.0, |nines| (10_u64.pow(nines) - 1) as f64 / 10_u64.pow(nines) as f64),
            counts: pricing.at(nine.wait).into(),
            extra_ms: Millis(nine.extra),
        });
        let notes = [engine::model(pricing)].into_iter().chain(engine::why_no_wait(pricing));
        Self {
            records: pricing.records,
            skipped: profile.skipped.total(),
            order: profile.method.order.to_string(),
            engine: name,
            window_ms: question.window.map(Millis),
            trigger_ms: trigger.map(Millis),
            idle_timeout_ms: idle_timeout.map(Millis),
            basis: pricing.basis,
            waits: pricing.waits.iter().map(chosen).collect(),
            budget: pricing.budget.as_ref().map(chosen),
            max_loss: question.max_loss.zip(pricing.max_loss.as_ref()).map(for_loss),
            nines: nines.collect(),
            held: pricing.held.as_ref().map(|found| held(pricing, found)),
            notes: notes.chain(engine::notes(pricing, profile)).chain([NOT_LAG.to_owned()]).collect(),
            findings: findings(profile),
            curve: pricing.curve().into_iter().map(Counts::from).collect(),
            separately: pricing.separately.iter().map(|found| separately(pricing, found)).collect(),
        }
    }
}

fn loss_key(pricing: &Pricing) -> &'static str {
    if pricing.question.window.is_some() { "dropped" } else { "late" }
}

fn chosen(pricing: &Pricing, profile: &Profile, choice: &Choice) -> Chosen {
    let by = choice.misses.iter().map(|Misses { field, values: misses, .. }| {
        let misses = misses
            .iter()
            .map(|miss| json!({ "value": miss.value, loss_key(pricing): miss.lost, "records": miss.records }));
        (field.clone(), misses.collect())
    });
    let settings = pricing.question.settings(choice.point.wait, &profile.method.event_time);
    Chosen {
        counts: choice.point.into(),
        loss: pricing.share(choice.point.lost()),
        by: Ordered(by.collect()),
        settings: Ordered(settings.into_iter().map(|setting| (setting.api.to_owned(), setting.code)).collect()),
    }
}

fn held(pricing: &Pricing, held: &Held) -> Value {
    let holders = held.holders.iter().map(|holder| {
        json!({ "partition": holder.partition, "records": holder.records, "longest_ms": Millis(holder.longest) })
    });
    let trail = held.trail.summary().percentiles;
    json!({
        "records": held.records,
        "share": pricing.share(held.records),
        "by": holders.collect::<Vec<_>>(),
        "trail_p50_ms": Millis(trail[0]),
        "trail_p99_ms": Millis(trail[2]),
        "slowest": held.slowest.as_ref().map(|(partition, share)| json!({ "partition": partition, "share": share })),
    })
}

fn separately(pricing: &Pricing, separately: &Separately) -> Value {
    let steps = separately.lost.steps().iter();
    json!({
        "population": populations::Json::from(&separately.population),
        "filter": separately.filter.as_ref().map(|(field, values)| json!({ "field": field, "values": values })),
        "basis": if pricing.basis == Basis::AtMost { Basis::AtMost } else { separately.basis },
        "max_loss_wait_ms": pricing.wait_for_max_loss(&separately.lost).map(Millis),
        "curve": steps.map(|&(wait, lost)| json!({ "wait_ms": Millis(wait), loss_key(pricing): lost })).collect::<Vec<_>>(),
    })
}
