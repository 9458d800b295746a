//! Times a recorder beside the same histogram kept by hand with the prometheus crate, in nanoseconds a record.
//!
//!     cargo run --release --example recorder_cost

use std::hint::black_box;
use std::time::Instant;

use arrears_core::time::seconds;
use arrears_recorder::{EventTime, Metrics};
use arrears_view::metrics::BOUNDS;
use prometheus::{HistogramOpts, HistogramVec};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// Too many for a processor to learn their branches, and few enough to be in cache, as a record just decoded is.
const RECORDS: i64 = 100_000;
const RUNS: usize = 41;

type Record<'a> = (u32, i64, &'a str);

fn main() {
    let numbered = |count: usize| (0..count).map(|number| format!("eu-west-{number}.edge.example")).collect();
    println!("| Stream | No breakdown | One | Three | prometheus crate, one | Ratio |\n|---|--:|--:|--:|--:|--:|");
    for (name, partitions, values) in [
        ("24 partitions, 4 short values", 24, ["wifi", "5g", "4g", "satellite"].map(String::from).to_vec()),
        ("1,000 partitions, 100 long values", 1000, numbered(100)),
        ("24 partitions, 10,000 long values", 24, numbered(10_000)),
    ] {
        let records = stream(partitions, &values);
        let [none, one, three] = [ours::<0>(&records), ours::<1>(&records), ours::<3>(&records)];
        let peer = by_hand(&records, partitions);
        println!("| {name} | {none:.1} ns | {one:.1} ns | {three:.1} ns | {peer:.1} ns | {:.1}× |", peer / one);
    }
}

/// Partitions and values come in random order, and about half of the records are out of order.
fn stream(partitions: u32, values: &[String]) -> Vec<Record<'_>> {
    let mut random = SmallRng::seed_from_u64(1);
    let delays = rand_distr::LogNormal::new(300_f64.ln(), 2.0).expect("the parameters are valid");
    let record = |index| {
        let stamp_ms = 1_774_440_000_000 + index * 4_000 / i64::from(partitions) - random.sample(delays) as i64;
        (random.random_range(0..partitions), stamp_ms, values[random.random_range(0..values.len())].as_str())
    };
    (0..RECORDS).map(record).collect()
}

fn ours<const FIELDS: usize>(records: &[Record<'_>]) -> f64 {
    let metrics = Metrics::new(&[], &["a", "b", "c"][..FIELDS]).expect("the fields differ");
    median(|| {
        let mut recorder = metrics.recorder();
        for &(partition, stamp_ms, value) in records {
            black_box(&mut recorder).record(partition, EventTime::from_millis(stamp_ms), &[value; FIELDS]);
        }
    })
}

/// With the crate's thread-local histograms, which are its fastest.
fn by_hand(records: &[Record<'_>], partitions: u32) -> f64 {
    let options = HistogramOpts::new("disorder", "Disorder.").buckets(BOUNDS.map(seconds).to_vec());
    let mut histograms = HistogramVec::new(options, &["value"]).expect("the options are valid").local();
    median(|| {
        let mut fronts = vec![0; partitions as usize];
        for &(partition, stamp_ms, value) in records {
            let front = &mut fronts[partition as usize];
            *front = stamp_ms.max(*front);
            black_box(&mut histograms).with_label_values(&[value]).observe((*front - stamp_ms) as f64 / 1000.0);
        }
    })
}

fn median(mut run: impl FnMut()) -> f64 {
    let mut nanoseconds = [(); RUNS].map(|()| {
        let started = Instant::now();
        run();
        started.elapsed().as_nanos()
    });
    nanoseconds.sort_unstable();
    nanoseconds[RUNS / 2] as f64 / RECORDS as f64
}
