//! Each model against its definition, worked out the slow way.

use std::collections::BTreeMap;

use arrears_core::disorder::wait::{Basis, Engine, MaxLoss, Missing, Point, Question};
use arrears_core::disorder::{Method, TIMES};
use arrears_core::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::stream::{Row, Stream, fleets, log_normal, question};

const FLINK: Engine = Engine::Flink { idle_timeout: None };

/// The front that each record meets.
fn fronts(rows: &[Row], engine: Engine) -> Vec<Option<Micros>> {
    let newest = |index: usize, counts: &dyn Fn(&Row) -> bool| {
        rows[..index].iter().filter(|row| counts(row)).map(|row| row.event).max()
    };
    let each = rows.iter().enumerate();
    match engine {
        Engine::Bounded => vec![None; rows.len()],
        Engine::Unnamed | Engine::KafkaStreams => {
            each.map(|(index, row)| newest(index, &|other| other.partition == row.partition)).collect()
        }
        Engine::Spark { trigger } => {
            let batch = |row: &Row| row.receipt.div_euclid(trigger);
            each.map(|(index, row)| newest(index, &|other| batch(other) <= batch(row) - 2)).collect()
        }
        Engine::Flink { idle_timeout } => flink_fronts(rows, idle_timeout.unwrap_or(DAY)),
    }
}

/// Knows every partition from the start, and looks at them all before and after each record.
fn flink_fronts(rows: &[Row], idle_timeout: Micros) -> Vec<Option<Micros>> {
    let mut partitions: BTreeMap<_, _> = rows.iter().map(|row| (row.partition, (None, rows[0].receipt))).collect();
    let combined = |partitions: &BTreeMap<u32, (Option<Micros>, Micros)>, now: Micros| {
        let active = partitions.values().filter(|&&(_, heard)| now - heard <= idle_timeout);
        active.map(|&(front, _)| front).min().unwrap_or_else(|| partitions.values().flat_map(|&(front, _)| front).max())
    };
    let mut watermark = None;
    let meet = |row: &Row| {
        let met = watermark.max(combined(&partitions, row.receipt));
        let (front, heard) = partitions.get_mut(&row.partition).unwrap();
        (*front, *heard) = ((*front).max(Some(row.event)), row.receipt);
        watermark = met.max(combined(&partitions, row.receipt));
        met
    };
    rows.iter().map(meet).collect()
}

fn point<'a>(met: impl Iterator<Item = (&'a Row, &'a Option<Micros>)>, window: Option<Micros>, wait: Micros) -> Point {
    let (mut late, mut dropped) = (0, 0);
    for (row, front) in met {
        let Some(watermark) = front.map(|front| front - wait) else { continue };
        late += u64::from(row.event < watermark);
        dropped += u64::from(window.is_some_and(|window| (row.event.div_euclid(window) + 1) * window <= watermark));
    }
    Point { wait, late, dropped: window.map(|_| dropped) }
}

/// Times on a coarse grid either side of the epoch, so that ties and window edges are common, with gaps, and with
/// partitions that start late or fall silent.
fn awkward(random: &mut SmallRng, records: usize) -> Stream {
    let tick = [1, MILLISECOND, 250 * MILLISECOND][random.random_range(0..3)];
    let (partitions, takes_turns) = (random.random_range(1..12), random.random_bool(0.2));
    let mut life = || match random.random_range(0..6) {
        0 => random.random_range(0..records)..records,
        1 => 0..random.random_range(0..records),
        _ => 0..records,
    };
    let lives: Vec<_> = (0..partitions).map(|_| life()).collect();
    let mut receipt = -(records as Micros) * tick;
    let row = |index: usize| {
        receipt += tick * if random.random_bool(0.02) { random.random_range(0..60) } else { random.random_range(0..3) };
        let drawn = if takes_turns { index % partitions } else { random.random_range(0..partitions) };
        let delay = if random.random_bool(0.2) { random.random_range(-3..200) } else { random.random_range(0..8) };
        Row {
            event: receipt - delay * tick,
            receipt,
            partition: if lives[drawn].contains(&index) { drawn as u32 } else { 0 },
            version: ["a", "b", "c"][random.random_range(0..3)],
            network: "wifi",
        }
    };
    Stream((0..records).map(row).collect())
}

#[test]
fn every_model_agrees_with_its_definition() {
    let mut lossy = 0;
    for seed in 0..150 {
        let random = &mut SmallRng::seed_from_u64(seed);
        let stream = awkward(random, if seed % 50 == 0 { 4500 } else { 1 + seed as usize * 2 });
        let rows = &stream.0;
        let tick = rows.windows(2).map(|pair| pair[1].receipt - pair[0].receipt).filter(|&gap| gap > 0).min();
        let mut ticks = |most: Micros| tick.unwrap_or(1) * random.random_range(1..most);
        let engines = [
            Engine::KafkaStreams,
            Engine::Bounded,
            Engine::Spark { trigger: ticks(10) },
            FLINK,
            Engine::Flink { idle_timeout: Some(ticks(8)) },
            Engine::Flink { idle_timeout: Some(ticks(200)) },
        ];
        for engine in engines {
            let (window, waits) = ((seed % 4 > 0).then(|| ticks(12)), [0, ticks(5), ticks(150)]);
            let pricing = stream.price(question(engine, window, &waits), [1, 7, 3000, 10_000][seed as usize % 7 % 4]);
            let fronts = fronts(rows, engine);
            let context = format!("seed {seed}, {engine:?}, window {window:?}");
            for found in pricing.curve().into_iter().step_by(5).chain(pricing.waits.iter().map(|choice| choice.point)) {
                assert_eq!(found, point(rows.iter().zip(&fronts), window, found.wait), "{context}");
            }
            let choice = &pricing.waits[1];
            let versions = &choice.misses.iter().find(|misses| misses.field == "version").unwrap().values;
            assert_eq!(versions.iter().map(|miss| miss.lost).sum::<u64>(), choice.point.lost(), "{context}");
            for miss in versions {
                let theirs = rows.iter().zip(&fronts).filter(|(row, _)| row.version == miss.value);
                assert_eq!(miss.records, theirs.clone().count() as u64, "{context}");
                assert_eq!(miss.lost, point(theirs, window, waits[1]).lost(), "{context}");
            }
            lossy += usize::from(choice.point.lost() > 0);
        }
    }
    assert!(lossy > 500, "only {lossy} runs lost anything");
}

#[test]
fn the_result_does_not_depend_on_how_records_are_pushed() {
    for seed in 0..10 {
        let stream = awkward(&mut SmallRng::seed_from_u64(seed), 5000);
        for idle_timeout in [None, Some(20 * MILLISECOND)] {
            let price = |chunk| stream.price(question(Engine::Flink { idle_timeout }, Some(SECOND), &[0]), chunk);
            assert_eq!(price(13), price(5000), "seed {seed}");
        }
    }
}

#[test]
fn the_wait_for_a_loss_meets_it_and_is_within_two_percent_of_the_least() {
    let stream = Stream::new(1, (3000, 2, 50 * MILLISECOND), |random, _| log_normal(random, 5 * SECOND, 2.0));
    let fronts = fronts(&stream.0, Engine::Unnamed);
    for window in [None, Some(SECOND)] {
        for (max_loss, allowed) in [(0.0, 0), (0.001, 3), (0.007, 21), (0.29, 870)] {
            let asked = Question { max_loss: Some(max_loss), ..question(Engine::Unnamed, window, &[]) };
            let Some(MaxLoss::Met(choice)) = stream.price(asked, 1000).max_loss else { panic!("no wait") };
            let lost = |wait| point(stream.0.iter().zip(&fronts), window, wait).lost();
            assert!(lost(choice.point.wait) <= allowed && lost(choice.point.wait * 100 / 102 - 1) > allowed);
        }
    }
}

#[test]
fn counts_outgrow_their_counters() {
    let stream = Stream::new(1, (150_000, 1, SECOND), |_, row| {
        row.version = "only";
        row.receipt
    });
    let first = Row { event: 5 * SECOND, ..stream.0[0] };
    let pricing = Stream([vec![first], stream.0].concat()).price(question(Engine::Unnamed, None, &[SECOND]), 4096);
    assert_eq!(
        pricing.waits[0].misses.iter().find(|misses| misses.field == "version").unwrap().values[0].lost,
        150_000
    );
}

#[test]
fn the_furthest_times_do_not_overflow() {
    let times = [*TIMES.end(), *TIMES.start(), *TIMES.end(), *TIMES.start()];
    let mut stream = Stream::new(1, (4, 1, SECOND), |_, _| 0);
    stream.0.iter_mut().zip(times).for_each(|(row, event)| row.event = event);
    stream.0[3].receipt = *TIMES.end();
    let longest = 36_500 * DAY;
    for engine in [Engine::Unnamed, Engine::Flink { idle_timeout: Some(longest) }] {
        let asked = Question { max_loss: Some(0.0), ..question(engine, Some(longest), &[longest]) };
        assert_eq!(stream.price(asked, 4).waits[0].point.dropped, Some(2));
    }
    let spark = stream.price(question(Engine::Spark { trigger: longest }, Some(longest), &[0]), 4);
    assert_eq!(spark.waits[0].point.dropped, Some(1));
}

fn with_partition_three(delivers: impl Fn(usize) -> bool) -> Stream {
    let mut index = 0;
    Stream::new(1, (10_000, 4, 100 * MILLISECOND), |random, row| {
        row.partition = if delivers(index) { row.partition } else { row.partition % 3 };
        index += 1;
        log_normal(random, SECOND, 1.0)
    })
}

#[test]
fn a_partition_that_falls_silent_or_starts_late_is_named_instead_of_a_wait() {
    let silences = [6000..10_000, 0..4000, 3000..7000];
    for stream in silences.map(|silent| with_partition_three(|index| !silent.contains(&index))) {
        let price = |idle_timeout| {
            stream.price(Question { max_loss: Some(0.01), ..question(Engine::Flink { idle_timeout }, None, &[]) }, 999)
        };
        let pricing = price(None);
        let holder = &pricing.held.as_ref().unwrap().holders[0];
        assert_eq!((holder.partition.as_str(), &pricing.max_loss), ("3", &Some(MaxLoss::Held)));
        assert!((3900..4100).contains(&holder.records), "{holder:?}");
        assert!((380 * SECOND..420 * SECOND).contains(&holder.longest), "{holder:?}");
        assert!(pricing.nines().is_empty());
        assert!(matches!(price(Some(10 * SECOND)).max_loss, Some(MaxLoss::Met(_))));
    }
}

#[test]
fn partitions_that_all_deliver_hold_nothing_however_sparse_or_coarse() {
    let sparse = Stream::new(1, (50_000, 100, MINUTE), |random, row| fleets(random, row));
    let coarse = Stream::new(1, (50_000, 4, 10 * MILLISECOND), |_, row| row.receipt % MINUTE);
    for stream in [sparse, coarse, with_partition_three(|_| true)] {
        let pricing = stream.price(question(FLINK, None, &[]), 4096);
        assert!(pricing.share(pricing.held.as_ref().unwrap().records) < 0.02, "{:?}", pricing.held);
    }
}

#[test]
fn a_partition_that_runs_behind_is_the_slowest() {
    let stream = Stream::new(1, (10_000, 4, 100 * MILLISECOND), |_, row| Micros::from(row.partition == 2) * HOUR);
    let held = stream.price(question(FLINK, None, &[]), 4096).held.unwrap();
    assert_eq!((held.slowest, held.trail.summary().percentiles[0]), (Some(("2".to_owned(), 1.0)), HOUR));
}

#[test]
fn slow_populations_are_set_aside_slowest_first() {
    let stream = Stream::new(1, (60_000, 4, 50 * MILLISECOND), |random, row| fleets(random, row));
    let pricing = stream.price(question(Engine::Unnamed, None, &[]), 4096);
    let mut fronts = BTreeMap::new();
    let behind = |row: &Row| {
        let front = fronts.entry(row.partition).or_insert(row.event);
        *front = row.event.max(*front);
        (*row, *front - row.event)
    };
    let behind: Vec<_> = stream.0.iter().map(behind).filter(|(row, _)| row.network != "satellite").collect();
    let [satellite, also_version] = &pricing.separately[..] else { panic!("{:?}", pricing.separately) };
    assert_eq!((satellite.basis, also_version.basis), (Basis::Exact, Basis::AtMost));
    for wait in [0, SECOND, 10 * SECOND, MINUTE] {
        let late = behind.iter().filter(|&&(_, behind)| behind > wait);
        assert_eq!(satellite.lost.at(wait), late.clone().count() as u64);
        let truth = late.filter(|(row, _)| row.version != "5.2.0").count() as u64;
        assert!((truth..=truth + 3).contains(&also_version.lost.at(wait)));
    }
}

#[test]
fn an_engine_gets_a_bound_or_is_told_what_is_missing() {
    let (spark, idle) = (Engine::Spark { trigger: SECOND }, Engine::Flink { idle_timeout: Some(SECOND) });
    let (timed, untimed) = (Stream::method(), Method { receipt_time: None, ..Stream::method() });
    assert_eq!(FLINK.model_on(&untimed, false), Ok((Engine::Unnamed, Basis::AtMost)));
    assert_eq!(FLINK.model_on(&Method { partition: None, ..untimed.clone() }, false), Ok((FLINK, Basis::Exact)));
    for engine in [spark, idle] {
        assert!(matches!(engine.model_on(&untimed, true), Err(Missing::ReceiptTime(_))));
        assert!(matches!(engine.model_on(&timed, false), Err(Missing::Interleaving(_))));
    }
}
