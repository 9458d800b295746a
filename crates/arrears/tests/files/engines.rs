//! The models against the engines' own classes, which tests/engines/Engines.java drives.

use std::process::Command;
use std::sync::LazyLock;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::harness::{Folder, project, succeeded};

const FIELDS: &str = "--event-time event --receipt-time receipt --partition partition";

static CLASS_PATH: LazyLock<String> =
    LazyLock::new(|| succeeded(Command::new(project().join("scripts/setup")).arg("class-path").output().unwrap()));

/// One reply for each case.
fn ask_engines(folder: &Folder, cases: &[String]) -> Vec<String> {
    folder.write("cases", cases.join("\n"));
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp", &CLASS_PATH])
        .arg(project().join("crates/arrears/tests/engines/Engines.java"));
    java.current_dir(folder.path("")).stdin(std::fs::File::open(folder.path("cases")).unwrap());
    let replies: Vec<_> = succeeded(java.output().unwrap()).lines().map(String::from).collect();
    assert_eq!(replies.len(), cases.len());
    replies
}

/// Times on a 10 ms grid, so that ties and window edges are common. Partition 0 starts late, 1 falls silent, 2 comes
/// and goes, and now and then all are silent.
fn stream(seed: u64) -> String {
    let mut random = SmallRng::seed_from_u64(seed);
    let (starts, stops) = (random.random_range(0..150), random.random_range(300..600));
    let mut receipt = 1_774_440_000_000_i64;
    let line = |index: usize| {
        receipt += 10 * if random.random_bool(0.01) { random.random_range(0..150) } else { random.random_range(0..3) };
        let delay = 10 * if random.random_bool(0.2) { random.random_range(0..200) } else { random.random_range(0..10) };
        let partition = match random.random_range(0..4) {
            0 if index >= starts => 0,
            1 if index < stops => 1,
            2 if index % 140 < 70 => 2,
            _ => 3,
        };
        format!("{},{receipt},{partition}\n", receipt - delay)
    };
    "event,receipt,partition\n".to_owned() + &(0..600).map(line).collect::<String>()
}

#[test]
fn kafka_streams_drops_what_the_model_drops() {
    let (folder, mut cases, mut ours) = (Folder::new(), Vec::new(), Vec::new());
    for seed in 0..6 {
        folder.write(&format!("{seed}.csv"), stream(seed));
        for (window, grace) in [(100, 0), (100, 50), (250, 10), (1000, 500)] {
            let flags = format!("--engine kafka-streams --window {window}ms --wait {grace}ms");
            ours.push(folder.json(&format!("wait {seed}.csv {FIELDS} {flags}"))["waits"][0]["dropped"].to_string());
            cases.push(format!("kafka-streams\t{seed}.csv\t{window}\t{grace}"));
        }
    }
    assert_eq!(ours, ask_engines(&folder, &cases));
    assert!(ours.iter().all(|dropped| dropped != "0"));
}

#[test]
fn flink_drops_what_the_model_drops_with_and_without_idleness() {
    let (folder, mut cases, mut ours) = (Folder::new(), Vec::new(), Vec::new());
    for seed in 0..10 {
        folder.write(&format!("{seed}.csv"), stream(seed));
        for idle_timeout in [0, 30, 200, 1000] {
            let idleness = if idle_timeout > 0 { format!("--idle-timeout {idle_timeout}ms") } else { String::new() };
            let flags = format!("--engine flink --window 100ms --wait 0ms --wait 250ms {idleness}");
            for point in folder.json(&format!("wait {seed}.csv {FIELDS} {flags}"))["waits"].as_array().unwrap() {
                ours.push(format!("{} {}", point["late"], point["dropped"]));
                cases.push(format!("flink\t{seed}.csv\t100\t{}\t{idle_timeout}", point["wait_ms"]));
            }
        }
    }
    assert_eq!(ours, ask_engines(&folder, &cases));
    assert!(ours.chunks(8).all(|runs| runs[0] != runs[2] && runs[2] != runs[6]), "idleness changed nothing: {ours:?}");
}

#[test]
fn flink_plans_the_sql_to_paste_with_one_more_millisecond() {
    let folder = Folder::with("a.csv", stream(0));
    let waits = [0, 250, 30_000, 99_999, 240_000, 999_999, 7_200_000, 120 * 86_400_000_i64];
    let flags: String = waits.iter().map(|wait| format!(" --wait {wait}ms")).collect();
    let result = folder.json(&format!("wait a.csv {FIELDS} --engine flink{flags}"));
    let clauses =
        result["waits"].as_array().unwrap().iter().map(|wait| wait["settings"]["flink-sql"].as_str().unwrap());
    let cases: Vec<_> = clauses.map(|clause| format!("flink-sql\t{clause}")).collect();
    for (wait, planned) in waits.into_iter().zip(ask_engines(&folder, &cases)) {
        assert!(planned.starts_with(&format!("[-($0, {}:INTERVAL", wait + 1)), "{wait} ms became {planned}");
    }
}
