use lapin::BasicProperties;
use lapin::types::{AMQPValue, DecimalValue, FieldTable};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Console, bodies};
use crate::support::rabbitmq::{PORT, Queue, ack, api, url};
use crate::support::{Run, eventually, password, unique};

fn queue_of(count: usize, arguments: Value) -> (Queue, Console) {
    let queue = Queue::create(arguments);
    queue.publish(bodies(0..count, 1));
    let console = Console::new(url(), &queue.name);
    (queue, console)
}

fn declare(settings: Value) -> (Queue, Console) {
    let name = unique("queue");
    api(Method::PUT, &format!("queues/%2F/{name}"), settings);
    (Queue { name: name.clone() }, Console::new(url(), &name))
}

fn table(entries: impl IntoIterator<Item = (&'static str, AMQPValue)>) -> FieldTable {
    entries.into_iter().map(|(name, value)| (name.into(), value)).collect::<std::collections::BTreeMap<_, _>>().into()
}

#[test]
fn bodies_headers_and_properties_come_back_whole() {
    let binary: Vec<u8> = (0..=255).collect();
    let headers = table([
        ("text", AMQPValue::LongString("é".into())),
        ("dotted.name", AMQPValue::LongString(binary.clone().into())),
        ("bytes", AMQPValue::ByteArray(binary.clone().into())),
        ("flag", AMQPValue::Boolean(true)),
        ("small", AMQPValue::ShortInt(-3)),
        ("large", AMQPValue::LongLongInt(i64::MIN)),
        ("real", AMQPValue::Double(0.1)),
        ("decimal", AMQPValue::DecimalValue(DecimalValue { scale: 2, value: 314 })),
        ("time", AMQPValue::Timestamp(7)),
        ("nothing", AMQPValue::Void),
        ("list", AMQPValue::FieldArray(vec![AMQPValue::FieldTable(table([("deep", AMQPValue::LongInt(1))]))].into())),
    ]);
    let full = BasicProperties::default()
        .with_content_type("a/b".into())
        .with_content_encoding("gzip".into())
        .with_headers(headers)
        .with_delivery_mode(2)
        .with_priority(3)
        .with_correlation_id("correlation".into())
        .with_reply_to("answers".into())
        .with_expiration("86400000".into())
        .with_message_id("id".into())
        .with_timestamp(1_700_000_000)
        .with_type("order".into())
        .with_user_id("admin".into())
        .with_app_id("shop".into());
    let sent = vec![(binary.repeat(2000), full), (Vec::new(), BasicProperties::default())];
    let (queue, console) = queue_of(0, json!({}));
    queue.publish_with(sent.clone());
    console.execute("purge HERE");
    let captured = &console.captured(&json!(1))[0];
    assert!(captured["headers"].as_array().unwrap().contains(&json!(["header.text", "é"])), "{}", captured["headers"]);
    console.execute("restore");
    assert_eq!(Vec::from_iter(queue.drain().into_iter().map(|got| (got.data, got.properties))), sent);
}

#[test]
fn a_restore_reaches_only_its_queue_and_may_be_another_user_s() {
    let ((queue, console), copied) = (queue_of(0, json!({})), Queue::create(json!({})));
    let copies = AMQPValue::FieldArray(vec![AMQPValue::LongString(copied.name.as_str().into())].into());
    let properties = BasicProperties::default().with_user_id("admin".into());
    queue.publish_with([(b"a".to_vec(), properties.with_headers(table([("CC", copies.clone())])))]);
    assert_eq!(copied.drain().len(), 1);
    console.execute("purge HERE");
    let user = unique("user");
    api(Method::PUT, &format!("users/{user}"), json!({"password": "other", "tags": "monitoring"}));
    api(Method::PUT, &format!("permissions/%2F/{user}"), json!({"configure": ".*", "write": ".*", "read": ".*"}));
    console.execute(&format!("restore --broker {}", url().replace("admin:adm1n-s3cret", &format!("{user}:other"))));
    let expected = table([("x-original-CC", copies), ("x-original-user-id", AMQPValue::LongString("admin".into()))]);
    assert_eq!((queue.drain()[0].properties.headers(), copied.ready()), (&Some(expected), 0));
}

#[test]
fn planning_and_a_partial_purge_deliver_nothing_else() {
    let (queue, console) = queue_of(40, json!({"x-queue-type": "quorum", "x-delivery-limit": 1}));
    (0..3).for_each(|_| assert!(console.plan("purge HERE").contains("delivery-limit of 1")));
    assert_eq!(console.execute("purge HERE --count 21")["captured"]["records"], 21);
    let left = queue.drain();
    assert!(left.iter().all(|delivery| !delivery.redelivered));
    assert_eq!(Vec::from_iter(left.into_iter().map(|got| String::from_utf8(got.data).unwrap())), bodies(21..40, 1));
}

#[test]
fn held_records_are_out_of_reach_and_nothing_is_dead_lettered() {
    let dead = Queue::create(json!({}));
    let (queue, console) = queue_of(5, json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead.name}));
    let mut member = queue.consume(2);
    member.take(2);
    assert!(console.plan("purge HERE").contains("What they hold is out of reach"));
    assert_eq!(console.execute("purge HERE")["captured"]["records"], 3);
    drop(member);
    eventually(|| (queue.ready() == 2).then_some(()));
    assert_eq!(dead.ready(), 0);
}

#[test]
fn a_purge_ends_when_others_have_taken_the_rest() {
    let (queue, console) = queue_of(30, json!({}));
    console.plan("purge HERE --save plan.json");
    ack(&queue.consume(0).take(30)[..10]);
    eventually(|| (queue.ready() == 20).then_some(()));
    assert_eq!(console.execute("apply plan.json")["captured"]["records"], 20);
}

#[test]
fn a_record_that_cannot_be_read_stops_the_purge_and_stays() {
    let (queue, console) = queue_of(2, json!({}));
    // Rust's client cannot send such a property, and Python's can.
    let script = "import pika, sys; pika.BlockingConnection(pika.URLParameters(sys.argv[1])).channel().basic_publish('', sys.argv[2], b'', pika.BasicProperties(correlation_id=bytes([255])))";
    let amqp = format!("amqp://admin:{}@127.0.0.1:{}", password("admin"), *PORT + 1);
    let python = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/python");
    Run::of(std::process::Command::new(python).args(["-c", script, &amqp, &queue.name])).text();
    eventually(|| (queue.ready() == 3).then_some(()));
    console.assert_refused("purge HERE", "is not UTF-8");
    assert!(console.plan("journal").contains("no record has been removed"));
    eventually(|| (queue.ready() == 3).then_some(()));
}

#[test]
fn an_auto_delete_queue_survives_its_purge() {
    let (queue, console) = declare(json!({"durable": true, "auto_delete": true}));
    queue.publish(bodies(0..40, 1));
    assert_eq!(console.execute("purge HERE --count 30")["captured"]["records"], 30);
    assert_eq!(queue.ready(), 10);
}

#[test]
fn planning_does_not_put_off_a_queue_s_expiry() {
    let (queue, console) = queue_of(1, json!({"x-expires": 10_000}));
    eventually(|| queue.info()["messages_ready"].as_u64());
    eventually(|| console.run("purge HERE").stderr.contains("there is no queue").then_some(()));
}

#[test]
fn what_a_queue_cannot_do_safely_is_refused_with_the_reason() {
    let (queue, console) = queue_of(3, json!({"x-single-active-consumer": true, "x-max-length": 4}));
    console.assert_refused("move HERE --to earliest", "There is no rewind");
    console.assert_refused("move HERE --group g --to latest", "`arrears purge`");
    console.assert_refused("set-aside HERE", "even looking counts as a delivery");
    let mut member = queue.consume(1);
    member.take(1);
    console.assert_refused("purge HERE", "single active consumer");
    drop(member);
    eventually(|| (queue.ready() == 3).then_some(()));
    console.execute("purge HERE");
    queue.publish(["newer", "still"]);
    console.assert_refused("restore", "has room for 2 of these 3 records");
    let other = Queue::create(json!({"x-max-length-bytes": 20}));
    console.assert_refused(&format!("restore --to-topic {}", other.name), "has reached its limit of bytes");
    assert_eq!(queue.ready(), 2);

    queue_of(1, json!({"x-queue-type": "stream"})).1.assert_refused("purge HERE", "this is a stream queue");
    queue_of(1, json!({"x-queue-type": "quorum", "x-delivery-limit": 0}))
        .1
        .assert_refused("purge HERE", "delivery-limit is 0");
}

#[test]
fn check_finds_the_settings_that_drop_records() {
    let console = |arguments| queue_of(0, arguments).1;
    console(json!({})).assert_failures(&[]);
    let limited = json!({"x-queue-type": "quorum", "x-delivery-limit": 2, "x-max-length": 3, "x-message-ttl": 60_000});
    let drops =
        [("delivery_limit", "after 3 attempts"), ("drop_head", "max-length 3"), ("record_expiry", "waits for 60 s")];
    console(limited.clone()).assert_failures(&drops);
    let (mut caught, dead) = (limited, Queue::create(json!({})));
    caught["x-dead-letter-exchange"] = "amq.fanout".into();
    console(caught.clone()).assert_failures(&drops.map(|(name, _)| (name, "no queue is bound")));
    (caught["x-dead-letter-exchange"], caught["x-dead-letter-routing-key"]) = ("".into(), dead.name.into());
    console(caught).assert_failures(&[]);
    console(json!({"x-max-length": 3, "x-overflow": "reject-publish"})).assert_failures(&[]);
    console(json!({"x-expires": 3_600_000})).assert_failures(&[("queue_expiry", "60 min without a consumer")]);
    declare(json!({"durable": true, "auto_delete": true})).1.assert_failures(&[("queue_expiry", "auto-delete")]);

    let has_default = !api(Method::GET, "overview", Value::Null)["rabbitmq_version"].as_str().unwrap().starts_with('3');
    let by_default = [("delivery_limit", "delivery-limit 20 by default")];
    console(json!({"x-queue-type": "quorum"})).assert_failures(&by_default[..usize::from(has_default)]);
}

#[test]
fn check_reads_policies_and_passes_a_loss_that_the_owner_tolerates() {
    let (queue, console) = queue_of(0, json!({}));
    let policy = json!({"pattern": format!("^{}$", queue.name), "definition": {"max-length-bytes": 1000}});
    api(Method::PUT, &format!("policies/%2F/{}", queue.name), policy);
    eventually(|| (console.failures().len() == 1).then_some(()));
    console.assert_failures(&[("drop_head", "max-length-bytes 1000")]);
    console.policy("owner = \"us\"\ntolerable_loss = \"any\"\n[[stream]]\ntopic = \"tpyo\"");
    assert!(console.plan("check HERE").contains("0 failures"));
    let everything = console.run(&format!("check {} --json", url())).stdout.parse::<Value>().unwrap();
    assert_eq!(everything["unused_rules"], json!(["tpyo"]));
}
