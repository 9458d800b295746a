//! Which plans are safe on JetStream, and what else they do there.

use anyhow::{Context, Result, bail, ensure};
use arrears_core::ops::{Kind, Plan, Step};
use arrears_core::words::{counted, printable};

use super::facts::{Consumer, Stream, passes};
use super::{publish, read};
use crate::nats::client::Session;

pub async fn plan(session: &Session, plan: &Plan) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if let Some(route) = plan.delivery.iter().flat_map(|delivery| &delivery.routes).next() {
        destination(&Stream::read(session, &route.to.topic).await?, &Consumer::all(session, &route.to.topic).await?)?;
        notes.push(publish::NOTE.to_owned());
        notes.extend(plan.request.to_topic.as_ref().map(|_| {
            "Where that stream does not take a record's subject, it goes under the stream's first subject.".to_owned()
        }));
    }
    let [step] = plan.steps.as_slice() else { return Ok(notes) };
    let (stream, consumers) =
        (Stream::read(session, &step.place.topic).await?, Consumer::all(session, &step.place.topic).await?);
    let own = || {
        consumers.iter().find(|consumer| consumer.name == plan.request.group).context("refused: the consumer is gone")
    };
    notes.extend(match plan.request.kind {
        Kind::Purge => purge(&stream, &consumers)?,
        Kind::SetAside { .. } | Kind::Discard => delete(session, &stream, own()?, &consumers, step).await?,
        _ => recreate(&stream, own()?)?,
    });
    Ok(notes)
}

fn destination(stream: &Stream, consumers: &[Consumer]) -> Result<()> {
    let (config, name) = (&stream.config, printable(&stream.config.name));
    let why = if config.sealed || config.subjects.is_empty() {
        "is sealed or only copies other streams, so nothing can be published to it"
    } else if config.no_ack {
        "has no_ack, so nothing would show that the records arrived"
    } else if config.subject_transform.is_some() {
        "rewrites subjects, so the records would not come back as they were"
    } else if config.retention == "interest" && consumers.is_empty() {
        "keeps only what a consumer wants, and has none, so it would drop the records at once"
    } else {
        return Ok(());
    };
    bail!("refused: stream '{name}' {why}. Give another --to-topic")
}

fn purge(stream: &Stream, consumers: &[Consumer]) -> Result<Vec<String>> {
    ensure!(!stream.config.deny_purge && !stream.config.sealed, "refused: the stream is sealed or has deny_purge");
    let is_one_way = stream.config.max_msgs_per_subject > 0 || destination(stream, consumers).is_err();
    let consumers = counted(consumers.len() as u64, "consumer");
    let mut notes =
        vec![format!("That is the whole stream, read or not, for its {consumers}. Records that they hold go too.")];
    notes.extend(
        is_one_way
            .then(|| "`restore` can put them only into another stream, because of this one's settings.".to_owned()),
    );
    Ok(notes)
}

/// Only a delivery's own reply can end a record for one consumer, so from outside it can only be deleted for all.
async fn delete(
    session: &Session,
    stream: &Stream,
    own: &Consumer,
    all: &[Consumer],
    step: &Step,
) -> Result<Vec<String>> {
    ensure!(!stream.config.deny_delete && !stream.config.sealed, "refused: the stream is sealed or has deny_delete");
    let sequence = step.crossed.start;
    let record =
        read::next(session, &stream.config.name, sequence, ">").await?.filter(|record| record.offset == sequence);
    let record = record.with_context(|| format!("refused: the stream has no record at sequence {sequence}"))?;
    let needs =
        |consumer: &&Consumer| consumer.position() <= sequence && passes(&consumer.filters(), &read::subject(&record));
    ensure!(needs(&own), "refused: the consumer has finished with sequence {sequence}, or does not take its subject");
    if let Some(other) = all.iter().filter(needs).find(|other| other.name != own.name) {
        bail!(
            "refused: a record can only be deleted for every consumer, and '{}' may not have finished with this one. \
             Wait until it has, or have the reader answer the delivery with +TERM",
            printable(&other.name)
        );
    }
    Ok(vec![
        "It is deleted from the stream. No other consumer still needs it, but a later replay will lack it.".to_owned(),
    ])
}

fn recreate(stream: &Stream, consumer: &Consumer) -> Result<Vec<String>> {
    let lead = "refused: a consumer is moved by deleting it and making it again";
    match stream.config.retention.as_str() {
        "interest" => bail!(
            "{lead}, and under interest retention that deletes every record which only it still needs. To discard \
             records, use `arrears purge` or `arrears set-aside`"
        ),
        "workqueue" => bail!(
            "{lead}, and under work-queue retention it could not be made again at a sequence, which would leave no \
             consumer. To discard records, use `arrears purge` or `arrears set-aside`"
        ),
        _ => ensure!(consumer.is_durable(), "{lead}, and this one is not durable, so its client owns it"),
    }
    ensure!(
        consumer.config.get("deliver_policy").is_none_or(|policy| policy != "last_per_subject"),
        "{lead}, and this one takes only the last record of each subject, which a start sequence cannot express"
    );
    let mut notes = vec![
        "The consumer is deleted and made again with its settings, but starting at that sequence. An application that \
         declares it with its old deliver policy then gets error 10012: have it bind to the existing consumer instead."
            .to_owned(),
    ];
    notes.extend((consumer.num_ack_pending > 0).then(|| {
        format!(
            "It forgets the {} in flight, and which after them were acknowledged. All from the target on is delivered.",
            counted(consumer.num_ack_pending, "record")
        )
    }));
    Ok(notes)
}
