//! Each command that the docs or a `--help` show is run, a page at a time, with test brokers in place of its hosts.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::serve::Home;
use crate::support::kafka::kafka;
use crate::support::{Run, arrears, key_file, minutes_ago, nats, password, port_of, rabbitmq, redis};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The texts of a page's code blocks in these languages.
fn blocks<'p>(page: &'p str, languages: &[&str]) -> Vec<&'p str> {
    let fenced = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.filter(|(language, _)| languages.contains(language)).map(|(_, text)| text).collect()
}

/// What follows `arrears` in each command.
fn commands(text: &str) -> Vec<String> {
    let joined = text.replace("\\\n", " ").replace("cargo run --release --", "arrears");
    let typed = joined.lines().filter_map(|line| line.trim_start_matches([' ', '$']).strip_prefix("arrears "));
    typed.map(|line| line.split(" #").next().unwrap().to_owned()).collect()
}

const FILES: &str = "
import pathlib, shutil, sys, polars as pl
sys.path.append(sys.argv[1] + '/bench')
from make_events import events, write
shutil.copytree(sys.argv[1] + '/examples', 'examples')
frame = events(3000, 4, seed=1, minutes=60)
now = pl.lit(int(sys.argv[2])).cast(pl.Datetime('ms', 'UTC'))
frame = frame.with_columns(pl.col('event_time', 'received_at') + (now - pl.col('received_at').max()))
for name in ['events.csv', 'events.parquet', 'events/part-0.parquet', 'monday/part-0.csv']:
    pathlib.Path(name).parent.mkdir(exist_ok=True)
    write(frame, name)";

/// All that the examples of one page take for granted.
struct World {
    home: Home,
    /// What stands in for each name, on each kind of broker.
    names: Vec<(&'static str, &'static str, String)>,
}

impl World {
    fn new(page: &str, commands: &[String]) -> Self {
        let mut world = Self { home: Home::new(""), names: Vec::new() };
        let has = |text: &str| commands.iter().any(|command| command.contains(text));
        if has("events") || has(".profile") {
            world.add_files();
        }
        if has("kafka://") {
            world.add_kafka();
        }
        if has("rabbitmq://") || has("amqps://") || has("redis://") || has("nats://") {
            world.add_queues();
        }
        for file in ["client.properties", "production.properties"] {
            world.home.write(file, "security.protocol=PLAINTEXT");
        }
        world.home.write("token", "a token that is long enough to be one");
        world.home.write("slack-url", "http://127.0.0.1:1/");
        for config in blocks(page, &["toml"]) {
            let config = world.on_loopback(&config.replace("# or url = \"https://...\"", ""));
            world.home.write(if config.contains("[[cluster]]") { "arrears.toml" } else { "config.toml" }, &config);
        }
        world
    }

    fn add_files(&mut self) {
        let mut python = Command::new(format!("{ROOT}/scripts/python"));
        Run::of(python.args(["-c", FILES, ROOT, &minutes_ago(1).to_string()]).current_dir(self.home.path(""))).text();
        let fields = "--event-time event_time --receipt-time received_at --partition partition";
        for name in ["monday", "tuesday", "last-week", "this-week"] {
            self.run(&format!("disorder events.csv {fields} --save {name}.profile"));
        }
        self.run(&format!("disorder events.csv {fields} --by app_version --save baseline.profile"));
    }

    fn add_kafka(&mut self) {
        let (topic, retry) = (kafka().topic_with(&[1; 4], json!({})), kafka().topic_with(&[1; 4], json!({})));
        let group = crate::support::unique("group");
        let record = |index: i64| {
            let stamp = minutes_ago(2) + index * 7 % 20;
            let value = json!({"placed_at": stamp, "created_at": stamp, "ts": stamp, "app_version": "1"}).to_string();
            json!({"stamp": stamp, "value": value, "header_list": [["app-version", "1"]]})
        };
        for partition in (0..4).map(|index| topic.partition(index)) {
            partition.produce(&[(0..40).map(record).collect()]);
            partition.commit(&group, 20);
        }
        self.home.write("arrears.toml", &format!("[[cluster]]\nurl = \"{}\"\ngroups = [\"{group}\"]", kafka().url()));
        let hosts = [
            "kafka://kafka-1:9092,kafka-2:9092",
            "kafka://localhost:9092",
            "kafka://broker:9092",
            "kafka://broker:9093",
        ];
        self.names.extend(hosts.map(|host| ("", host, kafka().url())));
        let registry = format!("http://127.0.0.1:{}/apis/ccompat/v6", port_of("registry"));
        self.names.extend([
            ("", "https://registry:8081", registry),
            ("", "baseline = \"orders.profile\"", String::new()),
            ("", "orders-retry", retry.name),
            ("kafka:", "orders", topic.name.clone()),
            ("kafka:", "clicks", topic.name),
            ("kafka:", "billing", group),
            ("kafka:", "48213", "23".to_owned()),
            ("kafka:", "--for 5m", "--for 2s".to_owned()),
        ]);
    }

    fn add_queues(&mut self) {
        let (queue, jobs, stream) =
            (rabbitmq::Queue::create(json!({})), redis::Stream::create(), nats::Stream::create(json!({})));
        let consumer = stream.consumer(json!({}));
        queue.publish(["a", "b"]);
        jobs.publish(["a", "b"]);
        jobs.take("member", 1);
        stream.publish("placed", ["a", "b"]);
        consumer.take(1);
        fs::copy(key_file("rabbitmq", "ca.pem"), self.home.path("ca.pem")).unwrap();
        let port = port_of("rabbitmq");
        let secure = format!("monitor:{}@127.0.0.1:{}/%2F?management={}&", password("monitor"), port + 3, port + 2);
        self.names.extend([
            ("", "rabbitmq://broker/shop", rabbitmq::url()),
            ("", "rabbitmq://localhost:15672", rabbitmq::url()),
            ("", "monitor@broker/shop?", secure),
            ("", "redis://localhost", redis::url()),
            ("", "redis://cache", redis::url()),
            ("", "nats://hub", nats::url()),
            ("rabbitmq:", "orders", queue.name.clone()),
            ("amqps:", "billing", queue.name),
            ("redis:", "jobs", jobs.name),
            ("redis:", "mailers", jobs.group.clone()),
            ("redis:", "billing", jobs.group),
            ("nats:", "ORDERS", stream.name),
            ("nats:", "billing", consumer.name),
        ]);
    }

    /// Fails rather than let an example reach any other host.
    fn on_loopback(&self, text: &str) -> String {
        let meant = self.names.iter().filter(|(broker, ..)| text.contains(broker));
        let text = meant.fold(text.to_owned(), |text, (_, name, stand_in)| text.replace(name, stand_in));
        for url in text.split("://").skip(1) {
            let host = url.split([' ', '/', '"']).next().unwrap().rsplit('@').next().unwrap();
            assert!(host.starts_with("127.0.0.1:"), "no test broker stands in for {host}");
        }
        text
    }

    fn run(&self, example: &str) {
        let mut typed = example.replace("--listen 0.0.0.0:9738", "").replace('~', ".");
        // Other tests' groups are on the same brokers, in every state.
        if ["lag ", "diagnose ", "check "].iter().any(|start| typed.starts_with(start)) && !typed.contains("--group") {
            typed += " --group billing";
        }
        let is_server = typed.starts_with("serve ") || typed.contains("--serve");
        typed += if is_server { " --listen 0" } else { "" };
        typed += if typed.contains("--execute") { " --yes" } else { "" };
        typed += if typed.starts_with("diagnose ") && !typed.contains("--for") { " --for 2s" } else { "" };

        let program = self.home.arrears(&[]);
        let mut shell = Command::new("sh");
        let folders = "mkdir -p .local/share/bash-completion/completions";
        shell.args(["-c", &format!("{folders}; exec \"$0\" {}", self.on_loopback(&typed))]);
        shell.arg(env!("CARGO_BIN_EXE_arrears")).current_dir(self.home.path(""));
        shell.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("ARREARS_RABBITMQ_PASSWORD", password("admin"));
        if is_server {
            self.home.start(&mut shell, "listening on http://");
        } else {
            let run = Run::of(&mut shell);
            assert!(run.code < 2, "arrears {example}: {run:#?}");
        }
    }
}

fn run_all(page: &str, commands: &[String]) {
    let world = World::new(page, commands);
    commands.iter().for_each(|command| world.run(command));
}

#[test]
fn the_examples_of_each_page_run() {
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([format!("{ROOT}/README.md").into()]).filter(|path| path.extension().unwrap() == "md");
    let mut examples = 0;
    std::thread::scope(|scope| {
        // That page is a journey of its own, and the tests of objects run the example on S3.
        for path in pages.filter(|path| !path.ends_with("blocked.md")) {
            let page = fs::read_to_string(&path).unwrap();
            let mut commands = commands(&blocks(&page, &["sh", "console"]).concat());
            commands.retain(|command| !command.contains("s3://"));
            examples += commands.len();
            let thread = std::thread::Builder::new().name(path.display().to_string());
            thread.spawn_scoped(scope, move || run_all(&page, &commands)).unwrap();
        }
    });
    assert!(examples > 25, "{examples}");
}

#[test]
fn the_examples_of_each_help_run() {
    let overview = Run::of(arrears().arg("--help")).text();
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    let example = |help: &str| commands(help.split_once("\nExample").unwrap().1);
    let mut examples = example(&overview);
    names.for_each(|name| {
        examples.extend(example(&Run::of(arrears().args([name, "--help"]).env("COLUMNS", "80")).text()))
    });
    assert!(examples.len() > 18, "{examples:?}");
    run_all("", &examples);
}
