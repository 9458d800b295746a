//! Open incidents and undelivered notices, so that a restart neither repeats a notice nor drops one.

use arrears_core::monitor::{Subject, Turn};
use arrears_core::time::{Micros, WEEK};
use rusqlite::params;

use super::{ClusterId, Store};
use crate::serve::now;

impl Store {
    /// The cluster's open incidents, and when each began.
    pub fn incidents(&self, ClusterId(cluster): ClusterId) -> anyhow::Result<Vec<(Subject, Micros)>> {
        let connection = self.connection();
        let mut select = connection.prepare("SELECT subject, began_at FROM incidents WHERE cluster = ?")?;
        select
            .query_and_then([cluster], |row| Ok((serde_json::from_str(row.get_ref(0)?.as_str()?)?, row.get(1)?)))?
            .collect()
    }

    /// Opens or closes an incident and queues its notice for each webhook, all or nothing. Gives the notices' ids.
    pub fn turn(
        &self,
        ClusterId(cluster): ClusterId,
        turn: &Turn,
        body: &str,
        webhooks: &[&[u8]],
    ) -> anyhow::Result<Vec<i64>> {
        let (mut connection, subject) = (self.connection(), serde_json::to_string(&turn.subject)?);
        let transaction = connection.transaction()?;
        transaction.execute("DELETE FROM incidents WHERE cluster = ? AND subject = ?", params![cluster, subject])?;
        if turn.ended_at.is_none() {
            transaction.execute("INSERT INTO incidents VALUES (?, ?, ?)", params![cluster, subject, turn.began_at])?;
        }
        let queue = |webhook| {
            transaction.execute("INSERT INTO notices VALUES (NULL, ?, ?, ?)", params![webhook, now(), body])?;
            Ok(transaction.last_insert_rowid())
        };
        let ids = webhooks.iter().map(queue).collect::<anyhow::Result<_>>()?;
        transaction.commit()?;
        Ok(ids)
    }

    /// The ids and bodies of the notices that wait for a webhook, oldest first. Those over a week old are dropped.
    pub fn undelivered(&self, webhook: &[u8]) -> anyhow::Result<Vec<(i64, String)>> {
        let connection = self.connection();
        connection.execute("DELETE FROM notices WHERE made_at < ?", [now() - WEEK])?;
        let mut select = connection.prepare("SELECT id, body FROM notices WHERE webhook = ? ORDER BY id")?;
        Ok(select.query_map([webhook], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    /// Forgets a notice that was delivered or given up.
    pub fn settle(&self, notice: i64) -> anyhow::Result<()> {
        self.connection().execute("DELETE FROM notices WHERE id = ?", [notice])?;
        Ok(())
    }
}
