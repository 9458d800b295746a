//! Batches that are small on the wire and vast when unpacked, read under a cap on memory.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use tempfile::TempDir;

use crate::support::kafka::{Topic, batch, kafka};
use crate::support::{Run, arrears_under, assert_has, minutes_ago};

const MIB: usize = 1 << 20;

fn varints(numbers: &[usize]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut zigzag in numbers.iter().map(|number| 2 * number) {
        while zigzag >= 0x80 {
            bytes.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        bytes.push(zigzag as u8);
    }
    bytes
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).unwrap()
}

/// One record with an empty key, whose other parts are `lead`, so many MiB of zeros, and `tail`.
fn zeros(lead: &[usize], mib: usize, tail: &[u8]) -> Vec<u8> {
    let start = varints(&[&[0; 4], lead].concat());
    let start = [varints(&[start.len() + mib * MIB + tail.len()]), start].concat();
    [packed(&start), packed(&vec![0; MIB]).repeat(mib), packed(tail)].concat()
}

/// Writes records that are already in zstd as one batch. Kafka's own producer would want them unpacked.
fn produce(topic: &Topic<'_>, count: i32, records: &[u8]) {
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let (stamp, one) = (minutes_ago(60).to_be_bytes(), 1_i32.to_be_bytes());
    let covered =
        [&[0, 4], &(count - 1).to_be_bytes()[..], &stamp, &stamp, &[0xff; 14], &count.to_be_bytes(), records].concat();
    let checked = [&[0xff, 0xff, 0xff, 0xff, 2], &crc_fast::crc32_iscsi(&covered).to_be_bytes()[..], &covered].concat();
    let batch = sized(&[&[0; 8], &sized(&checked)[..]].concat());
    // Produce, version 7, from no client in no transaction, with one acknowledgement within a minute.
    let head = b"\0\0\0\x07\0\0\0\0\xff\xff\xff\xff\0\x01\0\0\xea\x60";
    let request = [&head[..], &one, &sized(topic.name.as_bytes())[2..], &one, &[0; 4], &batch].concat();
    let (mut socket, mut answer) = (TcpStream::connect(&kafka().address).unwrap(), vec![0; 24 + topic.name.len()]);
    socket.write_all(&sized(&request)).and_then(|()| socket.read_exact(&mut answer)).unwrap();
    assert!(answer.ends_with(&[0, 0]), "the broker refused it: {answer:?}");
}

/// A group that is parked on such a batch, with three plain records after it.
struct Case {
    topic: Topic<'static>,
    group: String,
    state: TempDir,
}

impl Case {
    fn new(count: i32, records: &[u8]) -> Self {
        let topic = kafka().topic_with(&[1], json!({"max.message.bytes": 50 * MIB}));
        produce(&topic, count, records);
        topic.produce(&[batch(3, 59)]);
        let case = Self { group: topic.group_at(0), topic, state: tempfile::tempdir().unwrap() };
        assert_eq!(case.run("lag HERE --json").json()["groups"][0]["unread"], count + 3);
        case
    }

    fn run(&self, line: &str) -> Run {
        let line = line.replace("HERE", &format!("SOURCE --group {}", self.group));
        let line = line.replace("SOURCE", &format!("{}/{}", kafka().url(), self.topic.name));
        let mut command = arrears_under(&format!("prlimit --data={}", 400 * MIB));
        Run::of(
            command
                .args(line.split(' '))
                .env("ARREARS_STATE_DIR", self.state.path())
                .env("ARREARS_CONFIG", "/dev/null"),
        )
    }

    #[track_caller]
    fn assert_refused(&self, cause: &str) {
        for line in ["disorder SOURCE", "set-aside HERE", "set-aside HERE --offset 0 --execute --yes"] {
            let run = self.run(line);
            assert!(run.code == 2 && run.stderr.contains(cause) && run.stderr.contains("offset 0"), "{run:#?}");
        }
    }

    fn position(&self) -> serde_json::Value {
        self.topic.drive("position", json!({"group": self.group}))
    }
}

#[test]
fn a_batch_past_the_limit_is_refused_and_can_still_be_stepped_over() {
    let case = Case::new(1, &zeros(&[200 * MIB], 200, &[0]));
    case.assert_refused("grows past 128 MiB");
    let run = case.run("move HERE --to 1 --execute --yes");
    assert!(run.code == 2 && run.stderr.contains("--no-capture") && case.position() == 0, "{run:#?}");
    let moved = case.run("move HERE --to 1 --no-capture --reason unreadable --execute --yes --json").json();
    assert_has(&moved["skipped"], json!({"records": 1}));
    assert_eq!(case.position(), 1);
}

#[test]
fn a_record_with_millions_of_headers_is_refused() {
    Case::new(1, &zeros(&[0, 20 * MIB], 40, &[])).assert_refused("million headers");
}

#[test]
fn a_vast_record_within_the_limit_is_measured_and_set_aside() {
    let case = Case::new(1, &zeros(&[100 * MIB], 100, &[0]));
    assert_eq!(case.run("disorder SOURCE --json").json()["records"], 4);
    let done = case.run("set-aside HERE --offset 0 --execute --yes --json").json();
    assert!(std::fs::metadata(done["capture_file"].as_str().unwrap()).unwrap().len() > 100 * MIB as u64);
    assert_eq!(case.position(), 1);
}

#[test]
fn a_vast_payload_that_is_not_text_is_named_as_unreadable() {
    let start = varints(&[0, 0, 0, 0, 100 * MIB]);
    let start = packed(&[varints(&[start.len() + 100 * MIB + 1]), start].concat());
    let case = Case::new(1, &[start, packed(&vec![0xff; MIB]).repeat(100), packed(&[0])].concat());
    let run = case.run("disorder SOURCE --event-time ts");
    assert!(run.code == 2 && run.stderr.contains("not a valid JSON object"), "{run:#?}");
}

#[test]
fn millions_of_headers_in_one_batch_are_taken_a_few_at_a_time() {
    let record = |offset| {
        let start = varints(&[0, 0, offset, 0, 0, MIB / 2]);
        [packed(&[varints(&[start.len() + MIB]), start].concat()), packed(&vec![0; MIB])].concat()
    };
    let case = Case::new(20, &(0..20).flat_map(record).collect::<Vec<_>>());
    let candidates = case.run("set-aside HERE --candidates 30 --json").json();
    assert_eq!(candidates["candidates"].as_array().unwrap().len(), 23);
}
