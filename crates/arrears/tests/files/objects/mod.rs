//! Sources in an object store.

mod store;

use std::process::Command;

use crate::formats::{binary_formats, files_in};
use crate::harness::{FIELDS, Folder, assert_disorder, csv, events, json_lines, project, succeeded};
use store::{SECRET, Store, free_ports};

fn connected() -> (Store, Folder) {
    let (store, mut folder) = (Store::start(), Folder::new());
    store.connect(&mut folder);
    (store, folder)
}

#[test]
fn an_object_in_any_format_gives_what_the_file_gives() {
    let (store, mut folder) = (Store::start(), binary_formats());
    store.connect(&mut folder);
    folder.write("flat/large.csv", csv(&events(100_000)));
    folder.write("flat/odd name+%41 ü[1].jsonl", json_lines(&events(10)));
    for file in files_in(&folder, "flat") {
        store.put(&file, folder.read(&file));
        let file = file.replace(' ', "~");
        let [remote, local] = ["s3://lake/", ""].map(|place| folder.json(&format!("disorder {place}{file} {FIELDS}")));
        assert_eq!(remote, local, "{file}");
    }
    let wait = |place| folder.json(&format!("wait {place}flat/large.csv {FIELDS} --wait 5s"));
    assert_eq!(wait("S3A://lake/"), wait(""));
}

#[test]
fn a_prefix_or_a_glob_takes_what_a_folder_would() {
    let (store, folder) = connected();
    let stream = events(1200);
    // More than one page of a listing, and in natural order only.
    for (index, event) in stream.chunks(1).enumerate() {
        store.put(&format!("events/day={}/part-{index}.csv", 9 + index / 600), csv(event));
    }
    let stray = csv(&events(5));
    for key in
        ["events/_temporary/0/part-0.csv", "events/day=9/.part-0.csv.crc", "events/README.md", "events-old/a.csv"]
    {
        store.put(key, stray.as_str());
    }
    store.put("events/day=9/_SUCCESS", "");
    let taken = |source: &str| folder.json(&format!("disorder s3://lake/{source} {FIELDS} --order file --by day"));
    for source in ["events", "events/", "events/day=*", "events/*=*/*.csv", "events/day=9 s3://lake/events/d*"] {
        assert_disorder(&taken(source), &stream, source);
    }
    assert_disorder(&taken("events/day=1?/*"), &stream[600..], "one day");
    assert_eq!(taken("events")["by"]["day"]["10"]["count"], 600);

    folder.refuses("disorder s3://lake/even", &["s3://lake/even: there is no such object or folder"]);
    folder.refuses("disorder s3://lake/events/*.csv", &["no file matches"]);
    for (table, marker) in [("delta", "_delta_log/0.json"), ("iceberg", "metadata/v1.metadata.json")] {
        store.put(&format!("{table}/{marker}"), "{}");
        store.put(&format!("{table}/data/a.csv"), stray.as_str());
        folder.refuses(&format!("disorder s3://lake/{table}"), &[&format!("s3://lake/{table} is a Delta, Hudi or")]);
    }
}

#[test]
fn the_example_of_the_manual_runs() {
    let (store, folder) = connected();
    store.put("events/day=2026-03-25/a.csv", std::fs::read(project().join("examples/events.csv")).unwrap());
    let page = std::fs::read_to_string(project().join("docs/sources.md")).unwrap();
    let example = page.lines().find_map(|line| line.strip_prefix("arrears ")).unwrap().replace('\'', "");
    assert_eq!(folder.json(&example)["by"]["day"]["2026-03-25"]["count"], 3000);
}

const ADD_PAYLOADS: &str = "
import random, pyarrow.csv, pyarrow.parquet
table, noise = pyarrow.csv.read_csv('events.csv'), random.Random(1)
table = table.add_column(2, 'payload', [[noise.randbytes(400) for _ in range(len(table))]])
pyarrow.parquet.write_table(table, 'wide.parquet', row_group_size=25_000)";

#[test]
fn only_the_named_parquet_columns_are_fetched() {
    let (store, folder) = connected();
    folder.write("events.csv", csv(&events(100_000)));
    let mut python = Command::new(project().join("scripts/python"));
    succeeded(python.args(["-c", ADD_PAYLOADS]).current_dir(folder.path("")).output().unwrap());
    let wide = folder.read("wide.parquet");
    store.put("wide.parquet", wide.as_slice());

    assert_disorder(&folder.json(&format!("disorder s3://lake/wide.parquet {FIELDS}")), &events(100_000), "wide");
    let sent = store.sent();
    assert!((1_000_000..wide.len() as u64 / 10).contains(&sent), "{sent} of {} bytes", wide.len());

    store.put("cut.parquet", &wide[..wide.len() / 2]);
    folder.refuses(&format!("disorder s3://lake/cut.parquet {FIELDS}"), &["s3://lake/cut.parquet", "truncated"]);

    let (writer, other) = (store.writer.clone(), csv(&events(20_001)));
    store.put("replaced.csv", csv(&events(20_000)));
    store.after(100_000, move || writer.put("replaced.csv", other).unwrap());
    folder.refuses(&format!("disorder s3://lake/replaced.csv {FIELDS}"), &["replaced while it was being read"]);
}

#[test]
fn a_failure_names_its_cause_and_no_secret() {
    let (store, mut folder) = connected();
    store.put("day/a.csv", csv(&events(10)));
    folder.refuses("disorder s3://pond/a.csv", &["s3://pond/a.csv: there is no such bucket"]);
    let inline = folder.pipe(&format!("disorder s3://reader:{SECRET}@lake/day/a.csv"), b"");
    let message = String::from_utf8(inline.stderr).unwrap();
    assert!(message.contains("Keys go in AWS_ACCESS_KEY_ID") && !message.contains(SECRET), "{message}");

    folder.set("AWS_ENDPOINT_URL", format!("https://127.0.0.1:{}", store.tls_port));
    folder.refuses("disorder s3://lake/day/a.csv", &["cannot read from the store", "certificate"]);
    folder.set("AWS_CA_BUNDLE", store.data.path("server.pem").to_str().unwrap());
    folder.set("AWS_ACCESS_KEY_ID", "getter");
    assert_eq!(folder.json(&format!("disorder s3://lake/day/a.csv {FIELDS}"))["records"], 10);
    folder.refuses("disorder s3://lake/day", &["access is denied", "s3:ListBucket"]);
    folder.set("AWS_SECRET_ACCESS_KEY", "mistyped");
    folder.refuses("disorder s3://lake/day/a.csv", &["AWS_SECRET_ACCESS_KEY is not the secret"]);
    folder.set("AWS_ACCESS_KEY_ID", "stranger");
    folder.refuses("disorder s3://lake/day/a.csv", &["does not know this AWS_ACCESS_KEY_ID"]);

    let [closed] = free_ports();
    folder.set("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{closed}"));
    folder.refuses("disorder s3://lake/day/a.csv", &["cannot read from the store", "refused"]);
    folder.set("AWS_ENDPOINT_URL", format!("127.0.0.1:{closed}"));
    folder.refuses("disorder s3://lake/day/a.csv", &["AWS_ENDPOINT_URL must be"]);

    let mut keyless = Folder::new();
    keyless.set("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{closed}"));
    keyless.set("AWS_METADATA_ENDPOINT", format!("http://127.0.0.1:{closed}"));
    keyless.refuses("disorder s3://lake/day/a.csv", &["found no AWS credentials"]);
}
