//! Each group's history, in a row of its own.

use anyhow::{Context, ensure};
use arrears_brokers::{Address, Selection};
use arrears_core::lag::History;
use arrears_core::monitor::{Incidents, Subject};
use arrears_core::time::{HOUR, MINUTE, Micros};
use arrears_core::words::excerpt;
use rusqlite::{Connection, params};

use super::{ClusterKey, Store};
use crate::output;
use crate::serve::now;
use crate::state::StateFlag;

/// How late a monitor's next poll may be for its history still to stand in for watching.
const FRESH: Micros = 5 * MINUTE;

/// A row that is no longer written goes after this long. Until then it may be that of a monitor of other groups.
const UNCLAIMED: Micros = HOUR;

/// The most that one poll writes. A large cluster's groups take turns, which bounds the wear on the disk.
const BYTES_PER_POLL: usize = 2 << 20;

/// A cluster as it was left.
pub struct Resumed {
    pub key: ClusterKey,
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

    /// Writes the groups whose turn it is, and names the next. At the end of a round it drops those that are forgotten.
    fn write(&self, connection: &Connection, cluster: i64, history: &History) -> anyhow::Result<String> {
        let mut replace = connection.prepare("INSERT OR REPLACE INTO groups VALUES (?, ?, ?, ?, ?)")?;
        let mut due = history.groups().skip_while(|(name, _)| **name < *self.next).peekable();
        let (mut encoded, mut written) = (Vec::new(), 0);
        while let Some((name, group)) = due.next_if(|_| written < self.bytes) {
            encoded.clear();
            rmp_serde::encode::write_named(&mut encoded, group)?;
            replace.execute(params![cluster, name, now(), History::FORMAT, encoded])?;
            written += encoded.len();
        }
        if due.peek().is_none() {
            let forget = "DELETE FROM groups WHERE cluster = ? AND saved_at < ?";
            connection.execute(forget, params![cluster, self.began_at - UNCLAIMED])?;
        }
        Ok(due.next().map(|(name, _)| name.to_owned()).unwrap_or_default())
    }
}

impl Store {
    /// What is known of a cluster's selected groups.
    pub fn resume(&self, name: &str, hosts: &[String], selection: &Selection) -> anyhow::Result<Resumed> {
        let key = ClusterKey::new(name, hosts, selection);
        let is_ours = |(subject, _): &(Subject, Micros)| match subject {
            Subject::Blindness => true,
            Subject::Group(name) => selection.has_group(name),
            Subject::Drift(_) => false,
        };
        let incidents = self.incidents(&key)?.into_iter().filter(is_ours).collect();
        let history =
            self.read(|connection| key.find(connection)?.map(|id| load(connection, id, selection)).transpose())?;
        Ok(Resumed { key, history: history.unwrap_or_default(), incidents })
    }

    /// What a monitor that is running, or was until just now, has seen of the selected groups. A command can do
    /// without it, so a failure is only noted.
    pub fn recall(state: &StateFlag, url: &str, selection: &Selection) -> Option<History> {
        let recall = || -> anyhow::Result<Option<History>> {
            let address: Address = url.parse().map_err(anyhow::Error::msg)?;
            Self::at(&state.locate()?).read(|connection| {
                let ids = ClusterKey::new("", &address.sites(), selection).polled_after(connection, now() - FRESH)?;
                let histories = ids.into_iter().map(|id| load(connection, id, selection));
                let histories = histories.collect::<anyhow::Result<Vec<_>>>()?;
                Ok(histories.into_iter().max_by_key(|history| history.groups().count()))
            })
        };
        recall().inspect_err(|error| output::note(&format!("going on without a history: {error:#}"))).ok()?
    }

    /// Saves what earlier writes left over, and the groups whose turn it is.
    pub fn save(
        &self,
        key: &ClusterKey,
        history: &History,
        rota: &mut Rota,
        next_poll_at: Option<Micros>,
    ) -> anyhow::Result<()> {
        rota.began_at = if rota.next.is_empty() { now() } else { rota.began_at.min(now()) };
        self.report(self.write_changes().and_then(|()| {
            rota.next =
                self.write(|connection| rota.write(connection, key.claim(connection, next_poll_at)?, history))?;
            Ok(())
        }))
    }
}

fn load(connection: &Connection, cluster: i64, selection: &Selection) -> anyhow::Result<History> {
    let mut select = connection.prepare("SELECT name, format, history FROM groups WHERE cluster = ?")?;
    let (mut rows, mut groups) = (select.query([cluster])?, Vec::new());
    while let Some(row) = rows.next()? {
        let (name, format): (String, u32) = (row.get(0)?, row.get(1)?);
        ensure!(format <= History::FORMAT, "the history was written by a later release. Upgrade arrears to read it");
        if selection.has_group(&name) {
            let history = rmp_serde::from_slice(row.get_ref(2)?.as_blob()?).with_context(|| {
                format!("the history of {} is damaged. Delete {} to start afresh", excerpt(&name), super::FILE)
            })?;
            groups.push((name, history));
        }
    }
    Ok(groups.into_iter().collect())
}
