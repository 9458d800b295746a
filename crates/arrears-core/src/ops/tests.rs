use super::*;
use crate::lag::Log;
use crate::policy::Policy;
use crate::time::SECOND;

fn place() -> Place {
    Place { topic: "orders".into(), partition: 0 }
}

/// Offsets 10 to 100 are retained, and a transaction is open from 90.
fn scene(position: Option<i64>) -> Scene {
    let positions = position.map(|offset| (place(), offset)).into_iter().collect();
    let topic =
        TopicFacts { logs: vec![Ok(Log { start: 10, stable: 90, end: 100, dense: true })], ..Default::default() };
    let group = GroupFacts { name: "billing".into(), is_empty: true, positions, ..Default::default() };
    Scene { cluster: None, numbering: Numbering::Offsets, group, topics: [("orders".into(), topic)].into() }
}

fn plan(scene: &Scene, target: Target) -> Plan {
    let (group, wording) = ("billing".into(), String::new());
    let request =
        Request { kind: Kind::Move, group, wording, reason: None, no_capture: false, to_topic: None, again: false };
    Plan::new("", request, vec![target.step(scene, place()).unwrap()], scene, &Policy::default()).unwrap()
}

#[test]
fn a_step_crosses_only_retained_and_settled_offsets() {
    let crossed =
        |from, target: Target| target.step(&scene(from), place()).map(|step| (step.skips(), step.crossed)).ok();
    assert_eq!(crossed(Some(50), Target::Latest), Some((true, 50..90)));
    assert_eq!(crossed(Some(3), Target::Offset(20)), Some((true, 10..20)));
    assert_eq!(crossed(None, Target::Offset(20)), Some((true, 10..20)));
    assert_eq!(crossed(Some(500), Target::Earliest), Some((false, 10..100)));
    assert_eq!(crossed(Some(95), Target::Latest), Some((false, 95..95)));
    for target in [Target::Offset(9), Target::Offset(91), Target::Offset(101), Target::Shift(i64::MAX)] {
        assert_eq!(crossed(Some(50), target), None, "{target:?}");
    }
}

#[test]
fn nothing_is_cleared_early_uncaptured_or_after_a_change() {
    let at = |seconds: i64, position| {
        let mut scene = scene(Some(position));
        scene.group.at = seconds * SECOND;
        scene
    };
    let (plan, watch) = (plan(&at(0, 50), Target::Latest), Watch::new(&at(0, 50).group, 0, Numbering::Offsets));
    assert!(watch.clear(&plan, &at(10, 50), true).is_ok());
    assert!(watch.clear(&plan, &at(9, 50), true).is_err());
    assert!(watch.clear(&plan, &at(10, 50), false).is_err());
    assert!(watch.clear(&plan, &at(10, 51), true).is_err());
    assert!(watch.clear(&plan, &Scene { cluster: Some("other".into()), ..at(10, 50) }, true).is_err());
}

#[test]
fn a_member_that_reads_on_has_not_overwritten_the_move() {
    let plan = plan(&scene(Some(20)), Target::Offset(50));
    let count = |position, is_empty| overwrites(&plan, &GroupFacts { is_empty, ..scene(Some(position)).group }).len();
    assert_eq!([count(50, true), count(60, false), count(60, true), count(20, false)], [0, 0, 1, 1]);
}

#[test]
fn samples_never_overlap_and_cover_a_short_stretch() {
    for length in 0..100 {
        let offsets: Vec<_> = sample(&(7..7 + length), 10_000).into_iter().flatten().collect();
        assert!(
            offsets.is_sorted_by(|one, next| one < next)
                && offsets.iter().all(|offset| (7..7 + length).contains(offset))
        );
        assert_eq!(offsets.len() as i64, length.min(48));
    }
}

#[test]
fn a_capture_must_fit_with_room_to_spare() {
    let mut plan = plan(&scene(Some(20)), Target::Offset(50));
    plan.steps[0].cost = Cost { bytes: 100 << 20, is_sampled: true, ..Cost::default() };
    assert_eq!([105 << 20, 112 << 20].map(|free| require_room(&plan, free).is_ok()), [false, true]);
}

#[test]
fn a_purge_starts_at_the_oldest_record_and_is_cleared_only_with_its_capture() {
    let scene = Scene { numbering: Numbering::Sequences, ..scene(None) };
    let place = scene.numbering.place("orders", 0);
    let step = |to| step_removing(&scene, &Kind::Purge, place.clone(), to).unwrap();
    assert_eq!([5, 50, 500].map(|to| step(to).crossed), [10..10, 10..50, 10..100]);
    let moving = plan(&self::scene(Some(20)), Target::Latest);
    let request = Request { kind: Kind::Purge, ..moving.request.clone() };
    assert!(Plan::new("", request.clone(), vec![step(50)], &scene, &Policy::default()).is_err());
    let purge =
        Plan::new("", Request { group: String::new(), ..request }, vec![step(50)], &scene, &Policy::default()).unwrap();
    assert_eq!([true, false].map(|is_captured| purge.clear_removal(&scene, is_captured).is_ok()), [true, false]);
    assert!(moving.clear_removal(&self::scene(Some(20)), true).is_err());
}

#[test]
fn ids_keep_their_order_as_offsets_or_do_not_fit() {
    let offsets = ["0-1", "5", "5-1048575", "6-0", "1798889570491-3"].map(|id| Numbering::Ids.read(id).unwrap());
    assert!(offsets.is_sorted_by(|one, next| one < next));
    assert_eq!(Numbering::Ids.spell(offsets[4]), "1798889570491-3");
    assert_eq!([Id(5, 1 << 20), Id(1 << 43, 0)].map(Id::offset), [None, None]);
}
