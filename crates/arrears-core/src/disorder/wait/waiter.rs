//! The one pass that finds the wait each record needs.

use std::ops::Range;

use super::counted::Counted;
use super::counts::Counts;
use super::flink::Flink;
use super::ladder::Ladder;
use super::spark::Spark;
use super::{Basis, Engine, Missing, Pricing, Question};
use crate::disorder::breakdown::Positives;
use crate::disorder::fronts::Fronts;
use crate::disorder::{Measure, Method, Names, Order, Profile, Records};
use crate::time::Micros;

/// Small enough to stay in cache through all its passes.
const BLOCK: usize = 2048;

#[derive(Debug, Clone)]
enum Front {
    Own(Fronts),
    Flink(Box<Flink>),
    Spark(Spark),
    None,
}

/// Prices every wait.
#[derive(Debug, Clone)]
pub struct Waiter {
    question: Question,
    basis: Basis,
    /// The bound, for when the order turns out to hold only within each partition.
    fallback: Option<Box<Self>>,
    front: Front,
    records: u64,
    behind: Positives,
    counter: Counter,
    /// What a partition that has yet to appear would void, and what it would not.
    provisional: Counts,
    settled: Counts,
}

impl Measure for Waiter {
    fn push(&mut self, records: &Records) {
        for start in (0..records.len()).step_by(BLOCK) {
            self.measure(records, start..records.len().min(start + BLOCK));
        }
        if let Some(fallback) = &mut self.fallback {
            fallback.push(records);
        }
    }
}

impl Waiter {
    /// `interleaved` says whether the order holds across partitions, as far as can be told before reading.
    pub fn new(question: Question, method: &Method, interleaved: bool) -> Result<Self, Missing> {
        let (model, basis) = question.engine.model_on(method, interleaved)?;
        let front = match model {
            // The least of one front is that front.
            Engine::Flink { .. } if method.partition.is_none() => Front::Own(Fronts::default()),
            Engine::Unnamed | Engine::KafkaStreams => Front::Own(Fronts::default()),
            Engine::Flink { idle_timeout } => Front::Flink(Box::new(Flink::new(idle_timeout))),
            Engine::Spark { trigger } => Front::Spark(Spark::new(trigger)),
            Engine::Bounded => Front::None,
        };
        // An ordering field may prove to be an offset, which each partition counts on its own.
        let may_fall_back = matches!((&front, &method.order), (Front::Flink(_), Order::Field(_)));
        let fallback = may_fall_back.then(|| Self::new(question.clone(), method, false).ok()).flatten();
        let ladder = Ladder::new(question.waits.iter().copied().chain(question.budget));
        let counts = Counts::new(ladder.rungs().len(), 1 + method.by.len());
        Ok(Self {
            counter: Counter { ladder, window: question.window, lost: Positives::default(), rungs: Vec::new() },
            question,
            basis,
            fallback: fallback.map(Box::new),
            front,
            records: 0,
            behind: Positives::default(),
            provisional: counts.clone(),
            settled: counts,
        })
    }

    /// The answer, given the profile of the same records.
    pub fn finish(self, profile: &Profile, names: &Names) -> Result<Pricing, Missing> {
        let (_, basis) = self.question.engine.model_on(&profile.method, profile.merged.is_some())?;
        if basis == Basis::AtMost && self.basis == Basis::Exact {
            return self.fallback.ok_or(Missing::Interleaving("Flink's watermark"))?.finish(profile, names);
        }
        let held = match self.front {
            Front::Flink(flink) => Some(flink.finish().named(&names.partitions)),
            _ => None,
        };
        let counted =
            Counted { rungs: self.counter.ladder.rungs(), parts: &[self.provisional, self.settled], profile, names };
        Ok(counted.price(self.question, self.basis, held))
    }

    fn measure(&mut self, records: &Records, rows: Range<usize>) {
        self.find_late(records, rows.clone());
        let mut late = self.behind.rows();
        if let Front::Flink(flink) = &self.front {
            let before = |mark: u64| late.partition_point(|&(row, _)| self.records + (row as u64) < mark);
            let (last_newcomer, opening_ended) = flink.marks();
            if last_newcomer >= self.records {
                self.provisional.clear();
            }
            let opening = before(opening_ended);
            let standing = &late[before(last_newcomer + 1).min(opening)..opening];
            self.counter.count(&mut self.provisional, records, rows.clone(), standing);
            late = &late[opening..];
        }
        self.records += rows.len() as u64;
        self.counter.count(&mut self.settled, records, rows, late);
    }

    fn find_late(&mut self, records: &Records, rows: Range<usize>) {
        let (event, partition) = (&records.event[rows.clone()], &records.partition[rows.clone()]);
        let timed = event.iter().copied().zip(partition.iter().copied());
        let follows_arrival = !matches!(self.question.engine, Engine::Flink { idle_timeout: None });
        match &mut self.front {
            Front::Own(fronts) => self.behind.gather(timed.map(|(event, partition)| fronts.advance(partition, event))),
            Front::Flink(flink) if follows_arrival => {
                self.behind.gather(timed.zip(&records.receipt[rows]).map(|((event, partition), &receipt)| {
                    flink.tick(receipt);
                    flink.advance(partition, event) - event
                }))
            }
            Front::Flink(flink) => {
                self.behind.gather(timed.map(|(event, partition)| flink.advance(partition, event) - event))
            }
            Front::Spark(spark) => {
                let received = event.iter().zip(&records.receipt[rows]);
                self.behind.gather(received.map(|(&event, &receipt)| spark.advance(event, receipt) - event))
            }
            Front::None => &self.behind,
        };
    }
}

#[derive(Debug, Clone)]
struct Counter {
    ladder: Ladder,
    window: Option<Micros>,
    lost: Positives,
    /// The row and the rung of each record that a wait of zero loses.
    rungs: Vec<(usize, usize)>,
}

impl Counter {
    /// Counts the `late` ones among some rows, each given with how far it is behind the front.
    fn count(&mut self, counts: &mut Counts, records: &Records, rows: Range<usize>, late: &[(usize, Micros)]) {
        self.rungs.clear();
        if let Some(window) = self.window {
            let event = &records.event[rows.clone()];
            late.iter().for_each(|&(_, behind)| counts.late[self.ladder.rung_for(behind)] += 1);
            // A window that ends exactly at the watermark has closed, so the wait must be one tick longer than that.
            let needed = late.iter().map(|&(row, behind)| behind - (window - event[row].rem_euclid(window)) + 1);
            let lost = self.lost.gather(needed).rows().iter();
            self.rungs.extend(lost.map(|&(index, needed)| (late[index].0, self.ladder.rung_for(needed))));
        } else {
            self.rungs.extend(late.iter().map(|&(row, behind)| (row, self.ladder.rung_for(behind))));
        }
        self.rungs.iter().for_each(|&(_, rung)| counts.lost[rung] += 1);
        for (by_value, ids) in counts.fields.iter_mut().zip([&records.partition].into_iter().chain(&records.by)) {
            let ids = &ids[rows.clone()];
            self.rungs.iter().for_each(|&(row, rung)| by_value.record(ids[row], rung));
        }
    }
}
