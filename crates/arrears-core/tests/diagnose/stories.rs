//! Single incidents, many of them of kinds that trip up lag monitors.

use arrears_core::lag::Verdict::*;
use arrears_core::lag::*;
use arrears_core::policy::Policy;
use arrears_core::sim::{Bursts, Fault, Incident, Readers, SHOWCASE_LENGTH, Script, Simulator, showcase};
use arrears_core::time::{DAY, HOUR, MINUTE, Micros, SECOND, WEEK, seconds};

use crate::proof::BEGAN_AT;

struct Monitor {
    simulator: Simulator,
    history: History,
    latest: Snapshot,
    interval: Micros,
    /// Changes each snapshot before it is recorded.
    distort: fn(&mut Cursor),
}

impl Monitor {
    fn of(scripts: Vec<Script>, interval: Micros, distort: fn(&mut Cursor)) -> Self {
        let mut simulator = Simulator::new(1, BEGAN_AT, scripts);
        let latest = simulator.poll(0);
        let mut monitor = Self { simulator, history: History::default(), latest, interval, distort };
        monitor.record();
        monitor
    }

    fn record(&mut self) {
        self.latest.groups.iter_mut().flat_map(|group| group.cursors.iter_mut().flatten()).for_each(self.distort);
        self.history.record(&self.latest);
    }

    fn all_at(&mut self, time: Micros) -> Diagnosis<'_> {
        while self.latest.taken_at - BEGAN_AT < time {
            self.latest = self.simulator.poll(self.latest.taken_at - BEGAN_AT + self.interval);
            self.record();
        }
        Diagnosis::new(&self.history, &self.latest, Policy::NONE)
    }

    fn at(&mut self, time: Micros) -> GroupDiagnosis<'_> {
        self.all_at(time).groups.remove(0)
    }
}

fn watch(script: Script) -> Monitor {
    Monitor::of(vec![script], SECOND, |_| {})
}

fn healthy() -> Script {
    Script::new("group", "topic")
}

fn with(when: std::ops::Range<Micros>, fault: Fault) -> Script {
    Script { faults: vec![(when, fault)], ..healthy() }
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 0.1, "{actual} is not near {expected}");
}

fn jumps(group: &GroupDiagnosis<'_>) -> Vec<(Jump, u64)> {
    let jump = |event: &Event| match event.change {
        Change::Jumped { jump, records, .. } => Some((jump, records)),
        _ => None,
    };
    group.history.events().iter().filter_map(jump).collect()
}

fn levers(remedies: &[Remedy]) -> Vec<Lever> {
    remedies.iter().map(|remedy| remedy.lever).collect()
}

#[test]
fn the_showcase_has_every_verdict_and_the_nearest_deadline_first() {
    let mut monitor = Monitor::of(showcase(), 5 * SECOND, |_| {});
    let diagnosis = monitor.all_at(SHOWCASE_LENGTH);
    let verdicts: Vec<_> = diagnosis.groups.iter().map(GroupDiagnosis::verdict).collect();
    assert!(Verdict::ALL.iter().all(|verdict| verdicts.contains(verdict)), "{verdicts:?}");
    assert_eq!(&*diagnosis.groups[0].reading.group.name, "billing");
}

#[test]
fn six_hours_behind_with_a_fifth_to_spare_takes_thirty_hours_and_loses_nothing() {
    let script = Script { arrival: vec![2_500.0; 4], members: 4, member_rate: 3_000.0, backlog: 6 * HOUR, ..healthy() };
    let mut monitor =
        watch(Script { noise: 0.0, retention: Retention { time: Some(DAY), ..script.retention }, ..script });
    let group = monitor.at(2 * MINUTE);
    assert_near(group.reading.unread.figure.value().unwrap() as f64, 216e6);
    assert_near(seconds(group.forecast.catch_up.unwrap()), seconds(30 * HOUR));
    assert_eq!((group.verdict(), group.forecast.loss, group.needs_attention), (Draining, None, true));
}

#[test]
fn loss_comes_when_it_was_forecast_by_time_and_by_size() {
    let by_time = Retention { time: Some(10 * MINUTE), ..Retention::default() };
    let by_size = Retention { time: Some(WEEK), bytes: Some(6_000_000), records: None, bytes_per_offset: Some(100) };
    for (retention, limit) in [(by_time, Limit::Time), (by_size, Limit::Size)] {
        for fault in [Fault::Stopped, Fault::Slow(100.0)] {
            let mut monitor = watch(Script { retention, ..with(0..DAY, fault) });
            let loss = monitor.at(4 * MINUTE).forecast.loss.unwrap();
            assert_eq!(loss.limit, limit);
            let due = 4 * MINUTE + loss.after;
            assert_eq!(monitor.at(due * 9 / 10).recent_work().deleted, 0);
            assert_eq!(jumps(&monitor.at(due * 11 / 10))[0].0, Jump::Lost, "{fault:?}");
        }
    }
}

#[test]
fn a_job_that_commits_every_five_minutes_is_not_stuck_after_one_but_is_after_three_missed() {
    let mut monitor = watch(Script { rhythm: 5 * MINUTE, members: 1, ..with(30 * MINUTE..DAY, Fault::Stuck(4)) });
    assert!((1..35).all(|minute| !monitor.at(minute * MINUTE).verdict().is_fault()));
    assert_eq!(monitor.at(47 * MINUTE).ground, Ground::PastRhythm);
}

#[test]
fn with_no_rhythm_only_an_old_record_makes_a_parked_member_likely_stuck() {
    let ground = |backlog| watch(Script { backlog, ..with(0..DAY, Fault::Stuck(4)) }).at(30 * SECOND).ground;
    assert_eq!([MINUTE, HOUR].map(ground), [Ground::TooSoon, Ground::ParkedOnOldRecord]);
}

#[test]
fn one_stuck_partition_shows_through_a_small_total_and_capacity_is_no_answer() {
    let script = Script {
        arrival: vec![0.01, 50.0, 50.0, 50.0],
        member_rate: 1e6,
        backlog: 3 * HOUR,
        ..with(0..DAY, Fault::Stuck(1))
    };
    let mut monitor = watch(script);
    let group = monitor.at(30 * SECOND);
    assert_eq!((group.ground, group.worst), (Ground::PastRhythm, Some(0)));
    assert!(group.reading.unread.figure.value() < Some(500));
    assert_eq!(levers(&group.advice().futile), [Lever::AddMembers]);
    assert_eq!(group.capacity.unwrap().target(), 2);
}

#[test]
fn a_partition_that_waits_its_turn_is_not_stuck() {
    let mut monitor = watch(Script { backlog: HOUR, members: 1, turn: Some(100_000.0), ..healthy() });
    assert!((2..60).all(|step| monitor.at(step * 15 * SECOND).verdict() == Draining));
}

#[test]
fn capacity_names_the_members_needed_the_ceiling_the_idle_and_the_hot() {
    let capacity = |script| watch(script).at(2 * MINUTE).capacity.unwrap();
    let short = capacity(Script { arrival: vec![100.0; 8], member_rate: 175.0, ..healthy() });
    assert_eq!((short.needed, short.ceiling, short.target()), (Some(5), Some(8), 5));
    let capped = capacity(Script { members: 6, member_rate: 60.0, ..healthy() });
    assert_eq!((capped.needed, capped.idle, capped.target(), capped.hot.len()), (Some(7), 2, 6, 0));
    let hot = capacity(Script { arrival: vec![900.0, 20.0, 20.0, 20.0], ..healthy() });
    assert_eq!((&hot.hot[..], hot.target()), (&[0][..], 2));
}

#[test]
fn members_added_in_vain_show_a_wall_and_members_that_helped_do_not() {
    let script = Script { incidents: vec![(2 * MINUTE, Incident::Grow(2))], ..healthy() };
    let wall = |script| watch(script).at(4 * MINUTE).capacity.unwrap().wall.map(|wall| wall.members);
    assert_eq!(wall(Script { downstream_rate: 250.0, ..script.clone() }), Some((2, 4)));
    assert_eq!(wall(Script { member_rate: 70.0, ..script }), None);
}

#[test]
fn a_loop_is_priced_even_when_members_return_between_polls() {
    let script = with(MINUTE..DAY, Fault::Evictions { deadline: 29 * SECOND, away: SECOND });
    let mut monitor = Monitor::of(vec![Script { readers: Readers::Incremental, ..script }], 10 * SECOND, |_| {});
    let churn = monitor.at(5 * MINUTE).churn.unwrap();
    assert_near(seconds(churn.period), 30.0);
    assert_near(churn.time_lost, 1.0);
}

#[test]
fn departures_are_told_apart() {
    let last_cause = |script| {
        let cause = |event: &Event| if let Change::Left { cause, .. } = event.change { Some(cause) } else { None };
        watch(script).at(3 * MINUTE).history.events().iter().rev().find_map(cause).unwrap()
    };
    let after = |incident| Script { incidents: vec![(MINUTE, incident)], ..healthy() };
    assert_eq!(last_cause(after(Incident::Restart(0, 5 * SECOND))), Departure::Clean);
    assert_eq!(last_cause(after(Incident::Crash(0))), Departure::MissedHeartbeat);
    assert_eq!(last_cause(Script { arrival: vec![0.0; 2], ..after(Incident::Crash(0)) }), Departure::NotObservable);
    let evictions = Fault::Evictions { deadline: 30 * SECOND, away: 5 * SECOND };
    assert_eq!(last_cause(with(MINUTE..DAY, evictions)), Departure::MissedDeadline);
}

#[test]
fn a_skip_is_not_work_and_a_rewind_is_not_missed() {
    let mut monitor =
        watch(Script { backlog: HOUR, incidents: vec![(MINUTE, Incident::Skip)], ..with(0..DAY, Fault::Stopped) });
    let work = monitor.at(2 * MINUTE).recent_work();
    assert_eq!(work.done, 0);
    assert_near(work.skipped as f64, 400.0 * 3_660.0);

    let mut monitor = watch(Script { incidents: vec![(MINUTE, Incident::Rewind(5_000))], ..healthy() });
    assert_eq!(jumps(&monitor.at(2 * MINUTE))[0].0, Jump::Rewound);
}

#[test]
fn expiry_is_forecast_and_the_start_from_rule_is_priced() {
    for (to_latest, jump, records) in
        [(true, Jump::StartRuleSkipped, 48_000.0), (false, Jump::StartRuleRepeated, 28_000.0)]
    {
        let incidents = vec![(2 * MINUTE, Incident::Expire { to_latest })];
        let mut monitor = watch(Script { incidents, members: 1, ..with(MINUTE..3 * MINUTE, Fault::Stopped) });
        assert_eq!(monitor.at(110 * SECOND).forecast.expiry.unwrap().latest, WEEK - 50 * SECOND);
        let gone = monitor.all_at(150 * SECOND);
        assert_eq!((gone.groups.len(), gone.vanished.len(), gone.needs_attention()), (0, 1, false));
        let jumps = jumps(&monitor.at(4 * MINUTE));
        assert_eq!([jumps[0].0, jumps[1].0], [Jump::PositionExpired, jump]);
        assert_near(jumps[1].1 as f64, records);
    }
}

#[test]
fn a_recreated_topic_starts_afresh() {
    let mut monitor = watch(Script { incidents: vec![(MINUTE, Incident::Recreate)], ..healthy() });
    let group = monitor.at(2 * MINUTE);
    assert_eq!((jumps(&group), group.needs_attention), (vec![], false));
}

#[test]
fn an_hourly_batch_is_draining_while_its_age_climbs() {
    let script = Script { bursts: Some(Bursts { period: HOUR, length: 10 * SECOND }), member_rate: 300.0, ..healthy() };
    let mut monitor = Monitor::of(vec![script], 15 * SECOND, |_| {});
    for time in [3 * MINUTE, 30 * MINUTE, 2 * HOUR + 20 * MINUTE] {
        assert_eq!(monitor.at(time).verdict(), Draining, "{time}");
    }
}

#[test]
fn a_brief_spike_raises_no_alarm_but_a_slight_shortfall_does_in_the_end() {
    let mut monitor = watch(with(MINUTE..MINUTE + 3 * SECOND, Fault::Slow(1.0)));
    assert!((1..120).all(|second| !monitor.at(second * SECOND).needs_attention));
    assert_eq!(watch(with(0..DAY, Fault::Slow(194.0))).at(20 * MINUTE).verdict(), Slow);
}

#[test]
fn a_reader_that_commits_one_short_is_not_stuck() {
    let commit_one_short = |cursor: &mut Cursor| {
        let offset = cursor.position.offset().unwrap() - 1;
        let first = Some(Waiting { offset, arrival: Arrival::Stamped(BEGAN_AT - DAY) });
        cursor.position = Position::At(offset);
        cursor.sample = Some(Ok(Sample { first, read_to: offset + 1, records: 1, dense: true }));
    };
    let mut monitor = Monitor::of(vec![Script { arrival: vec![0.0; 4], ..healthy() }], SECOND, commit_one_short);
    let group = monitor.at(10 * MINUTE);
    assert_eq!((group.ground, group.needs_attention), (Ground::CommitsOneShort, false));
}

#[test]
fn the_history_overrules_a_backfills_old_stamps() {
    let backdate = |cursor: &mut Cursor| {
        let first = cursor.sample.iter_mut().flatten().flat_map(|sample| &mut sample.first);
        first.for_each(|first| first.arrival = Arrival::Stamped(BEGAN_AT - WEEK));
    };
    let mut monitor = Monitor::of(vec![with(MINUTE..DAY, Fault::Stopped)], SECOND, backdate);
    assert_near(seconds(monitor.at(2 * MINUTE).reading.max_age.figure.value().unwrap()), 60.0);
}

#[test]
fn blindness_is_never_health_and_does_not_count_against_the_reader() {
    let mut monitor = watch(with(MINUTE..10 * MINUTE, Fault::Blind));
    assert!(monitor.all_at(5 * MINUTE).is_partly_blind());
    assert_eq!(monitor.at(5 * MINUTE).verdict(), Unknown);
    assert!((600..660).all(|second| !monitor.at(second * SECOND).verdict().is_fault()));
}

#[test]
fn the_history_stays_small_and_survives_being_stored() {
    let mut monitor = Monitor::of(vec![Script { arrival: vec![10.0; 20], ..healthy() }], 15 * SECOND, |_| {});
    assert!(monitor.at(4 * HOUR).watched == 4 * HOUR);
    let stored = serde_json::to_string(&monitor.history).unwrap();
    assert!(stored.len() < 60_000, "{}", stored.len());
    let restored: History = serde_json::from_str(&stored).unwrap();
    assert_eq!(restored.group("group").unwrap().marks(), monitor.history.group("group").unwrap().marks());
    monitor.history = restored;
    assert!(!monitor.at(4 * HOUR + MINUTE).needs_attention);
}
