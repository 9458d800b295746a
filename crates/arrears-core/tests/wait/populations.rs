//! Groups that are there are found and explained, and none is made up.

use arrears_core::disorder::Population;
use arrears_core::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};
use rand::Rng;

use crate::stream::{Stream, fleets, log_normal};

fn slow(stream: &Stream) -> Vec<Population> {
    stream.profile().populations().into_iter().filter(|population| population.is_slow).collect()
}

fn causes(population: &Population) -> Vec<String> {
    population.explained_by.iter().map(|cause| format!("{}={}", cause.field, cause.value)).collect()
}

#[test]
fn a_fleet_and_a_version_are_named_at_any_density() {
    for seed in 0..24 {
        let gap = [20 * MILLISECOND, 200 * MILLISECOND, 778 * MILLISECOND, 4 * SECOND][seed as usize % 4];
        let found = slow(&Stream::new(seed, (50_000, 24, gap), |random, row| fleets(random, row)));
        let [version, fleet] = &found[..] else { panic!("seed {seed}: {found:#?}") };
        assert_eq!([causes(version), causes(fleet)], [["version=5.2.0"], ["network=satellite"]], "seed {seed}");
        assert!((10 * SECOND..30 * SECOND).contains(&version.typical), "seed {seed}: {version:?}");
        assert!((100 * MINUTE..140 * MINUTE).contains(&fleet.typical), "seed {seed}: {fleet:?}");
        assert!((0.006..0.01).contains(&fleet.share), "seed {seed}: {fleet:?}");
    }
}

#[test]
fn one_distribution_is_never_split() {
    for seed in 0..240 {
        let records = [100, 500, 3000, 20_000][seed as usize % 4];
        let gap = [MILLISECOND, 100 * MILLISECOND, 10 * SECOND][seed as usize % 3];
        let sigma = [0.3, 0.9, 1.5, 2.5, 3.5][seed as usize % 5];
        let stream = Stream::new(seed, (records, 8, gap), |random, row| {
            // One busy partition has far more out of order than the others, and is no population.
            row.partition *= u32::from(seed % 7 > 1 || random.random_bool(0.6));
            match seed % 11 {
                0 => (1e5 / random.random::<f64>()) as Micros,
                1 => random.random_range(0..MINUTE),
                _ => log_normal(random, SECOND, sigma),
            }
        });
        assert_eq!(stream.profile().populations(), [], "seed {seed}");
    }
}

#[test]
fn the_steps_of_a_coarse_clock_are_no_populations() {
    for seed in 0..60 {
        let step = [100 * MILLISECOND, SECOND, MINUTE][seed as usize % 3];
        let median = step * [2, 10, 50, 100, 400][seed as usize % 5] / 100;
        let gap = step / [3, 200][seed as usize % 2];
        let stream = Stream::new(seed, (20_000, 2, gap), |random, row| {
            let delay = log_normal(random, median, 1.0);
            delay + (row.receipt - delay) % step
        });
        assert_eq!(stream.profile().populations(), [], "seed {seed}");
    }
}

#[test]
fn a_group_that_no_field_explains_is_found_even_when_the_rest_is_in_order() {
    for (seed, prompt) in [(1, MILLISECOND), (2, SECOND)] {
        let found = slow(&Stream::new(seed, (20_000, 4, SECOND), |random, _| {
            let median = if random.random_bool(0.01) { HOUR } else { prompt };
            log_normal(random, median, 0.5)
        }));
        let [group] = &found[..] else { panic!("{found:#?}") };
        assert!(group.explained_by.is_empty() && (50 * MINUTE..70 * MINUTE).contains(&group.typical), "{group:?}");
    }
}

#[test]
fn records_behind_a_fast_clock_are_no_population() {
    let mut stream = Stream::new(1, (20_000, 4, 100 * MILLISECOND), |random, _| log_normal(random, SECOND, 0.5));
    stream.0[15_000].event += DAY;
    assert_eq!(stream.profile().populations(), []);
}
