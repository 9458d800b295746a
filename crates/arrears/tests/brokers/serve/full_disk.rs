//! A disk that fills, and later has room again.

use std::fs;

use super::disorder::{measuring, records};
use super::incidents::{PROMPT, told};
use super::{Home, Running};
use crate::support::disk::Disk;
use crate::support::http::Server;
use crate::support::kafka::{batch, kafka};
use crate::support::{Run, arrears_under, eventually, minutes_ago};

fn await_log(monitor: &Running, words: &str) {
    eventually(|| monitor.log().contains(words).then_some(()));
}

#[test]
fn alerts_go_on_and_what_could_not_be_written_is_written_later() {
    let (hook, topic, home) = (Server::taking(), kafka().topic(), Home::new(PROMPT));
    topic.produce(&[batch(10, 60)]);
    let (disk, group) = (Disk::mount(&home.path("state")), topic.group_at(0));
    let start = || home.serve_under(&disk.entrance(), &[&kafka().url(), "--group", &group, "--webhook", &hook.url]);
    let recover = |monitor: &Running| {
        await_log(monitor, "writing the history fails");
        monitor.await_sample("arrears_webhook_deliveries_total", "", 1.0);
        assert!(!monitor.get("/metrics").contains("arrears_store_failures_total 0"));
        disk.make_room();
        await_log(monitor, "writing the history works again");
        monitor.await_polls(2);
    };

    // At the very first start.
    disk.fill();
    recover(&start());

    // While it runs.
    let monitor = start();
    monitor.await_polls(3);
    disk.fill();
    await_log(&monitor, "writing the history fails");
    topic.commit(&group, 10);
    recover(&monitor);
    topic.commit(&group, 0);
    monitor.await_sample("arrears_webhook_deliveries_total", "", 2.0);
    drop(monitor);

    // With a history to take up, and no room for the files that SQLite keeps beside it.
    Run::of(
        arrears_under(&disk.entrance())
            .args(["diagnose", &kafka().url(), "-g", &group, "--for", "1s", "--state-dir"])
            .arg(home.path("state")),
    );
    assert!(!disk.path("history.sqlite-shm").exists());
    disk.fill();
    topic.commit(&group, 10);
    recover(&start());

    start().await_polls(3);
    assert_eq!(told(&hook), ["group open", "group closed", "group open", "group closed"]);
}

#[test]
fn a_baseline_is_saved_once_there_is_room() {
    let topic = kafka().topic();
    let home = measuring(&topic);
    let disk = Disk::mount(&home.path("state"));
    disk.fill();
    let monitor = home.serve_under(&disk.entrance(), &[]);
    monitor.await_sample("arrears_disorder_up", "", 1.0);
    topic.end(&topic.begin(&[records(minutes_ago(100), 1000)]), "commit");
    await_log(&monitor, "saving the profiles of");
    disk.make_room();
    let baseline = disk.path(&format!("profiles/{}@c/baseline.profile", topic.name));
    assert_eq!(eventually(|| arrears_scan::load_profile(&baseline).ok()).records(), 1200);
}

#[test]
fn a_profile_or_a_report_that_does_not_fit_leaves_the_old_one() {
    let home = Home::new("");
    let disk = Disk::mount(&home.path("out"));
    fs::write(disk.path("old"), "as it was").unwrap();
    disk.fill();
    let events = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/events.csv");
    for (command, flag) in [("disorder", "--save"), ("disorder", "--html"), ("wait", "--html")] {
        for name in ["out/old", "out/new"] {
            let run = Run::of(arrears_under(&disk.entrance()).args([command, events, flag]).arg(home.path(name)));
            assert!(run.code == 2 && run.stderr.contains("No space left"), "{run:?}");
        }
    }
    assert_eq!(fs::read_to_string(disk.path("old")).unwrap(), "as it was");
    assert_eq!(fs::read_dir(disk.path("")).unwrap().count(), 2, "no draft is left beside it and the ballast");
}
