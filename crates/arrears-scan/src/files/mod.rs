//! From the paths that the user typed to the files that are read, in natural order.

mod disk;
mod input;
mod listing;
mod s3;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use arrears_core::words::printable;

pub use input::{Bytes, Input};
use listing::PassedOver;
pub use s3::Object;

use crate::{Error, Result};

/// A file up to this size is taken in one read, or one request.
pub const WHOLE_BYTES: u64 = 256 << 10;

const WILDCARDS: [char; 3] = ['*', '?', '['];
const GLOB_OPTIONS: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
const NO_MATCH: &str = "no file matches this pattern";

/// The files that `sources` name, each once. Says in `notes` what it passes over.
pub fn expand(sources: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<Input>> {
    let (mut inputs, mut buckets, mut passed_over) = (Vec::new(), s3::Buckets::default(), PassedOver::default());
    for source in sources {
        inputs.extend(match s3::location(source) {
            Some(location) => s3::inputs(location, &mut buckets, &mut passed_over)?,
            None => disk::inputs(refuse_url(source)?, &mut passed_over)?,
        });
    }
    notes.extend(passed_over.note());
    let mut seen = HashSet::new();
    inputs.retain(|input| seen.insert(fs::canonicalize(&input.path).unwrap_or_else(|_| input.path.clone())));
    if inputs.is_empty() {
        let named: Vec<_> = sources.iter().map(|source| shown(source)).collect();
        return Err(Error(format!("there are no data files in {}", named.join(", "))));
    }
    inputs.sort_by(|a, b| natural_order(&a.name, &b.name));
    Ok(inputs)
}

/// Whether a source is in an object store, and so is read as files are.
pub fn is_object_url(source: &Path) -> bool {
    s3::location(source).is_some()
}

/// Shows only the scheme, since the rest may hold a password.
fn refuse_url(source: &Path) -> Result<&Path> {
    match source.to_str().and_then(|text| text.split_once("://")).filter(|_| !source.exists()) {
        Some((scheme, _)) => Err(Error(format!(
            "{}:// cannot be read as files. Name a local path, or s3://BUCKET/KEY",
            printable(scheme)
        ))),
        None => Ok(source),
    }
}

/// Numbers go by value, so `part-9` is before `part-10` whether or not others are padded with zeros.
fn natural_order(a: &str, b: &str) -> std::cmp::Ordering {
    fn runs(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
            let digits = &run[run.iter().take_while(|&&byte| byte == b'0').count()..];
            // Other characters come first, so that `a.csv` precedes `a1.csv`.
            if run[0].is_ascii_digit() { (digits.len() + 1, digits) } else { (0, run) }
        })
    }
    runs(a).cmp(runs(b)).then_with(|| a.cmp(b))
}

pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_names_go_by_value() {
        let mut names = ["p10.csv", "p009.csv", "p2.csv", "hour=10/a", "hour=9/b", "p.csv", "p0.csv"];
        names.sort_by(|a, b| natural_order(a, b));
        assert_eq!(names, ["hour=9/b", "hour=10/a", "p.csv", "p0.csv", "p2.csv", "p009.csv", "p10.csv"]);
    }
}
