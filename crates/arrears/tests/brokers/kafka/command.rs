//! The flags, the table and the exit codes, and what a reading costs the broker.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use arrears_brokers::kafka::client::Cluster;
use arrears_brokers::kafka::topics;
use arrears_brokers::{Endpoint, Options};
use serde_json::{Value, json};

use crate::support::kafka::{batch, heavy_batch, kafka};
use crate::support::{arrears, assert_age, assert_has, unique};

#[test]
fn groups_are_ranked_by_age_and_name_the_partition_that_holds_it() {
    let topic = kafka().topic_with(&[1; 2], json!({}));
    topic.produce(&[batch(2_000, 10)]);
    topic.partition(1).produce(&[batch(2, 600)]);
    let groups = [(2_000, 2), (0, 2), (1_999, 1)].map(|(first, second)| {
        let group = topic.group_at(first);
        topic.partition(1).commit(&group, second);
        group
    });
    let table = kafka().lag(&["--topic", &topic.name]).text();
    let rows: Vec<_> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[0], "GROUP UNREAD MAX AGE WORST PARTITION MEMBERS NOTES");
    assert_eq!(rows[1], format!("{} 2 ~10 h {}:1 0", groups[2], topic.name));
    assert!(rows[2].starts_with(&format!("{} 2,000 ~1", groups[1])), "{table}");
    assert_eq!(rows[3], format!("{} 0 0 0", groups[0]));
    assert!(kafka().lag(&[]).text().contains(&groups[2]));
}

#[test]
fn filters_repeat_and_take_wildcards() {
    let (wanted, other, stem) = (kafka().topic(), kafka().topic(), unique("team"));
    for suffix in ["a1", "a2", "b", "c"] {
        [&wanted, &other].iter().for_each(|topic| topic.commit(&format!("{stem}-{suffix}"), 0));
    }
    let (glob, one) = (format!("{stem}-a*"), format!("{stem}-b"));
    let report =
        kafka().lag(&["--json", "-g", &glob, "-g", &one, "--topic", &wanted.name.replace("test", "t??t")]).json();
    let groups = report["groups"].as_array().unwrap();
    let found: Vec<_> = groups.iter().map(|group| group["name"].as_str().unwrap().replace(&stem, "")).collect();
    assert_eq!(found, ["-a1", "-a2", "-b"]);
    assert!(groups.iter().all(|group| group["partitions"].as_array().unwrap().len() == 1));
}

#[test]
fn max_age_sets_the_exit_code() {
    let topic = kafka().topic();
    topic.produce(&[batch(1, 30)]);
    let group = topic.group_at(0);
    assert_eq!(["20m", "1h"].map(|limit| kafka().lag(&["--group", &group, "--max-age", limit]).code), [1, 0]);
}

#[test]
fn a_filter_that_matches_nothing_is_exit_2_with_the_likely_reasons() {
    let group = kafka().topic().group_at(0);
    for flags in [&["-g", "no-such-group"][..], &["-g", &group, "-g", "no-such-group"], &["-t", "no-such-topic"]] {
        let run = kafka().lag(flags);
        assert_eq!(run.code, 2);
        assert!(run.stderr.contains("'no-such-") && run.stderr.contains("Spark Structured Streaming"), "{run:#?}");
    }
}

#[test]
fn a_groups_name_cannot_drive_the_terminal() {
    let (topic, name) = (kafka().topic(), unique("\u{1b}[2Jé"));
    topic.commit(&name, 0);
    let table = kafka().lag(&["--group", &name]).text();
    assert!(table.contains(r"\u{1b}[2Jé") && !table.contains('\u{1b}'), "{table}");
}

#[test]
fn watching_follows_commits_and_a_recreated_topic_and_ends_past_max_age() {
    let topic = kafka().topic();
    topic.produce(&[batch(5, 30), batch(5, 20)]);
    let group = topic.group_at(0);
    let flags = ["lag", &kafka().url(), "--json", "--watch", "--interval", "100ms", "--max-age", "1h", "-g", &group];
    let mut watch = arrears().args(flags).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(watch.stdout.take().unwrap()).lines().take(1_000);
    let mut readings = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["groups"][0].clone());
    assert_age(&readings.next().unwrap()["max_age_ms"], 30);
    topic.commit(&group, 5);
    assert_age(&readings.find(|group| group["unread"] == 5).unwrap()["max_age_ms"], 20);

    topic.drive("delete", json!({}));
    topic.drive("create", json!({"leaders": [1], "config": {}}));
    topic.produce(&[batch(10, 120)]);
    topic.commit(&group, 5);
    assert_age(&readings.last().unwrap()["max_age_ms"], 120);
    assert_eq!(watch.wait().unwrap().code(), Some(1));
}

/// The requests and the record reads in a line of `--verbose`.
fn requests(line: &str) -> (u32, u32) {
    let mut numbers = line.split([' ', ',', ';']).filter_map(|word| word.parse().ok());
    (numbers.next().unwrap(), numbers.next().unwrap())
}

#[test]
fn requests_do_not_grow_with_groups_and_a_parked_position_is_read_once() {
    let topic = kafka().topic_with(&[1; 4], json!({}));
    topic.produce(&vec![heavy_batch(10, 30, 400); 200]);
    (1..4).for_each(|index| topic.partition(index).produce(&[batch(10, 30)]));
    let stem = unique("fleet");
    (0..60).for_each(|number| topic.commit(&format!("{stem}-{number}"), 30 * number));
    let flags = ["lag", &kafka().url(), "--verbose", "--watch", "--interval", "10ms", "-g", &format!("{stem}-*")];
    let mut watch = arrears().args(flags).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let polls = BufReader::new(watch.stderr.take().unwrap()).lines().take(2);
    let polls: Vec<_> = polls.map(|line| requests(&line.unwrap())).collect();
    watch.kill().and_then(|()| watch.wait()).unwrap();
    assert_eq!(polls, [(14, 2), (10, 0)]);
}

#[test]
fn reading_joins_no_group_and_creates_no_topic() {
    let topic = kafka().topic();
    topic.produce(&[batch(5, 30)]);
    let group = topic.group_at(1);
    let describe = || kafka().drive(json!({"do": "describe", "group": group}));
    let before = describe();
    // Joining or committing needs Read on the group, so from here on the broker would refuse either.
    kafka().drive(json!({"do": "allow_only", "group": group, "operation": "describe"}));
    assert_age(&kafka().group(&group)["max_age_ms"], 30);
    assert_eq!(kafka().lag(&["--group", "absent-group", "--topic", "absent-topic"]).code, 2);
    let options = Options { timeout: Duration::from_secs(60), ..Options::default() };
    let mut cluster = Cluster::new(&Endpoint::new(&kafka().url(), &options).unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    assert!(runtime.block_on(topics::describe(&mut cluster, &["absent-topic"]))[0].is_err());

    // Topics are created in order, so once this one exists, any that was asked for above would too.
    kafka().topic();
    assert_eq!(describe(), before);
    assert_has(&kafka().group(&group)["partitions"][0], json!({"position": 1}));
    for listing in ["groups", "topics"] {
        let names: Vec<String> = serde_json::from_value(kafka().drive(json!({"do": listing}))).unwrap();
        assert!(names.iter().all(|name| name.starts_with("test-") || name.starts_with("__")), "{names:?}");
    }
}

#[test]
fn a_reader_that_leaves_early_turns_no_finding_into_success() {
    let topic = kafka().topic();
    topic.produce(&[batch(5, 60)]);
    let group = topic.group_at(0);
    for flags in [&["lag", "--max-age", "1m"][..], &["diagnose", "--for", "1s"], &["check"]] {
        let mut command = arrears();
        command.args(flags).args([&kafka().url(), "--group", &group]);
        let (_, unread) = std::io::pipe().unwrap();
        let codes = [Stdio::null(), unread.into()].map(|stdout| command.stdout(stdout).status().unwrap().code());
        assert_eq!(codes, [Some(1); 2], "{flags:?}");
    }
}
