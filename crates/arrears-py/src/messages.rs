//! The commands' errors and notes, with each flag spelled as the keyword that stands for it.

use std::fmt::Display;

use arrears_core::words::printable;
use pyo3::prelude::*;

pyo3::import_exception!(arrears, Error);

const FLAGS: [&str; 16] = [
    "--event-time",
    "--receipt-time",
    "--partition",
    "--by",
    "--order",
    "--time-format",
    "--tz",
    "--since",
    "--until",
    "--engine",
    "--window",
    "--trigger",
    "--idle-timeout",
    "--wait",
    "--budget",
    "--max-loss",
];

/// What takes more than a change of spelling.
const PHRASES: [(&str, &str); 9] = [
    ("--order file", "order=\"file\""),
    ("--order receipt", "order=\"receipt\""),
    ("--engine spark", "engine=\"spark\""),
    ("--engine flink", "engine=\"flink\""),
    ("`arrears disorder SOURCE --save FILE`", "arrears.disorder(…).save(path)"),
    ("`arrears disorder`", "arrears.disorder()"),
    ("`arrears wait`", "arrears.wait()"),
    ("so file order is", "so the stored order is"),
    ("(see --top)", "(see to_dict())"),
];

/// A command's message as a Python user should read it.
pub fn reword(message: &str) -> String {
    let message = PHRASES.iter().fold(message.to_owned(), |text, (phrase, ours)| text.replace(phrase, ours));
    let reword_flag = |word: &str| {
        let start = word.trim_start_matches('(');
        let (flag, end) = start.split_at(start.trim_end_matches(['.', ',', ':', ';', ')', ' ', '\n']).len());
        FLAGS.contains(&flag).then(|| [&word[..word.len() - start.len()], &keyword(flag), "=", end].concat())
    };
    let words = message.split_inclusive([' ', '\n']).map(|word| reword_flag(word).unwrap_or_else(|| word.to_owned()));
    words.collect::<String>().replace("= FIELD", "=FIELD")
}

fn keyword(flag: &str) -> String {
    flag.trim_start_matches('-').replace('-', "_")
}

/// Flags with their values, as keyword arguments to paste.
pub fn spell_flags(flags: &[(&str, &str)]) -> String {
    let argument = |&(flag, value): &(&str, &str)| format!("{}={}", keyword(flag), serde_json::Value::from(value));
    flags.iter().map(argument).collect::<Vec<_>>().join(", ")
}

/// An `arrears.Error`. It may quote a library that quotes the input, so it is made printable here.
pub fn refused(cause: impl Display) -> PyErr {
    Error::new_err(reword(&cause.to_string()).lines().map(printable).collect::<Vec<_>>().join("\n"))
}
