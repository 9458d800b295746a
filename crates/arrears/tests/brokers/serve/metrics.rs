//! The metrics against a real broker, promtool and a real Prometheus.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Home, Running, query};
use crate::support::kafka::{batch, kafka};
use crate::support::{Run, eventually, unique};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn program(name: &str) -> Command {
    let folder = Run::of(Command::new(format!("{ROOT}/scripts/setup")).arg("prometheus")).text();
    Command::new(Path::new(folder.trim()).join(name))
}

/// Lints the series of arrears. The compatible ones keep names that promtool frowns on.
fn lint(home: &Home, monitor: &Running) {
    let scrape = monitor.get("/metrics");
    let is_ours = |line: &&str| !line.trim_start_matches("# HELP ").trim_start_matches("# TYPE ").starts_with("kafka_");
    home.write("scrape", &scrape.lines().filter(is_ours).flat_map(|line| [line, "\n"]).collect::<String>());
    Run::of(program("promtool").args(["check", "metrics"]).stdin(File::open(home.path("scrape")).unwrap())).text();
}

#[test]
fn a_real_group_has_its_figures_under_our_names_and_the_compatible_ones() {
    let topic = kafka().topic_with(&[1, 1], json!({}));
    topic.produce(&[batch(10, 60), batch(10, 30)]);
    let (stem, awkward) = (unique("group"), "\"} 1\n\\é");
    let (plain, odd) = (format!("{stem}-plain"), format!("{stem}-{awkward}"));
    topic.commit(&plain, 12);
    topic.commit(&odd, 3);
    topic.drive("delete_before", json!({"offset": 10}));
    let home = Home::new(&format!("[[stream]]\ntopic = '*'\ngroup = '{plain}'\nmax_age = '2h'"));
    let monitor = home.serve(&[&kafka().url(), "--group", &format!("{stem}-*"), "--compatible"]);

    monitor.await_sample("arrears_group_unread_records", &plain, 8.0);
    let age = monitor.sample("arrears_group_age_seconds", &plain).unwrap();
    assert!((1800.0..2100.0).contains(&age), "{age}");
    let (escaped, name) = (r#"\"} 1\n\\é"#, &topic.name);
    let exporter = format!(r#"{{consumergroup="{plain}",topic="{name}",partition="0"}}"#);
    let unowned = r#"partition="0",member_host="unknown",consumer_id="unknown",client_id="unknown"}"#;
    let lag_exporter = format!(r#"{{cluster_name="{}",group="{plain}",topic="{name}",{unowned}"#, kafka().address);
    for (series, labels, value) in [
        ("arrears_group_over_age_limit", &*plain, Some(0.0)),
        ("arrears_group_over_age_limit", escaped, Some(1.0)),
        ("arrears_group_lost_records_total", escaped, Some(7.0)),
        ("arrears_partition_unread_records", escaped, Some(10.0)),
        ("arrears_group_members_needed", &plain, None),
        ("kafka_consumergroup_lag", &exporter, Some(8.0)),
        ("kafka_consumergroup_current_offset", &exporter, Some(12.0)),
        ("kafka_consumergroup_lag", r#"partition="1""#, None),
        ("kafka_consumergroup_lag_sum", &plain, Some(8.0)),
        ("kafka_topic_partition_oldest_offset", r#"partition="0""#, Some(10.0)),
        ("kafka_topic_partitions", name, Some(2.0)),
        ("kafka_consumergroup_group_lag", &lag_exporter, Some(8.0)),
        ("kafka_partition_latest_offset", r#"partition="0""#, Some(20.0)),
    ] {
        assert_eq!(monitor.sample(series, labels), value, "{series} {labels}");
    }
    lint(&home, &monitor);
    assert_eq!(monitor.json(&format!("/api/group?name={}", query(&odd)))["group"]["lost"], 7);
}

#[test]
fn a_scrape_does_not_wait_for_a_broker_that_hangs() {
    let hung = TcpListener::bind("127.0.0.1:0").unwrap();
    let group = kafka().topic().group_at(0);
    let home = Home::new(&format!(
        "[[cluster]]\nname = 'hung'\nurl = 'kafka://{}'\ntimeout = '1h'\n[[cluster]]\nname = 'well'\nurl = '{}'\ngroups = ['{group}']",
        hung.local_addr().unwrap(),
        kafka().url()
    ));
    let monitor = home.serve(&[]);
    monitor.await_sample("arrears_group_unread_records", r#"cluster="well""#, 0.0);
    assert_eq!(monitor.sample("arrears_polls_total", "hung"), Some(0.0));
    assert_eq!(monitor.sample("arrears_cluster_up", "hung"), Some(0.0));
    assert!(monitor.get("/").contains("the first poll is under way"));
    lint(&home, &monitor);
}

#[test]
fn the_rules_pass_their_own_tests() {
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/brokers/serve/alerts-test.yml");
    Run::of(program("promtool").args(["check", "rules", &format!("{ROOT}/deploy/alerts.yml")])).text();
    Run::of(program("promtool").args(["test", "rules", tests])).text();
}

#[test]
fn prometheus_scrapes_the_demo_raises_its_alerts_and_fills_each_grafana_panel() {
    let home = Home::new("");
    let monitor = home.demo(&[]);
    lint(&home, &monitor);
    let config = json!({
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [format!("{ROOT}/deploy/alerts.yml")],
        "scrape_configs": [{"job_name": "arrears", "static_configs": [{"targets": [monitor.address]}]}],
    });
    home.write("prometheus.yml", &config.to_string());
    let mut command = program("prometheus");
    command.current_dir(home.path("")).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    let prometheus = home.start(command.arg("--web.listen-address=127.0.0.1:0"), "msg=\"Listening on\" address=");
    let answer = |expression: &str| {
        let (_, body) = prometheus.ask(&format!("GET /api/v1/query?query={}", query(expression)), &[]);
        serde_json::from_str::<Value>(&body).ok()?["data"]["result"].as_array().filter(|rows| !rows.is_empty()).cloned()
    };
    let groups = |expression: &str| -> BTreeSet<String> {
        eventually(|| answer(expression))
            .iter()
            .map(|row| row["metric"]["group"].as_str().unwrap().to_owned())
            .collect()
    };

    let faults = ["billing", "ledger", "mailer", "thumbnails", "webhooks"];
    assert_eq!(groups(r#"ALERTS{alertname="ArrearsGroupFault"}"#), faults.map(str::to_owned).into());
    assert!(groups(r#"ALERTS{alertname="ArrearsLossAhead"}"#).contains("billing"));
    let growing =
        groups("arrears_group_members_needed > arrears_group_members and on (group) arrears_group_members > 0");
    assert!(growing.contains("fraud") && !growing.contains("billing") && !growing.contains("profiles"), "{growing:?}");
    assert!(!groups("arrears_group_age_seconds").contains("inventory"), "an unknown age is left out");
    eventually(|| answer(r#"ALERTS{alertname="ArrearsDisorderDrift",alertstate="firing"}"#));
    eventually(|| answer("kafka_consumergroup_group_max_lag_seconds"));

    let grafana: Value = serde_json::from_slice(&fs::read(format!("{ROOT}/deploy/grafana.json")).unwrap()).unwrap();
    let targets =
        grafana["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array()).flatten();
    for expression in targets.map(|target| target["expr"].as_str().unwrap()) {
        let expression = expression.replace("$cluster", ".*").replace("$group", ".*").replace("$__rate_interval", "1m");
        // The demo loses no records.
        let expression =
            expression.replace("lost_records_total{cluster=~\".*\",group=~\".*\"} > 0", "lost_records_total");
        println!("{expression}");
        eventually(|| answer(&expression));
    }
}

#[test]
fn each_series_that_is_served_is_documented_and_each_that_a_rule_uses_is_too() {
    let docs = fs::read_to_string(format!("{ROOT}/docs/metrics.md")).unwrap();
    let (home, rules) = (Home::new(""), fs::read_to_string(format!("{ROOT}/deploy/alerts.yml")).unwrap());
    let scrape = home.demo(&[]).get("/metrics");
    let served = scrape.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let used = rules
        .split(|letter: char| letter != '_' && !letter.is_alphanumeric())
        .filter(|word| word.starts_with("arrears_"));
    served.chain(used).for_each(|name| assert!(docs.contains(&format!("`{name}`")), "{name}"));
}
