//! Open incidents and undelivered notices, so that a restart neither repeats a notice nor drops one.

use arrears_core::monitor::{Subject, Turn};
use arrears_core::time::Micros;
use rusqlite::{Connection, params};

use super::{ClusterKey, Store};
use crate::serve::now;

/// A notice for the webhook whose URL has this digest.
#[derive(PartialEq)]
pub struct Letter {
    webhook: Vec<u8>,
    body: String,
}

pub enum Change {
    /// With when it began, if it is open.
    Incident(ClusterKey, Subject, Option<Micros>),
    Posted(Letter),
    Settled(Letter),
}

impl Change {
    fn apply(&self, connection: &Connection) -> anyhow::Result<()> {
        match self {
            Self::Incident(key, subject, began_at) => {
                let (cluster, subject) = (key.claim(connection, None)?, serde_json::to_string(subject)?);
                match began_at {
                    Some(at) => connection
                        .execute("INSERT OR REPLACE INTO incidents VALUES (?, ?, ?)", params![cluster, subject, at]),
                    None => connection
                        .execute("DELETE FROM incidents WHERE cluster = ? AND subject = ?", params![cluster, subject]),
                }
            }
            Self::Posted(Letter { webhook, body }) => {
                connection.execute("INSERT INTO notices VALUES (NULL, ?, ?, ?)", params![webhook, now(), body])
            }
            Self::Settled(Letter { webhook, body }) => connection.execute(
                "DELETE FROM notices WHERE id = (SELECT id FROM notices WHERE webhook = ? AND body = ? ORDER BY id)",
                params![webhook, body],
            ),
        }?;
        Ok(())
    }

    /// Adds it to those that wait, in place of one that it undoes, so that they do not pile up.
    fn join(self, unwritten: &mut Vec<Self>) {
        let undone = unwritten.iter().position(|earlier| match (earlier, &self) {
            (Self::Incident(one, subject, _), Self::Incident(other, same, _)) => (one, subject) == (other, same),
            (Self::Posted(one), Self::Settled(other)) => one == other,
            _ => false,
        });
        if !matches!(undone.map(|place| unwritten.remove(place)), Some(Self::Posted(_))) {
            unwritten.push(self);
        }
    }
}

impl Store {
    /// The cluster's open incidents, and when each began.
    pub fn incidents(&self, key: &ClusterKey) -> anyhow::Result<Vec<(Subject, Micros)>> {
        self.read(|connection| {
            let mut select = connection.prepare("SELECT subject, began_at FROM incidents WHERE cluster = ?")?;
            let incident =
                |row: &rusqlite::Row<'_>| Ok((serde_json::from_str(row.get_ref(0)?.as_str()?)?, row.get(1)?));
            select.query_and_then([key.find(connection)?], incident)?.collect()
        })
    }

    /// The bodies of the notices that wait for a webhook, oldest first.
    pub fn undelivered(&self, webhook: &[u8]) -> anyhow::Result<Vec<String>> {
        self.read(|connection| {
            let mut select = connection.prepare("SELECT body FROM notices WHERE webhook = ? ORDER BY id")?;
            Ok(select.query_map([webhook], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// Opens or closes an incident and queues its notice for each webhook, all or nothing.
    pub fn turn<'a>(&self, key: &ClusterKey, turn: &Turn, body: &str, webhooks: impl Iterator<Item = &'a [u8]>) {
        let incident =
            Change::Incident(key.clone(), turn.subject.clone(), turn.ended_at.is_none().then_some(turn.began_at));
        let letters = webhooks.map(|webhook| Change::Posted(Letter { webhook: webhook.into(), body: body.into() }));
        self.change(letters.chain([incident]));
    }

    /// Forgets a notice that was delivered or given up.
    pub fn settle(&self, webhook: &[u8], body: String) {
        self.change([Change::Settled(Letter { webhook: webhook.into(), body })]);
    }

    /// Writes at once, unless earlier changes wait. Those are tried again only after each poll.
    fn change(&self, changes: impl IntoIterator<Item = Change>) {
        let mut unwritten = self.unwritten.lock();
        let is_behind = !unwritten.is_empty();
        changes.into_iter().for_each(|change| change.join(&mut unwritten));
        drop(unwritten);
        if !is_behind && let failure @ Err(_) = self.write_changes() {
            _ = self.report(failure);
        }
    }

    pub(super) fn write_changes(&self) -> anyhow::Result<()> {
        let mut unwritten = self.unwritten.lock();
        if !unwritten.is_empty() {
            self.write(|connection| unwritten.iter().try_for_each(|change| change.apply(connection)))?;
            unwritten.clear();
        }
        Ok(())
    }
}
