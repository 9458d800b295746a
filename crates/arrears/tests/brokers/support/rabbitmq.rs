//! A real RabbitMQ, driven by a plain AMQP client and its management API.

use std::sync::LazyLock;

use arrears_brokers::net::http;
use futures_util::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, BasicGetOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Connection, Consumer};
use reqwest::Method;
use serde_json::{Value, json};

use super::{block_on, password, port_of, unique};

/// The management port. After it come AMQP, HTTPS, AMQPS and Prometheus.
pub static PORT: LazyLock<u16> = LazyLock::new(|| port_of("rabbitmq"));

pub fn url() -> String {
    url_as("admin")
}

pub fn url_as(user: &str) -> String {
    format!("rabbitmq://{user}:{}@127.0.0.1:{}", password(user), *PORT)
}

/// Calls the management API, as in `api(Method::GET, "queues/%2F", Value::Null)`.
#[track_caller]
pub fn api(method: Method, path: &str, body: Value) -> Value {
    let url: reqwest::Url = format!("http://127.0.0.1:{}/api/{path}", *PORT).parse().unwrap();
    let client = http::keeping(None, &url, std::time::Duration::from_secs(60)).unwrap();
    let request = client.request(method, url).basic_auth("admin", Some(password("admin")));
    let request = if body.is_null() { request } else { request.body(body.to_string()) };
    let (status, answer) = block_on(http::send(request.header("content-type", "application/json"))).unwrap();
    assert!(status.is_success(), "{path}: {status} {}", String::from_utf8_lossy(&answer));
    serde_json::from_slice(&answer).unwrap_or_default()
}

/// A connection with one channel. When it is dropped, what it holds goes back to its queues.
pub struct Link {
    connection: Connection,
    pub channel: Channel,
}

impl Link {
    pub fn open() -> Self {
        let url = format!("amqp://admin:{}@127.0.0.1:{}/%2f", password("admin"), *PORT + 1);
        block_on(async {
            let connection = Connection::connect(&url, Default::default()).await.unwrap();
            Self { channel: connection.create_channel().await.unwrap(), connection }
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = block_on(self.connection.close(200, "done".into()));
    }
}

/// A durable queue in the default virtual host.
pub struct Queue {
    pub name: String,
}

impl Queue {
    /// A new queue with these arguments, as in `{"x-queue-type": "quorum"}`.
    #[track_caller]
    pub fn create(arguments: Value) -> Self {
        let name = unique("queue");
        api(Method::PUT, &format!("queues/%2F/{name}"), json!({"durable": true, "arguments": arguments}));
        Self { name }
    }

    /// Publishes each body, and waits until all are stored.
    pub fn publish(&self, bodies: impl IntoIterator<Item = impl Into<Vec<u8>>>) {
        self.publish_with(bodies.into_iter().map(|body| (body.into(), BasicProperties::default())));
    }

    pub fn publish_with(&self, messages: impl IntoIterator<Item = (Vec<u8>, BasicProperties)>) {
        let link = Link::open();
        block_on(async {
            link.channel.confirm_select(Default::default()).await.unwrap();
            let mut confirms = Vec::new();
            for (body, properties) in messages {
                let key = self.name.as_str().into();
                confirms.push(link.channel.basic_publish("".into(), key, Default::default(), &body, properties).await);
            }
            for confirm in confirms {
                assert!(confirm.unwrap().await.unwrap().is_ack());
            }
        });
    }

    /// How many records are ready at this moment. Asking renews a classic queue's `x-expires`.
    pub fn ready(&self) -> u32 {
        let (link, passive) = (Link::open(), QueueDeclareOptions { passive: true, ..Default::default() });
        block_on(link.channel.queue_declare(self.name.as_str().into(), passive, Default::default()))
            .unwrap()
            .message_count()
    }

    /// What the management API says, which is up to a second old.
    pub fn info(&self) -> Value {
        api(Method::GET, &format!("queues/%2F/{}", self.name), Value::Null)
    }

    /// A consumer with this prefetch.
    pub fn consume(&self, prefetch: u16) -> Member {
        let link = Link::open();
        let consumer = block_on(async {
            link.channel.basic_qos(prefetch, Default::default()).await.unwrap();
            let (name, options) = (self.name.as_str().into(), BasicConsumeOptions::default());
            link.channel.basic_consume(name, "".into(), options, Default::default()).await.unwrap()
        });
        Member { consumer, _link: link }
    }

    /// Takes every ready record off the queue, one by one.
    pub fn drain(&self) -> Vec<Delivery> {
        let link = Link::open();
        let next = || block_on(link.channel.basic_get(self.name.as_str().into(), BasicGetOptions { no_ack: true }));
        std::iter::from_fn(|| next().unwrap().map(|message| message.delivery)).collect()
    }
}

/// A consumer, which holds what it is handed until that is acknowledged or it is dropped.
pub struct Member {
    _link: Link,
    consumer: Consumer,
}

impl Member {
    /// Waits for the next `count` deliveries.
    pub fn take(&mut self, count: usize) -> Vec<Delivery> {
        block_on(self.consumer.by_ref().take(count).map(Result::unwrap).collect())
    }
}

pub fn ack(deliveries: &[Delivery]) {
    for delivery in deliveries {
        block_on(delivery.ack(Default::default())).unwrap();
    }
}
