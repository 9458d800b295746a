//! Each group's history, in a row of its own.

use anyhow::{Context, ensure};
use arrears_brokers::{Address, Pattern, Selection};
use arrears_core::lag::History;
use arrears_core::monitor::{Incidents, Subject};
use arrears_core::time::{DAY, HOUR, MINUTE, Micros};
use arrears_core::words::excerpt;
use rusqlite::{OptionalExtension, params};

use super::Store;
use crate::output;
use crate::serve::now;
use crate::state::StateFlag;

/// How long the history of a cluster that nobody watches is kept.
const KEPT: Micros = 30 * DAY;

/// How late a monitor's next poll may be for its history still to stand in for watching.
const FRESH: Micros = 5 * MINUTE;

/// A row that is no longer written goes after this long. Until then it may be that of a monitor of other groups.
const UNCLAIMED: Micros = HOUR;

/// The most that one poll writes. A large cluster's groups take turns, which bounds the wear on the disk.
const BYTES_PER_POLL: usize = 2 << 20;

/// A cluster is the same while it has one of the same hosts, since lists of bootstrap hosts get edited.
const SAME_CLUSTER: &str =
    "topics = ?2 AND EXISTS (SELECT 1 FROM json_each(hosts) WHERE value IN (SELECT value FROM json_each(?1)))";

#[derive(Clone, Copy)]
pub struct ClusterId(pub(super) i64);

/// A cluster as it was left.
pub struct Resumed {
    pub id: ClusterId,
    pub history: History,
    pub incidents: Incidents,
}

/// Whose turn it is to be saved.
pub struct Rota {
    next: String,
    /// When the round began.
    began_at: Micros,
    bytes: usize,
}

impl Default for Rota {
    fn default() -> Self {
        Self { next: String::new(), began_at: 0, bytes: BYTES_PER_POLL }
    }
}

impl Rota {
    pub fn all() -> Self {
        Self { bytes: usize::MAX, ..Self::default() }
    }
}

impl Store {
    /// The cluster's place in the store, and what is known of the selected groups.
    pub fn resume(&self, name: &str, hosts: &[String], selection: &Selection) -> anyhow::Result<Resumed> {
        let [hosts, topics] = key(hosts, selection)?;
        let connection = self.connection();
        connection.execute("DELETE FROM clusters WHERE next_poll_at < ?", [now() - KEPT])?;
        let find = format!("UPDATE clusters SET hosts = ?1 WHERE name = ?3 AND {SAME_CLUSTER} RETURNING id");
        let id = match connection.query_row(&find, [&hosts, &topics, name], |row| row.get(0)).optional()? {
            Some(id) => id,
            None => {
                connection
                    .execute("INSERT INTO clusters VALUES (NULL, ?, ?, ?, ?)", params![name, hosts, topics, now()])?;
                connection.last_insert_rowid()
            }
        };
        drop(connection);
        let is_ours = |(subject, _): &(Subject, Micros)| match subject {
            Subject::Blindness => true,
            Subject::Group(name) => selection.has_group(name),
            Subject::Drift(_) => false,
        };
        let incidents = self.incidents(ClusterId(id))?.into_iter().filter(is_ours).collect();
        Ok(Resumed { id: ClusterId(id), history: self.load(id, selection)?, incidents })
    }

    /// [`Store::recent`] for a command that can do without it, and so only notes a failure.
    pub fn recall(state: &StateFlag, url: &str, selection: &Selection) -> Option<History> {
        let read = || -> anyhow::Result<Option<History>> {
            let Some(store) = Self::existing(&state.locate()?)? else { return Ok(None) };
            let address: Address = url.parse().map_err(anyhow::Error::msg)?;
            store.recent(&address.sites(), selection)
        };
        read().inspect_err(|error| output::note(&format!("going on without a history: {error:#}"))).ok()?
    }

    /// What a monitor that is running, or was until just now, has seen of the selected groups.
    pub fn recent(&self, hosts: &[String], selection: &Selection) -> anyhow::Result<Option<History>> {
        let [hosts, topics] = key(hosts, selection)?;
        let ids: Vec<i64> = {
            let connection = self.connection();
            let find =
                format!("SELECT id FROM clusters WHERE next_poll_at > ?3 AND {SAME_CLUSTER} ORDER BY next_poll_at");
            let mut find = connection.prepare(&find)?;
            find.query_map(params![hosts, topics, now() - FRESH], |row| row.get(0))?.collect::<Result<_, _>>()?
        };
        let histories = ids.into_iter().map(|id| self.load(id, selection)).collect::<anyhow::Result<Vec<_>>>()?;
        Ok(histories.into_iter().max_by_key(|history| history.groups().count()))
    }

    fn load(&self, cluster: i64, selection: &Selection) -> anyhow::Result<History> {
        let connection = self.connection();
        let mut select = connection.prepare("SELECT name, format, history FROM groups WHERE cluster = ?")?;
        let (mut rows, mut groups) = (select.query([cluster])?, Vec::new());
        while let Some(row) = rows.next()? {
            let (name, format): (String, u32) = (row.get(0)?, row.get(1)?);
            ensure!(
                format <= History::FORMAT,
                "the history was written by a later release. Upgrade arrears to read it"
            );
            if selection.has_group(&name) {
                let history = rmp_serde::from_slice(row.get_ref(2)?.as_blob()?).with_context(|| {
                    format!("the history of {} is damaged. Delete {} to start afresh", excerpt(&name), super::FILE)
                })?;
                groups.push((name, history));
            }
        }
        Ok(groups.into_iter().collect())
    }

    /// Saves the groups whose turn it is. At the end of a round it drops those that the history has forgotten.
    pub fn save(
        &self,
        ClusterId(cluster): ClusterId,
        history: &History,
        rota: &mut Rota,
        next_poll_at: Option<Micros>,
    ) -> anyhow::Result<()> {
        if rota.next.is_empty() {
            rota.began_at = now();
        }
        let mut connection = self.connection();
        let transaction = connection.transaction()?;
        transaction.execute(
            "UPDATE clusters SET next_poll_at = coalesce(?, next_poll_at) WHERE id = ?",
            params![next_poll_at, cluster],
        )?;
        let mut replace = transaction.prepare("INSERT OR REPLACE INTO groups VALUES (?, ?, ?, ?, ?)")?;
        let mut due = history.groups().skip_while(|(name, _)| **name < *rota.next).peekable();
        let (mut encoded, mut written) = (Vec::new(), 0);
        while let Some((name, group)) = due.next_if(|_| written < rota.bytes) {
            encoded.clear();
            rmp_serde::encode::write_named(&mut encoded, group)?;
            replace.execute(params![cluster, name, now(), History::FORMAT, encoded])?;
            written += encoded.len();
        }
        drop(replace);
        if due.peek().is_none() {
            let forget = "DELETE FROM groups WHERE cluster = ? AND saved_at < ?";
            transaction.execute(forget, params![cluster, rota.began_at - UNCLAIMED])?;
        }
        transaction.commit()?;
        rota.next = due.next().map(|(name, _)| name.to_owned()).unwrap_or_default();
        Ok(())
    }
}

fn key(hosts: &[String], selection: &Selection) -> anyhow::Result<[String; 2]> {
    let hosts: Vec<_> = hosts.iter().map(|host| host.to_lowercase()).collect();
    let mut topics: Vec<_> = selection.topics.iter().map(Pattern::as_str).collect();
    topics.sort_unstable();
    Ok([serde_json::to_string(&hosts)?, serde_json::to_string(&topics)?])
}
