//! TLS, credentials and the reasons for failing to connect, on each real queue broker.

use std::net::TcpListener;
use std::time::Duration;

use arrears_brokers::{Endpoint, Options, Scheme};
use serde_json::{Value, json};

use crate::support::{Run, arrears, block_on, key_file, nats, password, rabbitmq, redis};

/// Makes one request of each protocol that the broker's URL leads to.
fn reach_with(url: &str, settings: Option<&str>) -> Result<(), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, settings.unwrap_or_default()).unwrap();
    let command_config = settings.map(|_| file.path().to_owned());
    let options = Options { command_config, timeout: Duration::from_secs(20), ..Options::default() };
    let outcome: anyhow::Result<()> = block_on(async {
        let endpoint = Endpoint::new(url, &options)?;
        match endpoint.address.scheme {
            Scheme::RabbitMq => {
                let client = arrears_brokers::rabbitmq::client::Client::new(&endpoint);
                anyhow::ensure!(client.get::<Value>("whoami").await?.is_some());
                client.amqp("test").await?.close(200, "done".into()).await?;
            }
            Scheme::Nats => {
                let session = arrears_brokers::nats::client::Client::new(&endpoint).session().await?;
                session.api::<Value>("STREAM.NAMES", "").await?;
            }
            _ => arrears_brokers::redis::client::Client::new(&endpoint).read::<()>(&::redis::cmd("TIME")).await?,
        }
        Ok(())
    });
    outcome.map_err(|error| format!("{error:#}"))
}

#[track_caller]
fn assert_fails(url: &str, reason: &str) {
    let error = reach_with(url, None).unwrap_err();
    assert!(error.contains(reason) && !error.contains("s3cret"), "{url}: {error}");
}

/// Each broker's name, its plain URL and its URL with TLS, with `LOGIN` where credentials go.
fn sites() -> [(&'static str, String, String); 4] {
    let at = |scheme: &str, port: u16| format!("{scheme}://LOGIN127.0.0.1:{port}?");
    let (rabbitmq, nats, redis) = (*rabbitmq::PORT, *nats::PORT, *redis::PORT);
    let amqp = |scheme, port| format!("{}management={port}&", at(scheme, port + 1));
    [
        ("rabbitmq", at("rabbitmq", rabbitmq), at("rabbitmqs", rabbitmq + 2)),
        ("rabbitmq", amqp("amqp", rabbitmq), amqp("amqps", rabbitmq + 2)),
        ("nats", at("nats", nats), at("tls", nats + 1)),
        ("redis", at("redis", redis), at("rediss", redis + 1)),
    ]
}

fn as_user(url: &str, user: &str) -> String {
    url.replace("LOGIN", &format!("{user}:{}@", password(user)))
}

#[test]
fn credentials_come_from_the_url_or_a_file_and_wrong_ones_are_named() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&secret, format!("\u{feff}{}\r\n", password("admin"))).unwrap();
    for (_, url, _) in sites() {
        reach_with(&as_user(&url, "admin"), None).unwrap();
        let bare = url.replace("LOGIN", "");
        reach_with(&bare, Some(&format!("username = admin\r\npassword = {}\r\n", password("admin")))).unwrap();
        reach_with(&bare, Some(&format!("username=admin\npassword.file={}", secret.path().display()))).unwrap();
        assert!(reach_with(&bare, Some("pasword=s3cret")).unwrap_err().contains("line 1 sets none of username"));
        assert_fails(&bare, "needs credentials");
        assert_fails(&url.replace("LOGIN", "admin:wrong-s3cret@"), "refused the credentials");
        assert_fails(&as_user(&url, "nobody"), "permission denied");
    }
    reach_with(&format!("redis://{}@127.0.0.1:{}/3", password("default"), *redis::PORT), None).unwrap();
    assert_fails(&format!("{}/99", redis::url()), "DB index is out of range");
    assert_fails(&format!("{}/absent", rabbitmq::url()), "vhost absent not found");
}

#[test]
fn nats_takes_a_seed_file() {
    let seed = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&seed, "SUAOEYTGXFPU3UNXATIV4EXRF7LNTF4WQNZQHMMLQZ4P5HBJAX5L22RH3M\n").unwrap();
    let url = format!("nats://127.0.0.1:{}", *nats::PORT);
    reach_with(&url, Some(&format!("nkey={}", seed.path().display()))).unwrap();
    assert!(
        reach_with(&url, Some(&format!("creds={}", seed.path().display())))
            .unwrap_err()
            .contains("not a NATS credentials")
    );
}

#[test]
fn a_lone_word_beside_another_password_is_not_guessed_at() {
    let error = reach_with(&format!("redis://admin@127.0.0.1:{}", *redis::PORT), Some("password=x")).unwrap_err();
    assert!(error.contains("USER:@HOST"), "{error}");
}

#[test]
fn a_broker_that_says_nothing_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for scheme in ["rabbitmq", "nats", "redis"] {
        let url = format!("{scheme}://{}", silent.local_addr().unwrap());
        let state = tempfile::tempdir().unwrap();
        let run = Run::of(
            arrears().args(["purge", &url, "--topic", "any", "--timeout", "300ms", "--state-dir"]).arg(state.path()),
        );
        assert!(run.code == 2 && run.stderr.contains("did not answer within 300 ms"), "{run:#?}");
    }
}

#[test]
fn tls_verifies_both_sides() {
    for (broker, _, url) in sites() {
        let url = as_user(&url, "admin");
        let [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map(|name| key_file(broker, name));
        let complete = format!("{url}ca={ca}&cert={cert}&key={key}");
        reach_with(&complete, None).unwrap();
        let settings = format!("ssl.ca.location={ca}\nssl.certificate.location={cert}\nssl.key.location={key}");
        reach_with(&url, Some(&settings)).unwrap();
        assert_fails(&url, "is not from a trusted authority");
        assert_fails(&format!("{url}ca={ca}"), "a client certificate");
        assert_fails(&complete.replace("127.0.0.1", "localhost"), "is for another host");
    }
}

#[test]
fn tls_on_one_side_only_is_named() {
    let (login, [rabbitmq, nats, redis]) = (
        format!("admin:{}@127.0.0.1", password("admin")),
        [&rabbitmq::PORT, &nats::PORT, &redis::PORT].map(|port| **port),
    );
    assert_fails(&format!("rabbitmq://{login}:{}", rabbitmq + 2), "rabbitmqs://");
    assert_fails(&format!("rabbitmq://{login}:{}", rabbitmq + 1), "amqp://");
    assert_fails(&format!("rabbitmqs://{login}:{rabbitmq}"), "does not speak TLS");
    assert_fails(&format!("nats://{login}:{}", nats + 1), "is not from a trusted authority");
    assert_fails(&format!("tls://{login}:{nats}"), "does not speak TLS");
    assert_fails(&format!("redis://{login}:{}", redis + 1), "rediss://");
    assert_fails(&format!("redis://{login}:{redis}?ca={}", key_file("redis", "ca.pem")), "rediss://");
}

#[test]
fn a_broker_that_is_down_is_named_and_the_next_host_is_tried() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for url in [rabbitmq::url(), nats::url(), redis::url()] {
        let (login, host) = url.split_once('@').unwrap();
        assert_fails(&format!("{login}@{closed}"), &format!("cannot connect to {closed}"));
        reach_with(&format!("{login}@{closed},{host}"), None).unwrap();
    }
}

#[test]
fn a_missing_management_plugin_or_jetstream_is_named() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let amqp = format!("amqp://127.0.0.1:{}", *rabbitmq::PORT + 1);
    assert_fails(&format!("{amqp}?management={closed}"), "its management plugin does not answer");
    assert_fails(&amqp, "add ?management=PORT");
    let without = format!("nats://admin:{}@127.0.0.1:{}", password("admin"), *nats::PORT + 2);
    assert_fails(&without, "JetStream is turned off");
    assert_fails(&nats::url_as("streamless"), "JetStream is turned off for this user's account");
    assert_fails(&format!("{}?domain=absent", nats::url()), "no JetStream domain");
}

#[test]
fn a_redis_connection_that_was_closed_is_replaced() {
    let mut client =
        arrears_brokers::redis::client::Client::new(&Endpoint::new(&redis::url(), &Options::default()).unwrap());
    let mut id = || block_on(client.read::<u64>(::redis::cmd("CLIENT").arg("ID"))).unwrap();
    let first = id();
    assert_eq!(id(), first);
    redis::run::<()>(&["CLIENT", "KILL", "ID", &first.to_string()]);
    assert_ne!(id(), first);
}

#[test]
fn the_test_clients_make_traffic() {
    let queue = rabbitmq::Queue::create(json!({}));
    queue.publish(["a", "b", "c"]);
    rabbitmq::ack(&queue.consume(1).take(1));
    assert_eq!(queue.drain().len(), 2);
    let stream = nats::Stream::create(json!({}));
    let consumer = stream.consumer(json!({}));
    stream.publish("a", ["a", "b", "c"]);
    nats::settle(&consumer.take(5)[..1], "+ACK");
    assert_eq!(consumer.info()["num_ack_pending"], 2);
    let stream = redis::Stream::create();
    stream.publish(["a", "b", "c"]);
    stream.ack(&stream.take("one", 5)[..1]);
    assert_eq!(stream.pending().len(), 2);
}
