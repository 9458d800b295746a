//! From the paths that the user typed to the files that are read, in natural order.

mod input;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use arrears_core::words::printable;
use walkdir::{DirEntry, WalkDir};

pub use input::{Bytes, Input};

use crate::{Error, Result};

/// The files that `sources` name, each once. Says in `notes` what it passes over.
pub fn expand(sources: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<Input>> {
    let mut paths = Vec::new();
    for source in sources {
        for path in matching(source)? {
            if path.is_dir() { walk(&path, &mut paths, notes)? } else { paths.push(path) }
        }
    }
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.clone())));
    if paths.is_empty() {
        let named: Vec<_> = sources.iter().map(|source| shown(source)).collect();
        return Err(Error(format!("there are no data files in {}", named.join(", "))));
    }
    let mut inputs = paths.into_iter().map(Input::new).collect::<Result<Vec<_>>>()?;
    inputs.sort_by(|a, b| natural_order(&a.name, &b.name));
    Ok(inputs)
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

fn matching(source: &Path) -> Result<Vec<PathBuf>> {
    let Some(pattern) = source.to_str().filter(|text| text.contains(['*', '?', '[']) && !source.exists()) else {
        return Ok(vec![source.to_owned()]);
    };
    let failed = |cause: &dyn std::fmt::Display| Error(format!("{}: {cause}", shown(source)));
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(pattern, options).map_err(|error| failed(&error))?;
    let mut paths = found.collect::<std::result::Result<Vec<_>, _>>().map_err(|error| failed(&error))?;
    paths.retain(|path| !path.ends_with("_SUCCESS"));
    if paths.is_empty() { Err(failed(&"no file matches this pattern")) } else { Ok(paths) }
}

fn walk(folder: &Path, paths: &mut Vec<PathBuf>, notes: &mut Vec<String>) -> Result<()> {
    let unreadable = |error: walkdir::Error| Error(format!("{}: cannot list it: {error}", shown(folder)));
    let mut passed_over = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| !is_bookkeeping(entry)) {
        let entry = entry.map_err(unreadable)?;
        if entry.file_type().is_dir() {
            refuse_table_format(entry.path())?;
        } else if is_prose(entry.path()) || entry.metadata().map_err(unreadable)?.len() == 0 {
            passed_over.push(entry.into_path());
        } else {
            paths.push(entry.into_path());
        }
    }
    if let Some(example) = passed_over.iter().min() {
        notes.push(format!("Passed over {} empty or non-data files, such as {}.", passed_over.len(), shown(example)));
    }
    Ok(())
}

/// Spark and Hive hide their markers, checksums and unfinished output behind these two prefixes.
fn is_bookkeeping(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() > 0 && name.starts_with(['_', '.']) && !name.contains('=')
}

fn is_prose(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with("readme") || name.starts_with("license") || name.ends_with(".md") || name.ends_with(".crc")
}

fn refuse_table_format(folder: &Path) -> Result<()> {
    if ["_delta_log", ".hoodie"].iter().any(|log| folder.join(log).is_dir()) {
        return Err(Error(format!(
            "{} is a Delta or Hudi table, whose folder also holds files that were replaced, so records would count \
             twice. Export the table, or name its current files with a glob",
            shown(folder)
        )));
    }
    Ok(())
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
