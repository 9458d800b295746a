//! The recorder, as a consumer uses it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use arrears_core::disorder::{Measure, Method, Names, Order, Profiler, Records, Skipped};
use arrears_core::monitor::LiveDisorder;
use arrears_recorder::{EventTime, Metrics, Recorder, scrape};
use arrears_view::metrics::{self, Samples};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

const START_MS: i64 = 1_774_440_000_000;

fn at(second: i64) -> EventTime {
    EventTime::from_millis(START_MS + second * 1000)
}

fn samples(text: &str) -> BTreeMap<String, f64> {
    let lines = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
    lines.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

/// The records of each value of the field `f`.
fn counts(metrics: &Metrics) -> Vec<(String, f64)> {
    let value_of = |series: &str| {
        Some(series.strip_prefix("arrears_disorder_by_seconds_count{field=\"f\",value=\"")?.strip_suffix("\"}")?.into())
    };
    samples(&scrape([metrics])).iter().filter_map(|(series, &count)| Some((value_of(series)?, count))).collect()
}

#[test]
fn the_histogram_is_the_one_that_the_monitor_exports() {
    let mut random = SmallRng::seed_from_u64(1);
    let metrics = Metrics::new(&[("cluster", "c"), ("topic", "t")], &[]).unwrap();
    let (mut recorder, mut records) = (metrics.recorder(), Records::default());
    // Whole seconds, and multiples of 15 min, so that no delay is just past a bound, where the monitor rounds down.
    for step in [1, 900] {
        for _ in 0..20_000 {
            let partition = random.random_range(0..3) + step as u32;
            let second = step * random.random_range(0..if step == 1 { 50 } else { 60 });
            recorder.record(partition, at(second), &[]);
            records.partition.push(partition);
            records.event.push((START_MS + second * 1000) * 1000);
        }
    }
    let mut profiler = Profiler::new(jiff::tz::TimeZone::UTC);
    profiler.push(&records);
    let (event_time, zone) = (String::new(), String::new());
    let method = Method { event_time, receipt_time: None, partition: None, by: Vec::new(), order: Order::Offset, zone };
    let (mut live, mut monitor) = (LiveDisorder::default(), Samples::default());
    live.current = Some(profiler.finish(method, &Names::default(), Skipped::default(), false));
    monitor.add_disorder("c", "t", &live);

    let (ours, theirs) = (scrape([&metrics]), metrics::scrape([&monitor]));
    assert_eq!(samples(&ours).len(), 20);
    assert!(
        ours.lines().all(|line| line.contains("_sum") || theirs.lines().any(|other| other == line)),
        "{ours}{theirs}"
    );
    let sum = |text: &str| samples(text)["arrears_disorder_seconds_sum{cluster=\"c\",topic=\"t\"}"];
    assert!((sum(&ours) / sum(&theirs) - 1.0).abs() < 0.016);
}

#[test]
fn a_bound_holds_its_own_delay_and_not_a_microsecond_more() {
    let metrics = Metrics::new(&[], &[]).unwrap();
    let mut recorder = metrics.recorder();
    let behind = [0, 0, 1, 1_000_000, 1_000_001, 200_000_000_000]
        .map(|delay| recorder.record(7, EventTime::from_micros(START_MS * 1000 - delay), &[]).unwrap().as_micros());
    assert_eq!(behind, [0, 0, 1, 1_000_000, 1_000_001, 200_000_000_000]);
    let samples = samples(&scrape([&metrics]));
    let within = |le: &str| samples[&format!("arrears_disorder_seconds_bucket{{le=\"{le}\"}}")];
    assert_eq!(["0", "0.01", "1", "2", "86400", "+Inf"].map(within), [2.0, 3.0, 4.0, 5.0, 5.0, 6.0]);
    assert_eq!(samples["arrears_disorder_seconds_sum"], 200_002.000002);
}

#[test]
fn every_delay_falls_in_the_first_bucket_that_holds_it() {
    let edges = metrics::BOUNDS.into_iter().chain((0..55).map(|digits| 1 << digits));
    let delays: Vec<_> = edges.flat_map(|edge| [(edge - 1).max(0), edge, edge + 1]).collect();
    let live = Metrics::new(&[], &["f"]).unwrap();
    let mut recorder = live.recorder();
    [0].iter().chain(&delays).for_each(|delay| _ = recorder.record(0, EventTime::from_micros(-delay), &[]));
    let samples = samples(&scrape([&live]));
    for bound in metrics::BOUNDS {
        let counted = samples[&format!("arrears_disorder_seconds_bucket{{le=\"{}\"}}", bound as f64 / 1e6)];
        assert_eq!(counted as usize, 1 + delays.iter().filter(|&&delay| delay <= bound).count());
    }
}

#[test]
fn once_warm_it_allocates_nothing() {
    let values: Vec<_> = (0..300).map(|number| format!("value {number}")).collect();
    let metrics = Metrics::new(&[], &["f", "g"]).unwrap();
    let mut recorder = metrics.recorder();
    let mut run = |seed: u64, records: usize| {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut record = || {
            let delay = random.random_range(0..1 << 20) >> random.random_range(0..20);
            let value = values[random.random_range(0..values.len())].as_str();
            recorder.record(random.random_range(0..50), at(-delay), &[value, ["", "b"][delay as usize % 2]]);
            recorder.record(u32::MAX, at(0), &[]);
        };
        allocation_counter::measure(|| (0..records).for_each(|_| record())).count_total
    };
    assert!(run(1, 2_000) > 0);
    assert_eq!(run(2, 300_000), 0);
}

#[test]
fn threads_lose_no_record_and_a_scrape_never_sees_a_count_fall() {
    let metrics = Metrics::with_max_values(&[], &["f"], 3).unwrap();
    std::thread::scope(|scope| {
        let consume = |thread: usize| {
            for _ in 0..20 {
                let mut recorder = metrics.recorder();
                (0..1000).for_each(|index| {
                    _ = recorder.record(0, at(0), &[["a", "b", "c", "d", "e"][(index + thread) % 5]])
                });
            }
        };
        let threads: Vec<_> = (0..4).map(|thread| scope.spawn(move || consume(thread))).collect();
        let mut last = 0.0;
        while !threads.iter().all(|thread| thread.is_finished()) {
            let count = samples(&scrape([&metrics]))["arrears_disorder_seconds_count"];
            assert!(count >= std::mem::replace(&mut last, count));
        }
    });
    let counts: Vec<_> = counts(&metrics).into_iter().map(|(_, count)| count).collect();
    assert_eq!(counts, [32_000.0, 16_000.0, 16_000.0, 16_000.0]);
}

#[test]
fn values_are_named_as_in_a_profile_and_stay_text() {
    let metrics = Metrics::new(&[], &["f"]).unwrap();
    let (mut recorder, long) = (metrics.recorder(), "x".repeat(257));
    for values in [&[][..], &[""], &[" a "], &["a"], &["\"} 1\n"], &["(overflow)"], &[&long]] {
        recorder.record(0, at(0), values);
    }
    let expected = [("(none)", 2.0), ("(overflow)", 2.0), ("\\\"} 1", 1.0), ("a", 2.0)];
    assert_eq!(counts(&metrics), expected.map(|(value, count)| (value.to_owned(), count)));
}

#[test]
fn a_replay_is_no_disorder_once_the_partition_is_forgotten() {
    let mut recorder = Metrics::new(&[], &[]).unwrap().recorder();
    (0..2).for_each(|partition| _ = recorder.record(partition, at(60), &[]));
    [0, 9].into_iter().for_each(|partition| recorder.forget(partition));
    let again = SystemTime::UNIX_EPOCH + Duration::from_millis(START_MS as u64);
    let behind = [0, 1].map(|partition| recorder.record(partition, again.into(), &[]));
    assert_eq!(behind, [Some(Duration::ZERO), Some(Duration::from_secs(60))]);
}

#[test]
fn what_cannot_be_measured_is_skipped_and_moves_no_front() {
    let metrics = Metrics::new(&[], &[]).unwrap();
    let mut recorder = metrics.recorder();
    assert_eq!(recorder.record(0, EventTime::from_millis(i64::MAX), &[]), None);
    assert_eq!(recorder.record(0, EventTime::from_micros(i64::MIN), &[]), None);
    assert_eq!(recorder.record(Recorder::MAX_PARTITIONS, at(0), &[]), None);
    recorder.skip();
    assert_eq!(recorder.record(0, at(0), &[]), Some(Duration::ZERO));
    let samples = samples(&scrape([&metrics]));
    assert_eq!(
        (samples["arrears_disorder_skipped_records_total"], samples["arrears_disorder_seconds_count"]),
        (4.0, 1.0)
    );
}

#[test]
fn series_that_prometheus_would_refuse_are_refused_first() {
    for name in ["", "le", "value", "1st", "a-b", "__name__"] {
        assert!(Metrics::new(&[(name, "x")], &[]).is_err(), "{name}");
    }
    assert!(Metrics::new(&[("a", "x"), ("a", "y")], &[]).is_err() && Metrics::new(&[], &["f", "f"]).is_err());
    assert!(Metrics::with_max_values(&[], &["f"], usize::MAX).is_err());
}
