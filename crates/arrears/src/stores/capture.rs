//! A capture: the records that an operation skips, in a form that fits any broker. docs/operations.md has the layout.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use anyhow::{Context, ensure};
use arrears_core::message::{Header, Message, Messages};
use arrears_core::ops::{Operation, Place};

use crate::state::State;

const MAGIC: &[u8] = b"arrears capture\n";
const VERSION: u32 = 1;
const FRAME_BYTES: usize = 1 << 20;
/// Above a full frame and the largest value that a broker yields.
const LARGEST_FRAME: usize = 1 << 30;
/// How much is written before the disk is asked to take it, while more is fetched.
const SYNC_BYTES: usize = 8 << 20;
/// The length and the checksum.
const FRAME_HEAD: usize = 8;
const NO_STAMP: i64 = i64::MIN;

/// The time is in the name, so that a journal that was deleted and begun again overwrites nothing.
fn name(operation: &Operation) -> String {
    format!("captures/{}-{}.capture", operation.number, operation.at)
}

pub fn path(state: &State, operation: &Operation) -> PathBuf {
    state.path(name(operation))
}

/// Frees the room that an unfinished capture takes. Its records were never skipped.
pub fn drop_unfinished(state: &State, operation: &Operation) {
    if operation.captured.is_none() {
        // Usually there is none.
        let _ = fs::remove_file(path(state, operation));
    }
}

pub struct Writer {
    file: File,
    frame: Vec<u8>,
    place: Option<Place>,
    records: u64,
    unsynced_bytes: usize,
    syncer: Option<Syncer>,
}

/// A thread that syncs the file whenever it is nudged, so that the last sync has little left to do.
struct Syncer {
    nudges: SyncSender<()>,
    thread: JoinHandle<io::Result<()>>,
}

impl Syncer {
    fn start(file: File) -> Self {
        let (nudges, received) = mpsc::sync_channel(1);
        Self { nudges, thread: thread::spawn(move || received.iter().try_for_each(|()| file.sync_data())) }
    }

    /// The system reports a failed write only once, so what the thread was told must not be dropped.
    fn stop(self) -> io::Result<()> {
        drop(self.nudges);
        self.thread.join().map_err(|_| io::Error::other("syncing failed"))?
    }
}

impl Writer {
    /// Starts the operation's capture, or carries on after the part of it that the journal vouches for.
    pub fn open(state: &State, operation: &Operation) -> anyhow::Result<Self> {
        let kept_bytes = operation.captured.map_or(Ok(0), |_| read(state, operation, |_, _| Ok(())))?;
        let mut file = state.open(name(operation))?;
        file.set_len(kept_bytes)?;
        file.seek(SeekFrom::End(0))?;
        if kept_bytes == 0 {
            file.write_all(&[MAGIC, &VERSION.to_le_bytes()].concat())?;
        }
        let (frame, records) = (Vec::with_capacity(2 * FRAME_BYTES), operation.captured.map_or(0, |cost| cost.records));
        Ok(Self { file, frame, place: None, records, unsynced_bytes: 0, syncer: None })
    }

    /// Adds records with the timestamp that readers see.
    pub fn add(&mut self, place: &Place, batch: Messages<'_>) -> io::Result<()> {
        if self.place.as_ref() != Some(place) {
            self.flush()?;
            self.place = Some(place.clone());
        }
        for message in batch.messages {
            let (frame, headers) = (&mut self.frame, &batch.headers[message.headers.clone()]);
            if frame.is_empty() {
                frame.extend([0; FRAME_HEAD]);
                put(frame, Some(place.topic.as_bytes()));
                frame.extend(place.partition.to_le_bytes());
            }
            frame.extend(message.offset.to_le_bytes());
            frame.extend(batch.receipt.or(message.stamp).unwrap_or(NO_STAMP).to_le_bytes());
            put(frame, message.key);
            put(frame, message.payload);
            frame.extend((headers.len() as u32).to_le_bytes());
            for (name, value) in headers {
                put(frame, Some(name));
                put(frame, *value);
            }
            if frame.len() > LARGEST_FRAME {
                return Err(io::Error::other("a record is over the limit of 1 GiB"));
            }
            self.records += 1;
            if frame.len() >= FRAME_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some((head, body)) = self.frame.split_at_mut_checked(FRAME_HEAD) {
            head.copy_from_slice([body.len() as u32, crc_fast::crc32_iscsi(body)].map(u32::to_le_bytes).as_flattened());
            self.file.write_all(&self.frame)?;
            self.unsynced_bytes += self.frame.len();
            self.frame.clear();
        }
        if self.unsynced_bytes >= SYNC_BYTES {
            let syncer = self.syncer.take().map_or_else(|| self.file.try_clone().map(Syncer::start), Ok)?;
            // If it is busy, it has a nudge waiting already.
            let _ = self.syncer.insert(syncer).nudges.try_send(());
            self.unsynced_bytes = 0;
        }
        Ok(())
    }

    /// Returns once every record so far is on disk.
    pub fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        self.unsynced_bytes = 0;
        self.syncer.take().map_or(Ok(()), Syncer::stop)?;
        self.file.sync_data()
    }

    /// Ends the file, and returns once all of it is on disk.
    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        self.file.write_all(&[[0; FRAME_HEAD], self.records.to_le_bytes()].concat())?;
        self.sync()
    }
}

fn put(frame: &mut Vec<u8>, bytes: Option<&[u8]>) {
    frame.extend(bytes.map_or(-1, |bytes| bytes.len() as i32).to_le_bytes());
    frame.extend_from_slice(bytes.unwrap_or_default());
}

/// Hands over every record, each partition's in offset order, and returns where the last ends in the file. It fails
/// if the file is damaged or incomplete.
pub fn read(
    state: &State,
    operation: &Operation,
    mut visit: impl FnMut(&Place, Messages<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<u64> {
    let path = path(state, operation);
    let unreadable = || format!("cannot read the capture {}", path.display());
    let mut reader = open(File::open(&path).with_context(unreadable)?).with_context(unreadable)?;
    // Whatever an interrupted purge wrote after its last report is still in the queue.
    let vouched = operation.captured.filter(|_| operation.plan.consumes()).map(|cost| cost.records);
    let (mut frame, mut records, mut bytes) = (Vec::new(), 0, MAGIC.len() + size_of_val(&VERSION));
    while vouched != Some(records) && next_frame(&mut reader, &mut frame, records).with_context(unreadable)? {
        let (place, messages, headers) = decode(&frame).context("a record is malformed").with_context(unreadable)?;
        (records, bytes) = (records + messages.len() as u64, bytes + FRAME_HEAD + frame.len());
        visit(&place, Messages { receipt: None, messages: &messages, headers: &headers })?;
    }
    let expected = operation.captured.map_or(records, |cost| cost.records);
    ensure!(records == expected, "{}: it holds {records} records, and the journal says {expected}", unreadable());
    Ok(bytes as u64)
}

/// Fails unless the whole capture can be read.
pub fn verify(state: &State, operation: &Operation) -> anyhow::Result<()> {
    read(state, operation, |_, _| Ok(())).map(drop)
}

fn open(file: File) -> anyhow::Result<impl Read> {
    let mut reader = BufReader::new(file);
    ensure!(take::<16>(&mut reader)? == MAGIC, "it is not a capture");
    ensure!(u32::from_le_bytes(take(&mut reader)?) <= VERSION, "a newer arrears wrote it");
    Ok(reader)
}

fn take<const SIZE: usize>(reader: &mut impl Read) -> anyhow::Result<[u8; SIZE]> {
    let mut bytes = [0; SIZE];
    reader.read_exact(&mut bytes).context("it is cut short")?;
    Ok(bytes)
}

/// Reads the next frame or, after the last, checks that it held `records`.
fn next_frame(reader: &mut impl Read, frame: &mut Vec<u8>, records: u64) -> anyhow::Result<bool> {
    let (length, checksum) = (u32::from_le_bytes(take(reader)?) as usize, u32::from_le_bytes(take(reader)?));
    if length == 0 {
        ensure!(u64::from_le_bytes(take(reader)?) == records, "it is damaged: records are missing");
        return Ok(false);
    }
    ensure!(length <= LARGEST_FRAME, "it is damaged: a length is impossible");
    // It grows as it is read, so that a damaged length takes no more memory than the file has bytes.
    frame.clear();
    ensure!(reader.take(length as u64).read_to_end(frame)? == length, "it is cut short");
    ensure!(crc_fast::crc32_iscsi(frame) == checksum, "it is damaged: a checksum is wrong");
    Ok(true)
}

fn decode(mut rest: &[u8]) -> Option<(Place, Vec<Message<'_>>, Vec<Header<'_>>)> {
    let topic = String::from_utf8(nullable(&mut rest)??.to_vec()).ok()?;
    let place = Place { topic, partition: i32::from_le_bytes(fixed(&mut rest)?) };
    let (mut messages, mut headers) = (Vec::new(), Vec::new());
    while !rest.is_empty() {
        let offset = i64::from_le_bytes(fixed(&mut rest)?);
        let stamp = Some(i64::from_le_bytes(fixed(&mut rest)?)).filter(|stamp| *stamp != NO_STAMP);
        let (key, payload, first) = (nullable(&mut rest)?, nullable(&mut rest)?, headers.len());
        for _ in 0..u32::from_le_bytes(fixed(&mut rest)?) {
            headers.push((nullable(&mut rest)??, nullable(&mut rest)?));
        }
        messages.push(Message { offset, stamp, key, payload, headers: first..headers.len() });
    }
    Some((place, messages, headers))
}

fn fixed<const SIZE: usize>(rest: &mut &[u8]) -> Option<[u8; SIZE]> {
    rest.split_off(..SIZE)?.try_into().ok()
}

fn nullable<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    usize::try_from(i32::from_le_bytes(fixed(rest)?)).map_or(Some(None), |length| rest.split_off(..length).map(Some))
}
