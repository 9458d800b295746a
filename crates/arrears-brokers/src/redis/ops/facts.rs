//! What Redis says of a stream, its groups and its entries.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrears_core::lag::Log;
use arrears_core::ops::Id;
use arrears_core::words::printable;
use bytes::Bytes;
use redis::{FromRedisValue, Value, cmd};

use crate::parcel::{FIRST_PAGE, Parcel, Record};
use crate::redis::client::{Client, answer};

/// More would hold the server up for its other clients.
const LARGEST_PAGE: usize = 4000;

type Fields = HashMap<String, Value>;

pub struct Stream {
    pub length: u64,
    /// How many entries it has ever had, which Redis counts from version 7.
    pub added: Option<u64>,
    pub log: Log,
    pub groups: Vec<Group>,
}

pub struct Group {
    pub name: String,
    pub last_delivered: Id,
    pub pending: u64,
}

impl Group {
    /// The first offset that it has not been handed. An id too large for one is beyond every entry.
    pub fn position(&self) -> i64 {
        self.last_delivered.offset().map_or(i64::MAX, |offset| offset + 1)
    }
}

impl Stream {
    pub async fn read(client: &mut Client, key: &str) -> Result<Self> {
        let mut commands = redis::pipe();
        commands.cmd("XINFO").arg("STREAM").arg(key).cmd("XINFO").arg("GROUPS").arg(key);
        let [stream, groups] = <[Value; 2]>::try_from(client.read_all(&commands).await?).unwrap_or_default();
        let is_absent = matches!(&stream, Value::ServerError(error) if error.code() == "WRONGTYPE" || error.details() == Some("no such key"));
        ensure!(
            !is_absent,
            "refused: there is no stream '{}' in this database. `arrears lag` lists them",
            printable(key)
        );
        let mut stream: Fields = answer(stream)?;
        let end = offset(&field::<String>(&mut stream, "last-generated-id")?)? + 1;
        let first = field::<Option<(String, Value)>>(&mut stream, "first-entry")?;
        let start = first.map_or(Ok(end), |(id, _)| offset(&id))?;
        let group = |mut fields: Fields| {
            let last_delivered =
                Id::read(&field::<String>(&mut fields, "last-delivered-id")?).context("a group has no position")?;
            Ok(Group { name: field(&mut fields, "name")?, last_delivered, pending: field(&mut fields, "pending")? })
        };
        Ok(Self {
            length: field(&mut stream, "length")?,
            added: field(&mut stream, "entries-added")?,
            log: Log { start, stable: end, end, dense: false },
            groups: answer::<Vec<Fields>>(groups)?.into_iter().map(group).collect::<Result<_>>()?,
        })
    }

    pub fn group(&self, name: &str) -> Result<&Group> {
        let missing =
            || format!("refused: the stream has no group '{}'. `arrears lag` lists the groups", printable(name));
        self.groups.iter().find(|group| group.name == name).with_context(missing)
    }
}

fn field<T: FromRedisValue>(fields: &mut Fields, name: &str) -> Result<T> {
    Ok(answer(fields.remove(name).unwrap_or_default())?)
}

fn offset(id: &str) -> Result<i64> {
    Id::read(id).and_then(Id::offset).with_context(|| {
        format!(
            "refused: a producer chose the id {}. Operations need ids of the size that Redis makes: milliseconds \
             before the year 2248, and a counter up to 1048575",
            printable(id)
        )
    })
}

/// The first and the last id of a stretch that is not empty.
pub fn bounds(stretch: &Range<i64>) -> [String; 2] {
    [stretch.start, stretch.end - 1].map(|offset| Id::at(offset).to_string())
}

/// Some of the entries that a group's members hold in a stretch, each with its owner and its deliveries.
pub async fn pending(
    client: &mut Client,
    key: &str,
    group: &str,
    stretch: &Range<i64>,
) -> Result<Vec<(i64, String, u64)>> {
    let command = cmd("XPENDING").arg(key).arg(group).arg(&bounds(stretch)).arg(LARGEST_PAGE).clone();
    let held: Vec<(String, String, u64, u64)> = client.read(&command).await?;
    held.into_iter().map(|(id, owner, _, deliveries)| Ok((offset(&id)?, owner, deliveries))).collect()
}

/// How many entries a stretch has.
pub async fn count(client: &mut Client, key: &str, stretch: Range<i64>) -> Result<u64> {
    let (mut pages, mut count) = (Pages::new(key, stretch), 0);
    while let Some(page) = pages.next(client).await? {
        count += page.records.len() as u64;
    }
    Ok(count)
}

/// Reads a stretch a page at a time.
pub struct Pages {
    key: String,
    left: Range<i64>,
    size: usize,
}

impl Pages {
    pub fn new(key: &str, stretch: Range<i64>) -> Self {
        Self { key: key.to_owned(), left: stretch, size: FIRST_PAGE }
    }

    pub async fn next(&mut self, client: &mut Client) -> Result<Option<Parcel>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        // An id whose counter is too large lies between two offsets. It must be met, and not be passed over unread.
        let [after, before] = [self.left.start - 1, self.left.end].map(|offset| format!("({}", Id::at(offset)));
        let command = cmd("XRANGE").arg(&self.key).arg(after).arg(before).arg("COUNT").arg(self.size).clone();
        let entries = client.read::<Value>(&command).await?.into_sequence().ok().context(MALFORMED)?;
        let records = entries.into_iter().map(record).collect::<Result<Vec<_>>>()?;
        let end = records.last().filter(|_| records.len() == self.size).map_or(self.left.end, |last| last.offset + 1);
        let parcel = Parcel { records, offsets: end.abs_diff(self.left.start) };
        (self.left.start, self.size) = (end, parcel.next_page(LARGEST_PAGE));
        Ok(Some(parcel))
    }
}

const MALFORMED: &str = "the server's answer is not a list of entries";

/// An entry's fields become headers, in their order and with any repeats.
fn record(entry: Value) -> Result<Record> {
    let parts = entry.into_sequence().ok().and_then(|parts| <[Value; 2]>::try_from(parts).ok());
    let Some([Value::BulkString(id), Value::Array(fields)]) = parts else { anyhow::bail!(MALFORMED) };
    let (offset, mut fields) = (offset(str::from_utf8(&id)?)?, fields.into_iter());
    let mut headers = Vec::with_capacity(fields.len() / 2);
    while let Some(name) = fields.next() {
        let (Value::BulkString(name), Some(Value::BulkString(value))) = (name, fields.next()) else {
            anyhow::bail!(MALFORMED)
        };
        headers.push((Bytes::from(name), Bytes::from(value)));
    }
    Ok(Record { offset, stamp: Id::at(offset).time(), headers, ..Record::default() })
}
