//! The demo, and the dashboard in headless Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use arrears_core::lag::{Diagnosis, History};
use arrears_core::monitor::Watch;
use arrears_core::policy::Policy;
use arrears_core::sim::{Fault, Script, Simulator};
use arrears_core::time::{HOUR, Micros, SECOND};
use arrears_view::dashboard::{Cluster, Filter, Site};
use serde_json::{Value, json};

use super::{Home, query};
use crate::support::kafka::{batch, kafka};
use crate::support::{Run, arrears, assert_has, unique};

/// Leaves what the browser made of the page in its title.
const PROBE: &str = r##"<script>
const all = selector => [...document.querySelectorAll(selector)];
document.title = new URLSearchParams({seen: JSON.stringify({
  text: document.body.innerText,
  groups: all("#groups tbody a").map(link => link.innerText),
  links: all("#groups tbody a, #topics tbody a").map(link => link.getAttribute("href")),
  lines: all("polyline").filter(line => line.getBoundingClientRect().width > 100).length,
  shaded: all(".heat td[style]").length,
  active: all("img, script, iframe, [src], [onerror]").length - 1,
  overflows: document.documentElement.scrollWidth > innerWidth,
})});
</script>"##;

/// Opens a page from a file, where it has no content security policy and only its escaping protects it.
fn open(home: &Home, page: &str) -> Value {
    home.write("page.html", &(page.replace("http-equiv=\"refresh\"", "") + PROBE));
    let mut chromium = Command::new(std::env::var("CHROMIUM").unwrap_or_else(|_| "chromium".to_owned()));
    let flags = "--headless --dump-dom --window-size=1200,800 --no-first-run --disable-gpu --disable-quic --disable-sync \
                 --disable-background-networking --disable-component-update";
    chromium.args(flags.split(' ')).arg("--host-resolver-rules=MAP * ~NOTFOUND");
    // Chromium refuses to start its sandbox as root.
    chromium.args((home.path("").metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", home.path("browser").display())).arg(home.path("page.html"));
    let dom = Run::of(&mut chromium).text();
    let title = dom.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    let seen: Value = serde_json::from_str(&form_urlencoded::parse(title.as_bytes()).next().unwrap().1).unwrap();
    assert_has(&seen, json!({"active": 0, "overflows": false}));
    seen
}

#[track_caller]
fn assert_says(seen: &Value, phrases: &[&str]) {
    let text = seen["text"].as_str().unwrap();
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{phrase} in {text}"));
}

#[test]
fn the_demo_shows_both_halves_and_every_verdict() {
    let text = Run::of(arrears().arg("demo")).text();
    assert!(
        ["simulation", "LATENESS", "satellite", "BACKLOG", "billing: stuck"].iter().all(|word| text.contains(word)),
        "{text}"
    );
    let demo = Run::of(arrears().args(["demo", "--json"])).json();
    let groups = demo["diagnosis"]["groups"].as_array().unwrap();
    for verdict in arrears_core::lag::Verdict::ALL {
        assert!(groups.iter().any(|group| group["verdict"] == verdict.name()), "{verdict:?}");
    }
    assert_eq!(demo["disorder"]["records"], 30_000);
}

#[test]
fn the_overview_leads_to_a_group_and_to_a_topic() {
    let home = Home::new("");
    let monitor = home.demo(&[]);
    let overview = open(&home, &monitor.get("/"));
    assert_says(
        &overview,
        &["Simulation", "Backlog: how long", "Lateness: how far", "1 of 1 topic drifted", "cannot be seen"],
    );
    assert_eq!(overview["groups"][0], "billing");
    assert_eq!(monitor.json("/api/groups")["groups"][0]["name"], "billing");
    let links = overview["links"].as_array().unwrap();
    let follow = |link: &Value| open(&home, &monitor.get(&format!("/{}", link.as_str().unwrap())));

    let group = follow(&links[0]);
    assert_says(&group, &["stuck", "Will not help", "orders:0", "Events"]);
    assert_has(&group, json!({"lines": 2, "shaded": 4}));
    let topic = follow(links.last().unwrap());
    assert_says(&topic, &["drifted", "app_version", "satellite"]);
    assert!(topic["lines"].as_u64() > Some(3));
    assert!(monitor.get("/group?name=metrics").contains("class=\"event\""), "its skip is marked");
}

#[test]
fn a_name_from_a_broker_stays_text() {
    let (topic, group) = (kafka().topic(), unique("\"'></a><img src=x onerror=f()>&x=#"));
    topic.produce(&[batch(1, 60)]);
    topic.commit(&group, 0);
    let home = Home::new("");
    let monitor = home.serve(&[&kafka().url(), "--group", &group]);
    monitor.await_sample("arrears_group_unread_records", "", 1.0);
    let overview = open(&home, &monitor.get(&format!("/?find={}", query(&group))));
    assert_eq!(overview["groups"], json!([group]));
    assert_says(&open(&home, &monitor.get(&format!("/{}", overview["links"][0].as_str().unwrap()))), &[&group]);
}

#[test]
fn among_a_thousand_groups_the_urgent_one_is_first_and_any_can_be_found() {
    let mut scripts: Vec<_> = (0..1000).map(|number| Script::new(&format!("group-{number}"), "orders")).collect();
    (scripts[777].backlog, scripts[777].faults) = (HOUR, vec![(0..Micros::MAX, Fault::Stopped)]);
    let (mut simulator, mut watch) = (Simulator::new(1, 0, scripts), Watch::resume(History::default(), 0));
    (1..=8).for_each(|poll| watch.record(Ok(simulator.poll(poll * 5 * SECOND)), 0, 0));
    let diagnosis = Diagnosis::new(&watch.history, &watch.snapshot, Policy::NONE);
    let (home, clusters) = (Home::new(""), [Cluster { name: "c", polls: &watch.polls, diagnosis }]);
    for (find, all, rows) in [("", false, 100), ("", true, 1000), ("GROUP-77", false, 11)] {
        let page = Site { is_simulated: true }.overview(&clusters, &[], &Filter { find: find.to_owned(), all });
        let seen = open(&home, &page);
        assert_eq!((seen["groups"].as_array().unwrap().len(), &seen["groups"][0]), (rows, &json!("group-777")));
        assert_says(&seen, &["1 of 1,000 groups in trouble"]);
    }
}
