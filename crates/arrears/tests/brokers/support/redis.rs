//! A real Redis, driven by a plain client.

use std::sync::LazyLock;

use redis::{Connection, FromRedisValue, ToRedisArgs};

use super::{password, port_of, unique};

/// The plain port. The next one has TLS.
pub static PORT: LazyLock<u16> = LazyLock::new(|| port_of("redis"));

pub fn url() -> String {
    url_as("admin")
}

pub fn url_as(user: &str) -> String {
    format!("redis://{user}:{}@127.0.0.1:{}", password(user), *PORT)
}

pub fn connect() -> Connection {
    redis::Client::open(url()).unwrap().get_connection().unwrap()
}

/// Runs one command, given as its words.
#[track_caller]
pub fn run<T: FromRedisValue>(words: &[&str]) -> T {
    redis::cmd(words[0]).arg(&words[1..]).query(&mut connect()).unwrap()
}

/// An entry's id, and its fields and values in turn.
pub type Entry = (String, Vec<Vec<u8>>);

/// A new stream with one group, which starts at its beginning.
pub struct Stream {
    pub name: String,
    pub group: String,
}

impl Stream {
    pub fn create() -> Self {
        let stream = Self { name: unique("stream"), group: unique("group") };
        run::<()>(&["XGROUP", "CREATE", &stream.name, &stream.group, "0", "MKSTREAM"]);
        stream
    }

    /// Another group on the same stream, from its beginning.
    pub fn other_group(&self) -> Self {
        let other = Self { name: self.name.clone(), group: unique("group") };
        run::<()>(&["XGROUP", "CREATE", &other.name, &other.group, "0"]);
        other
    }

    /// Adds an entry with a `body` field for each, and returns their ids.
    pub fn publish(&self, bodies: impl IntoIterator<Item = impl ToRedisArgs>) -> Vec<String> {
        let mut pipe = redis::pipe();
        for body in bodies {
            pipe.cmd("XADD").arg(&self.name).arg("*").arg("body").arg(body);
        }
        pipe.query(&mut connect()).unwrap()
    }

    /// Hands up to `count` new entries to a member, who holds them, and returns their ids.
    pub fn take(&self, member: &str, count: usize) -> Vec<String> {
        let count = count.to_string();
        let words = ["XREADGROUP", "GROUP", &self.group, member, "COUNT", &count, "STREAMS", &self.name, ">"];
        let streams: Option<Vec<(String, Vec<Entry>)>> = run(&words);
        streams.into_iter().flatten().flat_map(|(_, entries)| entries).map(|(id, _)| id).collect()
    }

    pub fn ack(&self, ids: &[String]) {
        redis::cmd("XACK").arg(&self.name).arg(&self.group).arg(ids).exec(&mut connect()).unwrap();
    }

    /// Every entry that the stream still has.
    pub fn entries(&self) -> Vec<Entry> {
        run(&["XRANGE", &self.name, "-", "+"])
    }

    /// The ids that the group's members hold.
    pub fn pending(&self) -> Vec<String> {
        let held: Vec<(String, String, u64, u64)> = run(&["XPENDING", &self.name, &self.group, "-", "+", "1000000"]);
        held.into_iter().map(|(id, ..)| id).collect()
    }
}
