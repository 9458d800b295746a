//! A queue whose depth and totals are each sampled at their own moments, as RabbitMQ's are.

use arrears_core::lag::*;
use arrears_core::policy::Policy;
use arrears_core::time::{Micros, SECOND};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::proof::BEGAN_AT;

const DIALECT: Dialect =
    Dialect { is_partitioned: false, can_set_aside: false, limit_deliveries: "", deadline: "", retention: "" };
const SECONDS: usize = 600;
const DROPPED_AT: usize = 200;

/// The records published, acknowledged and waiting at each second, and how many were dropped.
fn truth(random: &mut SmallRng, drops: bool) -> (Vec<[u64; 3]>, u64) {
    let (rate, capacity) = (random.random_range(0..500), random.random_range(0..2_000));
    let ([mut published, mut acknowledged, mut waiting], mut dropped) = ([0, 0, random.random_range(0..9_000)], 0);
    let seconds = (0..SECONDS).map(|second| {
        // It ends quietly, which is when the account can be exact.
        let is_open = second < SECONDS - 120;
        let burst = if random.random_bool(0.02) { random.random_range(0..20_000) } else { 0 };
        let arrived = u64::from(is_open) * (random.random_range(0..=rate) + burst);
        let done = u64::from(is_open) * capacity.min(waiting + arrived);
        dropped += if drops && second == DROPPED_AT { 1_000_000 } else { 0 };
        let also = if second == DROPPED_AT { dropped } else { 0 };
        (published, acknowledged, waiting) =
            (published + arrived + also, acknowledged + done, waiting + arrived - done);
        [published, acknowledged, waiting]
    });
    (seconds.collect(), dropped)
}

fn snapshot([published, acknowledged, waiting]: [u64; 3], taken_at: Micros) -> Snapshot {
    let unstamped = || Figure::Unknown(Unknown::new(Cause::Unstamped, ""));
    let (arrived, acknowledged, redeliveries) = (Some(published), Some(acknowledged), Some(0));
    let tally = Tally {
        in_flight: Some(Records::counted(0, unstamped)),
        counters: Counters { arrived, acknowledged, redeliveries, skew: 10 * SECOND, ..Counters::default() },
        ..Tally::new(&DIALECT, Records::counted(waiting, unstamped))
    };
    let cursors = Ok(vec![Cursor::tallied("queue".into(), None, tally)]);
    let group = Group { name: "queue".into(), membership: Ok(Membership::competing("", None)), cursors };
    Snapshot { taken_at, groups: vec![group], blind_spots: Vec::new(), position_lifetime: None }
}

#[test]
fn skew_and_bursts_never_pass_for_a_loss_and_a_real_one_is_found() {
    for seed in 0..200 {
        let mut random = SmallRng::seed_from_u64(seed);
        let (truth, dropped) = truth(&mut random, seed % 2 == 1);
        let phases: [usize; 3] = std::array::from_fn(|_| random.random_range(0..5));
        let mut history = History::default();
        for second in (20..SECONDS).step_by(random.random_range(1..20)) {
            let sampled = [0, 1, 2].map(|figure| truth[(second - phases[figure]) / 5 * 5 + phases[figure] - 4][figure]);
            let snapshot = snapshot(sampled, BEGAN_AT + second as Micros * SECOND);
            history.record(&snapshot);
            let lost = Diagnosis::new(&history, &snapshot, Policy::NONE).groups[0].reading.lost.figure.value();
            assert!(lost <= Some(dropped), "seed {seed}: {lost:?} lost at {second} s");
        }
        let deleted = history.group("queue").unwrap().work().deleted;
        assert!(deleted >= dropped * 9 / 10, "seed {seed}: {deleted} of {dropped}");
    }
}

#[test]
fn a_record_that_was_counted_before_it_showed_in_the_depth_still_ages() {
    let mut history = History::default();
    for second in 0..=90 {
        let snapshot = snapshot([5, 0, if second < 3 { 0 } else { 5 }], BEGAN_AT + second * SECOND);
        history.record(&snapshot);
        let age = Report::with_history(&snapshot, &history).groups[0].max_age.figure.value().unwrap() / SECOND;
        assert!((second - 4..=second).contains(&age), "{age} s old after {second} s");
    }
}

/// The last diagnosis of two minutes of polls, each with these records waiting and one in flight.
fn after(poll: impl Fn(u64) -> (u64, Counters, u64)) -> (Verdict, Option<Rates>, u64) {
    let (mut history, mut last) = (History::default(), None);
    for second in (0..=120).step_by(2) {
        let (waiting, counters, overrun) = poll(second);
        let mut snapshot = snapshot([0; 3], BEGAN_AT + second as Micros * SECOND);
        let records = |count| Records::counted(count, || Figure::Unknown(Unknown::new(Cause::Unstamped, "")));
        let overrun = Figure::Known(overrun, Basis::Exact);
        let tally = Tally { in_flight: Some(records(1)), counters, overrun, ..Tally::new(&DIALECT, records(waiting)) };
        snapshot.groups[0].cursors = Ok(vec![Cursor::tallied("queue".into(), None, tally)]);
        history.record(&snapshot);
        let group = &Diagnosis::new(&history, &snapshot, Policy::NONE).groups[0];
        last = Some((group.verdict(), group.rates, group.history.work().deleted));
    }
    last.unwrap()
}

fn counted(arrived: u64, deliveries: u64) -> Counters {
    Counters { arrived: Some(arrived), deliveries: Some(deliveries), ..Counters::default() }
}

#[test]
fn a_loop_among_healthy_traffic_is_poison_and_occasional_retries_are_not() {
    for (retries, is_poison) in [(9, true), (1, false)] {
        let (verdict, ..) = after(|second| {
            let [arrived, acknowledged, redeliveries] = [5 * second + 1, 5 * second, retries * second].map(Some);
            (0, Counters { arrived, acknowledged, redeliveries, skew: 10 * SECOND, ..Counters::default() }, 0)
        });
        assert_eq!(verdict == Verdict::Poison, is_poison, "{verdict:?}");
    }
}

#[test]
fn a_purge_does_not_make_a_slow_reader_look_bursty() {
    let (verdict, rates, deleted) = after(|second| (3 * (second % 62), counted(5 * second + 1, 2 * second + 1), 0));
    assert_eq!((verdict, rates.unwrap().drain.round(), deleted), (Verdict::Slow, 2.0, 186));
}

#[test]
fn a_running_total_of_losses_that_comes_and_goes_is_counted_once() {
    let shown = |second| if second % 4 == 0 { 3 * second } else { 0 };
    assert_eq!(after(|second| (30, counted(5 * second + 31, 2 * second + 1), shown(second))).2, 360);
}
