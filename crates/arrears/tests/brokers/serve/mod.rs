//! `serve` and `demo`, as their users meet them: over HTTP, in a browser, through Prometheus and by webhook.

mod access;
mod dashboard;
mod disorder;
mod faults;
mod following;
mod full_disk;
mod history;
mod incidents;
mod journey;
mod metrics;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Run, arrears_under, eventually};

/// A folder for a config and the state, which outlives the monitors that are started in it.
pub struct Home(TempDir);

impl Home {
    pub fn new(config: &str) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.write("config.toml", config);
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// The binary, with this config and state.
    pub fn arrears(&self, arguments: &[&str]) -> Command {
        self.arrears_under("", arguments)
    }

    fn arrears_under(&self, wrapper: &str, arguments: &[&str]) -> Command {
        let mut command = arrears_under(wrapper);
        command
            .args(arguments)
            .env("ARREARS_CONFIG", self.path("config.toml"))
            .env("ARREARS_STATE_DIR", self.path("state"));
        command.env_remove("ARREARS_WEBHOOK").env_remove("ARREARS_TOKEN").env("NO_PROXY", "*");
        command
    }

    pub fn serve(&self, flags: &[&str]) -> Running {
        self.serve_under("", flags)
    }

    pub fn serve_under(&self, wrapper: &str, flags: &[&str]) -> Running {
        let mut command = self.arrears_under(wrapper, &["serve", "--listen", "0", "--interval", "300ms"]);
        self.start(command.args(flags), "listening on http://")
    }

    pub fn demo(&self, flags: &[&str]) -> Running {
        self.start(self.arrears(&["demo", "--serve", "--listen", "0"]).args(flags), "listening on http://")
    }

    /// Starts a server, and waits for it to log its address after `lead`.
    pub fn start(&self, command: &mut Command, lead: &str) -> Running {
        let log = self.path(&crate::support::unique("log"));
        let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut running = Running { child, address: String::new(), log };
        running.address = eventually(|| {
            assert!(running.child.try_wait().unwrap().is_none(), "{}", running.log());
            Some(running.log().split_once(lead)?.1.split_once('\n')?.0.to_owned())
        });
        running
    }
}

/// A server, which is killed without warning when this is dropped.
pub struct Running {
    child: Child,
    pub address: String,
    log: PathBuf,
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Running {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn await_exit(mut self) {
        self.child.wait().unwrap();
    }

    pub fn signal(&self, name: &str) {
        Run::of(Command::new("kill").args(["-s", name, &self.child.id().to_string()])).text();
    }

    /// Sends a request line and headers, and gives the status and the body.
    pub fn ask(&self, request: &str, headers: &[&str]) -> (u16, String) {
        let (mut socket, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        socket.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(50))).unwrap();
        socket.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let (status, body) = self.ask(&format!("GET {path}"), &["Host: localhost"]);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// The first sample of this name whose labels contain `labels`.
    pub fn sample(&self, name: &str, labels: &str) -> Option<f64> {
        let (scrape, lead) = (self.get("/metrics"), format!("{name}{{"));
        let line = scrape.lines().find(|line| line.starts_with(&lead) && line.contains(labels))?;
        Some(line.rsplit_once(' ')?.1.parse().unwrap())
    }

    #[track_caller]
    pub fn await_sample(&self, name: &str, labels: &str, value: f64) {
        eventually(|| (self.sample(name, labels) == Some(value)).then_some(()));
    }

    /// Waits until this many more polls have ended.
    pub fn await_polls(&self, more: u8) {
        let polls = || self.sample("arrears_polls_total", "").unwrap();
        let enough = polls() + f64::from(more);
        eventually(|| (polls() >= enough).then_some(()));
    }
}

pub fn query(name: &str) -> String {
    form_urlencoded::byte_serialize(name.as_bytes()).collect()
}
