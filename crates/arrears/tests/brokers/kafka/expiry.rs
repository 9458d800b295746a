//! Positions that really expire, on a broker of its own, since the setting would expire every other test's too.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::consumers::Consumers;
use crate::support::kafka::{Kafka, batch};
use crate::support::{Run, arrears, assert_has, brokers, eventually};

struct Broker(Child);

impl Broker {
    fn start(folder: &Path) -> (Self, String) {
        let [address, controller] =
            [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|free| free.local_addr().unwrap());
        let settings = format!(
            "{}\nprocess.roles=broker,controller\nnode.id=1\ncontroller.quorum.voters=1@{controller}\n\
             listeners=PLAINTEXT://{address},CONTROLLER://{controller}\nlog.dirs={}\noffsets.retention.minutes=1\n",
            include_str!("../../../../../scripts/kafka/server.properties"),
            folder.join("data").display()
        );
        let file = folder.join("server.properties");
        fs::write(&file, settings).unwrap();
        let format =
            ["java", "kafka.tools.StorageTool", "format", "--cluster-id", "arrears-test-cluster-w", "--config"];
        Run::of(brokers().args(format).arg(&file)).text();
        let broker =
            Self(brokers().args(["java", "-Xmx512m", "kafka.Kafka"]).arg(&file).stdout(Stdio::null()).spawn().unwrap());
        eventually(|| TcpStream::connect(address).ok());
        (broker, address.to_string())
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "waits over a minute on a broker of its own; scripts/test --full runs it"]
fn positions_expire_by_the_time_forecast_under_both_protocols() {
    let folder = tempfile::tempdir().unwrap();
    let (_broker, address) = Broker::start(folder.path());
    let kafka = Kafka::at(address);
    let (topic, consumers) = (kafka.topic(), Consumers::on(&kafka));
    topic.produce(&[batch(100, 30)]);
    for protocol in ["classic", "consumer"] {
        consumers.start("consume", &topic, protocol, json!({"protocol": protocol, "batch": 40, "polls": 1}));
    }
    let diagnose = |time: &str| {
        let run = Run::of(arrears().args(["diagnose", &kafka.url(), "--json", "--for", time]));
        serde_json::from_str::<Value>(&run.stdout).unwrap_or_default()
    };
    let has_stopped = |group: &Value| group["verdict"] == "stopped" && group["unread"] == 60;
    let before =
        eventually(|| Some(diagnose("1s")).filter(|all| (0..2).all(|place| has_stopped(&all["groups"][place]))));
    let latest_ms = before["groups"][0]["forecast"]["expiry_latest_ms"].as_f64().unwrap();
    assert!((30_000.0..60_000.0).contains(&latest_ms), "{before:#}");

    let after = diagnose(&format!("{}ms", latest_ms as u64 + 10_000));
    assert_has(&after, json!({"groups": [], "needs_attention": false}));
    for place in 0..2 {
        assert_has(&after["vanished"][place]["events"][0], json!({"kind": "position_expired", "records": 60}));
    }
}
