//! Which row is a cluster's.

use arrears_brokers::{Pattern, Selection};
use arrears_core::time::Micros;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::json;

use crate::serve::now;

/// A cluster is the same while it has one of the same hosts, since lists of bootstrap hosts get edited.
const SAME_CLUSTER: &str =
    "topics = ?2 AND EXISTS (SELECT 1 FROM json_each(hosts) WHERE value IN (SELECT value FROM json_each(?1)))";

/// Not the row's id, since a monitor that starts on a full disk has no row yet.
#[derive(Clone, PartialEq)]
pub struct ClusterKey {
    name: String,
    hosts: String,
    topics: String,
}

impl ClusterKey {
    pub(super) fn new(name: &str, hosts: &[String], selection: &Selection) -> Self {
        let hosts: Vec<_> = hosts.iter().map(|host| host.to_lowercase()).collect();
        let mut topics: Vec<_> = selection.topics.iter().map(Pattern::as_str).collect();
        topics.sort_unstable();
        Self { name: name.to_owned(), hosts: json!(hosts).to_string(), topics: json!(topics).to_string() }
    }

    pub(super) fn find(&self, connection: &Connection) -> rusqlite::Result<Option<i64>> {
        let find = format!("SELECT id FROM clusters WHERE name = ?3 AND {SAME_CLUSTER} ORDER BY id");
        connection.query_row(&find, [&self.hosts, &self.topics, &self.name], |row| row.get(0)).optional()
    }

    /// The rows, under any name, whose next poll is due after `time`. The latest is last.
    pub(super) fn polled_after(&self, connection: &Connection, time: Micros) -> rusqlite::Result<Vec<i64>> {
        let find = format!("SELECT id FROM clusters WHERE next_poll_at > ?3 AND {SAME_CLUSTER} ORDER BY next_poll_at");
        connection.prepare(&find)?.query_map(params![self.hosts, self.topics, time], |row| row.get(0))?.collect()
    }

    /// Its row, which is made or brought up to date.
    pub(super) fn claim(&self, connection: &Connection, next_poll_at: Option<Micros>) -> rusqlite::Result<i64> {
        let upsert = "INSERT INTO clusters VALUES (?1, ?2, ?3, ?4, coalesce(?5, ?6))
            ON CONFLICT (id) DO UPDATE SET hosts = ?3, next_poll_at = coalesce(?5, next_poll_at) RETURNING id";
        let row = params![self.find(connection)?, self.name, self.hosts, self.topics, next_poll_at, now()];
        connection.query_row(upsert, row, |row| row.get(0))
    }
}
