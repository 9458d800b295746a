//! Which levers the policy approves.

use arrears_core::lag::Lever::*;
use arrears_core::lag::{Diagnosis, History, Lever, Remedy};
use arrears_core::policy::Policy;
use arrears_core::sim::{Fault, Script, Simulator};
use arrears_core::time::{DAY, HOUR, SECOND};
use serde_json::{Value, json};

use crate::proof::BEGAN_AT;

fn helps(script: Script, rules: Value) -> Vec<Remedy> {
    let policy: Policy = serde_json::from_value(rules).unwrap();
    let (mut simulator, mut history) = (Simulator::new(1, BEGAN_AT, vec![script]), History::default());
    let snapshots = (0..120).map(|second| simulator.poll(second * SECOND));
    let latest = snapshots.inspect(|snapshot| history.record(snapshot)).last().unwrap();
    Diagnosis::new(&history, &latest, &policy).groups[0].advice().helps
}

fn marks(remedies: &[Remedy]) -> Vec<(Lever, bool)> {
    remedies.iter().map(|remedy| (remedy.lever, remedy.is_approved.unwrap())).collect()
}

#[test]
fn capacity_is_approved_up_to_its_bounds_and_order_is_waived_only_on_a_recorded_yes() {
    let slow =
        |rules| helps(Script { arrival: vec![100.0; 8], member_rate: 175.0, ..Script::new("group", "topic") }, rules);
    for rules in [
        json!([]),
        json!([{"topic": "topic", "waive_order": false, "max_members": 2}]),
        json!([{"topic": "other", "waive_order": true}]),
    ] {
        assert_eq!(marks(&slow(rules))[..2], [(AddMembers, false), (LargerBatches, false)]);
    }
    assert!(slow(json!([])).iter().all(|remedy| remedy.lever != WaiveOrder));
    let agreed =
        slow(json!([{"topic": "top*", "owner": "payments", "max_members": 4, "max_batch": 900, "waive_order": true}]));
    assert_eq!(marks(&agreed)[..3], [(AddMembers, true), (LargerBatches, true), (WaiveOrder, true)]);
    assert!(agreed[0].text.ends_with("Approved up to 4 members; more needs the owner, payments."), "{agreed:?}");
}

#[test]
fn the_cheap_exits_need_the_owner_unless_agreed() {
    let script = || Script {
        backlog: 3 * HOUR,
        member_rate: 1e6,
        faults: vec![(0..DAY, Fault::Stuck(1))],
        ..Script::new("group", "topic")
    };
    let exits = |rules| marks(&helps(script(), rules))[2..4].to_vec();
    assert_eq!(exits(json!([])), [(SetAside, false), (Discard, false)]);
    assert_eq!(
        exits(json!([{"topic": "*", "set_aside_owner": "support", "tolerable_loss": "any"}])),
        [(SetAside, true), (Discard, true)]
    );
}
