//! What Redis says of a stream and its groups.

use arrears_core::lag::{Cause, Unknown};
use arrears_core::ops::Id;
use arrears_core::time::{MILLISECOND, Micros};
use redis::{FromRedisValue, Value};

use crate::redis::client::answer;

fn id(value: &Value) -> Option<Id> {
    let Value::BulkString(text) = value else { return None };
    Id::read(str::from_utf8(text).ok()?)
}

/// The id of an entry as XRANGE gives it.
pub(super) fn entry_id(entry: &Value) -> Option<Id> {
    id(entry.as_sequence()?.first()?)
}

pub(super) struct Stream {
    pub(super) key: Vec<u8>,
    /// The server's clock.
    pub(super) now: Micros,
    pub(super) length: u64,
    pub(super) added: u64,
    /// The id and the size of its first entry.
    pub(super) first: Option<(Id, u64)>,
    /// The greatest id that it has had, and the greatest that XDEL has taken.
    pub(super) last: Id,
    pub(super) last_deleted: Id,
    pub(super) expires_in: Option<Micros>,
    pub(super) groups: Vec<Group>,
}

pub(super) struct Group {
    pub(super) name: Vec<u8>,
    /// The newest entry handed out.
    pub(super) position: Id,
    /// Redis's own counts, which a trim, a delete or a move can leave unset or wrong.
    pub(super) read: Option<u64>,
    pub(super) lag: Option<u64>,
    pub(super) held: u64,
    /// Whether the server is newer than 7.0, where `read` takes in only what was really read.
    pub(super) is_past_7_0: bool,
    /// Each name that has read in it, and when that was last seen.
    pub(super) consumers: Vec<(String, Micros)>,
}

/// An entry in flight.
pub(super) struct Held {
    pub(super) id: Id,
    pub(super) owner: String,
    /// The time since its last delivery.
    pub(super) idle: Micros,
    pub(super) deliveries: u64,
}

/// Names and values in turn.
struct Fields<'a>(&'a [Value]);

impl<'a> Fields<'a> {
    fn of(value: &'a Value) -> Self {
        Self(value.as_sequence().unwrap_or_default())
    }

    fn get(&self, name: &str) -> Option<&'a Value> {
        let is_it = |pair: &&[Value]| matches!(&pair[0], Value::BulkString(key) if key == name.as_bytes());
        self.0.chunks_exact(2).find(is_it).map(|pair| &pair[1])
    }

    fn read<T: FromRedisValue>(&self, name: &str) -> Option<T> {
        T::from_redis_value_ref(self.get(name)?).ok()
    }

    /// A count, unless it is unset or has gone below zero.
    fn count(&self, name: &str) -> Option<u64> {
        self.read::<i64>(name)?.try_into().ok()
    }

    fn id(&self, name: &str) -> Option<Id> {
        id(self.get(name)?)
    }

    fn list(&self, name: &str) -> &'a [Value] {
        self.get(name).and_then(Value::as_sequence).unwrap_or_default()
    }
}

impl Stream {
    /// Reads the answers to XINFO STREAM FULL and PTTL. It is `None` if the key is no stream, or is not there.
    pub(super) fn new(key: &[u8], info: Value, ttl_ms: Option<i64>, now: Micros) -> Result<Option<Self>, Unknown> {
        if let Value::ServerError(error) = &info {
            let is_absent = error.code() == "WRONGTYPE" || error.details() == Some("no such key");
            return if is_absent { Ok(None) } else { answer::<()>(info).map(|()| None) };
        }
        let fields = Fields::of(&info);
        let stream = || {
            let first = fields.list("entries").first();
            Some(Self {
                key: key.to_owned(),
                now,
                length: fields.count("length")?,
                added: fields.count("entries-added")?,
                first: first.and_then(|entry| Some((entry_id(entry)?, super::size(entry)))),
                last: fields.id("last-generated-id")?,
                last_deleted: fields.id("max-deleted-entry-id")?,
                expires_in: ttl_ms.filter(|ttl| *ttl >= 0).map(|ttl| ttl.saturating_mul(MILLISECOND)),
                groups: fields.list("groups").iter().map(Group::new).collect::<Option<_>>()?,
            })
        };
        stream()
            .map(Some)
            .ok_or_else(|| Unknown::new(Cause::Unreadable, "this needs the counts that Redis has from 7.0 on"))
    }

    /// How many entries have been trimmed or deleted.
    pub(super) fn removed(&self) -> u64 {
        self.added.saturating_sub(self.length)
    }

    /// Whether all that it has is newer than a group's position.
    pub(super) fn starts_after(&self, group: &Group) -> bool {
        self.first.is_none_or(|(first, _)| first > group.position)
    }
}

impl Group {
    fn new(info: &Value) -> Option<Self> {
        let fields = Fields::of(info);
        let consumers = fields.list("consumers").iter().map(Fields::of).filter_map(|consumer| {
            let name = String::from_utf8_lossy(&consumer.read::<Vec<u8>>("name")?).into_owned();
            Some((name, consumer.read::<Micros>("seen-time")?.saturating_mul(MILLISECOND)))
        });
        Some(Self {
            name: fields.read("name")?,
            position: fields.id("last-delivered-id")?,
            read: fields.count("entries-read"),
            lag: fields.count("lag"),
            held: fields.count("pel-count")?,
            is_past_7_0: fields
                .list("consumers")
                .first()
                .is_some_and(|one| Fields::of(one).get("active-time").is_some()),
            consumers: consumers.collect(),
        })
    }
}

impl Held {
    /// Reads the answer to XPENDING.
    pub(super) fn list(pending: Value) -> Result<Vec<Self>, Unknown> {
        let rows: Vec<(Value, Vec<u8>, Micros, u64)> = answer(pending)?;
        let held = rows.into_iter().filter_map(|(id, owner, idle_ms, deliveries)| {
            let owner = String::from_utf8_lossy(&owner).into_owned();
            Some(Self { id: self::id(&id)?, owner, idle: idle_ms.saturating_mul(MILLISECOND), deliveries })
        });
        Ok(held.collect())
    }
}
