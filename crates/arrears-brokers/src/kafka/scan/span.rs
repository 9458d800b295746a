//! Turns `--since` and `--until` into offsets, so that records are selected by when they arrived.

use std::ops::Range;

use arrears_core::lag::{Cause, Unknown};
use arrears_core::time::{MILLISECOND, MINUTE, Micros};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::ScanOptions;
use super::pump::{Patience, Site};
use crate::kafka::client::Node;
use crate::kafka::fetch::{self, Window};
use crate::kafka::topics::{self, Isolation, PartitionRef};

/// The records whose median stamp says what time a partition had reached.
const WITNESSES: usize = 15;
const PROBE_BYTES: usize = 16 << 10;
const PROBES_AT_ONCE: usize = 4;

/// For each partition, its stretch, and how many offsets an open transaction keeps out of it.
pub async fn find(site: &mut Site, options: ScanOptions) -> Result<Vec<(Range<i64>, i64)>, Unknown> {
    let mut patience = Patience::default();
    loop {
        match attempt(site, options).await {
            Err(unknown) if unknown.cause == Cause::Changing => patience.wait_out(unknown).await?,
            outcome => return outcome,
        }
    }
}

async fn attempt(site: &mut Site, options: ScanOptions) -> Result<Vec<(Range<i64>, i64)>, Unknown> {
    let leaders = site.leaders().await?;
    let mut indexes: Vec<_> = (0..leaders.len()).collect();
    indexes.sort_by_key(|&index| leaders[index]);
    let site = &*site;
    let on_one_leader = async |indexes: &[usize]| {
        let partitions: Vec<_> = indexes.iter().map(|&index| (site.topic.as_str(), index as i32)).collect();
        stretches(site.cluster.leader(leaders[indexes[0]])?, &partitions, options).await
    };
    let found = try_join_all(indexes.chunk_by(|&a, &b| leaders[a] == leaders[b]).map(on_one_leader)).await?;
    let mut found: Vec<_> = indexes.iter().zip(found.into_iter().flatten()).collect();
    found.sort_by_key(|(index, _)| **index);
    Ok(found.into_iter().map(|(_, stretch)| stretch).collect())
}

async fn stretches(
    leader: &Node,
    partitions: &[PartitionRef<'_>],
    options: ScanOptions,
) -> Result<Vec<(Range<i64>, i64)>, Unknown> {
    let logs = topics::logs(leader, partitions).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    let stables: Vec<_> = logs.iter().map(|log| log.stable).collect();
    let starts = match options.since {
        Some(since) => offsets_at(leader, partitions, since, &stables).await?,
        None => logs.iter().map(|log| log.start).collect(),
    };
    let ends = match options.until {
        Some(until) => offsets_at(leader, partitions, until, &stables).await?,
        None => stables,
    };
    let withheld = logs.iter().zip(&ends).map(|(log, &end)| if end == log.stable { log.end - end } else { 0 });
    Ok(starts.iter().zip(&ends).map(|(&start, &end)| start..end).zip(withheld).collect())
}

/// Where each partition reached `time`, or its end if it has not.
async fn offsets_at(
    leader: &Node,
    partitions: &[PartitionRef<'_>],
    time: Micros,
    ends: &[i64],
) -> Result<Vec<i64>, Unknown> {
    let millis = (time.max(0) + MILLISECOND - 1) / MILLISECOND;
    let firsts = topics::offsets(leader, partitions, millis, Isolation::Committed).await;
    let checked = partitions.iter().zip(firsts).zip(ends).map(async |((&partition, first), &end)| match first? {
        first @ 0.. if first < end => past_fast_clocks(leader, partition, time, first..end).await,
        _ => Ok(end),
    });
    stream::iter(checked).buffered(PROBES_AT_ONCE).try_collect().await
}

/// The broker answers with the first record stamped at or after the time, so one from a fast clock would move the
/// boundary to wherever that record is. The records after it show that, and then the boundary is searched for.
async fn past_fast_clocks(
    leader: &Node,
    partition: PartitionRef<'_>,
    time: Micros,
    mut within: Range<i64>,
) -> Result<i64, Unknown> {
    let Some((first, median)) = witness(leader, partition, within.clone()).await? else { return Ok(within.start) };
    if median >= time || first.saturating_sub(median) <= MINUTE {
        return Ok(within.start);
    }
    let end = within.end;
    while !within.is_empty() {
        let middle = within.start.midpoint(within.end - 1);
        match witness(leader, partition, middle..end).await? {
            Some((_, median)) if median < time => within.start = middle + 1,
            _ => within.end = middle,
        }
    }
    // The median turns as soon as most of the witnesses are past the time, which is a few records early.
    let stamps = stamps(leader, partition, within.start..end).await?;
    Ok(stamps.iter().find(|(_, stamp)| *stamp >= time).map_or(within.start, |(offset, _)| *offset))
}

/// The first stamp and the median one of the next few records. `None` if there are none, or if the broker stamped them.
async fn witness(
    leader: &Node,
    partition: PartitionRef<'_>,
    within: Range<i64>,
) -> Result<Option<(Micros, Micros)>, Unknown> {
    let mut stamps: Vec<_> = stamps(leader, partition, within).await?.into_iter().map(|(_, stamp)| stamp).collect();
    let first = stamps.first().copied();
    stamps.sort_unstable();
    Ok(first.map(|first| (first, stamps[stamps.len() / 2])))
}

/// The offsets and producers' stamps of the next few records.
async fn stamps(
    leader: &Node,
    partition: PartitionRef<'_>,
    mut within: Range<i64>,
) -> Result<Vec<(i64, Micros)>, Unknown> {
    let (mut stamps, mut buffer) = (Vec::new(), Vec::new());
    while !within.is_empty() {
        let (asked, window) = (within.start, Window { partition, offset: within.start, bytes: PROBE_BYTES });
        for fetched in fetch::fetch(leader, Isolation::Committed, &[window]).await {
            for batch in fetched?.batches() {
                let (batch, _) = batch?;
                if batch.has_broker_time() {
                    return Ok(stamps);
                }
                for record in batch.records(&mut buffer)?.filter(|_| !batch.is_marker()) {
                    let record = record?;
                    stamps.extend(within.contains(&record.offset).then_some((record.offset, record.stamp)));
                    if stamps.len() == WITNESSES {
                        return Ok(stamps);
                    }
                }
                within.start = batch.end;
            }
        }
        if within.start == asked {
            break;
        }
    }
    Ok(stamps)
}
