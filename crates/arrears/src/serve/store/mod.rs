//! What the monitor keeps in SQLite: each group's history, the open incidents, and the notices not yet delivered.
//!
//! A full disk stops neither the metrics nor the alerts, even at the start. What could not be written is kept in
//! memory, and written once there is room.

mod history;
mod key;
mod outbox;

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, ensure};
use arrears_core::time::{DAY, Micros, WEEK};
pub use history::{Resumed, Rota};
pub use key::ClusterKey;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::{log_change, now};
use crate::state::State;

const FILE: &str = "history.sqlite";
const VERSION: u32 = 1;
const SCHEMA: &str = include_str!("schema.sql");

/// How long the history of a cluster that nobody watches is kept.
const KEPT: Micros = 30 * DAY;

#[derive(Default)]
pub struct Store {
    /// Without one, it is in memory.
    state: Option<State>,
    /// `None` until there has been room to open the file for writing.
    connection: Mutex<Option<Connection>>,
    unwritten: Mutex<Vec<outbox::Change>>,
    failures: AtomicU64,
    /// Why the last write failed, if it did.
    trouble: Mutex<Option<String>>,
}

impl Store {
    /// Opens the store in the state folder for a monitor, making it if it is missing.
    pub fn open(state: &State) -> anyhow::Result<Self> {
        let store = Self::at(state);
        let pruned = store.write(|connection| {
            connection.execute("DELETE FROM clusters WHERE next_poll_at < ?", [now() - KEPT])?;
            connection.execute("DELETE FROM notices WHERE made_at < ?", [now() - WEEK])?;
            Ok(())
        });
        match pruned {
            Err(error) if !is_out_of_room(&error) => return Err(error),
            outcome => _ = store.report(outcome),
        }
        Ok(store)
    }

    pub fn in_memory() -> Self {
        Self::default()
    }

    /// How many writes to the state folder have failed.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    pub fn count_failure(&self) {
        self.failures.fetch_add(1, Ordering::Relaxed);
    }

    fn at(state: &State) -> Self {
        Self { state: Some(state.clone()), ..Self::default() }
    }

    /// Does `work` all or not at all.
    fn write<T>(&self, work: impl FnOnce(&Connection) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let mut connection = self.connection.lock();
        let connection = match &mut *connection {
            Some(connection) => connection,
            unopened => unopened.insert(self.connect()?),
        };
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = work(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }

    /// Gives the default if nothing has been stored yet.
    fn read<T: Default>(&self, work: impl FnOnce(&Connection) -> anyhow::Result<T>) -> anyhow::Result<T> {
        if let Some(connection) = &*self.connection.lock() {
            return work(connection);
        }
        let Some(state) = self.state.as_ref().filter(|state| state.path(FILE).exists()) else {
            return Ok(T::default());
        };
        let versioned = |connection: Connection| Ok((version(&connection)?, connection));
        let opened = open_file(state, "", versioned).or_else(|error| match is_out_of_room(&error) {
            // This way SQLite needs no file of shared memory.
            true => open_file(state, "PRAGMA locking_mode = EXCLUSIVE", versioned),
            false => Err(error),
        });
        match opened? {
            (0, _) => Ok(T::default()),
            (_, connection) => work(&connection),
        }
    }

    fn connect(&self) -> anyhow::Result<Connection> {
        let Some(state) = &self.state else { return with_schema(Connection::open_in_memory()?) };
        drop(state.open(FILE)?);
        // With a write-ahead log this loses nothing to a kill, and only the last moments to a power cut.
        open_file(
            state,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON",
            with_schema,
        )
    }

    /// Counts a write that failed, and logs when writes begin to fail or work again.
    fn report(&self, written: anyhow::Result<()>) -> anyhow::Result<()> {
        let cause = written.as_ref().err().map(|error| format!("{error:#}"));
        cause.iter().for_each(|_| self.count_failure());
        let before = std::mem::replace(&mut *self.trouble.lock(), cause.clone());
        log_change("writing the history", before.as_deref(), cause.as_deref());
        written
    }
}

fn open_file<T>(state: &State, pragmas: &str, then: impl Fn(Connection) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let path = state.path(FILE);
    let open = || {
        let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.execute_batch(pragmas)?;
        then(connection)
    };
    open().with_context(|| format!("cannot use the history in {}", path.display()))
}

fn version(connection: &Connection) -> anyhow::Result<u32> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(version <= VERSION, "it has version {version}, which is newer than {VERSION}. Upgrade arrears to read it");
    Ok(version)
}

fn with_schema(mut connection: Connection) -> anyhow::Result<Connection> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if version(&transaction)? == 0 {
        transaction.execute_batch(SCHEMA)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    transaction.commit()?;
    Ok(connection)
}

/// SQLite calls it an I/O error when it is its shared memory that does not fit, or a quota that is in the way.
fn is_out_of_room(error: &anyhow::Error) -> bool {
    let of_sqlite = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    let of_system = error.downcast_ref().map(io::Error::kind);
    matches!(of_sqlite, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
        || matches!(of_system, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}
