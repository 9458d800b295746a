//! A purge and a restore are killed, or find the disk full, at each entry that they write to the journal.

use std::collections::BTreeSet;

use super::{Backlog, bodies, on_each};

/// Before an entry is written, after it, and in place of it.
const FAULTS: [&str; 3] = ["pwrite64:signal=KILL", "fdatasync:signal=KILL", "pwrite64:error=ENOSPC"];

/// Runs `trial` with each of `faults` at the first entry, the second and so on, until it runs to its end.
fn at_each_entry(faults: &[&str], trial: impl Fn(&str) -> bool) {
    for fault in faults {
        let entries = (1..).take_while(|entry| !trial(&format!("{fault}:when={entry}"))).count();
        assert!(entries >= 4, "{fault} struck only {entries} times");
    }
}

#[track_caller]
fn assert_all_there(handed: &[String], all: &[String], most_repeated: usize) {
    let distinct = BTreeSet::from_iter(handed);
    assert!(distinct.iter().copied().eq(all), "{} of {} are left", distinct.len(), all.len());
    assert!(handed.len() - all.len() <= most_repeated, "{} came twice", handed.len() - all.len());
}

fn interrupt_purges(faults: &[&str], is_finished: bool) {
    let all = bodies(0..300, 10);
    on_each(|kind| {
        at_each_entry(faults, |fault| {
            let (backlog, console) = Backlog::new(kind, &all);
            let has_ended = console.strike("purge HERE", fault);
            if is_finished && console.operations().iter().all(|operation| operation["status"] != "done") {
                assert_eq!(console.execute("purge HERE")["status"], "done");
            }
            for operation in
                console.operations().iter().filter(|one| one["stage"] == "moving" && !one["captured"].is_null())
            {
                console.execute(&format!("restore {}", operation["operation"]));
            }
            // On a queue it is at most the batch in hand. A stream is trimmed at once, or not at all.
            let most_repeated = match kind {
                "nats" | "redis" if is_finished => 0,
                "nats" | "redis" => 300,
                _ => 156,
            };
            assert_all_there(&backlog.drain(), &all, most_repeated);
            has_ended
        });
    });
}

fn interrupt_restores(faults: &[&str]) {
    let all = bodies(0..120, 50_000);
    on_each(|kind| {
        at_each_entry(faults, |fault| {
            let (backlog, console) = Backlog::new(kind, &all);
            console.execute("purge HERE");
            let has_ended = console.strike("restore", fault);
            if console
                .operations()
                .iter()
                .all(|operation| operation["kind"] == "purge" || operation["status"] != "done")
            {
                console.execute("restore");
            }
            assert_all_there(&backlog.drain(), &all, (5 << 20) / 50_000);
            has_ended
        });
    });
}

#[test]
fn what_a_killed_purge_removed_can_be_restored() {
    interrupt_purges(&FAULTS[..1], false);
}

#[test]
fn a_killed_purge_is_finished_by_running_it_again() {
    interrupt_purges(&FAULTS[1..2], true);
}

#[test]
fn a_killed_restore_is_finished_by_running_it_again() {
    interrupt_restores(&FAULTS[..1]);
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn nothing_is_lost_to_any_fault_at_any_entry() {
    interrupt_purges(&FAULTS, false);
    interrupt_purges(&FAULTS, true);
    interrupt_restores(&FAULTS);
}
