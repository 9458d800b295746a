//! The profiler against a naive reference, on seeded streams.

use std::collections::HashMap;

use arrears_core::disorder::{
    FindingKind, Histogram, MAX_VALUES, Measure, Method, Names, Order, Profile, Profiler, Records, Skipped,
};
use arrears_core::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, LogNormal};

/// 2026-03-25T00:00:00Z, four days before Europe's clocks change.
const START: Micros = 1_774_396_800 * SECOND;

#[derive(Debug, Clone, Copy)]
struct Record {
    event: Micros,
    receipt: Micros,
    partition: u32,
    value: u32,
}

fn stream(seed: u64, records: usize, partitions: u32, gap: Micros, spread: f64) -> Vec<Record> {
    let (mut random, delay) = (SmallRng::seed_from_u64(seed), LogNormal::new(12.0, spread).unwrap());
    let mut receipt = START;
    let mut next = || {
        receipt += random.random_range(0..=2 * gap);
        let event = receipt - (delay.sample(&mut random) as Micros).min(300 * DAY);
        Record { event, receipt, partition: random.random_range(0..partitions), value: random.random_range(0..5) }
    };
    (0..records).map(|_| next()).collect()
}

fn any_stream() -> impl Strategy<Value = Vec<Record>> {
    let gap = prop::sample::select(vec![0, MILLISECOND, SECOND, 2 * MINUTE]);
    (any::<u64>(), 1..7000_usize, 2..9_u32, gap, 0.1..4.0)
        .prop_map(|(seed, records, partitions, gap, spread)| stream(seed, records, partitions, gap, spread))
        .no_shrink()
}

fn measure(records: &[Record], chunk: usize, has_receipt: bool, zone: &str) -> Profile {
    let (mut profiler, mut names) = (Profiler::new(TimeZone::get(zone).unwrap()), Names::new(1));
    for id in 0..=records.iter().map(|record| record.partition.max(record.value)).max().unwrap() {
        names.partitions.intern(id.to_string().as_bytes());
        names.by[0].intern(id.to_string().as_bytes());
    }
    for chunk in records.chunks(chunk) {
        profiler.push(&Records {
            event: chunk.iter().map(|record| record.event).collect(),
            receipt: chunk.iter().map(|record| record.receipt).filter(|_| has_receipt).collect(),
            partition: chunk.iter().map(|record| record.partition).collect(),
            by: vec![chunk.iter().map(|record| record.value).collect()],
        });
    }
    let method = Method {
        event_time: "at".to_owned(),
        receipt_time: has_receipt.then(|| "received".to_owned()),
        partition: Some("partition".to_owned()),
        by: vec!["version".to_owned()],
        order: if has_receipt { Order::Receipt } else { Order::File },
        zone: zone.to_owned(),
    };
    profiler.finish(method, &names, Skipped::default(), has_receipt)
}

fn naive_disorder(records: &[Record], front_of: impl Fn(&Record) -> u32) -> Vec<Micros> {
    let mut fronts = HashMap::new();
    let behind = |record: &Record| {
        let front = fronts.entry(front_of(record)).or_insert(record.event);
        *front = record.event.max(*front);
        *front - record.event
    };
    records.iter().map(behind).collect()
}

#[track_caller]
fn assert_describes(histogram: &Histogram, mut values: Vec<Micros>) {
    values.sort_unstable();
    let summary = histogram.summary();
    let positive = values.iter().filter(|&&value| value > 0).count();
    assert_eq!(
        (summary.count, summary.positive, summary.max),
        (values.len() as u64, positive as u64, values[values.len() - 1])
    );
    for (found, thousandths) in summary.percentiles.into_iter().zip([500, 950, 990, 999]) {
        let exact = values[(values.len() * thousandths).div_ceil(1000) - 1];
        assert!((found - exact).abs() <= exact / 100, "{found} is not within 1% of {exact}");
    }
}

fn kinds(profile: &Profile) -> Vec<FindingKind> {
    profile.findings().iter().map(|finding| finding.kind).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 32, ..ProptestConfig::default() })]

    #[test]
    fn every_figure_agrees_with_the_naive_reference(records in any_stream(), zone in "UTC|Europe/Berlin|Asia/Kathmandu") {
        let profile = measure(&records, usize::MAX, true, &zone);
        let disorder = naive_disorder(&records, |record| record.partition);
        assert_describes(&profile.disorder, disorder.clone());
        assert_describes(profile.merged.as_ref().unwrap(), naive_disorder(&records, |_| 0));
        assert_describes(profile.transit.as_ref().unwrap(), records.iter().map(|record| record.receipt - record.event).collect());

        let mut expected: HashMap<_, Vec<_>> = HashMap::new();
        for (record, value) in records.iter().zip(disorder) {
            let local = Timestamp::from_microsecond(record.receipt).unwrap().in_tz(&zone).unwrap();
            let keys = [record.partition.to_string(), record.value.to_string(), local.hour().to_string(), local.strftime("%a").to_string()];
            keys.into_iter().enumerate().for_each(|key| expected.entry(key).or_default().push(value));
        }
        let breakdowns = profile.breakdowns();
        prop_assert_eq!(breakdowns.iter().map(|(_, breakdown)| breakdown.values.len()).sum::<usize>(), expected.len());
        for ((breakdown, value), values) in expected {
            assert_describes(&breakdowns[breakdown].1.values[&value], values);
        }
        prop_assert!(profile.is_whole());
    }

    #[test]
    fn any_chunking_gives_the_same_profile(mut records in any_stream(), chunk in 1..5000_usize, has_receipt: bool, fast: prop::sample::Index) {
        fast.get_mut(&mut records).event += DAY;
        prop_assert!(measure(&records, chunk, has_receipt, "UTC") == measure(&records, usize::MAX, has_receipt, "UTC"));
    }

    #[test]
    fn merging_disjoint_partitions_equals_one_pass(records in any_stream()) {
        let (even, odd): (Vec<Record>, Vec<Record>) = records.iter().partition(|record| record.partition % 2 == 0);
        prop_assume!(even.len() > 5 && odd.len() > 5);
        let mut merged = measure(&even, 100, true, "UTC");
        merged.merge(measure(&odd, 100, true, "UTC")).unwrap();
        let one_pass = Profile { merged: None, ..measure(&records, 100, true, "UTC") };
        prop_assert!(merged == one_pass);
    }

    #[test]
    fn percentiles_hold_their_one_percent_at_any_size(values in prop::collection::vec((0..i64::MAX, 0..63), 1..1500)) {
        let (values, mut histogram): (Vec<_>, _) = (values.iter().map(|(bits, shift)| bits >> shift).collect(), Histogram::default());
        values.iter().for_each(|&value| histogram.record(value));
        assert_describes(&histogram, values);
    }

    #[test]
    fn a_healthy_clock_is_never_called_future_dated(records in any_stream(), has_receipt: bool) {
        prop_assert!(!kinds(&measure(&records, 100, has_receipt, "UTC")).contains(&FindingKind::FutureDated));
    }
}

#[test]
fn counts_stay_exact_past_a_counters_range() {
    let values: Vec<_> = (0..300_000).map(|index| if index % 200 == 0 { HOUR } else { SECOND }).collect();
    let mut histogram = Histogram::default();
    values.iter().for_each(|&value| histogram.record(value));
    assert_describes(&Histogram::sum([&histogram, &histogram]), values.repeat(2));
}

#[test]
fn partitions_past_the_limit_keep_their_own_fronts() {
    let records = stream(1, 60_000, 15_000, 10, 1.0);
    let profile = measure(&records, 1000, true, "UTC");
    assert_describes(&profile.disorder, naive_disorder(&records, |record| record.partition));
    assert_eq!(
        profile.partitions.overflow.count(),
        records.iter().filter(|record| record.partition as usize >= MAX_VALUES).count() as u64
    );
    assert!(kinds(&profile).contains(&FindingKind::BreakdownOverflow));
}

#[test]
fn a_fast_clock_is_found_and_the_figures_without_it_are_exact() {
    for (has_receipt, fast_rows) in
        [(true, vec![3000]), (true, (0..200).collect()), (false, vec![0]), (false, vec![2500, 2501, 4000])]
    {
        let mut records = stream(2, 6000, 3, 100 * MILLISECOND, 1.0);
        fast_rows.iter().for_each(|&row| records[row].event += HOUR);
        let profile = measure(&records, 999, has_receipt, "UTC");
        assert!(kinds(&profile).contains(&FindingKind::FutureDated), "{fast_rows:?}");
        records.retain(|record| record.event <= record.receipt);
        assert_describes(&profile.future_dated.unwrap().without, naive_disorder(&records, |record| record.partition));
    }
}

#[test]
fn a_zone_offset_is_told_from_other_delays() {
    for (shift, is_zone) in
        [(8 * HOUR, true), (-5 * HOUR, true), (5 * HOUR + 45 * MINUTE, true), (-77 * MINUTE, false), (0, false)]
    {
        let mut records = stream(3, 2000, 3, SECOND, 1.0);
        records.iter_mut().for_each(|record| record.event += shift);
        let kinds = kinds(&measure(&records, 999, true, "UTC"));
        assert_eq!(
            (kinds.contains(&FindingKind::ZoneMismatch), kinds.contains(&FindingKind::FutureDated)),
            (is_zone, false),
            "{shift}"
        );
    }
}

#[test]
fn a_long_and_healthy_stream_has_no_findings_until_a_clock_is_unset() {
    let mut records = stream(4, 6000, 2, 2 * MINUTE, 3.0);
    assert_eq!(kinds(&measure(&records, 999, true, "UTC")), []);
    records[5000].event = 0;
    assert_eq!(kinds(&measure(&records, 999, true, "UTC")), [FindingKind::ImplausibleTime]);
}

#[test]
fn a_straggler_does_not_make_an_afternoon_pass_for_a_week() {
    let mut records = stream(4, 6000, 2, SECOND, 1.0);
    records[3000].event -= 9 * DAY;
    assert_eq!(kinds(&measure(&records, 999, false, "UTC")), [FindingKind::ShortSpan]);
}
