//! Bad input gets exit 2, with the file, the position, the value and the way out.

use crate::harness::{FIELDS, Folder, assert_disorder, csv, events, finding, json_lines, succeeded};

fn refused(content: impl AsRef<[u8]>, words: &[&str]) {
    let folder = Folder::with("input", content);
    folder.refuses(&format!("disorder input {FIELDS} --save profile"), &[&["input"], words].concat());
    assert!(!folder.path("profile").exists());
}

#[test]
fn an_unknown_field_lists_those_that_exist() {
    for text in [csv(&events(9)), json_lines(&events(9))] {
        refused(text.replace("received", "stored"), &["`received` for --receipt-time", "at, stored, part, network"]);
        refused(text.replace("network", "link"), &["`network` for --by", "link"]);
    }
}

#[test]
fn a_file_with_nothing_to_measure_is_refused() {
    for content in ["", "\n\n", "at,received,part,network\n", "[]"] {
        refused(content, &["empty"]);
    }
    refused("at,received,part,network\n,NULL,1,wifi\n", &["none of its 1 record has"]);
    refused([0, 1, 2, 3].repeat(99), &["not CSV"]);
    Folder::new().refuses("disorder missing.csv", &["missing.csv"]);
    Folder::new().refuses("disorder *.csv", &["no file matches"]);
}

#[test]
fn a_truncated_text_is_refused() {
    let (csv, lines) = (csv(&events(500)), json_lines(&events(500)));
    let array = format!("[{}]", lines.trim_end().replace('\n', ",\n"));
    refused(&csv[..csv.trim_end().rfind('\n').unwrap() + 30], &["line 501", "truncated"]);
    refused(format!("{csv}\"never closed\n"), &["line 502", "truncated"]);
    refused(&lines[..lines.len() - 9], &["line 500", "truncated"]);
    refused(&array[..array.len() - 9], &["line 500", "truncated"]);
    refused(&array[..array.len() - 1], &["truncated"]);
    refused(
        format!(
            "part,network,at,received\n{}0,wifi,1774439995000,17744399",
            "0,wifi,1774439995000,1774439995000\n".repeat(9)
        ),
        &["truncated"],
    );
}

#[test]
fn unreadable_records_are_skipped_with_their_position_up_to_one_percent() {
    let events = events(9900);
    for (text, bad, position) in [
        (csv(&events), "soon,2026-03-25T12:00:00Z,0,wifi\n", "line 9902"),
        (json_lines(&events), "{\"at\": soon\n", "line 9901"),
    ] {
        let result = Folder::with("input", text.clone() + &bad.repeat(100)).json(&format!("disorder input {FIELDS}"));
        assert_disorder(&result, &events, bad);
        assert!(
            result["skipped"] == 100 && finding(&result, "unreadable").unwrap().contains(position),
            "{}",
            result["findings"]
        );
        refused(text + &bad.repeat(101), &["101 of 10,001", position, "soon"]);
    }
}

#[test]
fn rows_whose_columns_have_shifted_are_not_read() {
    refused(csv(&events(100)).replace("wifi", "wifi, home"), &["5 cells", "quote"]);
    refused(csv(&events(100)).replace("Z,", ",000Z,"), &["6 cells", "quote"]);
}

#[test]
fn records_past_a_limit_are_refused() {
    let (start, huge) = (json_lines(&events(3)), "x".repeat(17 << 20));
    refused(format!("{start}{{\"a\":\"{huge}\"}}\n"), &["line 4", "16 MB"]);
    refused(format!("{}{huge}\n", csv(&events(30))), &["line 32", "16 MB"]);
    refused(format!("{start}{{\"a\":{}1{}}}\n", "[".repeat(100_000), "]".repeat(100_000)), &["line 4", "128 levels"]);
    refused(start.replace("\"network\":\"", &format!("\"network\":\"{}", &huge[..5000])), &["line 1", "4 KB"]);
}

#[test]
fn records_within_the_limits_are_read() {
    let wide = format!("{{\"pad\":\"{}\",\"deep\":{}1{},", "x".repeat(3 << 20), "[".repeat(120), "]".repeat(120));
    let folder = Folder::with("input", json_lines(&events(3)).replacen('{', &wide, 1));
    assert_disorder(&folder.json(&format!("disorder input {FIELDS}")), &events(3), "large");
}

#[test]
fn a_table_that_also_holds_replaced_files_is_refused() {
    for marker in ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v2.metadata.json"] {
        let folder = Folder::with("lake/orders/data/a.csv", csv(&events(10)));
        folder.write(&format!("lake/orders/{marker}"), "{}");
        folder.refuses("disorder lake", &["lake/orders is a Delta, Hudi or Iceberg table"]);
        assert_eq!(folder.json(&format!("disorder lake/orders/data/*.csv {FIELDS}"))["records"], 10);
    }
}

#[test]
fn what_unpacks_to_more_than_memory_is_refused_or_streamed() {
    let folder = Folder::new();
    folder.python("write_bombs.py");
    for entry in std::fs::read_dir(folder.path("")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name != "large-rows.parquet" {
            let output = folder.capped(&format!("disorder {name} --event-time at --partition part"));
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.code() == Some(2) && message.contains("limit of"), "{name}: {message}");
        }
    }
    let streamed = succeeded(folder.capped("disorder large-rows.parquet --event-time payload.at --threads 2"));
    assert!(streamed.starts_with("1,000 records"), "{streamed}");
}
