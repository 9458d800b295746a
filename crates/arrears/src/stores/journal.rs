//! The journal: one line of JSON for each entry, only ever appended to, and the lock that keeps operations apart.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use arrears_core::ops::{Entry, Event, Journal};
use serde::{Deserialize, Serialize};

use crate::state::State;

const JOURNAL: &str = "journal.jsonl";
/// Locked while an operation runs. It holds that operation's number once it has one.
const LOCK: &str = "operations.lock";
const VERSION: u32 = 1;
/// `arrears journal` takes the lock for an instant, to see whether it is held.
const LOCK_TRIES: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    #[serde(flatten)]
    entry: &'a Entry,
}

/// The journal as it stands.
pub fn read(state: &State) -> anyhow::Result<Journal> {
    Ok(load(state)?.0)
}

/// The journal, and the bytes that hold it. A last line that a crash cut short is no part of it.
fn load(state: &State) -> anyhow::Result<(Journal, Vec<u8>)> {
    let path = state.path(JOURNAL);
    let mut bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
    if serde_json::from_slice::<Versioned>(&bytes[whole..]).is_err() {
        bytes.truncate(whole);
    }
    let mut journal = Journal::default();
    for (number, line) in
        (1..).zip(bytes.split(|byte| *byte == b'\n')).filter(|(_, line)| !line.trim_ascii().is_empty())
    {
        add(&mut journal, line).with_context(|| format!("cannot read line {number} of {}", path.display()))?;
    }
    Ok((journal, bytes))
}

fn add(journal: &mut Journal, line: &[u8]) -> anyhow::Result<()> {
    ensure!(serde_json::from_slice::<Versioned>(line)?.version <= VERSION, "a newer arrears wrote it");
    journal.add(serde_json::from_slice(line)?).map_err(|problem| anyhow!(problem))
}

/// The number of the operation that some process is carrying out now.
pub fn running(state: &State) -> Option<u64> {
    let lock = File::open(state.path(LOCK)).ok()?;
    lock.try_lock_shared().err()?;
    io::read_to_string(lock).ok()?.parse().ok()
}

/// The sole right to change things. The system takes it back when the process ends, however it ends.
pub struct Writer {
    lock: File,
    file: File,
    length: u64,
    lacks_line_end: bool,
    user: String,
}

impl Writer {
    /// Takes the lock, and then reads the journal.
    pub fn open(state: &State) -> anyhow::Result<(Self, Journal)> {
        let lock = state.open(LOCK)?;
        for tries in 1.. {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if tries < LOCK_TRIES => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::WouldBlock) => {
                    bail!("refused: another operation is using this state folder. Run this again when it has ended")
                }
                Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the state folder"),
            }
        }
        lock.set_len(0)?;
        let (file, (journal, bytes)) = (state.open(JOURNAL)?, load(state)?);
        let lacks_line_end = bytes.last().is_some_and(|last| *last != b'\n');
        Ok((Self { lock, file, length: bytes.len() as u64, lacks_line_end, user: user() }, journal))
    }

    /// Writes an entry, and returns once it is on disk.
    pub fn append(&mut self, operation: u64, event: Event) -> anyhow::Result<Entry> {
        let entry = Entry { operation, at: jiff::Timestamp::now().as_microsecond(), user: self.user.clone(), event };
        let lead = if self.lacks_line_end { "\n" } else { "" };
        let line = format!("{lead}{}\n", serde_json::to_string(&Line { version: VERSION, entry: &entry })?);
        self.write(operation, line.as_bytes()).context("cannot write the journal")?;
        (self.length, self.lacks_line_end) = (self.length + line.len() as u64, false);
        Ok(entry)
    }

    fn write(&self, operation: u64, line: &[u8]) -> io::Result<()> {
        self.lock.write_all_at(format!("{operation:020}").as_bytes(), 0)?;
        // Whatever a failed write left is cut off first.
        self.file.set_len(self.length)?;
        self.file.write_all_at(line, self.length)?;
        self.file.sync_data()
    }
}

/// Who is running this, as `NAME@HOST`. Under sudo that is still the person.
pub fn user() -> String {
    let name = std::env::var("SUDO_USER").ok().or_else(|| whoami::username().ok());
    [name, whoami::hostname().ok()].map(|part| part.unwrap_or_else(|| "unknown".to_owned())).join("@")
}
