//! Arrival order decides everything.

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use serde_json::json;

use crate::harness::{Event, FIELDS, Folder, assert_disorder, csv, events, finding, lines};

fn shuffled(events: &[Event]) -> Vec<Event> {
    let mut shuffled = events.to_vec();
    shuffled.shuffle(&mut SmallRng::seed_from_u64(1));
    shuffled
}

#[test]
fn receipt_order_is_restored_unless_file_order_is_asked_for() {
    let events = events(9000);
    let mut swapped_at_the_end = events.clone();
    swapped_at_the_end.swap(8000, 8999);
    for stored in [shuffled(&events), swapped_at_the_end] {
        let folder = Folder::with("f", csv(&stored));
        let (by_receipt, by_file) =
            (folder.json(&format!("disorder f {FIELDS}")), folder.json(&format!("disorder f {FIELDS} --order file")));
        assert_disorder(&by_receipt, &events, "receipt");
        assert_disorder(&by_file, &stored, "file");
        assert_eq!((&by_receipt["order"], &by_file["order"]), (&json!("receipt"), &json!("file")));
    }
}

#[test]
fn offsets_order_each_partition_but_say_nothing_of_their_interleaving() {
    let events = events(300);
    let position = |event: &Event, among: fn(&Event, &Event) -> bool| {
        events.iter().filter(|other| other.received < event.received && among(event, other)).count()
    };
    let line = |event: &Event| {
        format!(
            "{},{},{},{}",
            event.at,
            event.part,
            position(event, |a, b| a.part == b.part),
            position(event, |_, _| true)
        )
    };
    let folder = Folder::with("f", "at,part,offset,sequence\n".to_owned() + &lines(&shuffled(&events), line));
    for (field, has_merged) in [("offset", false), ("sequence", true)] {
        let result = folder.json(&format!("disorder f --event-time at --partition part --order {field}"));
        assert_disorder(&result, &events, field);
        assert_eq!(result.get("merged").is_some(), has_merged, "{field}");
    }
}

#[test]
fn since_and_until_select_by_receipt() {
    let (events, span) = (events(300), "--since 2026-03-25T12:01:00.5Z --until 2026-03-25~12:03:00.5");
    let folder = Folder::with("f", csv(&events));
    assert_disorder(&folder.json(&format!("disorder f {FIELDS} {span}")), &events[60..180], span);
    folder.refuses(&format!("disorder f --event-time at {span}"), &["--receipt-time"]);
    folder.refuses(&format!("disorder f {FIELDS} --since 2026-04-01"), &["none of its 300 records"]);
}

#[test]
fn a_newest_first_export_is_refused_however_noisy() {
    for count in [8, 200, 20_000] {
        let reversed: Vec<_> = events(count * 20).into_iter().step_by(20).rev().collect();
        Folder::with("f", csv(&reversed))
            .refuses("disorder f --event-time at --partition part", &["newest", "--order"]);
    }
    let noisy: Vec<_> = events(300).into_iter().rev().collect();
    Folder::with("f", csv(&noisy)).refuses("disorder f --event-time at", &["newest"]);
}

#[test]
fn files_that_overlap_on_a_partition_are_refused() {
    let events = events(2000);
    let split = |is_first: fn(&Event) -> bool| {
        let (first, second): (Vec<_>, Vec<_>) = events.iter().copied().partition(is_first);
        let folder = Folder::with("a.csv", csv(&first).replace(",part,", ",partition,"));
        folder.write("b.csv", csv(&second).replace(",part,", ",partition,"));
        folder
    };
    split(|event| event.network == "wifi")
        .refuses("disorder . --event-time at", &["b.csv overlaps", "a.csv", "--order"]);
    let by_partition = split(|event| event.part == 1).json("disorder . --event-time at");
    assert_disorder(&by_partition, &events, "a file for each partition, which is found by its name");
    assert!(by_partition.get("merged").is_none());
}

#[test]
fn many_tiny_consecutive_files_are_not_taken_to_overlap() {
    let (events, folder) = (events(3000), Folder::new());
    events.chunks(6).enumerate().for_each(|(number, part)| folder.write(&format!("{number}.csv"), csv(part)));
    assert_disorder(&folder.json("disorder . --event-time at --partition part"), &events, "tiny files");
}

#[test]
fn an_export_sorted_by_event_time_is_called_out() {
    let mut events = events(200);
    events.sort_by_key(|event| event.at);
    let folder = Folder::with("f", csv(&events));
    assert!(finding(&folder.json("disorder f --event-time at"), "already_sorted").is_some());
    assert!(finding(&folder.json(&format!("disorder f {FIELDS}")), "already_sorted").is_none());
    folder.refuses("disorder f --event-time at --order at", &["erases"]);
}

#[test]
fn a_reader_that_is_hours_behind_gets_the_figures_of_one_that_is_caught_up() {
    let folder = Folder::with("f", csv(&events(500)));
    let [caught_up, behind] = ["2026-03-25 12:08:20Z", "2026-03-25 20:08:20Z"].map(|now| {
        let mut clock = std::process::Command::new("faketime");
        clock.args([now, env!("CARGO_BIN_EXE_arrears")]);
        // An age shows that the clock was really moved.
        let since = if now.contains(" 12:") { "--since 1h" } else { "--since 9h" };
        crate::harness::succeeded(folder.run(clock, &format!("disorder f {FIELDS} {since} --json"), b""))
    });
    assert_disorder(&serde_json::from_str(&behind).unwrap(), &events(500), "behind");
    assert_eq!(behind, caught_up);
}
