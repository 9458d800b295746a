//! Random scenarios, each with the truth about it. Nothing here looks at a diagnosis.

use std::ops::Range;

use arrears_core::lag::Verdict::{self, *};
use arrears_core::sim::{Bursts, Fault, Incident, Readers, Script};
use arrears_core::time::{MILLISECOND, MINUTE, Micros, SECOND, from_seconds, seconds};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

/// From outside, a reader that keeps up is any of these, depending on when a poll falls between its commits.
pub const KEEPING_UP: &[Verdict] = &[CaughtUp, Steady, Bursty];

const KINDS: [&str; 12] = [
    "idle",
    "keeping up",
    "restarts",
    "level",
    "bursts",
    "draining",
    "slow",
    "stuck",
    "stopped",
    "evictions",
    "open transaction",
    "poison",
];

pub struct Scenario {
    pub kind: &'static str,
    pub script: Script,
    pub interval: Micros,
    /// When it is judged.
    pub judged_at: Micros,
    /// The verdicts that are right then.
    pub right: &'static [Verdict],
    /// When its fault lasts, if it has one.
    pub fault: Option<Range<Micros>>,
    pub length: Micros,
    pub random: SmallRng,
}

impl Scenario {
    /// If readers `compete`, there is none of the kinds that only assigned partitions have.
    pub fn new(seed: u64, compete: bool) -> Option<Self> {
        let mut random = SmallRng::seed_from_u64(seed);
        let rhythm =
            *[100, 500, 1_000, 5_000, 5_000, 15_000, 30_000, 60_000, 120_000, 300_000].choose(&mut random).unwrap();
        let rhythm = if compete { SECOND } else { rhythm * MILLISECOND };
        let interval = (*[1, 2, 5].choose(&mut random).unwrap() * SECOND).max(rhythm / 10);
        let (members, each) = (random.random_range(1..=3), random.random_range(1..=2));
        let rate = 10_f64.powf(random.random_range(1.0..3.5));
        let script = Script {
            arrival: vec![rate; members * each],
            noise: random.random_range(0.0..0.4),
            readers: *[Readers::Eager, Readers::Incremental, Readers::Hidden].choose(&mut random).unwrap(),
            members,
            member_rate: rate * each as f64 * random.random_range(3.0..6.0),
            rhythm,
            ..Script::new("group", "topic")
        };
        let (kind, judged_at) = (KINDS[seed as usize % KINDS.len()], 3 * MINUTE + 12 * rhythm);
        let mut scenario =
            Self { kind, script, interval, judged_at, right: KEEPING_UP, fault: None, length: judged_at, random };
        if compete {
            scenario.script.readers = Readers::Competing;
        }
        scenario.write(rate * each as f64);
        (!compete || !["evictions", "open transaction"].contains(&kind)).then_some(scenario)
    }

    /// `load` is the records a second that each member gets.
    fn write(&mut self, load: f64) {
        let Self { script, random, .. } = self;
        let rhythm = script.rhythm;
        match self.kind {
            "idle" if random.random() => (script.arrival, self.right) = (vec![0.0; 3], &[CaughtUp]),
            "idle" => script.arrival.fill(random.random_range(0.002..0.2)),
            "keeping up" if rhythm <= SECOND => self.right = &[CaughtUp, Steady],
            "keeping up" => {}
            "restarts" => self.restart(),
            "level" => {
                (script.member_rate, script.backlog) = (load, random.random_range(1..20) * MINUTE);
                self.right = &[Steady];
            }
            "bursts" => {
                let period = random.random_range(60..240) * SECOND;
                script.bursts = Some(Bursts { period, length: period / random.random_range(10..30) });
                script.member_rate = load * random.random_range(2.0..3.0);
                self.judged_at += 3 * period + random.random_range(0..period);
                (self.length, self.right) = (self.judged_at, &[Bursty, CaughtUp]);
            }
            "draining" => {
                (script.member_rate, script.backlog) = (load * random.random_range(1.2..2.0), 3 * self.judged_at);
                self.right = &[Draining];
            }
            "slow" => {
                let fault = Fault::Slow(load * random.random_range(0.3..0.85));
                self.inject(fault, &[Slow], 3 * MINUTE + 8 * rhythm);
            }
            "stuck" => {
                // With no member and no sibling at work, stuck and stopped are the same to an observer.
                script.arrival.push(script.arrival[0]);
                let everything = script.readers != Readers::Hidden && random.random();
                let fault = Fault::Stuck(if everything { script.arrival.len() } else { 1 });
                self.inject(fault, &[Stuck], 2 * MINUTE + 4 * rhythm);
            }
            "stopped" => self.inject(Fault::Stopped, &[Stopped], 2 * MINUTE + 4 * rhythm),
            "evictions" => {
                script.readers = *[Readers::Eager, Readers::Incremental].choose(random).unwrap();
                let (deadline, away) =
                    (self.interval * random.random_range(3..12), random.random_range(1..20) * SECOND);
                self.inject(
                    Fault::Evictions { deadline, away },
                    &[RebalanceLoop],
                    5 * (deadline + away) + deadline / 2,
                );
            }
            "open transaction" => self.inject(Fault::OpenTransaction, &[OpenTransaction], 2 * MINUTE + 5 * rhythm),
            _ => {
                script.readers = Readers::Competing;
                self.inject(Fault::Poison, &[Poison], 2 * MINUTE);
            }
        }
    }

    /// A rolling restart, and later a crash.
    fn restart(&mut self) {
        let Self { script, random, .. } = self;
        let began = random.random_range(0..MINUTE + 4 * script.rhythm);
        let away = random.random_range(1..15) * SECOND;
        let rolling =
            (0..script.members).map(|seat| (began + seat as Micros * 2 * away, Incident::Restart(seat, away)));
        let crashed = began + 2 * MINUTE + 3 * script.rhythm + random.random_range(0..=script.rhythm);
        script.incidents = rolling.chain([(crashed, Incident::Crash(0))]).collect();
        self.judged_at = crashed + 2 * MINUTE + 5 * script.rhythm;
        self.length = self.judged_at;
    }

    fn inject(&mut self, fault: Fault, right: &'static [Verdict], lasting: Micros) {
        let rhythm = self.script.rhythm;
        let began = 30 * SECOND + 5 * rhythm + self.random.random_range(0..=rhythm);
        let when = began..began + lasting + self.interval;
        self.script.faults.push((when.clone(), fault));
        let recovery = from_seconds(seconds(lasting) * 0.75) + MINUTE + 5 * rhythm;
        (self.judged_at, self.length) = (began + lasting, when.end + recovery);
        (self.fault, self.right) = (Some(when), right);
    }
}
