//! The settings under which JetStream gives records up, or forgets a consumer.

use std::collections::BTreeSet;

use anyhow::Result;
use arrears_core::ops::{Hazard, Peril};

use super::facts::{Consumer, Stream, matches, period};
use crate::nats::client::Session;

/// `readers` are streams, each with one of its consumers.
pub async fn find(session: &Session, readers: &[(String, String)]) -> Result<Vec<Hazard>> {
    let (streams, mut hazards) = (Stream::all(session).await?, Vec::new());
    let wanted: BTreeSet<_> = readers.iter().map(|(stream, consumer)| (stream.as_str(), consumer.as_str())).collect();
    let names: BTreeSet<_> = wanted.iter().map(|(stream, _)| *stream).collect();
    for stream in streams.iter().filter(|stream| names.contains(stream.config.name.as_str())) {
        let topic = &stream.config.name;
        for consumer in Consumer::all(session, topic).await? {
            // One that is not durable is meant to go with its client.
            if consumer.is_durable() && wanted.contains(&(topic, &consumer.name)) {
                let hazard = |(peril, setting, fix)| Hazard {
                    topic: topic.clone(),
                    group: consumer.name.clone(),
                    peril,
                    setting,
                    fix,
                };
                hazards.extend(perils(stream, &consumer, &streams).into_iter().map(hazard));
            }
        }
    }
    Ok(hazards)
}

fn perils(stream: &Stream, consumer: &Consumer, streams: &[Stream]) -> Vec<(Peril, String, &'static str)> {
    let (config, mut perils) = (&stream.config, Vec::new());
    let advisory = format!("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.{}.{}", config.name, consumer.name);
    let is_recorded =
        || streams.iter().flat_map(|other| &other.config.subjects).any(|filter| matches(filter, &advisory));
    if let Some(limit) = consumer.limit("max_deliver").filter(|_| !is_recorded()) {
        let fix =
            "Add a stream that keeps $JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.>, which alone names such records.";
        perils.push((Peril::DeliveryLimit(limit.unsigned_abs()), "max_deliver".to_owned(), fix));
    }
    let limits = [("max_msgs", config.max_msgs), ("max_bytes", config.max_bytes)];
    if let Some((name, limit)) = limits.iter().find(|(_, limit)| *limit > 0 && config.discard == "old") {
        let fix = "Set discard to new, so that producers are refused instead, or limit the stream by max_age alone.";
        perils.push((Peril::DropHead, format!("{name} {limit}, discard old"), fix));
    }
    if config.max_msgs_per_subject > 0 {
        let fix = "Remove that limit or, if only each subject's latest records matter, set tolerable_loss = \"any\".";
        perils.push((Peril::DropHead, format!("max_msgs_per_subject {}", config.max_msgs_per_subject), fix));
    }
    if let Some(lifetime) = consumer.limit("inactive_threshold").and_then(period) {
        let fix = "Remove inactive_threshold from the consumer, or raise it above the stream's max_age plus the outage to survive.";
        perils.push(match config.retention.as_str() {
            "interest" => (
                Peril::QueueExpiry,
                "inactive_threshold, under interest retention".to_owned(),
                "Remove inactive_threshold from the consumer.",
            ),
            _ => (
                Peril::PositionLifetime { lifetime, retention: period(config.max_age) },
                "inactive_threshold".to_owned(),
                fix,
            ),
        });
    }
    if config.storage == "memory" && config.num_replicas <= 1 {
        perils.push((
            Peril::Volatile,
            "memory storage, with one replica".to_owned(),
            "Use file storage, or three replicas.",
        ));
    }
    perils
}
