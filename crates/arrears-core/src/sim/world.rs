//! One simulated group at work.

use rand::Rng;
use rand::rngs::SmallRng;
use rand_distr::Poisson;

use super::log::Log;
use super::{Fault, Incident, Readers, Script};
use crate::lag::{
    Basis, Cause, Figure, Group, GroupState, Member, Membership, Partition, Records, Redelivery, Sharing, Unknown,
};
use crate::time::{Micros, SECOND, seconds};

const STEP: Micros = SECOND;
const REBALANCE: Micros = 2 * SECOND;
const RETENTION_CHECK: Micros = 30 * SECOND;
const SESSION: Micros = 45 * SECOND;

/// A place in the group, which one process after another fills.
#[derive(Debug, Clone, Default)]
struct Seat {
    is_member: bool,
    /// How many times it has joined.
    joins: u32,
    dead_until: Micros,
    away_until: Micros,
    next_commit: Micros,
    /// The partition that it is working on, and the records left of that turn.
    turn: (usize, f64),
}

#[derive(Debug, Clone)]
pub(super) struct World {
    pub(super) script: Script,
    random: SmallRng,
    now: Micros,
    logs: Vec<Log>,
    seats: Vec<Seat>,
    epoch: i32,
    topic_id: u128,
    rebalancing_until: Micros,
    starts_from_latest: bool,
}

impl World {
    pub(super) fn new(script: Script, mut random: SmallRng) -> Self {
        let logs = script.arrival.iter().map(|rate| Log::new(*rate, script.backlog)).collect();
        let mut seat =
            || Seat { is_member: true, next_commit: random.random_range(0..script.rhythm), ..Seat::default() };
        let seats = (0..script.members).map(|_| seat()).collect();
        let (now, epoch, topic_id, rebalancing_until, starts_from_latest) = (0, 0, 1, 0, false);
        let mut world =
            Self { script, random, now, logs, seats, epoch, topic_id, rebalancing_until, starts_from_latest };
        world.follow_membership();
        world.assign(0);
        world.rebalancing_until = 0;
        world
    }

    pub(super) fn run_until(&mut self, until: Micros) {
        while self.now < until {
            let commits = self.seats.iter().map(|seat| seat.next_commit).filter(|at| *at > self.now);
            let next = commits.fold(until.min(self.now + STEP), Micros::min);
            let from = std::mem::replace(&mut self.now, next);
            for place in 0..self.script.incidents.len() {
                let (at, incident) = self.script.incidents[place];
                if (from..next).contains(&at) {
                    self.suffer(incident);
                }
            }
            self.follow_membership();
            self.produce(from);
            (0..self.seats.len()).for_each(|seat| self.work(seat, from));
        }
    }

    /// The faults of the moment, each with how long it has lasted.
    fn faults(&self) -> impl Iterator<Item = (Fault, Micros)> {
        let current = self.script.faults.iter().filter(|(when, _)| when.contains(&self.now));
        current.map(|(when, fault)| (*fault, self.now - when.start))
    }

    fn has(&self, wanted: Fault) -> bool {
        self.faults().any(|(fault, _)| fault == wanted)
    }

    fn suffer(&mut self, incident: Incident) {
        match incident {
            Incident::Restart(seat, away) => {
                self.commit(seat);
                self.seats[seat].away_until = self.now + away;
            }
            Incident::Crash(seat) => {
                self.seats[seat].dead_until = self.now + SESSION;
                self.seats[seat].away_until = self.now + SESSION + REBALANCE;
            }
            Incident::Grow(members) => self.seats.resize(self.seats.len() + members, Seat::default()),
            Incident::Skip => self.move_positions(|log| Some(log.end)),
            Incident::Rewind(records) => self.move_positions(|log| Some(log.committed? - i64::from(records))),
            Incident::Expire { to_latest } => {
                self.starts_from_latest = to_latest;
                self.move_positions(|_| None);
            }
            Incident::Recreate => {
                self.topic_id += 1;
                self.logs.fill(Log::default());
                self.assign(0);
            }
        }
    }

    fn move_positions(&mut self, to: impl Fn(&Log) -> Option<i64>) {
        for log in &mut self.logs {
            log.committed = to(log);
            log.handled = log.committed.map_or(-1.0, |offset| offset as f64);
        }
    }

    fn follow_membership(&mut self) {
        let is_everyone_out = self.faults().any(|(fault, lasted)| match fault {
            Fault::Evictions { deadline, away } => lasted % (deadline + away) >= deadline,
            _ => fault == Fault::Stopped,
        });
        let before = self.epoch;
        for seat in &mut self.seats {
            let is_member = !is_everyone_out && (self.now >= seat.away_until || self.now < seat.dead_until);
            if is_member != std::mem::replace(&mut seat.is_member, is_member) {
                seat.joins += u32::from(is_member);
                seat.next_commit = self.now + REBALANCE + self.script.rhythm;
                self.epoch += 1;
            }
        }
        if self.epoch != before && self.script.readers != Readers::Competing {
            self.assign(self.now + REBALANCE);
        }
    }

    /// Divides the partitions. Work that was not committed is done again by a partition's next holder.
    fn assign(&mut self, settled_at: Micros) {
        let present: Vec<_> = (0..self.seats.len()).filter(|seat| self.seats[*seat].is_member).collect();
        for (index, log) in self.logs.iter_mut().enumerate() {
            let owner = present.get(index % present.len().max(1)).copied();
            if log.owner != owner || self.script.readers == Readers::Eager {
                let is_handed_over = log.owner.is_some_and(|seat| self.seats[seat].is_member);
                if is_handed_over && log.handled >= 0.0 {
                    log.committed = Some(log.handled as i64);
                }
                log.handled = log.committed.map_or(-1.0, |offset| offset as f64);
                (log.owner, log.paused_until) = (owner, settled_at);
            }
        }
        self.rebalancing_until = settled_at;
    }

    fn vary(&mut self, from: Micros) -> f64 {
        seconds(self.now - from) * (1.0 + self.script.noise * self.random.random_range(-1.0..1.0))
    }

    fn produce(&mut self, from: Micros) {
        let pace = self.script.bursts.map_or(1.0, |bursts| {
            let bursting =
                |until: Micros| until / bursts.period * bursts.length + (until % bursts.period).min(bursts.length);
            let share = (bursting(self.now) - bursting(from)) as f64 / (self.now - from) as f64;
            share * bursts.period as f64 / bursts.length as f64
        });
        let is_open = self.has(Fault::OpenTransaction);
        for index in 0..self.logs.len() {
            let mean = self.script.arrival[index] * pace * self.vary(from);
            let records = Poisson::new(mean).map_or(0.0, |chance| self.random.sample(chance));
            let log = &mut self.logs[index];
            log.stable = (is_open && index == 0).then(|| log.stable.unwrap_or(log.end));
            log.append(records as i64, from, self.now);
            if from / RETENTION_CHECK < self.now / RETENTION_CHECK {
                log.enforce(self.script.retention, self.now);
            }
        }
    }

    fn work(&mut self, seat: usize, from: Micros) {
        let (mut rate, mut blocked) = (self.script.member_rate, 0);
        for (fault, _) in self.faults() {
            match fault {
                Fault::Slow(slower) => rate = slower,
                Fault::Stuck(partitions) => blocked = partitions,
                Fault::Evictions { .. } => return,
                _ => {}
            }
        }
        if !self.seats[seat].is_member || self.now < self.seats[seat].dead_until {
            return;
        }
        let present = self.seats.iter().filter(|seat| seat.is_member).count();
        let budget = rate.min(self.script.downstream_rate / present as f64) * self.vary(from);
        let is_shared = self.script.readers == Readers::Competing;
        let is_open = |log: &Log| (is_shared || log.owner == Some(seat)) && self.now >= log.paused_until;
        let mut open: Vec<_> = (blocked..self.logs.len()).filter(|index| is_open(&self.logs[*index])).collect();
        for index in &open {
            let log = &mut self.logs[*index];
            if log.handled < log.start as f64 {
                log.passed_over += log.start - log.handled as i64;
                log.handled = if self.starts_from_latest { log.end } else { log.start } as f64;
            }
        }
        match self.script.turn {
            Some(turn) => self.take_turns(seat, &open, budget, turn),
            None => self.share_evenly(&mut open, budget),
        }
        if self.now >= self.seats[seat].next_commit {
            self.commit(seat);
            let jitter = self.random.random_range(0.98..1.02);
            self.seats[seat].next_commit = self.now + (self.script.rhythm as f64 * jitter) as Micros;
        }
    }

    fn share_evenly(&mut self, open: &mut [usize], mut budget: f64) {
        open.sort_by(|one, other| self.logs[*one].available().total_cmp(&self.logs[*other].available()));
        for (served, index) in open.iter().enumerate() {
            let taken = self.logs[*index].available().min(budget / (open.len() - served) as f64);
            self.logs[*index].handled += taken;
            budget -= taken;
        }
    }

    fn take_turns(&mut self, seat: usize, open: &[usize], mut budget: f64, turn: f64) {
        let (current, left) = &mut self.seats[seat].turn;
        for _ in 0..open.len() {
            let log = &mut self.logs[open[*current % open.len()]];
            let taken = log.available().min(budget).min(*left);
            (log.handled, budget, *left) = (log.handled + taken, budget - taken, *left - taken);
            if budget > 0.0 {
                (*current, *left) = (*current + 1, turn);
            }
        }
    }

    fn commit(&mut self, seat: usize) {
        for log in self.logs.iter_mut().filter(|log| log.owner == Some(seat) && log.handled >= 0.0) {
            log.committed = Some(log.handled as i64);
        }
    }

    pub(super) fn true_age(&self) -> Micros {
        let arrivals = self.logs.iter().filter_map(|log| log.arrival_of((log.handled as i64).max(log.start)));
        arrivals.min().map_or(0, |oldest| self.now - oldest)
    }

    /// What a broker would show. It forgets a group that has neither members nor positions.
    pub(super) fn observe(&self, began_at: Micros) -> Option<Group> {
        let name = self.script.group.as_str().into();
        if self.has(Fault::Blind) {
            let unknown = Unknown::new(Cause::Unreachable, "its coordinator did not answer");
            return Some(Group { name, membership: Err(unknown.clone()), cursors: Err(unknown) });
        }
        let readers = self.script.readers;
        let is_listed = |seat: &usize| self.seats[*seat].is_member && readers != Readers::Hidden;
        let listed: Vec<_> = (0..self.seats.len()).filter(is_listed).collect();
        if listed.is_empty() && self.logs.iter().all(|log| log.committed.is_none()) {
            return None;
        }
        let poisoned = self.faults().find(|(fault, _)| *fault == Fault::Poison).map(|(_, lasted)| lasted);
        let topic = Partition {
            topic: self.script.topic.as_str().into(),
            topic_id: Some(self.topic_id),
            index: 0,
            log: Err(Unknown::new(Cause::Unreadable, "")),
            retention: Some(self.script.retention),
        };
        let cursors = self.logs.iter().zip(0..).map(|(log, index)| {
            let mut cursor = log.observe(Partition { index, ..topic.clone() }, began_at);
            if readers == Readers::Competing {
                let mut tally = log.tally(listed.len() as i64, self.now);
                let deliveries = poisoned.filter(|_| index == 0).map(|lasted| 1 + lasted / (3 * SECOND));
                tally.redelivery =
                    deliveries.map(|count| Redelivery { record: "1017".into(), deliveries: count as u64 });
                if let (Some(lasted), Some(held)) = (poisoned.filter(|_| index == 0), &mut tally.in_flight) {
                    *held =
                        Records::counted(held.count.value().unwrap_or(0) + 1, || Figure::Known(lasted, Basis::Exact));
                }
                tally.readers.count = Some(listed.len());
                cursor.tally = Some(Box::new(tally));
            } else {
                cursor.owner = listed.iter().position(|seat| self.now >= log.paused_until && log.owner == Some(*seat));
            }
            cursor
        });
        Some(Group { name, membership: Ok(self.membership(&listed)), cursors: Ok(cursors.collect()) })
    }

    fn membership(&self, listed: &[usize]) -> Membership {
        let readers = self.script.readers;
        let member = |&seat: &usize| Member {
            id: format!("{seat}-{}", if readers == Readers::Incremental { 0 } else { self.seats[seat].joins }),
            instance: None,
            client: format!("{}-{seat}", self.script.group),
            host: format!("192.0.2.{}", seat + 1),
            epoch: None,
            holds: self.logs.iter().filter(|log| log.owner == Some(seat)).count(),
        };
        let state = match listed {
            [] => GroupState::Empty,
            _ if self.now < self.rebalancing_until && readers != Readers::Competing => GroupState::Rebalancing,
            _ => GroupState::Stable,
        };
        let sharing = match readers {
            Readers::Hidden => None,
            Readers::Competing => Some(Sharing::Competing),
            _ => Some(Sharing::Assigned { stops_everyone: readers == Readers::Eager, by_topic: false }),
        };
        Membership {
            protocol: "simulated",
            state,
            epoch: (readers == Readers::Incremental).then_some(self.epoch),
            assignor: None,
            sharing,
            readers_join: readers != Readers::Hidden,
            members: listed.iter().map(member).collect(),
        }
    }
}
