//! Operations on NATS JetStream.

mod bulk;
mod facts;
mod hazards;
mod publish;
mod read;
mod vet;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrears_core::message::RawBatches;
use arrears_core::ops::{
    Cleared, Cost, GroupFacts, Hazard, Kind, Numbering, Place, Plan, Publication, Settings, Step, TopicFacts,
};
use arrears_core::time::Micros;
use facts::{Consumer, Stream, period};
use serde_json::{Map, Value, json};
use tokio::runtime::Runtime;

use super::client::{Client, Session};
use crate::{Endpoint, Operator, Publisher, parcel};

pub struct Nats {
    endpoint: Endpoint,
    client: Client,
    runtime: Runtime,
}

impl Nats {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        Ok(Self { endpoint: endpoint.clone(), client: Client::new(endpoint), runtime: parcel::runtime()? })
    }

    fn with<T>(&mut self, act: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
        self.runtime.block_on(async { act(&self.client.session().await?).await })
    }

    fn filters(&mut self, stream: &str, group: &str) -> Result<Vec<String>> {
        if group.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.with(async |session| Consumer::read(session, stream, group).await)?.filters())
    }
}

impl Operator for Nats {
    fn numbering(&self) -> Numbering {
        Numbering::Sequences
    }

    fn cluster(&mut self) -> Result<Option<String>> {
        Ok(parcel::site(&self.endpoint))
    }

    fn group(&mut self, name: &str, stream: Option<&str>) -> Result<GroupFacts> {
        let stream = stream.context("name the stream")?;
        let consumer = self.with(async |session| Consumer::read(session, stream, name).await)?;
        let mut members =
            vec!["a reader that is waiting for records".to_owned(); consumer.num_waiting.min(10_000) as usize];
        members.extend(consumer.push_bound.then(|| "a subscriber".to_owned()));
        Ok(GroupFacts {
            name: name.to_owned(),
            at: jiff::Timestamp::now().as_microsecond(),
            is_empty: members.is_empty(),
            members,
            positions: [(self.numbering().place(stream, 0), consumer.position())].into(),
            deliveries: consumer.delivered.consumer_seq,
            is_filtered: !consumer.filters().is_empty(),
            may_be_ahead: consumer.num_ack_pending > 0,
            definition: Some(Value::Object(consumer.config).to_string()),
        })
    }

    fn topics(&mut self, names: &[&str]) -> Result<BTreeMap<String, TopicFacts>> {
        let describe = async |session: &Session, name: &str| {
            let (stream, consumers) = (Stream::read(session, name).await?, Consumer::all(session, name).await?);
            let settings = Settings {
                retention: period(stream.config.max_age),
                is_compacted: stream.config.max_msgs_per_subject > 0,
                room: stream.room(&consumers)[0],
                ..Settings::default()
            };
            let readers =
                consumers.into_iter().map(|consumer| (consumer.name, consumer.delivered.stream_seq + 1)).collect();
            Ok(TopicFacts { logs: vec![Ok(stream.log())], id: Some(stream.created), settings: Some(settings), readers })
        };
        parcel::each_topic(names, |name| self.with(async |session| describe(session, name).await))
    }

    fn hazards(&mut self, readers: &[(String, String)]) -> Result<Vec<Hazard>> {
        self.with(async |session| hazards::find(session, readers).await)
    }

    fn offsets_at(&mut self, places: &[Place], time: Micros) -> Result<Vec<Option<i64>>> {
        let search = async |session: &Session, name: &str| {
            let log = Stream::read(session, name).await?.log();
            read::sequence_at(session, name, log.start..log.end, time).await
        };
        places.iter().map(|place| self.with(async |session| search(session, &place.topic).await)).collect()
    }

    fn price(&mut self, name: &str, group: &str, stretch: Range<i64>) -> Result<Option<Cost>> {
        let stream = self.with(async |session| Stream::read(session, name).await)?;
        let (log, state) = (stream.log(), &stream.state);
        let stamps = Some((state.first_ts.as_microsecond(), state.last_ts.as_microsecond()));
        let cost = Cost { records: state.messages, is_bound: false, is_sampled: true, bytes: state.bytes, stamps };
        Ok((group.is_empty() && !stretch.is_empty() && stretch == (log.start..log.end)).then_some(cost))
    }

    fn read(
        &mut self,
        stream: &str,
        group: &str,
        mut stretches: Vec<Range<i64>>,
        is_preview: bool,
    ) -> Result<RawBatches> {
        let (filters, stream) = (self.filters(stream, group)?, stream.to_owned());
        let (session, stretch) = (self.runtime.block_on(self.client.session())?, stretches.pop().unwrap_or_default());
        Ok(parcel::stream(&self.runtime, async move |chute| {
            let read_to = if is_preview {
                stretch.start
            } else {
                bulk::read(&session, &stream, &filters, &stretch, &chute).await
            };
            read::stretch(&session, &stream, &filters, read_to..stretch.end, &chute).await
        }))
    }

    fn vet(&mut self, plan: &Plan) -> Result<Vec<String>> {
        self.with(async |session| vet::plan(session, plan).await)
    }

    fn publisher(&mut self, _: &Publication, _: bool) -> Result<Box<dyn Publisher + '_>> {
        let session = self.runtime.block_on(self.client.session())?;
        Ok(Box::new(publish::Producer { runtime: &self.runtime, session, target: None }))
    }

    fn commit(&mut self, cleared: &Cleared<'_>) -> Result<()> {
        let plan = cleared.plan();
        cleared.steps().try_for_each(|step| {
            self.with(async |session| match plan.request.kind {
                Kind::Purge => call(session, "STREAM.PURGE", step, json!({"seq": step.to})).await,
                Kind::SetAside { .. } | Kind::Discard => delete(session, step).await,
                _ => recreate(session, plan, step).await,
            })
        })
    }

    fn revive(&mut self, plan: &Plan) -> Result<()> {
        let [step] = plan.steps.as_slice() else { return Ok(()) };
        self.with(async |session| match Consumer::find(session, &step.place.topic, &plan.request.group).await? {
            Some(_) => Ok(()),
            None => create_at_target(session, plan, step).await,
        })
    }
}

async fn call(session: &Session, verb: &str, step: &Step, body: Value) -> Result<()> {
    session.api::<Value>(&format!("{verb}.{}", step.place.topic), body.to_string()).await?;
    Ok(())
}

/// An interrupted run may have deleted it already.
async fn delete(session: &Session, step: &Step) -> Result<()> {
    let sequence = step.crossed.start;
    match read::next(session, &step.place.topic, sequence, ">").await? {
        Some(record) if record.offset == sequence => {
            call(session, "STREAM.MSG.DELETE", step, json!({"seq": sequence, "no_erase": true})).await
        }
        _ => Ok(()),
    }
}

/// The journal has the consumer's settings by now, so a crash between the two steps loses nothing.
async fn recreate(session: &Session, plan: &Plan, step: &Step) -> Result<()> {
    let (stream, name) = (&step.place.topic, &plan.request.group);
    let config = Consumer::read(session, stream, name).await?.config;
    ensure!(config == definition(plan)?, "refused: the consumer's settings have changed since the plan was made");
    // Declaring it as it is changes nothing, and shows that it can be made again before it is deleted.
    create(session, step, name, config).await?;
    session.api::<Value>(&format!("CONSUMER.DELETE.{stream}.{name}"), "").await?;
    create_at_target(session, plan, step).await.context("the consumer is deleted, and could not be made again")
}

async fn create_at_target(session: &Session, plan: &Plan, step: &Step) -> Result<()> {
    let mut config = definition(plan)?;
    config.remove("opt_start_time");
    config.extend([
        ("deliver_policy".to_owned(), json!("by_start_sequence")),
        ("opt_start_seq".to_owned(), json!(step.to)),
    ]);
    create(session, step, &plan.request.group, config).await
}

async fn create(session: &Session, step: &Step, name: &str, config: Map<String, Value>) -> Result<()> {
    let (stream, body) = (&step.place.topic, json!({"stream_name": step.place.topic, "config": config}));
    session.api::<Value>(&format!("CONSUMER.DURABLE.CREATE.{stream}.{name}"), body.to_string()).await?;
    Ok(())
}

fn definition(plan: &Plan) -> Result<Map<String, Value>> {
    Ok(serde_json::from_str(plan.definition.as_deref().context("the plan lacks the consumer's settings")?)?)
}
