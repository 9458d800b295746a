//! `arrears wait`.

use serde_json::{Value, json};

use crate::harness::{Event, FIELDS, Folder, csv, events, finding};

fn folder() -> Folder {
    Folder::with("a.csv", csv(&events(2000)))
}

/// Text without its line breaks.
fn flowing(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_window_that_ends_on_the_watermark_has_closed() {
    let folder = Folder::with("a.csv", "at,n\n1774440010000,0\n1774440007500,1\n1774440009999,2\n1774440010000,3\n");
    let result = folder.json("wait a.csv --event-time at --window 1s --wait 0s --wait 2s --wait 2001ms --wait 2500ms");
    let counts: Vec<_> =
        result["waits"].as_array().unwrap().iter().map(|wait| [&wait["late"], &wait["dropped"]]).collect();
    assert_eq!(json!(counts), json!([[2, 2], [1, 1], [1, 0], [0, 0]]));
}

#[test]
fn unasked_it_shows_the_curve_and_recommends_nothing() {
    let result = folder().json(&format!("wait a.csv {FIELDS} --engine kafka-streams"));
    assert_eq!((&result["waits"], result.get("budget"), result.get("max_loss")), (&json!([]), None, None));
    assert_eq!(result["curve"][0].get("dropped"), None);
    assert_eq!(
        result["curve"][0]["late"],
        folder().json(&format!("disorder a.csv {FIELDS}"))["disorder"]["out_of_order"]
    );
    let text = flowing(&folder().text(&format!("wait a.csv {FIELDS} --engine kafka-streams")));
    assert!(text.contains("None of this tells whether a job is behind") && text.contains("99.9%"), "{text}");
    assert!(!text.contains("ofSizeAndGrace"), "{text}");
}

#[test]
fn the_wait_for_a_loss_meets_it_when_priced_again() {
    let price = |flags: &str| folder().json(&format!("wait a.csv {FIELDS} --engine flink --window 5s {flags}"));
    let answer = price("--max-loss 1%")["max_loss"].clone();
    let again = price(&format!("--budget {}ms", answer["wait_ms"]))["budget"].clone();
    assert!((1..=20).contains(&again["dropped"].as_u64().unwrap()), "{again}");
    assert_eq!((&again["dropped"], &again["by"]), (&answer["dropped"], &answer["by"]));
    let by_network = again["by"]["network"].as_array().unwrap().iter().map(|miss| miss["dropped"].as_u64().unwrap());
    assert_eq!(again["dropped"], by_network.sum::<u64>());
}

#[test]
fn each_engine_has_its_setting_and_its_say() {
    for (flags, words) in [
        (
            "flink --idle-timeout 1m",
            "forBoundedOutOfOrderness(Duration.ofSeconds(5)).withIdleness(Duration.ofMinutes(1))",
        ),
        ("flink", "WATERMARK FOR `at` AS `at` - INTERVAL '5.001' SECOND"),
        ("flink", "most often the one furthest back"),
        ("flink", "needs a separate mechanism"),
        ("spark --trigger 2s", r#".withWatermark("at", "5 seconds")"#),
        ("spark --trigger 2s", "spread below the 2 s trigger interval cannot be acted on"),
        ("kafka-streams", "TimeWindows.ofSizeAndGrace(Duration.ofMillis(1500), Duration.ofSeconds(5))"),
        ("bounded", "costs a sort, not a wait"),
    ] {
        let text = flowing(&folder().text(&format!("wait a.csv {FIELDS} --window 1.5s --wait 5s --engine {flags}")));
        assert!(text.contains(words), "{flags}: {text}");
    }
}

#[test]
fn without_the_interleaving_flink_gets_a_bound_and_the_others_say_what_is_missing() {
    let mut offsets = [0; 3];
    let line = |event: &Event| {
        offsets[event.part as usize] += 1;
        format!("{},{},{},{}\n", event.at, event.received, event.part, offsets[event.part as usize])
    };
    let lines: String = events(2000).iter().map(line).collect();
    let folder = Folder::with("a.csv", format!("at,received,part,offset\n{lines}"));
    let command = "wait a.csv --event-time at --partition part --window 5s --wait 2s";
    let dropped = |result: &Value| result["waits"][0]["dropped"].as_u64().unwrap();
    let exact = folder.json(&format!("{command} --engine flink --receipt-time received"));
    for order in ["", "--order offset"] {
        let bound = folder.json(&format!("{command} --engine flink {order}"));
        assert_eq!((&bound["basis"], &exact["basis"]), (&json!("at_most"), &json!("exact")));
        assert!(dropped(&bound) == dropped(&folder.json(command)) && dropped(&bound) > dropped(&exact));
    }
    for engine in ["spark --trigger 1s", "flink --idle-timeout 1m"] {
        folder.refuses(&format!("{command} --engine {engine}"), &["--receipt-time"]);
        folder.refuses(&format!("{command} --engine {engine} --receipt-time received --order offset"), &["interleave"]);
    }
}

#[test]
fn a_silent_partition_is_named_instead_of_a_wait() {
    let mut events = events(2000);
    events[1000..].iter_mut().for_each(|event| event.part %= 2);
    let folder = Folder::with("a.csv", csv(&events));
    let command = format!("wait a.csv {FIELDS} --engine flink --max-loss 1%");
    let output = folder.pipe(&format!("{command} --json"), b"");
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("partition 2"));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((result["max_loss"].get("wait_ms"), &result["held"]["by"][0]["partition"]), (None, &json!("2")));
    assert!(folder.json(&format!("{command} --idle-timeout 1m"))["max_loss"]["wait_ms"].is_number());
}

#[test]
fn a_shuffled_file_on_a_pipe_gives_the_same_prices_and_profile() {
    let (folder, mut shuffled) = (folder(), events(2000));
    shuffled.sort_by_key(|event| (event.network, event.at));
    let flags = format!("{FIELDS} --engine flink --idle-timeout 5s --window 5s --budget 3s");
    let piped = folder.pipe(&format!("wait - {flags} --json --save piped"), csv(&shuffled).as_bytes());
    let result = folder.json(&format!("wait a.csv {flags}"));
    let piped: Value = serde_json::from_slice(&piped.stdout).unwrap();
    assert_eq!([&piped["curve"], &piped["budget"]], [&result["curve"], &result["budget"]]);
    assert_eq!(folder.json("merge piped"), folder.json(&format!("disorder a.csv {FIELDS}")));
    assert!(finding(&result, "short_span").is_some());
}

#[test]
fn bad_flags_are_refused() {
    for (flags, words) in [
        ("--engine storm", "kafka-streams"),
        ("--engine spark", "--trigger"),
        ("--trigger 1s", "--engine spark"),
        ("--engine spark --trigger 1s --idle-timeout 1s", "--engine flink"),
        ("--window 0s", "above zero"),
        ("--wait 30", "a number and a unit"),
        ("--wait -5s", "from zero"),
        ("--max-loss 0.1", "0.1%"),
        ("--max-loss -1%", "percentage"),
        ("--max-loss NaN%", "percentage"),
        ("--max-loss 101%", "100%"),
        ("--html a.csv", "overwritten"),
        ("--html same --save ./same", "overwrite"),
    ] {
        folder().refuses(&format!("wait a.csv {FIELDS} {flags}"), &[words]);
    }
}
