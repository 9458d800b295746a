use super::*;
use crate::lag::{Cause, Diagnosis, History, Unknown, Verdict};
use crate::policy::Policy;
use crate::sim::{Fault, SHOWCASE_LENGTH, Script, Simulator, showcase};
use crate::time::{DAY, MINUTE, Micros, SECOND};

const PATIENCE: Patience = Patience { open_after: MINUTE, close_after: 2 * MINUTE };

/// Polls a group that has `fault` from minute 5 to minute 20, with the cluster out of reach in `outage`.
fn watch(fault: Fault, outage: std::ops::Range<Micros>, mut look: impl FnMut(&Diagnosis<'_>)) {
    let script = Script { faults: vec![(5 * MINUTE..20 * MINUTE, fault)], ..Script::new("billing", "orders") };
    let (mut simulator, mut watch) = (Simulator::new(1, 0, vec![script]), Watch::resume(History::default(), 0));
    for now in (1..400).map(|poll| poll * 10 * SECOND) {
        let polled = Some(simulator.poll(now)).filter(|_| !outage.contains(&now));
        watch.record(polled.ok_or(Unknown::new(Cause::Unreachable, "down")), now, 0);
        look(&Diagnosis::new(&watch.history, &watch.snapshot, Policy::NONE));
    }
}

#[test]
fn an_outage_in_the_middle_of_an_incident_neither_closes_nor_repeats_it() {
    let (mut incidents, mut told) = (Incidents::default(), Vec::new());
    watch(Fault::Stuck(1), 10 * MINUTE..15 * MINUTE, |diagnosis| told.extend(incidents.review(diagnosis, PATIENCE)));
    let told: Vec<_> = told.into_iter().map(|turn| (turn.subject, turn.ended_at.is_none())).collect();
    let group = || Subject::Group("billing".to_owned());
    assert_eq!(told, [(group(), true), (Subject::Blindness, true), (Subject::Blindness, false), (group(), false)]);
}

#[test]
fn trouble_that_comes_and_goes_within_the_patience_is_no_news() {
    let mut incidents = Incidents::default();
    let signs = [Sign::Trouble, Sign::Fine, Sign::Trouble, Sign::Trouble, Sign::Fine, Sign::Trouble, Sign::Fine];
    let turns = signs
        .into_iter()
        .zip(0..)
        .filter_map(|(sign, minute)| incidents.observe(Subject::Blindness, sign, minute * MINUTE, PATIENCE));
    assert_eq!(turns.collect::<Vec<_>>(), [Turn { subject: Subject::Blindness, began_at: 2 * MINUTE, ended_at: None }]);
}

#[test]
fn a_deleted_group_closes_its_incident() {
    let mut incidents: Incidents = [(Subject::Group("gone".to_owned()), 0)].into_iter().collect();
    watch(Fault::Stopped, 0..0, |diagnosis| _ = incidents.review(diagnosis, PATIENCE));
    assert_eq!(incidents.open().count(), 0);
}

#[test]
fn members_needed_rises_for_a_slow_group_and_never_for_a_stuck_or_looping_one() {
    let evictions = Fault::Evictions { deadline: MINUTE, away: 20 * SECOND };
    for (fault, verdict, most) in [
        (Fault::Slow(150.0), Verdict::Slow, 3),
        (Fault::Stuck(1), Verdict::Stuck, 2),
        (evictions, Verdict::RebalanceLoop, 2),
    ] {
        let (mut staffing, mut needed) = (Staffing::default(), Vec::new());
        watch(fault, 0..0, |diagnosis| {
            staffing.update(diagnosis);
            needed.extend(
                diagnosis.groups.iter().filter(|group| group.verdict() == verdict).map(|group| staffing.needed(group)),
            );
        });
        assert_eq!(needed.into_iter().max(), Some(Some(most)), "{verdict:?}");
    }
}

#[test]
fn time_spent_blind_or_skipped_by_the_clock_does_not_count_towards_closing() {
    let mut incidents: Incidents = [(Subject::Blindness, 0)].into_iter().collect();
    let look = |incidents: &mut Incidents, sign, minute| {
        incidents.observe(Subject::Blindness, sign, minute * MINUTE, PATIENCE).and_then(|turn| turn.ended_at)
    };
    for (sign, minute) in [(Sign::Fine, 1), (Sign::Unclear, 2), (Sign::Fine, 10), (Sign::Fine, 11)] {
        assert_eq!(look(&mut incidents, sign, minute), None, "{minute}");
    }
    incidents.interrupt();
    assert_eq!(look(&mut incidents, Sign::Fine, 70), None);
    assert_eq!(look(&mut incidents, Sign::Fine, 71), Some(MINUTE));
}

#[test]
fn a_shifted_history_is_the_one_that_the_other_clock_would_have_made() {
    let history = |began_at| {
        let (mut simulator, mut history) = (Simulator::new(1, began_at, showcase()), History::default());
        (1..SHOWCASE_LENGTH / (5 * SECOND)).for_each(|poll| history.record(&simulator.poll(poll * 5 * SECOND)));
        history
    };
    let mut shifted = history(20_000 * DAY);
    shifted.shift(-DAY);
    assert!(shifted == history(19_999 * DAY));
}

#[test]
fn a_steady_group_whose_age_can_no_longer_be_read_stays_an_incident() {
    let script = Script { backlog: 60 * MINUTE, member_rate: 200.0, ..Script::new("billing", "orders") };
    let (mut simulator, mut watch) = (Simulator::new(1, 0, vec![script]), Watch::resume(History::default(), 0));
    let (mut incidents, mut told) = (Incidents::default(), Vec::new());
    for now in (1..29).map(|poll| poll * 10 * SECOND) {
        let mut snapshot = simulator.poll(now);
        for cursor in snapshot.groups[0].cursors.iter_mut().flatten().filter(|_| now > MINUTE) {
            cursor.sample = Some(Err(Unknown::new(Cause::Denied, "no Read")));
        }
        watch.record(Ok(snapshot), now, 0);
        let diagnosis = Diagnosis::new(&watch.history, &watch.snapshot, Policy::NONE);
        told.extend(incidents.review(&diagnosis, Patience::default()).into_iter().map(|turn| turn.ended_at));
    }
    assert_eq!(told, [None]);
}
