//! Reading a stream's records by their sequences, which changes no consumer.

use std::ops::Range;

use anyhow::Result;
use arrears_core::time::Micros;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::json;

use super::facts::passes;
use crate::nats::client::{Fault, IN_FLIGHT, Session, codes};
use crate::parcel::{Chute, FIRST_PAGE, Parcel, Record};

/// The first record from `sequence` on whose subject matches `filter`.
pub async fn next(session: &Session, stream: &str, sequence: i64, filter: &str) -> Result<Option<Record>> {
    #[derive(Deserialize)]
    struct Answer {
        message: Stored,
    }
    #[derive(Deserialize)]
    struct Stored {
        subject: String,
        seq: i64,
        time: jiff::Timestamp,
        #[serde(default)]
        hdrs: String,
        #[serde(default)]
        data: String,
    }
    let request = json!({"seq": sequence.max(1), "next_by_subj": filter}).to_string();
    let stored = match session.api::<Answer>(&format!("STREAM.MSG.GET.{stream}"), request).await {
        Err(Fault { code: Some(codes::NO_MESSAGE), .. }) => return Ok(None),
        answer => answer?.message,
    };
    Ok(Some(Record {
        offset: stored.seq,
        stamp: Some(stored.time.as_microsecond()),
        key: Some(stored.subject.into()),
        payload: Some(BASE64_STANDARD.decode(stored.data)?.into()),
        headers: headers(&BASE64_STANDARD.decode(stored.hdrs)?.into()),
    }))
}

/// The `NAME: VALUE` lines after the one with the version.
fn headers(block: &Bytes) -> Vec<(Bytes, Bytes)> {
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        Some((block.slice_ref(name), block.slice_ref(value[1..].trim_ascii())))
    };
    block.split(|byte| *byte == b'\n').skip(1).filter_map(header).collect()
}

/// Reads the records of a stretch that pass `filters`.
pub async fn stretch(
    session: &Session,
    stream: &str,
    filters: &[String],
    mut left: Range<i64>,
    chute: &Chute,
) -> Result<()> {
    let filter = if let [only] = filters { only } else { ">" };
    let mut size = FIRST_PAGE;
    while !left.is_empty() {
        let asked = left.start..left.end.min(left.start + size as i64);
        let answers = try_join_all(asked.clone().map(|sequence| next(session, stream, sequence, filter))).await?;
        // Each answer is the next record from where it was asked, so a gap yields the same one many times.
        let is_last = answers.iter().any(|answer| answer.as_ref().is_none_or(|record| record.offset >= left.end));
        let mut records: Vec<_> = answers.into_iter().flatten().filter(|record| record.offset < left.end).collect();
        records.sort_by_key(|record| record.offset);
        records.dedup_by_key(|record| record.offset);
        let end = records.last().filter(|_| !is_last).map_or(left.end, |last| last.offset + 1);
        let mut parcel = Parcel { records, offsets: end.abs_diff(left.start) };
        (left.start, size) = (end, parcel.next_page(IN_FLIGHT));
        parcel.records.retain(|record| passes(filters, &subject(record)));
        if !chute.put(parcel).await {
            break;
        }
    }
    Ok(())
}

pub fn subject(record: &Record) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(record.key.as_deref().unwrap_or_default())
}

/// The first sequence in `range` that was stored at or after `time`.
pub async fn sequence_at(session: &Session, stream: &str, mut range: Range<i64>, time: Micros) -> Result<Option<i64>> {
    let mut found = None;
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        match next(session, stream, middle, ">").await? {
            Some(record) if record.stamp < Some(time) => range.start = record.offset.max(middle) + 1,
            record => (range.end, found) = (middle, record.map(|record| record.offset).or(found)),
        }
    }
    Ok(found)
}
