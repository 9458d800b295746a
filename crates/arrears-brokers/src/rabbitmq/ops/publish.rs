//! Publishing records straight to a queue, with the broker's confirmation of each.

use anyhow::{Context, Result, ensure};
use arrears_core::message::Messages;
use arrears_core::ops::Place;
use futures_util::future::try_join_all;
use lapin::options::BasicPublishOptions;
use lapin::types::ShortString;
use lapin::{Confirmation, PublisherConfirm};
use serde_json::Value;

use super::link::Link;
use super::{RabbitMq, properties};
use crate::{Publisher, parcel};

/// How many records are handed to the library at once.
const BURST: usize = 500;

pub struct Producer<'a> {
    broker: &'a RabbitMq,
    link: Link,
    /// The user whose `user_id` the broker accepts from this connection, unless it accepts any.
    only_user: Option<String>,
    /// The queue's room in bytes, once it has been asked.
    room_bytes: Option<Option<u64>>,
    unconfirmed: Vec<PublisherConfirm>,
}

impl<'a> Producer<'a> {
    pub async fn new(broker: &'a RabbitMq) -> Result<Self> {
        let link = Link::open(&broker.client).await?;
        link.wait(link.channel.confirm_select(Default::default())).await?;
        let user = broker.client.get::<Value>("whoami").await?.unwrap_or_default();
        let only_user =
            (!user["tags"].to_string().contains("impersonator")).then(|| broker.client.credentials().0.to_owned());
        Ok(Self { broker, link, only_user, room_bytes: None, unconfirmed: Vec::new() })
    }

    async fn publish(&mut self, name: &str, records: Messages<'_>) -> Result<()> {
        let room_bytes = match &mut self.room_bytes {
            Some(room) => room,
            unknown => {
                let (queue, (ready, _)) = (self.broker.queue(name).await?, self.link.count(name).await?);
                let used = queue.message_bytes_ready.filter(|_| ready > 0).unwrap_or(0);
                unknown.insert(queue.settings().limit("max-length-bytes").map(|limit| limit.saturating_sub(used)))
            }
        };
        let (key, options) =
            (ShortString::try_new(name)?, BasicPublishOptions { mandatory: true, ..Default::default() });
        let may_sign = |user: &str| self.only_user.as_ref().is_none_or(|only| only == user);
        for burst in records.messages.chunks(BURST) {
            let mut sending = Vec::with_capacity(burst.len());
            for message in burst {
                let (body, headers) = (message.payload.unwrap_or_default(), &records.headers[message.headers.clone()]);
                parcel::spend(room_bytes, body.len() as u64)?;
                sending.push(self.link.channel.basic_publish(
                    "".into(),
                    key.clone(),
                    options,
                    body,
                    properties::properties(headers, may_sign)?,
                ));
            }
            self.unconfirmed.extend(self.link.wait(try_join_all(sending)).await?);
        }
        Ok(())
    }
}

impl Publisher for Producer<'_> {
    fn send(&mut self, place: &Place, records: Messages<'_>) -> Result<()> {
        let runtime = &self.broker.runtime;
        runtime.block_on(self.publish(&place.topic, records)).with_context(|| format!("cannot publish to {place}"))
    }

    fn finish(&mut self) -> Result<()> {
        self.broker.runtime.block_on(async {
            for confirmation in self.unconfirmed.drain(..) {
                let is_stored = self.link.wait(confirmation).await? == Confirmation::Ack(None);
                ensure!(is_stored, "the broker refused a record, as it does when the queue is full or gone");
            }
            Ok(())
        })
    }
}
