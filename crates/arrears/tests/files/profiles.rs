//! Saving and merging.

use serde_json::json;

use crate::harness::{Event, FIELDS, Folder, csv, events, finding};

fn saved(first: &[Event], second: &[Event]) -> Folder {
    let folder = Folder::new();
    for (name, events) in [("a", first), ("b", second)] {
        folder.write(&format!("{name}.csv"), csv(events));
        folder.text(&format!("disorder {name}.csv {FIELDS} --save {name}"));
    }
    folder
}

#[test]
fn disjoint_partitions_merge_into_the_figures_of_one_pass() {
    let (first, second): (Vec<_>, Vec<_>) = events(900).into_iter().partition(|event| event.part == 0);
    let folder = saved(&first, &second);
    let mut one_pass = folder.json(&format!("disorder a.csv b.csv {FIELDS}"));
    one_pass.as_object_mut().unwrap().remove("merged").unwrap();
    assert_eq!(folder.json("merge a b --save both"), one_pass);
    assert_eq!(folder.json("merge both"), one_pass);
}

#[test]
fn consecutive_stretches_merge_with_a_word_on_their_seam() {
    let events = events(900);
    let result = saved(&events[..400], &events[400..]).json("merge b a");
    assert_eq!((&result["records"], &result["merged"]["count"]), (&json!(900), &json!(900)));
    assert!(!finding(&result, "fronts_restarted").unwrap().contains("count twice"));
}

#[test]
fn profiles_that_were_measured_differently_are_refused() {
    let folder = saved(&events(9), &events(9));
    for (flags, difference) in [
        (format!("{FIELDS} --tz Asia/Tokyo"), "--tz"),
        (format!("{FIELDS} --order file"), "--order"),
        (format!("{FIELDS} --by part"), "--by"),
        (FIELDS.replace("--partition part", ""), "--partition"),
    ] {
        folder.text(&format!("disorder b.csv {flags} --save b"));
        folder.refuses("merge a b --save both", &[difference, "measured differently"]);
    }
    assert!(!folder.path("both").exists());
}

#[test]
fn damaged_foreign_and_newer_profiles_are_refused() {
    let folder = saved(&events(9), &events(9));
    let profile = String::from_utf8(folder.read("a")).unwrap();
    for (content, words) in [
        (&profile[..profile.len() / 2], "not a whole profile"),
        (&profile.replacen("\"count\":9", "\"count\":99", 1), "not a whole profile"),
        ("at,part\n", "not a whole profile"),
        (r#"{"format":"arrears-profile","version":2,"profile":7}"#, "Upgrade"),
    ] {
        folder.write("other", content);
        folder.refuses("merge a other", &["other", words]);
    }
}

#[test]
fn saving_loses_nothing_and_keeps_no_payload() {
    let folder = Folder::with("input", csv(&events(200)) + "secret,,,\n");
    folder.refuses(&format!("disorder input {FIELDS} --save ./input"), &["overwritten"]);
    folder.text(&format!("disorder input {FIELDS} --save profile"));
    let before = folder.read("profile");
    assert!(!String::from_utf8_lossy(&before).contains("secret"));
    folder.refuses("disorder input --event-time nothing --save profile", &["nothing"]);
    assert_eq!(folder.read("profile"), before);
}

#[test]
fn a_version_1_profile_still_opens() {
    let result = Folder::with("old", include_bytes!("version-1.profile")).json("merge old");
    let figures = ["/records", "/disorder/out_of_order", "/disorder/max_ms", "/by/network/4g/count", "/transit/max_ms"];
    assert_eq!(json!(figures.map(|figure| result.pointer(figure))), json!([6, 2, 9000, 2, 10_000]));
}
