//! `lag`, `diagnose` and `serve` on every broker: one suite for all, and then each one's own traps.

mod conformance;
mod lines;
mod nats;
mod rabbitmq;
mod redis;
mod scenes;
mod verdicts;

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Run, arrears, assert_has};

/// One group's entry in the JSON of `arrears lag`.
#[track_caller]
fn reading(url: &str, group: &str) -> Value {
    Run::of(arrears().args(["lag", url, "--json", "--group", group])).json()["groups"][0].take()
}

/// The same, once it has these fields. Some brokers take seconds to show a change.
#[track_caller]
fn await_reading(url: &str, group: &str, expected: Value) -> Value {
    let started = Instant::now();
    loop {
        let found = reading(url, group);
        let has_all = expected.as_object().unwrap().iter().all(|(field, value)| found.get(field) == Some(value));
        if has_all || started.elapsed() > Duration::from_secs(40) {
            assert_has(&found, expected);
            return found;
        }
        std::thread::sleep(Duration::from_millis(300));
    }
}

#[track_caller]
fn assert_within(figure: &Value, range: std::ops::Range<f64>) {
    assert!(figure.as_f64().is_some_and(|figure| range.contains(&figure)), "{figure} is outside {range:?}");
}

/// The times between which something was done.
struct Span(Instant, Instant);

impl Span {
    fn of(action: impl FnOnce()) -> Self {
        let began = Instant::now();
        action();
        Self(began, Instant::now())
    }

    /// Asserts that an age, which was read after `asked`, counts from within it, give or take `slack_ms`.
    #[track_caller]
    fn assert_age(&self, age_ms: &Value, asked: Instant, slack_ms: f64) {
        let [least, most] = [asked - self.1, self.0.elapsed()].map(|time| time.as_secs_f64() * 1_000.0);
        assert_within(age_ms, least - slack_ms..most + slack_ms);
    }
}

fn pause(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}
