//! What the broker tests share: the binary, the broker scripts, and names that no other test uses.

pub mod consumers;
pub mod disk;
pub mod http;
pub mod kafka;
pub mod nats;
pub mod proxy;
pub mod rabbitmq;
pub mod redis;

use std::net::TcpStream;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const MINUTE_MS: i64 = 60_000;

/// Runs stories at once, since each sits through the watch. A failing one is named by its thread.
macro_rules! side_by_side {
    ($($story:ident),* $(,)?) => {
        std::thread::scope(|scope| {
            $(std::thread::Builder::new().name(stringify!($story).into()).spawn_scoped(scope, $story).unwrap();)*
        })
    };
}
pub(crate) use side_by_side;

/// `scripts/brokers`, ready for its arguments.
pub fn brokers() -> Command {
    Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/brokers"))
}

/// The passwords of the users `admin`, `monitor` and `nobody` on RabbitMQ, NATS and Redis.
pub fn password(user: &str) -> &'static str {
    match user {
        "monitor" => "m0nitor-s3cret",
        "nobody" => "n0body-s3cret",
        _ => "adm1n-s3cret",
    }
}

/// The first port of a broker that `scripts/brokers` has started.
pub fn port_of(name: &str) -> u16 {
    let address = Run::of(brokers().args(["address", name])).text().trim().to_owned();
    assert!(TcpStream::connect(&address).is_ok(), "no broker on {address}: run `scripts/brokers up {name}`");
    address.rsplit(':').next().unwrap().parse().unwrap()
}

/// A certificate or key of `rabbitmq`, `nats` or `redis`: `ca.pem`, `client.pem` or `client.key`.
pub fn key_file(broker: &str, name: &str) -> String {
    format!("{}/../../.cache/brokers/{broker}/keys/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Runs a client's future on a runtime that lasts, so that its connections stay alive between calls.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());
    RUNTIME.block_on(future)
}

/// The binary, ready for its arguments.
pub fn arrears() -> Command {
    Command::new(env!("CARGO_BIN_EXE_arrears"))
}

/// The same after `wrapper`, which is a program and its arguments.
pub fn arrears_under(wrapper: &str) -> Command {
    arrears_after(&wrapper.split_whitespace().collect::<Vec<_>>())
}

/// The same, where an argument may hold spaces.
pub fn arrears_after(wrapper: &[&str]) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env!("CARGO_BIN_EXE_arrears"));
    command
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The output of a run that must have succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }
}

/// A name for a topic or a group that is new to the broker, even if the tests have run on it before.
pub fn unique(stem: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("test-{}-{}-{stem}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// A timestamp in milliseconds.
pub fn minutes_ago(minutes: i64) -> i64 {
    jiff::Timestamp::now().as_millisecond() - minutes * MINUTE_MS
}

/// Asks until there is an answer.
#[track_caller]
pub fn eventually<T>(mut ask: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Asserts that `actual` has each field of `expected`.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(field), Some(value), "{field} in {actual:#}");
    }
}

/// Asserts that an age is of a record stamped `minutes` before the test began, allowing for a slow test.
#[track_caller]
pub fn assert_age(age_ms: &Value, minutes: i64) {
    let extra_ms = age_ms.as_f64().unwrap() as i64 - minutes * MINUTE_MS;
    assert!((0..4 * MINUTE_MS).contains(&extra_ms), "{age_ms} ms is not {minutes} min");
}
