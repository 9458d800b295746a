//! Schemas from a registry that is broken, hostile or away. `PROPTEST_CASES` lengthens the fuzzing.

use std::sync::{Arc, Mutex};

use arrears_core::message::{Message, Messages, RawBatch, RawBatches, Registry, SchemaKind, SchemaText, Topic};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{Following, Request};

const AVRO: &str = r#"{ "type": "record", "name": "a.Order", "fields": [
  { "name": "at", "type": { "type": "long", "logicalType": "timestamp-millis" } },
  { "name": "tags", "type": { "type": "map", "values": [ "null", "string" ] } },
  { "name": "sum", "type": { "type": "fixed", "name": "Sum", "size": 2, "logicalType": "decimal", "precision": 4, "scale": 2 } },
  { "name": "kind", "type": { "type": "enum", "name": "Kind", "symbols": [ "x", "y" ] } },
  { "name": "parts", "type": { "type": "array", "items": "a.Order" } } ] }"#;
const AVRO_DATUM: &[u8] = b"\x80\xa0\xab\xfe\xf9\x62\x02\x02k\x02\x02v\x00\x01\x02\x02\x00";

const PROTOBUF: &str = r#"syntax = "proto3"; package a; import "google/protobuf/timestamp.proto";
  message Order { google.protobuf.Timestamp at = 1; map < string, string > tags = 2; sint64 sum = 3;
    enum Kind { X = 0; Y = 1; } Kind kind = 4 [ deprecated = true ]; oneof more { Order next = 5; bytes rest = 6; } }"#;
const PROTOBUF_DATUM: &[u8] = b"\x00\x0a\x06\x08\x80\xe2\xcf\xaa\x06\x12\x06\x0a\x01k\x12\x01v\x18\x03\x20\x01";

/// A topic of one record, framed with a schema's id.
#[derive(Clone)]
struct OneRecord(Vec<u8>);

impl Topic for OneRecord {
    fn name(&self) -> &str {
        "topic"
    }

    fn partitions(&self) -> u32 {
        1
    }

    fn offsets(&self) -> u64 {
        1
    }

    fn read(&self, _: bool) -> RawBatches {
        Box::new(std::iter::once(Ok(Box::new(self.clone()) as Box<dyn RawBatch>)))
    }
}

impl RawBatch for OneRecord {
    fn partition(&self) -> u32 {
        0
    }

    fn offsets(&self) -> u64 {
        1
    }

    fn unpack(&self, _: bool, visit: &mut dyn FnMut(Messages<'_>) -> bool) -> Result<(), String> {
        let message = Message { offset: 0, stamp: None, key: None, payload: Some(&self.0), headers: 0..0 };
        visit(Messages { receipt: None, messages: &[message], headers: &[] });
        Ok(())
    }
}

/// It gives the same answer for every id.
#[derive(Debug)]
struct Answer(Mutex<Result<Option<SchemaText>, String>>);

impl Registry for Answer {
    fn schema(&self, _: u32) -> Result<Option<SchemaText>, String> {
        self.0.lock().unwrap().clone()
    }
}

fn schema(kind: SchemaKind, text: impl ToString) -> SchemaText {
    SchemaText { kind, text: text.to_string(), references: Vec::new() }
}

fn following(schema: SchemaText) -> (Following, Arc<Answer>) {
    let (registry, by) = (Arc::new(Answer(Mutex::new(Ok(Some(schema))))), ["tags.k", "sum", "kind"].map(String::from));
    let request =
        Request { event_time: Some("at".into()), by: by.into(), threads: 1.try_into().ok(), ..Request::default() };
    (Following::new(Request { registry: Some(registry.clone()), ..request }), registry)
}

fn take(following: &mut Following, id: u8, datum: &[u8]) -> Result<u64, String> {
    following.take(Box::new(OneRecord([&[0, 0, 0, 0, id], datum].concat()))).map_err(|error| error.to_string())?;
    Ok(following.profile().map_or(0, |profile| profile.records()))
}

fn measure(schema: SchemaText, datum: &[u8]) -> Result<u64, String> {
    take(&mut following(schema).0, 1, datum)
}

#[test]
fn a_registry_that_was_away_or_lacked_a_schema_is_asked_again() {
    let (mut following, registry) = following(schema(SchemaKind::Avro, AVRO));
    assert_eq!(take(&mut following, 1, AVRO_DATUM), Ok(1));
    let sound = std::mem::replace(&mut *registry.0.lock().unwrap(), Err("it is away".to_owned()));
    assert!(take(&mut following, 2, AVRO_DATUM).unwrap_err().contains("it is away"));
    *registry.0.lock().unwrap() = Ok(None);
    (2..99).for_each(|id| assert_eq!(take(&mut following, id, AVRO_DATUM), Ok(1)));
    *registry.0.lock().unwrap() = sound;
    assert_eq!(take(&mut following, 2, AVRO_DATUM), Ok(2));
}

/// Records of which each holds the one before, `width` times.
fn tower(height: usize, width: usize, name: &str) -> Vec<Value> {
    let storey = |level: usize| {
        let below = if level == 0 { "null".to_owned() } else { format!("R{}", level - 1) };
        let fields: Vec<_> = (0..width).map(|field| json!({"name": format!("{name}{field}"), "type": below})).collect();
        json!({"type": "record", "name": format!("R{level}"), "fields": fields})
    };
    (0..height).rev().map(storey).collect()
}

#[test]
fn an_avro_schema_that_is_vast_when_written_out_is_refused() {
    for records in [tower(60, 2, "f"), tower(20_000, 1, "f"), tower(15, 2, &"f".repeat(50_000))] {
        let error = measure(schema(SchemaKind::Avro, json!(records)), &[0]).unwrap_err();
        assert!(error.contains("past the limit"), "{error}");
    }
    let hidden = json!({"type": "array", "items": tower(60, 2, "f")});
    assert!(measure(schema(SchemaKind::Avro, hidden), &[2, 0, 0]).unwrap_err().contains("past the limit"));
}

#[test]
fn a_protobuf_schema_that_is_vast_or_deep_ends_quickly() {
    let name = "f".repeat(50_000);
    let tower = (0..20).map(|level| format!("message M{level} {{ M{0} {name} = 1; M{0} g = 2; }}", level + 1));
    let vast = format!("syntax = 'proto3'; {} message M20 {{ int32 end = 1; }}", tower.collect::<String>());
    for text in [vast, "message M {".repeat(50_000)] {
        assert!(measure(schema(SchemaKind::Protobuf, text), &[0]).is_err());
    }
    let deep = format!("{{ {} {} }}", "m <".repeat(10_000), ">".repeat(10_000));
    let extend = |kind: &str| format!("extend google.protobuf.{kind}Options {{ M {kind} = 5000; }}");
    let extensions = ["File", "Message", "Field"].map(extend).concat();
    let text = PROTOBUF
        .replace("deprecated = true", &format!("(Field) = {deep}"))
        .replace("Order {", &format!("Order {{ option (Message) = {deep};"))
        + &format!(
            "import 'google/protobuf/descriptor.proto'; message M {{ M m = 1; }} {extensions} option (File) = {deep};"
        );
    assert_eq!(measure(schema(SchemaKind::Protobuf, text), PROTOBUF_DATUM), Ok(1));

    let import = |file: usize| format!("syntax = 'proto3'; import '{file}';");
    let mut references: Vec<_> = (0..999).map(|file| (file.to_string(), import(file + 1))).collect();
    references.push(("999".to_owned(), String::new()));
    assert!(measure(SchemaText { references, ..schema(SchemaKind::Protobuf, import(0)) }, &[0]).is_err());
}

#[test]
fn a_payload_whose_fields_have_vast_names_is_still_read() {
    let inner: serde_json::Map<_, _> = (0..100_000).map(|field| (field.to_string(), json!(0))).collect();
    let payload = json!({"at": 1_700_000_000, "tags": {"k": 1}, "sum": 1, "kind": 1, "k".repeat(1 << 20): inner});
    assert_eq!(measure(schema(SchemaKind::Json, "{}"), payload.to_string().as_bytes()), Ok(1));
}

#[test]
fn the_examples_that_are_fuzzed_are_sound() {
    assert_eq!(measure(schema(SchemaKind::Avro, AVRO), AVRO_DATUM), Ok(1));
    assert_eq!(measure(schema(SchemaKind::Protobuf, PROTOBUF), PROTOBUF_DATUM), Ok(1));
}

const NUMBERS: [&str; 7] = ["0", "-1", "39", "536870911", "2147483648", "4294967295", "18446744073709551615"];

/// Swaps words for others of the same text and of the same sort, and numbers for extreme ones.
fn reworded(text: &str, swaps: &[(Index, Index)]) -> String {
    let sort = |letter: char| (letter.is_alphabetic() || "._-".contains(letter), letter.is_numeric());
    let letters: Vec<_> = text.chars().collect();
    let words = letters.chunk_by(|one, next| sort(*one) == sort(*next));
    let mut words: Vec<_> = words.map(String::from_iter).collect();
    for (place, choice) in swaps {
        let (place, sort_of) = (place.index(words.len()), |word: &str| word.chars().next().map(sort));
        let alike: Vec<_> = words.iter().filter(|word| sort_of(word) == sort_of(&words[place])).collect();
        words[place] = if words[place].parse::<u64>().is_ok() {
            choice.get(&NUMBERS).to_string()
        } else {
            choice.get(&alike).to_string()
        };
    }
    words.concat()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_schema_or_payload_never_panics_or_invents_records(
        (kind, text, datum) in select(vec![(SchemaKind::Avro, AVRO, AVRO_DATUM), (SchemaKind::Protobuf, PROTOBUF, PROTOBUF_DATUM)]),
        swaps in prop::collection::vec(any::<(Index, Index)>(), 0..3),
        damage in prop::collection::vec((any::<Index>(), any::<u8>(), select(vec![1, 1, 4, 9])), 0..3),
    ) {
        let mut datum = datum.to_vec();
        for (place, byte, times) in damage {
            let place = place.index(datum.len());
            datum.splice(place..=place, vec![byte; times]);
        }
        prop_assert!(measure(schema(kind, reworded(text, &swaps)), &datum).unwrap_or(0) <= 1);
    }
}
