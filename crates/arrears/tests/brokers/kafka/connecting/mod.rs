//! Secured listeners, permissions and the Schema Registry, against `kafka-secure` and `registry`.
//!
//! Every password here holds `s3cret`, and every run is searched for it.

mod permissions;
mod registry;
mod sasl;
mod secrets;
mod tls;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::kafka::{Kafka, Topic, batch};
use crate::support::{Run, arrears, unique};

const SECRET: &str = "s3cret";
/// Kafka's SCRAM leaves this as it is, where the standard would turn `ª` into `a`.
const SCRAM_PASSWORD: &str = "ª,=\\s3cret";

/// Each with its port above the broker's first, as in `scripts/kafka/secure.properties`.
#[derive(Clone, Copy)]
enum Listener {
    Plaintext = 0,
    Tls = 2,
    Mutual,
    Sasl,
    /// SASL without TLS.
    Bare,
    /// Its sessions last two seconds.
    Brief,
    /// TLS 1.2, with a version 1 certificate that has only a common name.
    Old,
    /// Its certificate lists another host.
    Stranger,
    /// Its certificate is self-signed.
    Lone,
    Expired,
}

impl Listener {
    fn address(self) -> String {
        let first: u16 = secure().address.rsplit_once(':').unwrap().1.parse().unwrap();
        let host = if matches!(self, Self::Old | Self::Stranger) { "localhost" } else { "127.0.0.1" };
        format!("{host}:{}", first + self as u16)
    }
}

fn secure() -> &'static Kafka {
    static SECURE: LazyLock<Kafka> = LazyLock::new(|| {
        let kafka = Kafka::connect("kafka-secure");
        kafka.drive(json!({"do": "add_user", "user": "admin", "password": SCRAM_PASSWORD}));
        kafka
    });
    &SECURE
}

/// A topic of ten records, and a group that has read three.
struct Backlog {
    topic: Topic<'static>,
    group: String,
}

impl Backlog {
    fn new() -> Self {
        let topic = secure().topic();
        topic.produce(&[batch(10, 5)]);
        Self { group: topic.group_at(3), topic }
    }

    fn shared() -> &'static Self {
        static SHARED: LazyLock<Backlog> = LazyLock::new(Backlog::new);
        &SHARED
    }
}

/// A file from `scripts/kafka/keys`.
fn key_file(name: &str) -> PathBuf {
    PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.cache/brokers/kafka-secure/1/keys")).join(name)
}

fn key_text(name: &str) -> String {
    std::fs::read_to_string(key_file(name)).unwrap()
}

/// A settings file. In `text`, ` | ` ends a line and `keys/` is the folder of the broker's keys.
fn settings(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let keys = format!("={}", key_file("").display());
    std::fs::write(&file, text.replace(" | ", "\n").replace("=keys/", &keys)).unwrap();
    file
}

/// A way to reach the broker.
struct Client {
    listener: Listener,
    file: NamedTempFile,
    environment: Vec<(String, String)>,
}

fn client(listener: Listener, text: &str) -> Client {
    Client { listener, file: settings(text), environment: Vec::new() }
}

/// A client with SASL over TLS.
fn sasl(listener: Listener, text: &str) -> Client {
    client(listener, &format!("security.protocol=SASL_SSL | {text}"))
        .with("ARREARS_KAFKA_SSL_CA_PEM", &key_text("ca.pem"))
}

impl Client {
    fn with(mut self, variable: &str, value: &str) -> Self {
        self.environment.push((variable.to_owned(), value.to_owned()));
        self
    }

    fn command(&self, name: &str, backlog: &Backlog) -> Command {
        let mut command = arrears();
        // Nothing of the developer's own, such as AWS credentials, may take part.
        command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").envs(self.environment.iter().cloned());
        command.args([name, &format!("kafka://{}/{}", self.listener.address(), backlog.topic.name)]);
        command.args(["--json", "--timeout", "1m", "--command-config"]).arg(self.file.path());
        if name == "lag" {
            command.args(["--verbose", "--group", &backlog.group]);
        }
        command
    }

    #[track_caller]
    fn run(&self, name: &str, backlog: &Backlog) -> Run {
        discreet(&mut self.command(name, backlog))
    }

    /// Asserts that both kinds of command read the broker.
    #[track_caller]
    fn gets_in(&self) {
        assert_eq!(self.run("lag", Backlog::shared()).json()["groups"][0]["unread"], 7);
        assert_eq!(self.run("disorder", Backlog::shared()).json()["records"], 10);
    }

    /// Asserts that both kinds of command stop, for this reason rather than by a timeout.
    #[track_caller]
    fn is_told(&self, reason: &str) {
        for name in ["lag", "disorder"] {
            let run = self.run(name, Backlog::shared());
            assert!(run.code == 2 && run.stderr.contains(reason), "expected '{reason}' in {run:#?}");
        }
    }
}

/// Runs a command, and asserts that it shows no secret.
#[track_caller]
fn discreet(command: &mut Command) -> Run {
    let run = Run::of(command);
    assert_discreet(&run.stdout);
    assert_discreet(&run.stderr);
    run
}

/// Looks for the passwords as text, as `Debug` bytes and in base64 at each alignment, and for a private key.
#[track_caller]
fn assert_discreet(output: &str) {
    let mut forms = vec![SECRET.to_owned(), format!("{:?}", SECRET.as_bytes()).trim_matches(['[', ']']).to_owned()];
    forms.extend((0..3).map(|skipped| {
        let padded = BASE64_STANDARD.encode(format!("{}{SECRET}", " ".repeat(skipped)));
        padded[2 * skipped..8].to_owned()
    }));
    forms.extend(key_text("client.key").lines().nth(5).map(str::to_owned));
    // A short form can turn up by chance in an identifier.
    let shown = forms.iter().filter(|form| form.len() > 4).find(|form| output.contains(*form));
    assert!(shown.is_none(), "{shown:?} is in {output}");
}

/// A new user of SCRAM, who may do nothing yet.
fn new_user(stem: &str) -> String {
    let user = unique(stem);
    secure().drive(json!({"do": "add_user", "user": user, "password": SECRET}));
    user
}
