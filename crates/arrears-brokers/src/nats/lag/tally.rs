//! A consumer's figures. Sequence numbers count its records only when it takes all of its stream.

use std::sync::Arc;

use arrears_core::lag::{
    Abandoned, Arrival, Basis, Cause, Counters, Cursor, Dialect, Figure, Readership, Records, Redelivery, Retention,
    Tally, Unknown, Window,
};
use arrears_core::time::{MINUTE, Micros, SECOND};
use jiff::Timestamp;

use super::advisories::News;
use super::info::{Consumer, Stream};
use super::stamps::{Stamp, Stamps};

const DIALECT: Dialect = Dialect {
    is_partitioned: false,
    can_set_aside: true,
    limit_deliveries: "Set max_deliver, and have something keep the records that its advisories name.",
    deadline: "ack_wait",
    retention: "the stream's max_age, max_msgs or max_bytes",
};

/// By this time, a record or an acknowledgement has reached every count that it changes.
const SETTLED: Micros = 2 * SECOND;

pub(super) fn cursor(stream: &Stream, consumer: &Consumer, stamps: &Stamps, news: News, now: Micros) -> Cursor {
    let is_overtaken = may_miss_unseen(stream, consumer) && news.deleted_in_hand.is_some_and(|at| now - at < MINUTE);
    let now = consumer.ts.map_or(now, Timestamp::as_microsecond);
    let first = |from: Option<u64>| from.map_or(Ok(None), |from| stamps.first(stream, consumer, from));
    let waiting = first(consumer.waiting_from());
    let held =
        first(consumer.held_from()).map(|held| held.filter(|held| held.sequence <= consumer.delivered.stream_seq));
    let config = &consumer.config;
    // Some servers show no floor until the first acknowledgement, wherever the consumer began.
    let has_floor = consumer.ack_floor.stream_seq > 0 || config.deliver_policy == "all";
    let waiting_basis = if config.deliver_policy == "last_per_subject" { Basis::AtMost } else { Basis::Exact };
    let name = |sequence: u64| Arc::from(sequence.to_string());
    let tally = Tally {
        in_flight: Some(Records::counted(consumer.num_ack_pending, || {
            age(&held, if has_floor { Basis::Exact } else { Basis::AtMost }, now)
        })),
        oldest_in_flight: held.ok().flatten().filter(|_| has_floor).map(|held| name(held.sequence)),
        redelivery: news.refused.map(|(deliveries, sequence)| Redelivery { record: name(sequence), deliveries }),
        overrun: overrun(stream, consumer),
        abandoned: Abandoned {
            // A record that has had its last delivery still counts as redelivered, but no longer as in flight.
            least: consumer.num_redelivered.saturating_sub(consumer.num_ack_pending)
                * u64::from(config.max_deliver > 0),
            most: consumer.num_redelivered,
            announced: news.given_up,
            latest: news.last_given_up.map(name),
        },
        is_overtaken,
        counters: counters(stream, consumer, now),
        readers: readers(consumer, now),
        window: limit(config.max_ack_pending).map(|records| Window {
            records,
            setting: "max_ack_pending",
            is_per_reader: false,
        }),
        expires_within: duration(config.inactive_threshold).filter(|_| !is_asking(consumer)),
        owns_records: stream.config.retention == "interest",
        ..Tally::new(&DIALECT, Records::counted(consumer.num_pending, || age(&waiting, waiting_basis, now)))
    };
    Cursor::tallied(stream.config.name.as_str().into(), Some(retention(stream, consumer)), tally)
}

fn age(found: &Result<Option<Stamp>, Unknown>, basis: Basis, now: Micros) -> Figure<Micros> {
    match found {
        Ok(Some(stamp)) if basis == Basis::Exact => Arrival::Received(stamp.stored_at).age(now),
        Ok(Some(stamp)) => Arrival::After(stamp.stored_at).age(now),
        // It was handled or deleted between the two requests, so none that was counted still waits.
        Ok(None) => Figure::Known(0, Basis::Estimated),
        Err(unknown) => Figure::Unknown(unknown.clone()),
    }
}

/// The sequence numbers between the consumer's place and the start of the stream.
fn gap(stream: &Stream, consumer: &Consumer) -> u64 {
    stream.state.first_seq.saturating_sub(1).saturating_sub(consumer.delivered.stream_seq)
}

/// Whether a limit could take its waiting records without any count showing how many.
fn may_miss_unseen(stream: &Stream, consumer: &Consumer) -> bool {
    let is_counted = consumer.takes_all_of(stream) && !stream.state.has_gaps();
    stream.config.retention == "limits" && consumer.num_pending > 0 && !is_counted
}

fn overrun(stream: &Stream, consumer: &Consumer) -> Figure<u64> {
    match gap(stream, consumer) {
        1.. if !consumer.takes_all_of(stream) => Figure::Unknown(Unknown::new(
            Cause::NoPosition,
            "records were deleted ahead of it, and nothing shows whether they matched its filter",
        )),
        // From 2.10 on, a consumer that has had nothing may show no place, wherever it was made to begin.
        1.. if consumer.delivered.stream_seq == 0 && consumer.ts.is_some() => Figure::Unknown(Unknown::new(
            Cause::NoPosition,
            "records were deleted ahead of it, perhaps before it was made",
        )),
        gap => Figure::Known(gap, Basis::Exact),
    }
}

fn counters(stream: &Stream, consumer: &Consumer, now: Micros) -> Counters {
    let state = &stream.state;
    let is_settled = |at: &Micros| now - at > SETTLED;
    // The stream's own last sequence was read at another moment than the count, so it serves only while all is quiet.
    let arrived = match state.has_gaps() {
        true => state.last_ts.map(Timestamp::as_microsecond).filter(is_settled).map(|_| state.last_seq),
        false => Some((consumer.delivered.stream_seq + gap(stream, consumer)).saturating_add(consumer.num_pending)),
    };
    let acknowledged_at = Some(consumer.ack_floor.active_at().unwrap_or(0)).filter(is_settled);
    Counters {
        arrived: arrived.filter(|_| consumer.takes_all_of(stream)),
        deliveries: Some(consumer.delivered.consumer_seq),
        removed: Some(state.last_seq.saturating_sub(state.messages)),
        frontier: Some(consumer.delivered.stream_seq.into()),
        redelivering: Some(consumer.num_redelivered.min(consumer.num_ack_pending)),
        acknowledged_at: acknowledged_at.filter(|_| consumer.config.ack_policy != "none"),
        ..Counters::default()
    }
}

/// Whether a reader is waiting for records at this moment. One that is busy is not.
fn is_asking(consumer: &Consumer) -> bool {
    consumer.num_waiting > 0 || consumer.push_bound
}

fn readers(consumer: &Consumer, now: Micros) -> Readership {
    let active_at = consumer.delivered.active_at().max(consumer.ack_floor.active_at());
    let idle = if is_asking(consumer) { 0 } else { active_at.map_or(Micros::MAX, |at| (now - at).max(0)) };
    let is_alone = !consumer.config.deliver_subject.is_empty() && consumer.config.deliver_group.is_empty();
    Readership { count: None, idle: Some(idle), only_one: is_alone.then_some("push delivery with no deliver_group") }
}

fn retention(stream: &Stream, consumer: &Consumer) -> Retention {
    let config = &stream.config;
    let [bytes, records] =
        [config.max_bytes, config.max_msgs].map(|most| limit(most).filter(|_| config.discard != "new"));
    let time = duration(config.max_age);
    if consumer.takes_all_of(stream) {
        return Retention {
            time,
            bytes,
            records,
            bytes_per_offset: stream.state.bytes.checked_div(stream.state.messages),
        };
    }
    // Other subjects fill the stream too, so there is a limit on size, but no telling when it is reached.
    Retention { time, bytes: bytes.or(records), ..Retention::default() }
}

fn limit(setting: i64) -> Option<u64> {
    u64::try_from(setting).ok().filter(|limit| *limit > 0)
}

fn duration(nanoseconds: i64) -> Option<Micros> {
    (nanoseconds > 0).then_some(nanoseconds / 1_000)
}
