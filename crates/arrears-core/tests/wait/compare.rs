//! Drift is reported when a source changes, and only then.

use arrears_core::disorder::{Comparison, Fate, Tolerance};
use arrears_core::time::{HOUR, MILLISECOND, MINUTE, Micros, SECOND};
use rand::Rng;
use rand::rngs::SmallRng;

use crate::stream::{Row, Stream, fleets, log_normal};

const TOLERANCE: Tolerance = Tolerance { relative: 0.2, floor: 10 * MILLISECOND };
const SHAPE: (usize, u32, Micros) = (40_000, 8, 50 * MILLISECOND);

fn compare(old: &Stream, new: &Stream) -> Comparison {
    Comparison::new(&old.profile(), &new.profile(), TOLERANCE, &[]).unwrap()
}

fn after(delay: impl FnMut(&mut SmallRng, &mut Row) -> Micros) -> Comparison {
    compare(&Stream::new(1, SHAPE, |random, row| fleets(random, row)), &Stream::new(2, SHAPE, delay))
}

fn drifted(comparison: &Comparison, field: &str) -> Vec<(String, Fate)> {
    let segments = comparison.segments.iter().filter(|segment| segment.field == field && segment.change.is_drift);
    segments.map(|segment| (segment.value.clone(), segment.fate)).collect()
}

#[test]
fn two_samples_of_one_source_do_not_alarm() {
    for seed in 0..60 {
        let sample = |seed: u64, records: usize| {
            let gap = [10 * MILLISECOND, 778 * MILLISECOND][seed as usize / 2 % 2];
            Stream::new(seed, (records, 24, gap), |random, row| fleets(random, row))
        };
        let sizes = [200, 3000, 20_000];
        let found =
            compare(&sample(2 * seed, sizes[seed as usize % 3]), &sample(2 * seed + 1, sizes[seed as usize / 3 % 3]));
        assert!(!found.is_drift(), "seed {seed}: {found:#?}");
    }
}

#[test]
fn devices_that_reconnect_in_bursts_do_not_alarm() {
    let sample = |seed| {
        let (mut left, mut away) = (0, 0);
        Stream::new(seed, SHAPE, |random, _| {
            if random.random_bool(0.0002) {
                (left, away) = (random.random_range(20..300), log_normal(random, HOUR, 1.5));
            }
            left -= 1;
            log_normal(random, 300 * MILLISECOND, 0.9) + if left >= 0 { away } else { 0 }
        })
    };
    for seed in 0..20 {
        let found = compare(&sample(2 * seed), &sample(2 * seed + 1));
        assert!(!found.is_drift(), "seed {seed}: {found:#?}");
    }
}

#[test]
fn doubled_delays_are_drift_either_way_and_a_tenth_more_is_not() {
    let doubled = after(|random, row| 2 * fleets(random, row));
    let (_, disorder) = &doubled.distributions[0];
    assert!(doubled.is_drift() && disorder.shift.unwrap().is_worse() && disorder.moved[2], "{disorder:?}");
    let halved = after(|random, row| fleets(random, row) / 2);
    assert!(halved.is_drift() && !halved.distributions[0].1.shift.unwrap().is_worse());
    assert!(!after(|random, row| fleets(random, row) * 11 / 10).is_drift());
}

#[test]
fn the_segment_that_slowed_is_the_one_named() {
    let found = after(|random, row| fleets(random, row) + Micros::from(row.version == "5.0.3") * 5 * SECOND);
    assert_eq!(drifted(&found, "version"), [("5.0.3".to_owned(), Fate::Moved)]);
    let causes: Vec<_> = found
        .segments
        .iter()
        .filter(|segment| !segment.is_echo && segment.field != "hour" && segment.field != "weekday")
        .collect();
    assert!(causes.len() == 1 && found.segments[0].value == "5.0.3" && found.segments.len() > 8, "{causes:#?}");
}

#[test]
fn a_new_release_is_listed_and_is_drift_only_if_it_is_slow() {
    let release = |extra: Micros| {
        after(|random, row| {
            let is_new = row.version == "5.0.3";
            row.version = if is_new { "5.3.0" } else { row.version };
            fleets(random, row) + Micros::from(is_new) * extra
        })
    };
    let harmless = release(0);
    let listed: Vec<_> = harmless.segments.iter().map(|segment| (segment.value.as_str(), segment.fate)).collect();
    assert!(listed.len() == 2 && listed.contains(&("5.3.0", Fate::New)) && listed.contains(&("5.0.3", Fate::Gone)));
    assert!(!harmless.is_drift());
    assert_eq!(drifted(&release(MINUTE), "version"), [("5.3.0".to_owned(), Fate::New)]);
}

#[test]
fn a_change_late_in_the_span_is_drift() {
    let mut index = 0;
    let found = after(|random, row| {
        index += 1;
        fleets(random, row) + Micros::from(index > 32_000 && row.network == "wifi") * 5 * MINUTE
    });
    assert!(found.distributions[0].1.is_drift);
}

#[test]
fn a_constant_added_to_every_delay_moves_only_transit() {
    let found = after(|random, row| fleets(random, row) + MINUTE);
    assert!(!found.is_drift() && found.distributions[2].1.shift.is_some());
}
