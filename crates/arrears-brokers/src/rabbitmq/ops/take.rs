//! Taking an exact number of records off a queue.
//!
//! A record that is handed out and then returned counts as delivered, which can reorder a quorum queue or use up the
//! record's delivery limit. So each batch has a consumer of its own, whose prefetch is the size of the batch, and
//! which is cancelled before anything is acknowledged.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arrears_core::message::RawBatch;
use futures_util::StreamExt;
use lapin::message::Delivery;
use lapin::options::BasicAckOptions;
use lapin::types::ShortString;
use tokio::runtime::Runtime;

use super::link::Link;
use super::properties;
use crate::Taker;
use crate::parcel::Parcel;
use crate::rabbitmq::amqp::explain;

const LARGEST_BATCH: usize = 20_000;
/// After this long without a delivery, the queue is asked whether it is empty.
const LULL: Duration = Duration::from_millis(250);

pub struct Batches<'a> {
    pub runtime: &'a Runtime,
    pub link: Link,
    pub queue: ShortString,
    /// Whether to ask for each record. A queue with auto-delete would go, records and all, with its last consumer.
    pub avoids_consuming: bool,
    /// The turns still to take.
    pub left: Range<i64>,
    pub size: usize,
    /// The tag of the last delivery that was handed over.
    pub last_tag: u64,
}

impl Taker for Batches<'_> {
    fn take(&mut self) -> Result<Option<Box<dyn RawBatch>>> {
        let wanted = self.left.clone().take(self.size).count();
        let deliveries = match wanted {
            0 => Vec::new(),
            _ if self.avoids_consuming => self.runtime.block_on(self.get(wanted))?,
            _ => self.runtime.block_on(self.consume(wanted))?,
        };
        let mut parcel = Parcel { records: Vec::with_capacity(deliveries.len()), offsets: deliveries.len() as u64 };
        for delivery in deliveries {
            // One acknowledgement covers every tag up to its own, so none may be missing from the capture.
            ensure!(delivery.delivery_tag == self.last_tag + 1, "a delivery went missing on its way from the broker");
            parcel.records.push(properties::record(delivery, self.left.start)?);
            (self.last_tag, self.left.start) = (self.last_tag + 1, self.left.start + 1);
        }
        self.size = parcel.next_page(LARGEST_BATCH);
        Ok((parcel.offsets > 0).then(|| Box::new(parcel) as _))
    }

    fn acknowledge(&mut self) -> Result<()> {
        let acknowledging = self.link.channel.basic_ack(self.last_tag, BasicAckOptions { multiple: true });
        self.runtime.block_on(self.link.wait(acknowledging))
    }

    fn finish(&mut self) -> Result<()> {
        self.runtime.block_on(async {
            self.link.count(self.queue.as_str()).await?;
            self.link.close().await
        })
    }
}

impl Batches<'_> {
    async fn consume(&self, wanted: usize) -> Result<Vec<Delivery>> {
        let (link, channel) = (&self.link, &self.link.channel);
        link.wait(channel.basic_qos(wanted.try_into()?, Default::default())).await?;
        let consuming = channel.basic_consume(self.queue.clone(), "".into(), Default::default(), Default::default());
        let (mut consumer, mut deliveries, mut heard_at) =
            (link.wait(consuming).await?, Vec::with_capacity(wanted), Instant::now());
        while deliveries.len() < wanted {
            match tokio::time::timeout(LULL, consumer.next()).await {
                Ok(Some(delivery)) => {
                    deliveries.push(delivery.map_err(|error| explain(&error))?);
                    heard_at = Instant::now();
                }
                Ok(None) => anyhow::bail!("the broker cancelled the consumer, as it does when a queue is deleted"),
                Err(_) if link.count(self.queue.as_str()).await?.0 == 0 => break,
                Err(_) => ensure!(
                    heard_at.elapsed() < link.timeout,
                    "the queue has records, but hands them to others or to nobody"
                ),
            }
        }
        link.wait(channel.basic_cancel(consumer.tag(), Default::default())).await?;
        while let Some(delivery) = link.wait(async { consumer.next().await.transpose() }).await? {
            deliveries.push(delivery);
        }
        Ok(deliveries)
    }

    async fn get(&self, wanted: usize) -> Result<Vec<Delivery>> {
        let mut deliveries = Vec::new();
        while deliveries.len() < wanted {
            let Some(got) = self.link.wait(self.link.channel.basic_get(self.queue.clone(), Default::default())).await?
            else {
                break;
            };
            deliveries.push(got.delivery);
        }
        Ok(deliveries)
    }
}
