//! A group's figures.

use arrears_core::lag::{
    Abandoned, Arrival, Basis, Cause, Counters, Cursor, Dialect, Figure, Member, Readership, Records, Redelivery,
    Tally, Unknown, is_credible,
};
use arrears_core::ops::Id;
use arrears_core::time::{MINUTE, Micros, SECOND};
use foldhash::HashSet;

use super::count::Backlog;
use super::info::{Group, Held, Stream};
use crate::poll::Place;

const DIALECT: Dialect = Dialect {
    is_partitioned: false,
    can_set_aside: true,
    limit_deliveries: "Have the reader that claims entries move those with many deliveries to another stream.",
    deadline: "the idle time at which another reader claims it",
    retention: "the producer's MAXLEN or MINID",
};

/// A name that has been silent for longer is not counted as a reader. Redis lists it for ever.
const AT_WORK: Micros = MINUTE;

/// A reader may well finish with an entry that was trimmed a moment after it was handed out.
const IN_HAND: Micros = 5 * SECOND;

pub(super) fn place(stream: &Stream, group: &Group, held: &Result<Vec<Held>, Unknown>, backlog: Backlog) -> Place {
    // One that is still reading may acknowledge in batches.
    let reading: HashSet<_> =
        group.consumers.iter().filter(|(_, at)| stream.now - at <= IN_HAND).map(|(name, _)| name).collect();
    let patience = |entry: &Held| if reading.contains(&entry.owner) { AT_WORK } else { IN_HAND };
    let is_bodiless =
        |entry: &&Held| stream.first.is_none_or(|(first, _)| entry.id < first) && entry.idle > patience(entry);
    let (bodiless, live): (Vec<_>, Vec<_>) = held.iter().flatten().partition(is_bodiless);
    let oldest = held.as_ref().map(|_| live.first().map(|entry| entry.id)).map_err(Unknown::clone);
    let worst = live.iter().rev().max_by_key(|entry| entry.deliveries).filter(|entry| entry.deliveries > 1);
    let abandoned = bodiless.len() as u64;
    let waiting = Records { age: age(&backlog.first, stream.now), count: backlog.count };
    let tally = Tally {
        in_flight: Some(Records::counted(group.held.saturating_sub(abandoned), || age(&oldest, stream.now))),
        oldest_in_flight: live.first().map(|entry| entry.id.to_string().into()),
        redelivery: worst.map(|entry| Redelivery { record: entry.id.to_string().into(), deliveries: entry.deliveries }),
        overrun: overrun(stream, group),
        abandoned: Abandoned { least: abandoned, most: abandoned, ..Abandoned::default() },
        // An id between the last entry and the present is harmless, since new ones come after it.
        is_past_end: group.position > stream.last && arrival(group.position, stream.now).is_none(),
        counters: counters(stream, group),
        readers: readers(group, stream.now),
        expires_within: stream.expires_in,
        owns_records: stream.expires_in.is_some(),
        ..Tally::new(&DIALECT, waiting)
    };
    let members = group.consumers.iter().map(|(name, _)| Member::competing(name.clone(), name.clone(), String::new()));
    Place {
        group: String::from_utf8_lossy(&group.name).into(),
        cursor: Cursor::tallied(String::from_utf8_lossy(&stream.key).into(), None, tally),
        members: Some(members.collect()),
    }
}

fn arrival(id: Id, now: Micros) -> Option<Micros> {
    id.time().filter(|&time| is_credible(time, now))
}

fn age(first: &Result<Option<Id>, Unknown>, now: Micros) -> Figure<Micros> {
    match first {
        Ok(Some(id)) => match arrival(*id, now) {
            Some(time) => Arrival::Received(time).age(now),
            None => Figure::Unknown(Unknown::new(Cause::Unstamped, "its producer chose an id that is not a time")),
        },
        Ok(None) => Figure::Known(0, Basis::Exact),
        Err(unknown) => Figure::Unknown(unknown.clone()),
    }
}

/// Trimmed entries that lie between the position and the start of the stream.
fn overrun(stream: &Stream, group: &Group) -> Figure<u64> {
    let is_clear = !stream.starts_after(group) || group.position >= stream.last || stream.removed() == 0;
    match group.read {
        // XDEL has taken entries ahead of it, perhaps before it was made.
        _ if is_clear && stream.last_deleted > group.position => Figure::Known(0, Basis::AtLeast),
        _ if is_clear => Figure::Known(0, Basis::Exact),
        Some(read) => Figure::Known(stream.removed().saturating_sub(read), Basis::Exact),
        // Some may have gone before the group was made.
        None if group.position == Id::default() => Figure::Known(stream.removed(), Basis::AtMost),
        None => Figure::Unknown(Unknown::new(Cause::NoPosition, "Redis has lost count of what the group has read")),
    }
}

fn counters(stream: &Stream, group: &Group) -> Counters {
    let seen_at = group.consumers.iter().map(|(_, seen_at)| *seen_at).max();
    Counters {
        arrived: Some(stream.added),
        deliveries: group.read.or((group.position == Id::default()).then_some(0)),
        counts_passed_over: group.is_past_7_0,
        removed: Some(stream.removed()),
        frontier: Some(u128::from(group.position.0) << 64 | u128::from(group.position.1)),
        // A reader may delete its own name when it ends, but only a move leaves the count of reads unset as well.
        delivered_at: seen_at.or(group.read.is_none().then_some(0)).filter(|at| stream.now - at > SECOND),
        ..Counters::default()
    }
}

fn readers(group: &Group, now: Micros) -> Readership {
    let idle = || group.consumers.iter().map(|(_, seen_at)| (now - seen_at).max(0));
    let count = idle().filter(|idle| *idle < AT_WORK).count();
    Readership { count: Some(count), idle: Some(idle().min().unwrap_or(Micros::MAX)), only_one: None }
}
