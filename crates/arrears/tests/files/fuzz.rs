//! Damaged input of every kind ends in a result or a message, under a cap on memory.
//!
//! `ARREARS_FUZZ_ROUNDS` runs more rounds than the few that are quick. A failure names its round, which replays it.

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::formats::binary_formats;
use crate::harness::{FIELDS, Folder, csv, events, json_lines};

const NUMBERS: &[&str] = &[
    "0",
    "-1",
    "1",
    "63",
    "255",
    "65536",
    "4294967295",
    "9007199254740992",
    "253402300799999999",
    "9100000000000000000",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "1e400",
];
const TOKENS: &[&[u8]] = &[
    b"\"",
    b"\\",
    b",",
    b";",
    b"\n",
    b"\r",
    b"{",
    b"}",
    b"[",
    b"]",
    b"null",
    b"\\ud800",
    b"\x00",
    b"\xff\xff\xff\xff\x07",
    b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    "\u{202f}é".as_bytes(),
    b"0001-01-01T00:00:00+23:59",
    b"9999-12-31T23:59:60Z",
];

fn rounds(quick: u64) -> Range<u64> {
    0..std::env::var("ARREARS_FUZZ_ROUNDS").map_or(quick, |rounds| rounds.parse().unwrap())
}

/// Puts another number in place of the first one from `at` on, which keeps a text well-formed.
fn replace_number(bytes: &mut Vec<u8>, at: usize, random: &mut SmallRng) {
    let start = at + bytes[at..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
    let start = start - bytes[..start].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let end = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    bytes.splice(start..end, NUMBERS.choose(random).unwrap().bytes());
}

fn damaged(original: &[u8], random: &mut SmallRng) -> Vec<u8> {
    let (mut bytes, kind) = (original.to_vec(), random.random_range(0..8));
    for _ in 0..random.random_range(1..4) {
        // Headers and footers decide the most.
        let edge = random.random_range(0..bytes.len().min(1200));
        let at = *[edge, bytes.len() - 1 - edge, random.random_range(0..bytes.len())].choose(random).unwrap();
        let (span, token) = (at..bytes.len().min(at + random.random_range(1..40)), TOKENS.choose(random).unwrap());
        match kind {
            0 | 1 => bytes[at] = random.random(),
            2 => bytes[at..].iter_mut().zip(*token).for_each(|(byte, new)| *byte = *new),
            3 => drop(bytes.splice(at..at, token.iter().copied())),
            4 => drop(bytes.splice(at..at, bytes[span].to_vec())),
            5 => drop(bytes.drain(span)),
            _ => replace_number(&mut bytes, at, random),
        }
    }
    bytes
}

#[track_caller]
fn survives(folder: &Folder, arguments: &str, round: u64) {
    let output = folder.capped(arguments);
    let message = String::from_utf8_lossy(&output.stderr);
    let is_refused = output.status.code() == Some(2) && message.contains("error: ");
    let is_orderly = is_refused || matches!(output.status.code(), Some(0 | 1));
    if !is_orderly || message.contains("a fault in arrears") {
        let kept = std::env::temp_dir().join(format!("arrears-fuzz-{round}"));
        std::fs::copy(folder.path("input"), &kept).unwrap();
        panic!("round {round}, kept as {}: {arguments}: {}, {message}", kept.display(), output.status);
    }
}

const JOBS: &[&str] = &[
    "disorder input --json",
    "disorder input FIELDS --html page.html --tz Europe/Berlin",
    "disorder input --event-time at --by part",
    "wait input FIELDS --engine flink --window 1m --idle-timeout 5s --wait 2s --max-loss 1%",
    "wait input FIELDS --engine spark --trigger 20s --window 10s --budget 5s --json",
    "wait input FIELDS --engine kafka-streams --window 1h --html page.html",
];

fn fuzz_sources(folder: &Folder, originals: &[Vec<u8>]) {
    for round in rounds(200) {
        let mut random = SmallRng::seed_from_u64(round);
        folder.write("input", damaged(originals.choose(&mut random).unwrap(), &mut random));
        survives(folder, &JOBS.choose(&mut random).unwrap().replace("FIELDS", FIELDS), round);
    }
}

#[test]
fn damaged_texts() {
    let stream = events(300);
    let epochs =
        stream.iter().map(|it| format!("{};{};{};4g\n", it.at.as_microsecond(), it.received.as_second(), it.part));
    let texts = [
        csv(&stream),
        "at;received;part;network\n".to_owned() + &epochs.collect::<String>(),
        json_lines(&stream),
        format!("[{}]", json_lines(&stream).trim().replace('\n', ",\n")),
    ];
    let folder = Folder::with("input", &texts[0]);
    JOBS.iter().for_each(|job| _ = folder.text(&job.replace("FIELDS", FIELDS)));
    fuzz_sources(&folder, &texts.map(String::into_bytes));
}

#[test]
fn damaged_binary_files() {
    let folder = binary_formats();
    let names = ["none.parquet", "snappy.parquet", "plain.parquet", "int96.parquet", "null.avro", "snappy.avro"];
    fuzz_sources(&folder, &names.map(|name| folder.read(&format!("flat/{name}"))));
}

#[test]
fn damaged_profiles() {
    let mut stream = events(60);
    stream[30].at += jiff::SignedDuration::from_hours(5);
    let folder = Folder::with("events.csv", csv(&stream));
    folder.text(&format!("disorder events.csv {FIELDS} --save whole"));
    let jobs =
        ["merge input --html page.html", "merge whole input --json", "compare whole input", "compare input whole"];
    for round in rounds(200) {
        let mut random = SmallRng::seed_from_u64(round);
        let mut profile = folder.read("whole");
        match round % 4 {
            0 => profile = damaged(&profile, &mut random),
            _ => {
                let at = random.random_range(0..profile.len());
                replace_number(&mut profile, at, &mut random);
            }
        }
        folder.write("input", profile);
        survives(&folder, jobs.choose(&mut random).unwrap(), round);
    }
}

#[test]
fn odd_field_paths() {
    let folder = binary_formats();
    let steps =
        ["body", "BODY ", "payload", "source", "part", "at", "headers", "0", "-1", "", "~", "İ", "ß", "\u{202f}"];
    for round in rounds(60) {
        let mut random = SmallRng::seed_from_u64(round);
        let mut path =
            || (0..random.random_range(1..5)).map(|_| *steps.choose(&mut random).unwrap()).collect::<Vec<_>>();
        let arguments =
            format!("disorder input --event-time body.at --partition={} --by={}", path().join("."), path().join("."));
        let mut nested = crate::formats::files_in(&folder, "nested");
        nested.sort();
        folder.write("input", folder.read(&nested[round as usize % nested.len()]));
        survives(&folder, &arguments.replace("BODY ", "BODY~"), round);
    }
}
