//! A real NATS server, driven by a plain client.

use std::sync::LazyLock;

use async_nats::{Client, ConnectOptions, Message};
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::{block_on, password, port_of, unique};

/// The plain server's port. The next is a server with TLS, then one without JetStream, then this one's monitoring.
pub static PORT: LazyLock<u16> = LazyLock::new(|| port_of("nats"));

pub static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let options = ConnectOptions::with_user_and_password("admin".into(), password("admin").into());
    let options = options.request_timeout(Some(std::time::Duration::from_secs(60)));
    block_on(options.connect(format!("127.0.0.1:{}", *PORT))).unwrap()
});

pub fn url() -> String {
    url_as("admin")
}

pub fn url_as(user: &str) -> String {
    format!("nats://{user}:{}@127.0.0.1:{}", password(user), *PORT)
}

/// Calls JetStream's API, and returns its answer even if that is an error.
pub fn try_api(call: &str, body: Value) -> Value {
    let (client, body) = (&*CLIENT, if body.is_null() { String::new() } else { body.to_string() });
    serde_json::from_slice(&block_on(client.request(format!("$JS.API.{call}"), body.into())).unwrap().payload).unwrap()
}

#[track_caller]
pub fn api(call: &str, body: Value) -> Value {
    let answer = try_api(call, body);
    assert!(answer["error"].is_null(), "{call}: {answer}");
    answer
}

fn merged(mut defaults: Value, changes: Value) -> Value {
    defaults.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    defaults
}

/// A stream that takes the subjects under its own name.
pub struct Stream {
    pub name: String,
}

impl Stream {
    /// A new stream, with these changes to the default config.
    #[track_caller]
    pub fn create(config: Value) -> Self {
        let name = unique("stream");
        api(&format!("STREAM.CREATE.{name}"), merged(json!({"name": name, "subjects": [format!("{name}.>")]}), config));
        Self { name }
    }

    /// A new durable pull consumer that acknowledges each record, with these changes to its config.
    #[track_caller]
    pub fn consumer(&self, config: Value) -> Consumer {
        let name = unique("consumer");
        let config = merged(json!({"durable_name": name, "ack_policy": "explicit"}), config);
        api(
            &format!("CONSUMER.DURABLE.CREATE.{}.{name}", self.name),
            json!({"stream_name": self.name, "config": config}),
        );
        Consumer { stream: self.name.clone(), name }
    }

    /// Publishes each body to `STREAM.subject`, and waits until all are stored.
    pub fn publish(&self, subject: &str, bodies: impl IntoIterator<Item = impl Into<Vec<u8>>>) {
        let (client, subject) = (&*CLIENT, format!("{}.{subject}", self.name));
        block_on(async {
            let (inbox, mut count) = (client.new_inbox(), 0);
            let mut receipts = client.subscribe(inbox.clone()).await.unwrap();
            for body in bodies {
                client.publish_with_reply(subject.clone(), inbox.clone(), body.into().into()).await.unwrap();
                count += 1;
                if count == 1000 {
                    receipts.by_ref().take(std::mem::take(&mut count)).count().await;
                }
            }
            receipts.take(count).count().await;
        });
    }

    pub fn state(&self) -> Value {
        api(&format!("STREAM.INFO.{}", self.name), Value::Null)["state"].take()
    }
}

pub struct Consumer {
    pub stream: String,
    pub name: String,
}

impl Consumer {
    pub fn info(&self) -> Value {
        api(&format!("CONSUMER.INFO.{}.{}", self.stream, self.name), Value::Null)
    }

    /// Takes up to `count` records that are ready now, and holds them.
    pub fn take(&self, count: usize) -> Vec<Message> {
        let (client, subject) = (&*CLIENT, format!("$JS.API.CONSUMER.MSG.NEXT.{}.{}", self.stream, self.name));
        block_on(async {
            let inbox = client.new_inbox();
            let answers = client.subscribe(inbox.clone()).await.unwrap();
            let request = json!({"batch": count, "no_wait": true}).to_string();
            client.publish_with_reply(subject, inbox, request.into()).await.unwrap();
            // A request goes unanswered if all that it would get has had its last delivery.
            let answers = answers.take(count).take_until(tokio::time::sleep(std::time::Duration::from_secs(5)));
            answers.take_while(|message| std::future::ready(message.status.is_none())).collect().await
        })
    }
}

/// Answers deliveries with `+ACK`, `-NAK` or `+TERM`, and waits until the server has taken that in.
pub fn settle(messages: &[Message], answer: &'static str) {
    let client = &*CLIENT;
    for message in messages {
        block_on(client.request(message.reply.clone().unwrap(), answer.into())).unwrap();
    }
}
