//! Runs the scenarios and checks each diagnosis against the truth. `--nocapture` shows the figures.

use std::thread;

use arrears_core::lag::{Diagnosis, History, Verdict};
use arrears_core::policy::{DEFAULT_MAX_AGE, Policy};
use arrears_core::sim::Simulator;
use arrears_core::time::{Micros, SECOND};
use arrears_core::words::duration;
use rand::Rng;

use crate::scenario::Scenario;

pub const BEGAN_AT: Micros = 1_800_000_000 * SECOND;
const SCENARIOS: u64 = 1_200;
const MISSED_POLLS: f64 = 0.05;

#[derive(Debug, Default)]
struct Outcome {
    seed: u64,
    kind: &'static str,
    rhythm: Micros,
    verdict: Option<Verdict>,
    is_right: bool,
    /// When a group with no fault was called stuck or looping, unless as likely with a record really over the limit.
    slandered_at: Option<Micros>,
    detected_after: Option<Micros>,
    /// The time from the end of the fault to the last poll that showed any fault.
    cleared_after: Option<Micros>,
    is_left_faulty: bool,
}

fn run(seed: u64, scenario: Scenario) -> Outcome {
    let Scenario { kind, script, interval, judged_at, right, fault, length, mut random } = scenario;
    let mut outcome = Outcome { seed, kind, rhythm: script.rhythm, ..Outcome::default() };
    let (mut simulator, mut history) = (Simulator::new(seed, BEGAN_AT, vec![script]), History::default());
    for due in (0..=length).step_by(interval as usize) {
        let now = due + random.random_range(0..interval / 10);
        let snapshot = simulator.poll(now);
        if random.random_bool(MISSED_POLLS) {
            history.miss();
            continue;
        }
        history.record(&snapshot);
        let diagnosis = Diagnosis::new(&history, &snapshot, Policy::NONE);
        let (verdict, ground) = (diagnosis.groups[0].verdict(), diagnosis.groups[0].ground);
        if now <= judged_at {
            (outcome.verdict, outcome.is_right) = (Some(verdict), right.contains(&verdict));
        }
        match &fault {
            Some(fault) if fault.contains(&now) && right.contains(&verdict) => {
                outcome.detected_after.get_or_insert(now - fault.start);
            }
            Some(fault) if now >= fault.end => {
                outcome.is_left_faulty = verdict.is_fault();
                outcome.cleared_after =
                    if verdict.is_fault() { Some(now - fault.end) } else { outcome.cleared_after.or(Some(0)) };
            }
            Some(fault) if now >= fault.start => {}
            _ if matches!(verdict, Verdict::Stuck | Verdict::RebalanceLoop) => {
                let is_overdue = simulator.true_age("group") > Some(DEFAULT_MAX_AGE);
                if !(ground.is_likely() && is_overdue) {
                    outcome.slandered_at.get_or_insert(now);
                }
            }
            _ => {}
        }
    }
    outcome
}

fn spread(times: impl Iterator<Item = Micros>) -> String {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    times.last().map_or("-".to_owned(), |most| format!("{} / {}", duration(times[times.len() / 2]), duration(*most)))
}

fn print_figures(outcomes: &mut [Outcome]) {
    outcomes.sort_by_key(|outcome| (outcome.kind, outcome.rhythm));
    println!(
        "kind | right | detected, commits within 5 s (median / most) | detected, every 5 min | cleared, within 5 s"
    );
    for kind in outcomes.chunk_by(|one, other| one.kind == other.kind) {
        let brisk = || kind.iter().filter(|outcome| outcome.rhythm <= 5 * SECOND);
        let slowest = kind.iter().filter(|outcome| outcome.rhythm == 300 * SECOND);
        println!(
            "{} | {} of {} | {} | {} | {}",
            kind[0].kind,
            kind.iter().filter(|outcome| outcome.is_right).count(),
            kind.len(),
            spread(brisk().filter_map(|outcome| outcome.detected_after)),
            spread(slowest.filter_map(|outcome| outcome.detected_after)),
            spread(brisk().filter_map(|outcome| outcome.cleared_after)),
        );
    }
}

#[test]
fn verdicts_are_right_never_slander_and_clear() {
    prove(SCENARIOS, false);
}

#[test]
fn so_are_those_of_readers_that_compete() {
    prove(SCENARIOS / 2, true);
}

fn prove(scenarios: u64, compete: bool) {
    let first = std::env::var("ARREARS_FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let play = |seed| Some(run(seed, Scenario::new(seed, compete)?));
    let half =
        |part: u64| (first + part * scenarios / 2..).take(scenarios as usize / 2).filter_map(play).collect::<Vec<_>>();
    let mut outcomes: Vec<_> = thread::scope(|scope| {
        [0, 1].map(|part| scope.spawn(move || half(part))).into_iter().flat_map(|half| half.join().unwrap()).collect()
    });
    print_figures(&mut outcomes);
    let failures = |name: &str, has_failed: fn(&&Outcome) -> bool| {
        outcomes
            .iter()
            .filter(has_failed)
            .inspect(|outcome| println!("{name}: seed {}: {outcome:?}", outcome.seed))
            .count()
    };
    let wrong = failures("wrong", |outcome| !outcome.is_right);
    let slandered = failures("slandered", |outcome| outcome.slandered_at.is_some());
    let uncleared = failures("uncleared", |outcome| outcome.is_left_faulty);
    assert!(wrong as u64 <= scenarios / 100, "{wrong} are wrong");
    assert_eq!((slandered, uncleared), (0, 0));
}
