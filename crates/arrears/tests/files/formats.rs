//! One stream gives one result, whatever holds it.

use serde_json::{Value, json};

use crate::harness::{FIELDS, Folder, assert_disorder, csv, events, json_lines, lines, object, project, succeeded};

/// With `flat/` and `nested/` folders of the same events.
pub fn binary_formats() -> Folder {
    let folder = Folder::with("events.jsonl", json_lines(&events(2000)));
    folder.python("write_formats.py");
    folder
}

pub fn files_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = std::fs::read_dir(folder.path(name)).unwrap();
    entries.map(|entry| format!("{name}/{}", entry.unwrap().file_name().display())).collect()
}

#[test]
fn every_format_and_codec_gives_the_same_result_from_a_file_or_a_pipe() {
    let folder = binary_formats();
    let expected = folder.json(&format!("disorder events.jsonl {FIELDS}"));
    assert_disorder(&expected, &events(2000), "events.jsonl");
    assert_eq!(files_in(&folder, "flat").len(), 23);
    for file in files_in(&folder, "flat") {
        assert_eq!(folder.json(&format!("disorder {file} {FIELDS}")), expected, "{file}");
        let piped = succeeded(folder.pipe(&format!("disorder - {FIELDS} --json"), &folder.read(&file)));
        assert_eq!(serde_json::from_str::<Value>(&piped).unwrap(), expected, "{file} on stdin");
    }
    assert_eq!(files_in(&folder, "nested").len(), 3);
    for file in files_in(&folder, "nested") {
        let fields =
            "--event-time Body.At --receipt-time payload.received --partition body.source.part --by headers.network";
        let found = folder.json(&format!("disorder {file} {fields}"));
        let wanted = (&expected["transit"], &expected["by"]["partition"], &expected["by"]["network"], &json!(1));
        assert_eq!(
            (&found["transit"], &found["by"]["partition"], &found["by"]["headers.network"], &found["skipped"]),
            wanted,
            "{file}"
        );
    }
}

#[test]
fn a_binary_file_that_is_cut_short_is_refused_and_a_damaged_one_never_panics() {
    let folder = binary_formats();
    for file in files_in(&folder, "flat") {
        let mut bytes = folder.read(&file);
        for length in [bytes.len() - 3, bytes.len() / 2 + 1, 30] {
            folder.write("cut", &bytes[..length]);
            folder.refuses(&format!("disorder cut {FIELDS}"), &["cut"]);
        }
        for at in [bytes.len() / 3, bytes.len() - 200, 40] {
            bytes[at] ^= 0x5a;
            folder.write("damaged", &bytes);
            let output = folder.pipe(&format!("disorder damaged {FIELDS}"), b"");
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(matches!(output.status.code(), Some(0 | 2)) && !message.contains("panicked"), "{file}: {message}");
        }
    }
}

#[test]
fn large_texts_give_the_same_result_on_any_number_of_threads() {
    let events = events(12_000);
    let note = "\"5\"\" of\n2026-01-01T00:00:00Z,2026-01-01T00:00:00Z,9,fake\n\"";
    let multiline = lines(&events, |event| {
        format!("{},{},{},{},{note},7\" pipe", event.at, event.received, event.part, event.network)
    });
    let objects: Vec<_> = events
        .iter()
        .map(object)
        .map(|mut object| {
            object["note"] = json!(["}\"{\\", {"at": 0}]);
            object
        })
        .collect();
    let folder = Folder::with("plain.csv", csv(&events));
    let expected = folder.json(&format!("disorder plain.csv {FIELDS}"));
    assert_disorder(&expected, &events, "plain.csv");
    for (name, text) in [
        ("multiline.csv", format!("at,received,part,network,note,size\n{multiline}")),
        ("lines.jsonl", json_lines(&events)),
        ("array.json", json!(objects).to_string()),
        ("pretty.json", format!("{:#}", json!(objects))),
        ("joined.json", objects.iter().map(Value::to_string).collect()),
    ] {
        folder.write(name, text);
        for threads in [1, 5] {
            assert_eq!(folder.json(&format!("disorder {name} {FIELDS} --threads {threads}")), expected, "{name}");
        }
    }
}

#[test]
fn fronts_carry_across_files_in_natural_order_and_folders_are_fields() {
    let (events, folder) = (events(1200), Folder::with("lake/_SUCCESS", ""));
    folder.write("lake/README.md", "# Events");
    for (number, part) in events.chunks(100).enumerate() {
        folder.write(
            &format!("lake/batch={number}/region=north%20sea/data"),
            if number % 2 == 0 { csv(part) } else { json_lines(part) },
        );
    }
    for source in ["lake", "lake/*/*/data", "lake/batch=1* lake"] {
        let result = folder.json(&format!("disorder {source} --event-time at --partition part --by region --by batch"));
        assert_disorder(&result, &events, source);
        assert_eq!(
            (&result["by"]["region"]["north sea"]["count"], &result["by"]["batch"]["11"]["count"]),
            (&json!(1200), &json!(100))
        );
    }
}

#[test]
fn the_readme_example_shows_what_the_readme_says() {
    let readme = std::fs::read_to_string(project().join("README.md")).unwrap();
    let command =
        readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- disorder examples/")).unwrap();
    let shown = Folder::with("events.csv", std::fs::read(project().join("examples/events.csv")).unwrap())
        .text(&format!("disorder {command}"));
    let quoted = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(quoted.lines().count() > 5);
    quoted.lines().for_each(|line| assert!(shown.lines().any(|shown| shown == line), "{line}\n{shown}"));
}

#[test]
fn records_whose_keys_are_data_are_read_and_still_checked() {
    let events = events(6000);
    let mut text = lines(&events, |event| {
        let id = event.received.as_second();
        format!(r#"{{"cart":{{"item-{id}":[{{"at":1}}, {{}}],"part":9}},"body":{}}}"#, object(event))
    });
    text += &text.lines().last().unwrap().replace("{}]", "{},]");
    text += &"\n".repeat(100);
    let found = Folder::with("f", text).json("disorder f --event-time body.at --partition body.part --threads 1");
    assert_disorder(&found, &events, "ids as keys");
    assert_eq!(found["skipped"], 1);
}
