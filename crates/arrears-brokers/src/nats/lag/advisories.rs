//! What the server announces between polls. Nothing else names a record that is refused or given up on.

use arrears_core::time::{Micros, SECOND};
use async_nats::Subscriber;
use foldhash::HashMap;
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use serde::Deserialize;

use super::info::{Consumer, Stream};
use crate::nats::client::Session;
use crate::poll::now;

const SUBJECTS: &str = "$JS.EVENT.ADVISORY.CONSUMER";

/// Each subscription ends after so many, and is made again at the next poll. A tight loop would otherwise flood us.
const MOST_GIVEN_UP: u64 = 10_000;
const MOST_REFUSALS: u64 = 100;

/// How many consumers' refusals are followed at once.
const MOST_FOLLOWED: usize = 100;

/// How long a reader has to come back for more, after the record in its hands was deleted.
const IN_HAND: Micros = 5 * SECOND;

/// A stream's name and a consumer's.
type Key = (String, String);

#[derive(Deserialize)]
struct Advisory {
    stream: String,
    consumer: String,
    stream_seq: u64,
    deliveries: u64,
    timestamp: Timestamp,
}

/// What has been announced of one consumer.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    /// How many records were given up on since the poll before, and the latest of all.
    pub(super) given_up: u64,
    pub(super) last_given_up: Option<u64>,
    /// The deliveries and the sequence number of the record that was refused most often, and may still be in flight.
    pub(super) refused: Option<(u64, u64)>,
    /// When it was last heard that a record was deleted while a live reader worked on it.
    pub(super) deleted_in_hand: Option<Micros>,
}

/// Without leave to subscribe, these stay empty.
#[derive(Default)]
pub(super) struct Advisories {
    given_up: Option<Subscriber>,
    terminated: Option<Subscriber>,
    /// Terminated records that were still in their streams at the last poll, which had read those first.
    doubtful: Vec<Advisory>,
    /// Records that were deleted in flight, and since when their readers have been awaited.
    in_hand: Vec<(Advisory, Micros)>,
    refusals: HashMap<Key, Option<Subscriber>>,
    news: HashMap<Key, News>,
}

impl Advisories {
    /// Takes in what has come, and listens for what these consumers may bring.
    pub(super) async fn follow(&mut self, session: &Session, consumers: &[(&Stream, Consumer)]) {
        let (mut earlier, mut listening) = (std::mem::take(&mut self.news), std::mem::take(&mut self.refusals));
        for (stream, consumer) in consumers {
            let key = (stream.config.name.clone(), consumer.name.clone());
            let mut news = News { given_up: 0, ..earlier.remove(&key).unwrap_or_default() };
            let is_retrying = consumer.num_redelivered > 0 && consumer.num_ack_pending > 0;
            if is_retrying && self.refusals.len() < MOST_FOLLOWED {
                let mut subscriber = listening.remove(&key).flatten();
                let heard =
                    drain(&mut subscriber).into_iter().map(|advisory| (advisory.deliveries, advisory.stream_seq));
                let is_open = |(_, sequence): &(u64, u64)| *sequence > consumer.ack_floor.stream_seq;
                news.refused = heard.filter(is_open).max().or(news.refused.filter(is_open));
                renew(&mut subscriber, session, format!("{SUBJECTS}.MSG_NAKED.{}.{}", key.0, key.1), MOST_REFUSALS)
                    .await;
                self.refusals.insert(key.clone(), subscriber);
            } else {
                news.refused = None;
            }
            self.news.insert(key, news);
        }
        // A reader may terminate a record on purpose. The server does so when it deletes one that is in flight.
        let starts: HashMap<_, _> =
            consumers.iter().map(|(stream, _)| (&stream.config.name, stream.state.first_seq)).collect();
        let is_deleted = |one: &Advisory| starts.get(&one.stream).is_some_and(|start| one.stream_seq < *start);
        let (mut deleted, doubtful): (Vec<_>, _) = drain(&mut self.terminated).into_iter().partition(is_deleted);
        deleted.extend(std::mem::replace(&mut self.doubtful, doubtful).into_iter().filter(is_deleted));
        let deleted = self.unhandled(deleted, consumers);
        for Advisory { stream, consumer, stream_seq, .. } in drain(&mut self.given_up).into_iter().chain(deleted) {
            // Some servers announce a record again whenever they come across it.
            if let Some(news) =
                self.news.get_mut(&(stream, consumer)).filter(|news| news.last_given_up != Some(stream_seq))
            {
                (news.given_up, news.last_given_up) = (news.given_up + 1, Some(stream_seq));
                news.refused = news.refused.filter(|(_, sequence)| *sequence != stream_seq);
            }
        }
        renew(&mut self.given_up, session, format!("{SUBJECTS}.MAX_DELIVERIES.>"), MOST_GIVEN_UP).await;
        renew(&mut self.terminated, session, format!("{SUBJECTS}.MSG_TERMINATED.>"), MOST_GIVEN_UP).await;
    }

    /// Which of the records that were deleted in flight are lost. A reader still has its copy, and the server ignores
    /// its acknowledgement, so one that pulls again is taken to have handled a first delivery.
    fn unhandled(&mut self, deleted: Vec<Advisory>, consumers: &[(&Stream, Consumer)]) -> Vec<Advisory> {
        let pulling = consumers.iter().filter(|(_, consumer)| consumer.config.deliver_subject.is_empty());
        let by_name: HashMap<_, _> =
            pulling.map(|(stream, consumer)| ((&*stream.config.name, &*consumer.name), consumer)).collect();
        let (now, mut lost) = (now(), Vec::new());
        for (one, since) in
            std::mem::take(&mut self.in_hand).into_iter().chain(deleted.into_iter().map(|one| (one, now)))
        {
            match by_name.get(&(&*one.stream, &*one.consumer)).filter(|_| one.deliveries <= 1) {
                Some(consumer) if consumer.delivered.active_at() > Some(one.timestamp.as_microsecond()) => {
                    self.news.entry((one.stream, one.consumer)).or_default().deleted_in_hand = Some(now);
                }
                Some(_) if now - since < IN_HAND => self.in_hand.push((one, since)),
                _ => lost.push(one),
            }
        }
        lost
    }

    pub(super) fn of(&self, stream: &Stream, consumer: &Consumer) -> News {
        self.news.get(&(stream.config.name.clone(), consumer.name.clone())).copied().unwrap_or_default()
    }
}

/// What a subscription holds now. It is dropped if it has ended.
fn drain(subscription: &mut Option<Subscriber>) -> Vec<Advisory> {
    let mut advisories = Vec::new();
    // The runtime would otherwise make it yield after a hundred or so, as if there were no more.
    while let Some(next) = subscription.as_mut().and_then(|all| tokio::task::unconstrained(all.next()).now_or_never()) {
        match next {
            Some(message) => advisories.extend(serde_json::from_slice(&message.payload).ok()),
            None => *subscription = None,
        }
    }
    advisories
}

async fn renew(subscription: &mut Option<Subscriber>, session: &Session, subject: String, most: u64) {
    if subscription.is_none()
        && let Ok(mut subscriber) = session.nats.subscribe(subject).await
        && subscriber.unsubscribe_after(most).await.is_ok()
        // Between polls, nothing may be running to send it.
        && session.nats.flush().await.is_ok()
    {
        *subscription = Some(subscriber);
    }
}
