//! Streams to measure.

use arrears_core::disorder::wait::{Engine, Pricing, Question, Waiter};
use arrears_core::disorder::{Labels, Measure, Method, Names, Order, Profile, Profiler, Records, Skipped};
use arrears_core::time::{DAY, MILLISECOND, Micros};
use jiff::tz::TimeZone;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, LogNormal};

/// 2026-01-01.
pub const START: Micros = 1_767_225_600_000_000;

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub event: Micros,
    pub receipt: Micros,
    pub partition: u32,
    pub version: &'static str,
    pub network: &'static str,
}

/// Rows in arrival order.
pub struct Stream(pub Vec<Row>);

pub fn log_normal(random: &mut SmallRng, median: Micros, sigma: f64) -> Micros {
    LogNormal::new((median as f64).ln(), sigma).unwrap().sample(random) as Micros / MILLISECOND * MILLISECOND
}

pub fn question(engine: Engine, window: Option<Micros>, waits: &[Micros]) -> Question {
    Question { engine, window, waits: waits.to_vec(), budget: None, max_loss: None }
}

/// Connected producers, a version that buffers for tens of seconds, and a fleet that reconnects after hours.
pub fn fleets(random: &mut SmallRng, row: &Row) -> Micros {
    log_normal(random, 300_000, 0.9)
        + if row.version == "5.2.0" { log_normal(random, 20_000_000, 0.5) } else { 0 }
        + if row.network == "satellite" { log_normal(random, 7_200_000_000, 0.7) } else { 0 }
}

impl Stream {
    /// Records that arrive at random, `gap` apart on average, each as late as `delay` says.
    pub fn new(
        seed: u64,
        (records, partitions, gap): (usize, u32, Micros),
        mut delay: impl FnMut(&mut SmallRng, &mut Row) -> Micros,
    ) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut now = START + 3 * DAY;
        let row = |_| {
            now += (-random.random::<f64>().ln() * gap as f64) as Micros;
            let receipt = now / MILLISECOND * MILLISECOND;
            let mut pick = |values: [(f64, &'static str); 3], last| {
                let draw: f64 = random.random();
                values.into_iter().find(|&(below, _)| draw < below).map_or(last, |(_, value)| value)
            };
            let version = pick([(0.15, "5.0.3"), (0.45, "5.1.0"), (0.95, "5.1.4")], "5.2.0");
            let network = pick([(0.5, "wifi"), (0.8, "5g"), (0.992, "4g")], "satellite");
            let mut row = Row { event: 0, receipt, partition: random.random_range(0..partitions), version, network };
            row.event = receipt - delay(&mut random, &mut row);
            row
        };
        Self((0..records).map(row).collect())
    }

    pub fn method() -> Method {
        Method {
            event_time: "event".into(),
            receipt_time: Some("receipt".into()),
            partition: Some("partition".into()),
            by: vec!["version".into(), "network".into()],
            order: Order::Receipt,
            zone: "UTC".into(),
        }
    }

    fn feed(&self, chunk: usize, measures: &mut [&mut dyn Measure]) -> Names {
        let mut names = Names::new(2);
        for rows in self.0.chunks(chunk) {
            let labels = |name: &dyn Fn(&Row) -> String| {
                let mut labels = Labels::default();
                labels.codes = rows.iter().map(|row| labels.values.push(name(row).as_bytes())).collect();
                labels
            };
            let records = Records {
                event: rows.iter().map(|row| row.event).collect(),
                receipt: rows.iter().map(|row| row.receipt).collect(),
                partition: names.partition_ids(labels(&|row| row.partition.to_string())),
                by: vec![
                    names.value_ids(0, labels(&|row| row.version.to_owned())),
                    names.value_ids(1, labels(&|row| row.network.to_owned())),
                ],
            };
            measures.iter_mut().for_each(|measure| measure.push(&records));
        }
        names
    }

    pub fn profile(&self) -> Profile {
        let mut profiler = Profiler::new(TimeZone::UTC);
        let names = self.feed(4096, &mut [&mut profiler]);
        profiler.finish(Self::method(), &names, Skipped::default(), true)
    }

    /// Pushes `chunk` records at a time.
    pub fn price(&self, question: Question, chunk: usize) -> Pricing {
        let mut profiler = Profiler::new(TimeZone::UTC);
        let mut waiter = Waiter::new(question, &Self::method(), true).unwrap();
        let names = self.feed(chunk, &mut [&mut profiler, &mut waiter]);
        waiter.finish(&profiler.finish(Self::method(), &names, Skipped::default(), true), &names).unwrap()
    }
}
