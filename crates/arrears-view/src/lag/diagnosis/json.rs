//! A diagnosis as JSON: that of the readings, with more fields on each group and partition.

use arrears_core::lag::{
    Capacity, Change, Churn, Departure, Diagnosis, Event, Finding, Forecast, GroupDiagnosis, Jump, Lever, Limit, Rates,
    Remedy, Shape, Sharing, Work,
};
use arrears_core::words;
use serde::Serialize;

use super::{Spell, shape_name};
use crate::json::Millis;
use crate::lag::json::{GroupJson, PartitionJson, PlaceJson, UnknownJson};

/// The JSON form of a [`Diagnosis`].
#[derive(Serialize)]
pub struct DiagnosisJson<'a> {
    taken_at: String,
    needs_attention: bool,
    groups: Vec<DiagnosedGroup<'a>>,
    vanished: Vec<VanishedJson<'a>>,
    blind_spots: Vec<UnknownJson<'a>>,
}

impl<'a> DiagnosisJson<'a> {
    /// Borrows a diagnosis.
    pub fn new(diagnosis: &'a Diagnosis<'a>, spell: Spell<'_>) -> Self {
        let vanished = diagnosis.vanished.iter();
        Self {
            taken_at: words::instant(diagnosis.snapshot.taken_at),
            needs_attention: diagnosis.needs_attention(),
            groups: diagnosis.groups.iter().map(|group| DiagnosedGroup::new(group, spell)).collect(),
            vanished: vanished.map(|(name, history)| VanishedJson { name, events: events(history.events()) }).collect(),
            blind_spots: diagnosis.snapshot.blind_spots.iter().map(UnknownJson::new).collect(),
        }
    }
}

#[derive(Serialize)]
struct VanishedJson<'a> {
    name: &'a str,
    events: Vec<EventJson<'a>>,
}

#[derive(Serialize)]
struct DiagnosedGroup<'a> {
    #[serde(flatten)]
    reading: GroupJson<'a, DiagnosedPartition<'a>>,
    verdict: &'static str,
    likely: bool,
    culprit: Option<PlaceJson<'a>>,
    needs_attention: bool,
    over_age_limit: bool,
    watched_ms: Millis,
    commit_rhythm_ms: Option<Millis>,
    #[serde(flatten)]
    flow: FlowJson,
    forecast: ForecastJson,
    work: Work,
    capacity: Option<CapacityJson<'a>>,
    rebalance_stops: Option<&'static str>,
    #[serde(rename = "loop")]
    churn: Option<ChurnJson>,
    evidence: Vec<String>,
    outlook: Vec<String>,
    helps: Vec<RemedyJson>,
    will_not_help: Vec<RemedyJson>,
    next: Option<String>,
    events: Vec<EventJson<'a>>,
}

impl<'a> DiagnosedGroup<'a> {
    fn new(group: &'a GroupDiagnosis<'a>, spell: Spell<'_>) -> Self {
        let advice = group.advice();
        let extend = |place: usize, reading| DiagnosedPartition::new(reading, &group.findings[place]);
        Self {
            reading: GroupJson::new(&group.reading, extend),
            verdict: group.verdict().name(),
            likely: group.ground.is_likely(),
            culprit: group.culprit().map(|(reading, _)| PlaceJson::new(reading)),
            needs_attention: group.needs_attention,
            over_age_limit: group.exceeded.is_some(),
            watched_ms: Millis(group.watched),
            commit_rhythm_ms: group.rhythm.map(Millis),
            flow: FlowJson::new(group.rates, group.shape()),
            forecast: ForecastJson::new(group.forecast),
            work: group.recent_work(),
            capacity: group.capacity.as_ref().map(|capacity| CapacityJson::new(capacity, group)),
            rebalance_stops: group.sharing.map(|sharing| match sharing {
                Sharing::Assigned { stops_everyone: true, .. } => "everyone",
                Sharing::Assigned { .. } => "moving_partitions",
                Sharing::Competing => "nothing",
            }),
            churn: group.churn.map(ChurnJson::new),
            evidence: group.evidence(),
            outlook: group.outlook(),
            helps: advice.helps.into_iter().map(RemedyJson::new).collect(),
            will_not_help: advice.futile.into_iter().map(RemedyJson::new).collect(),
            next: advice.next.map(|step| spell(group, step)),
            events: events(group.history.events()),
        }
    }
}

#[derive(Serialize)]
struct DiagnosedPartition<'a> {
    #[serde(flatten)]
    reading: PartitionJson<'a>,
    verdict: &'static str,
    likely: bool,
    parked_ms: Millis,
    #[serde(flatten)]
    flow: FlowJson,
    forecast: ForecastJson,
}

impl<'a> DiagnosedPartition<'a> {
    fn new(reading: PartitionJson<'a>, finding: &Finding) -> Self {
        Self {
            reading,
            verdict: finding.verdict().name(),
            likely: finding.ground.is_likely(),
            parked_ms: Millis(finding.parked),
            flow: FlowJson::new(finding.rates, finding.shape()),
            forecast: ForecastJson::new(finding.forecast),
        }
    }
}

#[derive(Serialize)]
struct FlowJson {
    shape: Option<&'static str>,
    arrival_per_s: Option<f64>,
    drain_per_s: Option<f64>,
    slope_per_s: Option<f64>,
}

impl FlowJson {
    fn new(rates: Option<Rates>, shape: Option<Shape>) -> Self {
        Self {
            shape: shape.map(shape_name),
            arrival_per_s: rates.map(|rates| rates.arrival),
            drain_per_s: rates.map(|rates| rates.drain),
            slope_per_s: rates.map(Rates::slope),
        }
    }
}

#[derive(Serialize)]
struct ForecastJson {
    catch_up_ms: Option<Millis>,
    loss_ms: Option<Millis>,
    loss_by: Option<&'static str>,
    expiry_earliest_ms: Option<Millis>,
    expiry_latest_ms: Option<Millis>,
}

impl ForecastJson {
    fn new(forecast: Forecast) -> Self {
        Self {
            catch_up_ms: forecast.catch_up.map(Millis),
            loss_ms: forecast.loss.map(|loss| Millis(loss.after)),
            loss_by: forecast.loss.map(|loss| if loss.limit == Limit::Time { "time" } else { "size" }),
            expiry_earliest_ms: forecast.expiry.and_then(|expiry| expiry.earliest).map(Millis),
            expiry_latest_ms: forecast.expiry.map(|expiry| Millis(expiry.latest)),
        }
    }
}

#[derive(Serialize)]
struct CapacityJson<'a> {
    members: usize,
    idle_members: usize,
    ceiling: Option<usize>,
    member_per_s: Option<f64>,
    members_needed: Option<usize>,
    members_advised: usize,
    hot_partitions: Vec<PlaceJson<'a>>,
    downstream_wall: Option<WallJson>,
}

#[derive(Serialize)]
struct WallJson {
    members: (usize, usize),
    drain_per_s: (f64, f64),
}

impl<'a> CapacityJson<'a> {
    fn new(capacity: &Capacity, group: &GroupDiagnosis<'a>) -> Self {
        Self {
            members: capacity.members,
            idle_members: capacity.idle,
            ceiling: capacity.ceiling,
            member_per_s: capacity.member_rate,
            members_needed: capacity.needed,
            members_advised: capacity.target(),
            hot_partitions: capacity.hot.iter().map(|hot| PlaceJson::new(&group.reading.partitions[*hot])).collect(),
            downstream_wall: capacity.wall.map(|wall| WallJson { members: wall.members, drain_per_s: wall.drain }),
        }
    }
}

#[derive(Serialize)]
struct ChurnJson {
    cycles: usize,
    period_ms: Millis,
    time_lost: f64,
}

impl ChurnJson {
    fn new(churn: Churn) -> Self {
        Self { cycles: churn.cycles, period_ms: Millis(churn.period), time_lost: churn.time_lost }
    }
}

#[derive(Serialize)]
struct RemedyJson {
    lever: Lever,
    #[serde(skip_serializing_if = "Option::is_none")]
    approved: Option<bool>,
    message: String,
}

impl RemedyJson {
    fn new(remedy: Remedy) -> Self {
        Self { lever: remedy.lever, approved: remedy.is_approved, message: remedy.text }
    }
}

#[derive(Serialize)]
struct EventJson<'a> {
    at: String,
    kind: &'static str,
    #[serde(flatten)]
    detail: DetailJson<'a>,
    message: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum DetailJson<'a> {
    Joined {
        member: &'a str,
    },
    Left {
        member: Option<&'a str>,
        cause: Departure,
    },
    Jumped {
        topic: &'a str,
        partitions: &'a [i32],
        records: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        effect: Option<&'static str>,
    },
}

fn events(events: &[Event]) -> Vec<EventJson<'_>> {
    events.iter().map(EventJson::new).collect()
}

impl<'a> EventJson<'a> {
    fn new(event: &'a Event) -> Self {
        let detail = match &event.change {
            Change::Joined { member } => DetailJson::Joined { member },
            Change::Left { member, cause } => DetailJson::Left { member: member.as_deref(), cause: *cause },
            Change::Jumped { jump, topic, partitions, records } => {
                let effect = match jump {
                    Jump::StartRuleSkipped => Some("skipped"),
                    Jump::StartRuleRepeated => Some("repeated"),
                    _ => None,
                };
                DetailJson::Jumped { topic, partitions, records: *records, effect }
            }
        };
        Self { at: words::instant(event.at), kind: event.kind(), detail, message: event.describe() }
    }
}
