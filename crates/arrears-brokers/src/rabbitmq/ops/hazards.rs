//! The settings under which RabbitMQ drops records or deletes a queue.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use arrears_core::ops::{Hazard, Peril};
use arrears_core::time::MILLISECOND;
use arrears_core::words::duration;
use serde::Deserialize;
use serde_json::Value;

use super::facts::{Overview, Queue};
use crate::rabbitmq::client::{Client, segment};

const DEAD_LETTER: &str = "Give it a dead-letter-exchange, by policy, and bind a queue to that.";
const COLUMNS: &str = "name,type,durable,auto_delete,exclusive,arguments,effective_policy_definition";

#[derive(Deserialize)]
struct Binding {
    source: String,
    routing_key: String,
}

/// `readers` are queues, each with the name of its group.
pub async fn find(client: &Client, readers: &[(String, String)]) -> Result<Vec<Hazard>> {
    let (vhost, groups) = (segment(client.vhost()), readers.iter().cloned().collect::<BTreeMap<_, _>>());
    let version = client.get::<Overview>("overview").await?.unwrap_or_default().major_version();
    let queues: Vec<Queue> = client.get(&format!("queues/{vhost}?columns={COLUMNS}")).await?.unwrap_or_default();
    let bindings: Vec<Binding> =
        client.get(&format!("bindings/{vhost}?columns=source,routing_key")).await?.unwrap_or_default();
    // The default exchange leads somewhere only with a queue's name as the key.
    let routes: BTreeSet<_> = bindings
        .iter()
        .map(|to| (to.source.as_str(), to.source.is_empty().then_some(to.routing_key.as_str())))
        .collect();
    let mut hazards = Vec::new();
    // An exclusive queue is meant to go with its client, and a stream keeps records that were read.
    for queue in queues.iter().filter(|queue| !queue.exclusive && queue.kind != "stream") {
        let Some(group) = groups.get(&queue.name) else { continue };
        let [exchange, key] = ["dead-letter-exchange", "dead-letter-routing-key"]
            .map(|name| queue.settings().get(name).and_then(Value::as_str));
        let has_target =
            exchange.is_some_and(|exchange| routes.contains(&(exchange, key.filter(|_| exchange.is_empty()))));
        let hazard =
            |(peril, setting, fix)| Hazard { topic: queue.name.clone(), group: group.clone(), peril, setting, fix };
        let remark = if exchange.is_some() { "; no queue is bound to its dead-letter exchange" } else { "" };
        let drops = drops(queue, version).into_iter().filter(|_| !has_target);
        hazards.extend(
            drops.map(|(peril, setting, fix)| (peril, setting + remark, fix)).chain(deletions(queue)).map(hazard),
        );
    }
    Ok(hazards)
}

/// What a dead-letter target would catch.
fn drops(queue: &Queue, version: u32) -> Vec<(Peril, String, &'static str)> {
    let mut perils = Vec::new();
    if let Some(limit) = queue.delivery_limit(version) {
        let default = if queue.settings().get("delivery-limit").is_none() { " by default" } else { "" };
        perils.push((
            Peril::DeliveryLimit(limit.saturating_add(1)),
            format!("delivery-limit {limit}{default}"),
            DEAD_LETTER,
        ));
    }
    let drops_head = queue.settings().get("overflow").is_none_or(|overflow| overflow == "drop-head");
    let length =
        ["max-length", "max-length-bytes"].into_iter().find_map(|name| Some((name, queue.settings().limit(name)?)));
    if let Some((name, limit)) = length.filter(|_| drops_head) {
        let fix =
            "Set overflow to reject-publish, so that producers are refused instead, or give it a dead-letter-exchange.";
        perils.push((Peril::DropHead, format!("{name} {limit}, overflow drop-head"), fix));
    }
    if let Some(milliseconds) = queue.settings().limit("message-ttl") {
        perils.push((Peril::RecordExpiry(micros(milliseconds)), "message-ttl".to_owned(), DEAD_LETTER));
    }
    perils
}

/// What takes the whole queue, and dead-letters nothing.
fn deletions(queue: &Queue) -> Vec<(Peril, String, &'static str)> {
    let expires = queue.settings().limit("expires").map(|milliseconds| {
        let setting = format!("expires, after {} without a consumer", duration(micros(milliseconds)));
        (Peril::QueueExpiry, setting, "Remove x-expires, or the expires key of its policy.")
    });
    let auto_delete = (
        Peril::QueueExpiry,
        "auto-delete, when its last consumer leaves".to_owned(),
        "Declare it without auto-delete.",
    );
    let transient = (Peril::Volatile, "not durable, so a restart deletes it".to_owned(), "Declare it as durable.");
    [expires, queue.auto_delete.then_some(auto_delete), (!queue.durable).then_some(transient)]
        .into_iter()
        .flatten()
        .collect()
}

fn micros(milliseconds: u64) -> i64 {
    i64::try_from(milliseconds).unwrap_or(i64::MAX).saturating_mul(MILLISECOND)
}
