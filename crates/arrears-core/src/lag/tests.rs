use std::sync::Arc;

use super::*;
use crate::time::{HOUR, MINUTE, Micros, SECOND};

const NOW: Micros = 1_800_000_000 * SECOND;
const LOG: Log = Log { start: 10, stable: 100, end: 100, dense: true };

fn cursor(log: Log, position: Position, sample: Option<Result<Sample, Unknown>>) -> Cursor {
    let partition =
        Arc::new(Partition { topic: "orders".into(), topic_id: None, index: 0, log: Ok(log), retention: None });
    Cursor { partition, position, owner: None, sample, tally: None }
}

fn waiting(offset: i64, age: Micros) -> Option<Result<Sample, Unknown>> {
    let first = Some(Waiting { offset, arrival: Arrival::Stamped(NOW - age) });
    Some(Ok(Sample { first, read_to: offset + 1, records: 1, dense: true }))
}

fn behind(age: Micros) -> Cursor {
    cursor(LOG, Position::At(60), waiting(60, age))
}

fn caught_up() -> Cursor {
    cursor(LOG, Position::At(100), None)
}

fn denied() -> Cursor {
    cursor(LOG, Position::At(70), Some(Err(Unknown::new(Cause::Denied, "denied"))))
}

fn group(name: &str, cursors: Vec<Cursor>) -> Group {
    Group { name: name.into(), membership: Err(Unknown::new(Cause::Denied, "denied")), cursors: Ok(cursors) }
}

#[test]
fn a_count_is_a_bound_unless_the_log_is_dense_or_was_read_to_its_end() {
    let sparse = Log { dense: false, ..LOG };
    let unread = |log, offset| Reading::new(&cursor(log, Position::At(60), waiting(offset, 0)), NOW).unread;
    assert_eq!(unread(LOG, 60), Figure::Known(40, Basis::Exact));
    assert_eq!(unread(sparse, 80), Figure::Known(20, Basis::AtMost));
    assert_eq!(unread(sparse, 99), Figure::Known(1, Basis::Exact));
    assert_eq!(unread(Log { stable: 99, ..sparse }, 99), Figure::Known(1, Basis::AtMost));
}

#[test]
fn a_reader_that_has_gone_past_an_open_transaction_is_not_held_by_it() {
    let log = Log { stable: 50, dense: false, ..LOG };
    let state = |offset| Reading::new(&cursor(log, Position::At(offset), waiting(offset, HOUR)), NOW).state;
    assert_eq!([49, 50, 51].map(state), [State::Behind, State::OpenTransaction, State::Behind]);
}

#[test]
fn a_total_says_how_many_parts_it_lacks_and_is_never_a_false_zero() {
    let partly = group("partly", vec![behind(HOUR), denied()]);
    let reading = GroupReading::new(&partly, NOW);
    assert_eq!(reading.max_age, Total { figure: Figure::Known(HOUR, Basis::AtLeast), lacking: 1 });
    assert_eq!(reading.unread, Total { figure: Figure::Known(70, Basis::AtMost), lacking: 0 });

    let blind = group("blind", vec![caught_up(), denied()]);
    assert_eq!(GroupReading::new(&blind, NOW).max_age.figure.value(), None);
}

#[test]
fn unknown_ranks_between_behind_and_caught_up() {
    let groups = [("a", caught_up()), ("b", denied()), ("c", behind(SECOND)), ("d", behind(HOUR))];
    let groups = groups.map(|(name, cursor)| group(name, vec![cursor])).to_vec();
    let snapshot = Snapshot { taken_at: NOW, groups, blind_spots: Vec::new(), position_lifetime: None };
    let order: Vec<_> = Report::new(&snapshot).groups.iter().map(|reading| &*reading.group.name).collect();
    assert_eq!(order, ["d", "c", "b", "a"]);
}

#[test]
fn a_bound_over_the_limit_neither_passes_nor_hides_a_real_breach() {
    let unplaced = || cursor(LOG, Position::Absent, waiting(10, HOUR));
    let standing = |cursors| GroupReading::new(&group("g", cursors), NOW).standing(MINUTE);
    assert_eq!(standing(vec![behind(MINUTE), caught_up()]), Standing::Within);
    assert_eq!(standing(vec![unplaced()]), Standing::Unsure);
    assert_eq!(standing(vec![denied()]), Standing::Unsure);
    assert_eq!(standing(vec![unplaced(), behind(2 * MINUTE)]), Standing::Past);
}

#[test]
fn a_clock_slightly_ahead_gives_no_negative_age() {
    assert_eq!([0, NOW + SECOND, NOW + MINUTE].map(|stamp| is_credible(stamp, NOW)), [false, true, false]);
    assert_eq!(Arrival::Received(NOW + SECOND).age(NOW), Figure::Known(0, Basis::Exact));
}

#[test]
fn records_that_were_deleted_ahead_of_a_reader_are_not_also_its_work() {
    let mut history = History::default();
    for (second, (position, start, end)) in (0..).zip([(1, 0, 7), (1, 7, 7), (9, 7, 9)]) {
        let cursors = vec![cursor(Log { start, stable: end, end, dense: true }, Position::At(position), None)];
        let nobody = Membership::competing("classic", Some(Vec::new()));
        let membership = Ok(Membership { state: GroupState::Empty, sharing: None, readers_join: true, ..nobody });
        let groups = vec![Group { membership, ..group("billing", cursors) }];
        history.record(&Snapshot {
            taken_at: NOW + second * SECOND,
            groups,
            blind_spots: Vec::new(),
            position_lifetime: None,
        });
    }
    let work = history.groups().next().unwrap().1.work();
    assert_eq!((work.deleted, work.done + work.skipped), (6, 2));
}
