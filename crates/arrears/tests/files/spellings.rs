//! Files as people really save them, and fields as people really name them.

use serde_json::json;

use crate::harness::{FIELDS, Folder, assert_disorder, csv, events, finding, json_lines, lines, object};

#[test]
fn a_saved_spreadsheet_reads_like_a_clean_file() {
    let clean = csv(&events(200));
    let (header, rows) = clean.split_once('\n').unwrap();
    let utf16: Vec<_> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = Folder::with("clean.csv", &clean);
    let expected = folder.json(&format!("disorder clean.csv {FIELDS}"));
    for (what, saved) in [
        ("semicolons and CRLF", clean.replace(',', ";").replace('\n', "\r\n").into_bytes()),
        ("carriage returns", clean.replace('\n', "\r").into()),
        ("titles", format!("\u{feff}sep=,\nEvents, at a glance,,\n,,,\n\n{clean}").into()),
        ("another case", format!(" AT , Received,PART,Network\n{rows}").into()),
        ("padding", clean.replace(',', " , ").into()),
        (
            "quotes",
            clean.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect::<String>().into(),
        ),
        ("empty rows", clean.replace('\n', "\n,,,\n\n").into()),
        ("trailing delimiters", format!("{header}\n{}", rows.replace('\n', ",,\n")).into()),
        ("unnamed columns", format!("{header}\n{}", rows.replace('\n', ",1,2,3\n")).into()),
        ("a repeated header", format!("{clean}{header}\n").into()),
        ("no last newline", clean.trim_end().into()),
        ("UTF-16", utf16),
    ] {
        folder.write("saved.csv", saved);
        assert_eq!(folder.json(&format!("disorder saved.csv {FIELDS}")), expected, "{what}");
    }
}

#[test]
fn a_later_date_settles_day_or_month_and_otherwise_the_user_must() {
    let mut events = events(30_000);
    events.iter_mut().for_each(|event| event.at -= jiff::SignedDuration::from_hours(13 * 24 - 6));
    let spelled = |events| {
        "at,part\n".to_owned()
            + &lines(events, |event| format!("{},{}", event.at.strftime("%d/%m/%Y %H:%M:%S"), event.part))
    };
    let folder = Folder::with("reaches-the-13th.csv", spelled(&events));
    assert_disorder(&folder.json("disorder reaches-the-13th.csv --partition part"), &events, "settled");

    folder.write("12th.csv", spelled(&events[..100]));
    folder.refuses("disorder 12th.csv --event-time at", &["12th.csv, line 2", "`12/03/2026 1", "--time-format"]);
    assert_disorder(
        &folder.json("disorder 12th.csv --partition part --time-format %d/%m/%Y~%H:%M:%S"),
        &events[..100],
        "told",
    );
}

#[test]
fn a_zone_mismatch_is_found_and_tz_mends_it() {
    let line = |event: &crate::harness::Event| {
        format!("{},{}", event.at.in_tz("Asia/Tokyo").unwrap().datetime(), event.received)
    };
    let folder = Folder::with("local.csv", "at,received\n".to_owned() + &lines(&events(200), line));
    let as_utc = folder.json("disorder local.csv");
    assert!(finding(&as_utc, "zone_mismatch").unwrap().contains("+09:00"));
    assert_eq!(as_utc["transit"]["ahead"], 200);
    let mended = folder.json("disorder local.csv --tz Asia/Tokyo");
    assert_eq!(
        (finding(&mended, "zone_mismatch"), &mended["transit"]["ahead"], &mended["by"]["hour"]["21"]["count"]),
        (None, &json!(0), &json!(200))
    );
}

#[test]
fn a_name_is_literal_before_it_is_loose_or_a_path() {
    let events = events(50);
    let line = |event: &crate::harness::Event| {
        json!({"A.B": 1, "a": {"b": 2}, "a.b": event.at, "p": json!({"q": [event.part]}).to_string()}).to_string()
    };
    assert_disorder(
        &Folder::with("f", lines(&events, line)).json("disorder f --event-time a.b --partition P.q.0"),
        &events,
        "paths",
    );
}

#[test]
fn obvious_fields_are_used_and_doubtful_ones_are_listed() {
    let folder = Folder::with("obvious.jsonl", json_lines(&events(50)));
    assert_eq!(
        folder.json("disorder obvious.jsonl")["fields"],
        json!({"event_time": "at", "receipt_time": "received", "partition": null})
    );
    assert!(
        String::from_utf8_lossy(&folder.pipe("disorder obvious.jsonl", b"").stderr)
            .contains("--event-time at --receipt-time received")
    );
    assert!(folder.json("disorder obvious.jsonl --event-time at").get("transit").is_none());

    folder.write(
        "kcat.jsonl",
        lines(&events(50), |event| {
            json!({"ts": event.received.as_millisecond(), "payload": json!({"at": event.at}).to_string()}).to_string()
        }),
    );
    folder.refuses("disorder kcat.jsonl", &["payload.at", "arrears disorder kcat.jsonl --event-time ts"]);
}

#[test]
fn missing_values_are_none_and_records_without_a_time_are_counted() {
    let mut bare = object(&events(1)[0]);
    (bare["network"], bare["part"]) = (json!(null), json!(""));
    let text = format!("{}{bare}\n{}", "{\"kind\":\"heartbeat\"}\n".repeat(20_000), json_lines(&events(10)));
    let result = Folder::with("f", text).json(&format!("disorder f {FIELDS}"));
    assert_eq!((&result["records"], &result["skipped"]), (&json!(11), &json!(20_000)));
    assert_eq!(
        (&result["by"]["network"]["(none)"]["count"], &result["by"]["partition"]["(none)"]["count"]),
        (&json!(1), &json!(1))
    );
    assert!(finding(&result, "many_skipped").is_some() && finding(&result, "few_records").is_some());
}

#[test]
fn values_past_the_limit_go_to_an_overflow_that_no_value_can_be_taken_for() {
    let ids = lines(&events(10_500), |event| format!("{},{},1", event.at, event.received));
    let result = Folder::with("f", format!("at,id,hour\n2026-03-25T11:00:00Z,(overflow),1\n{ids}"))
        .json("disorder f --event-time at --by id --by hour");
    let by_id = &result["by"]["id"];
    assert_eq!((&by_id["(overflow)"]["count"], &by_id["((overflow))"]["count"]), (&json!(1), &json!(501)));
    assert_eq!(
        (&result["by"]["hour (field)"]["1"]["count"], &result["by"]["hour"]["12"]["count"].is_u64()),
        (&json!(10_501), &true)
    );
    assert!(finding(&result, "breakdown_overflow").is_some());
}

#[test]
fn what_python_writes_for_missing_numbers_costs_no_record_and_splits_no_partition() {
    let events = events(200);
    let text = json_lines(&events).replacen(r#""part":1,"#, r#""part":1.0,"ratio":NaN,"low":-Infinity,"#, 20);
    assert_disorder(&Folder::with("f", text).json(&format!("disorder f {FIELDS}")), &events, "NaN");
}

#[test]
fn a_decimal_comma_in_a_lone_column_is_no_delimiter() {
    let result = Folder::with("f", "at\n1774439995,75\n1774439995,25\n").json("disorder f --event-time at");
    assert_eq!(result["disorder"]["max_ms"], 500);
}

#[test]
fn values_cannot_drive_the_terminal() {
    let shown =
        Folder::with("f", csv(&events(200)).replace("wifi", "\u{1b}[2Jwifi")).text(&format!("disorder f {FIELDS}"));
    assert!(shown.contains(r"\u{1b}[2Jwifi") && !shown.contains('\u{1b}'), "{shown}");
}
