//! A folder to run the binary in, and a small stream whose figures are known.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use jiff::Timestamp;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

/// The flags for [`csv`] and [`json_lines`].
pub const FIELDS: &str = "--event-time at --receipt-time received --partition part --by network";

pub fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub struct Folder(tempfile::TempDir, HashMap<String, String>);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), HashMap::new())
    }

    /// Sets an environment variable for the commands that follow.
    pub fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.1.insert(variable.to_owned(), value.into());
    }

    /// A folder with one file.
    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, content);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Runs one of the scripts that lie beside these tests.
    pub fn python(&self, script: &str) {
        let mut python = Command::new(project().join("scripts/python"));
        python.arg(project().join("crates/arrears/tests/files").join(script));
        succeeded(python.current_dir(self.0.path()).output().unwrap());
    }

    /// Words are split at spaces. A `~` is a space inside one.
    pub fn pipe(&self, arguments: &str, stdin: &[u8]) -> Output {
        self.run(Command::new(env!("CARGO_BIN_EXE_arrears")), arguments, stdin)
    }

    /// Runs with 400 MB of memory to write to, and a minute of processor time.
    pub fn capped(&self, arguments: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -d 400000 && ulimit -t 60 && exec "$0" "$@""#, env!("CARGO_BIN_EXE_arrears")]);
        self.run(shell, arguments, b"")
    }

    pub fn run(&self, mut command: Command, arguments: &str, stdin: &[u8]) -> Output {
        command.args(arguments.split_whitespace().map(|word| word.replace('~', " "))).current_dir(self.0.path());
        for (variable, _) in std::env::vars().filter(|(variable, _)| variable.starts_with("AWS_")) {
            command.env_remove(variable);
        }
        command.envs(&self.1);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(stdin));
            child.wait_with_output().unwrap()
        })
    }

    #[track_caller]
    pub fn text(&self, arguments: &str) -> String {
        succeeded(self.pipe(arguments, b""))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    /// Asserts exit 2, no result, and each of `words` in the message.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, words: &[&str]) {
        let output = self.pipe(arguments, b"");
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && output.stdout.is_empty(),
            "{arguments}: {}, {message}",
            output.status
        );
        assert!(
            words.iter().all(|word| message.contains(word)) && !message.contains("panicked"),
            "{arguments}: wanted {words:?} in {message}"
        );
    }
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[derive(Debug, Clone, Copy)]
pub struct Event {
    pub at: Timestamp,
    pub received: Timestamp,
    pub part: u32,
    pub network: &'static str,
}

/// One a second from 2026-03-25T12:00:00Z, a third of them delayed, with event times in whole seconds.
pub fn events(count: i64) -> Vec<Event> {
    let mut random = SmallRng::seed_from_u64(7);
    let event = |index| {
        let second = 1_774_440_000 + index;
        let delay = if random.random_ratio(1, 3) { random.random_range(1..40) } else { 0 };
        Event {
            at: Timestamp::from_second(second - delay).unwrap(),
            received: Timestamp::from_millisecond(second * 1000 + 500).unwrap(),
            part: random.random_range(0..3),
            network: ["wifi", "4g", "a long name for satellite"][random.random_range(0..3)],
        }
    };
    (0..count).map(event).collect()
}

pub fn lines(events: &[Event], line: impl Fn(&Event) -> String) -> String {
    events.iter().map(|event| line(event) + "\n").collect()
}

pub fn csv(events: &[Event]) -> String {
    "at,received,part,network\n".to_owned()
        + &lines(events, |event| format!("{},{},{},{}", event.at, event.received, event.part, event.network))
}

pub fn object(event: &Event) -> Value {
    json!({"at": event.at, "received": event.received, "part": event.part, "network": event.network})
}

pub fn json_lines(events: &[Event]) -> String {
    lines(events, |event| object(event).to_string())
}

/// Asserts the exact figures of `disorder`, against a front for each partition kept the plain way.
#[track_caller]
pub fn assert_disorder(result: &Value, events: &[Event], context: &str) {
    let mut fronts = HashMap::new();
    let behind = |event: &Event| {
        let front = fronts.entry(event.part).or_insert(event.at);
        *front = event.at.max(*front);
        front.as_millisecond() - event.at.as_millisecond()
    };
    let behind: Vec<_> = events.iter().map(behind).collect();
    let expected = json!([behind.len(), behind.iter().filter(|&&millis| millis > 0).count(), behind.iter().max()]);
    assert_eq!(json!(["count", "out_of_order", "max_ms"].map(|key| &result["disorder"][key])), expected, "{context}");
}

pub fn finding<'r>(result: &'r Value, kind: &str) -> Option<&'r str> {
    result["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == kind)?["message"].as_str()
}
