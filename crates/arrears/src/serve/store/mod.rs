//! What the monitor keeps in SQLite: each group's history, the open incidents, and the notices not yet delivered.

mod history;
mod outbox;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, ensure};
pub use history::{ClusterId, Resumed, Rota};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::state::State;

const FILE: &str = "history.sqlite";
const VERSION: u32 = 1;
const SCHEMA: &str = include_str!("schema.sql");

pub struct Store {
    connection: Mutex<Connection>,
    failures: AtomicU64,
    last_failure: Mutex<String>,
}

impl Store {
    /// Opens the store in the state folder, making it if it is missing.
    pub fn open(state: &State) -> anyhow::Result<Self> {
        drop(state.open(FILE)?);
        Self::open_file(state)
    }

    /// Opens it only if a monitor has made it.
    pub fn existing(state: &State) -> anyhow::Result<Option<Self>> {
        state.path(FILE).exists().then(|| Self::open_file(state)).transpose()
    }

    pub fn in_memory() -> anyhow::Result<Self> {
        Self::new(Connection::open_in_memory()?)
    }

    fn open_file(state: &State) -> anyhow::Result<Self> {
        let path = state.path(FILE);
        let open = || Self::new(Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?);
        open().with_context(|| format!("cannot use the history in {}", path.display()))
    }

    fn new(mut connection: Connection) -> anyhow::Result<Self> {
        // With a write-ahead log this loses nothing to a kill, and only the last moments to a power cut.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let version: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            version <= VERSION,
            "it has version {version}, which is newer than {VERSION}. Upgrade arrears to read it"
        );
        if version == 0 {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        transaction.commit()?;
        Ok(Self { connection: Mutex::new(connection), failures: AtomicU64::new(0), last_failure: Mutex::default() })
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().expect("a panic ends the process")
    }

    /// Counts and logs a write that failed. A full disk must stop neither the metrics nor the alerts.
    pub fn tolerate<T>(&self, written: anyhow::Result<T>) -> Option<T> {
        if let Err(error) = &written {
            self.failures.fetch_add(1, Ordering::Relaxed);
            let (mut last, cause) = (self.last_failure.lock().expect("a panic ends the process"), format!("{error:#}"));
            super::log_change("writing to the state folder", Some(&last), Some(&cause));
            *last = cause;
        }
        written.ok()
    }

    /// How many writes have failed.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }
}
