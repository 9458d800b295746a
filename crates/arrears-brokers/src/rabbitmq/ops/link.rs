//! One AMQP channel, on which nothing waits for ever.

use std::time::Duration;

use anyhow::{Result, anyhow};
use lapin::options::QueueDeclareOptions;
use lapin::types::ShortString;
use lapin::{Channel, Connection};

use crate::rabbitmq::amqp::explain;
use crate::rabbitmq::client::Client;

const SUCCESS: u16 = 200;

pub struct Link {
    connection: Connection,
    pub channel: Channel,
    pub timeout: Duration,
}

impl Link {
    pub async fn open(client: &Client) -> Result<Self> {
        let (connection, timeout) = (client.amqp("arrears").await?, client.endpoint.timeout);
        let channel =
            tokio::time::timeout(timeout, connection.create_channel()).await?.map_err(|error| explain(&error))?;
        Ok(Self { connection, channel, timeout })
    }

    /// Waits for the broker's answer.
    pub async fn wait<T>(&self, answer: impl Future<Output = lapin::Result<T>>) -> Result<T> {
        match tokio::time::timeout(self.timeout, answer).await {
            Ok(answer) => Ok(answer.map_err(|error| explain(&error))?),
            Err(_) if self.connection.status().blocked() => {
                Err(anyhow!("the broker has blocked publishing, as it does under a memory or disk alarm"))
            }
            Err(_) => Err(anyhow!("the broker did not answer in time")),
        }
    }

    /// How many records are ready in a queue at this moment, and how many consumers it has.
    pub async fn count(&self, queue: &str) -> Result<(u64, u64)> {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        let queue =
            self.wait(self.channel.queue_declare(ShortString::try_new(queue)?, passive, Default::default())).await?;
        Ok((queue.message_count().into(), queue.consumer_count().into()))
    }

    pub async fn close(&self) -> Result<()> {
        self.wait(self.channel.close(SUCCESS, "done".into())).await?;
        self.wait(self.connection.close(SUCCESS, "done".into())).await
    }
}
