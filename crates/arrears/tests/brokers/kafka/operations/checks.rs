//! `arrears check`, and the policy in `arrears diagnose`.

use serde_json::{Value, json};

use super::Case;
use crate::support::consumers::Consumers;
use crate::support::kafka::{batch, kafka};
use crate::support::{Run, assert_has, eventually};

const DAY_MS: i64 = 86_400_000;
const CLASSIFIED: &str = "owner = \"payments\"\ntolerable_loss = \"none\"\n";

fn kept_for(days: i64) -> Case {
    Case::with(kafka(), json!({"retention.ms": (days * DAY_MS).to_string()}))
}

/// The report of a command that may have found something.
#[track_caller]
fn report(run: Run) -> Value {
    assert!(run.code < 2, "{run:#?}");
    serde_json::from_str(&run.stdout).unwrap()
}

/// Each failure as `check: message fix`.
#[track_caller]
fn failures(case: &Case) -> Vec<String> {
    let run = case.run("check HERE --json");
    let (code, report) = (run.code, report(run));
    let spell =
        |failure: &Value| format!("{}: {} {}", failure["check"], failure["message"], failure["fix"]).replace('"', "");
    let failures: Vec<_> = report["failures"].as_array().unwrap().iter().map(spell).collect();
    assert_eq!(code, i32::from(!failures.is_empty()));
    failures
}

#[track_caller]
fn assert_fails_only(case: &Case, check: &str, saying: &str) {
    let found = failures(case);
    assert!(found.len() == 1 && found[0].starts_with(check) && found[0].contains(saying), "{found:#?}");
}

#[test]
fn a_position_must_outlive_retention_and_the_outage() {
    let case = kept_for(5);
    case.policy(&format!("{CLASSIFIED}outage = \"2d\""));
    assert_eq!(failures(&case), [""; 0]);
    case.policy(&format!("{CLASSIFIED}outage = \"3d\""));
    assert_fails_only(&case, "position_lifetime", "offsets.retention.minutes=11520");
    case.policy(&format!(
        "{CLASSIFIED}outage = \"3d\"\nposition_store = {{ owner = \"platform\", lifetime = \"8d\" }}"
    ));
    assert_eq!(failures(&case), [""; 0]);
    case.policy(&format!("{CLASSIFIED}position_store = {{ owner = \"platform\", lifetime = \"4d\" }}"));
    assert_fails_only(&case, "position_lifetime", "Have platform keep positions for at least 5 days");

    let unlimited = Case::new();
    unlimited.policy(CLASSIFIED);
    assert_fails_only(&unlimited, "position_lifetime", "no age limit");
    unlimited.policy(&format!("{CLASSIFIED}start_from = \"earliest\""));
    assert_eq!(failures(&unlimited), [""; 0]);
}

#[test]
fn a_position_near_its_expiry_is_priced_by_the_start_from_rule() {
    let topic = kafka().topic_with(&[1], json!({"retention.ms": (7 * DAY_MS).to_string()}));
    topic.produce(&[batch(25, 6 * 24 * 60)]);
    let case = Case::on(kafka(), topic);
    case.policy(&format!("{CLASSIFIED}start_from = \"latest\""));
    assert_fails_only(&case, "position_expiring", "skips what is unread: 15 now");
    case.policy(&format!("{CLASSIFIED}start_from = \"earliest\"\noutside_effects = [\"mail\"]"));
    assert_fails_only(&case, "position_expiring", "up to 10, with their mail");

    case.policy(&format!("{CLASSIFIED}position_store = {{ owner = \"platform\", lifetime = \"30d\" }}"));
    assert_eq!(failures(&case), [""; 0]);
    let group = &report(case.run("diagnose HERE --for 1s --json"))["groups"][0];
    assert!(group["forecast"]["expiry_latest_ms"].as_f64().unwrap() as i64 > 29 * DAY_MS, "{group:#}");
    assert!(group["outlook"].to_string().contains("which platform owns"), "{group:#}");
}

#[test]
fn the_starter_policy_reads_back_and_leaves_the_owner_to_name() {
    let case = kept_for(1);
    assert_fails_only(&case, "unclassified", "no owner and no tolerable_loss");
    std::fs::create_dir(case.home.path().join("arrears")).unwrap();
    assert!(case.run("check HERE --write-policy arrears/config.toml").stdout.contains("FAIL"));
    assert_fails_only(&case, "unclassified", "no owner.");
    assert_eq!(case.run("check HERE --write-policy arrears/config.toml").code, 2);

    let starter = std::fs::read_to_string(case.home.path().join("arrears/config.toml")).unwrap();
    let uncommented =
        starter.lines().map(|line| line.strip_prefix("# ").filter(|key| key.contains(" = ")).unwrap_or(line));
    case.write("arrears/config.toml", &uncommented.collect::<Vec<_>>().join("\n").replace("\"\"", "\"payments\""));
    assert_eq!(failures(&case), [""; 0]);
}

#[test]
fn hidden_settings_are_no_pass() {
    let case = kept_for(1);
    case.policy(CLASSIFIED);
    kafka().drive(json!({"do": "allow_only", "topic": case.topic.name, "operation": "read"}));
    let run = case.run("check HERE");
    assert!(run.code == 2 && run.stdout.contains("UNKNOWN"), "{run:#?}");
}

#[test]
fn members_beyond_the_partitions_fail() {
    let case = kept_for(1);
    case.policy(CLASSIFIED);
    let consumers = Consumers::on(kafka());
    (0..2).for_each(|_| consumers.start("consume", &case.topic, &case.group, json!({"protocol": "classic"})));
    eventually(|| failures(&case).pop());
    assert_fails_only(&case, "idle_members", "2 members");
}

#[test]
fn the_age_limit_is_the_streams_own() {
    let topic = kafka().topic();
    topic.produce(&[batch(25, 120)]);
    let case = Case::on(kafka(), topic);
    let is_over = |line: &str| report(case.run(line))["groups"][0]["over_age_limit"].clone();
    case.policy("max_age = \"3h\"");
    assert_eq!(is_over("diagnose HERE --for 1s --json"), false);
    assert_eq!(is_over("diagnose HERE --for 1s --json --max-age 1h"), true);
}

pub(super) fn set_aside_deadlines_are_audited() {
    let case = kept_for(1);
    case.policy(CLASSIFIED);
    let deadline = |line: &str| case.run(line).json()["deadline"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let left = deadline("set-aside HERE --topic TOPIC --offset 10 --json").duration_since(jiff::Timestamp::now());
    assert_eq!(left.as_hours(), 22, "by default it comes no later than retention");
    assert_has(&case.execute("set-aside HERE --topic TOPIC --offset 10 --deadline 2d"), json!({"owner": "payments"}));
    assert_fails_only(&case, "set_aside_after_retention", "operation 1");
    case.execute("restore 1");
    case.execute("set-aside HERE --topic TOPIC --offset 11 --deadline 5s");
    assert_fails_only(&case, "set_aside_overdue", "Have payments run `arrears restore 3`");
}
