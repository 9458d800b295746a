//! Which of the files under a folder hold its records, on a disk or in a bucket alike.

use std::path::{Path, PathBuf};

use super::shown;
use crate::{Error, Result};

/// Spark and Hive hide their markers, checksums and unfinished output behind these two prefixes.
pub fn is_bookkeeping(name: &str) -> bool {
    name.starts_with(['_', '.']) && !name.contains('=')
}

/// What was left out of a listing although it is not hidden.
#[derive(Default)]
pub struct PassedOver(Vec<PathBuf>);

impl PassedOver {
    /// Whether the file holds records. One that does not is kept for the note.
    pub fn admits(&mut self, path: &Path, size: u64) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_prose = name.starts_with("readme") || name.starts_with("license") || name.ends_with(".md");
        let is_data = size > 0 && !is_prose && !name.ends_with(".crc");
        if !is_data {
            self.0.push(path.to_owned());
        }
        is_data
    }

    pub fn note(&self) -> Option<String> {
        let example = shown(self.0.iter().min()?);
        Some(format!("Passed over {} empty or non-data files, such as {example}.", self.0.len()))
    }
}

/// Refuses the log or the metadata of a table, since its folder also holds the files that were replaced.
pub fn refuse_table_format(path: &Path) -> Result<()> {
    let is_log = |folder: &&Path| folder.ends_with("_delta_log") || folder.ends_with(".hoodie");
    let is_snapshot = path.to_string_lossy().ends_with(".metadata.json");
    let marker = path.ancestors().find(is_log).or(path.parent().filter(|it| is_snapshot && it.ends_with("metadata")));
    match marker.and_then(Path::parent) {
        None => Ok(()),
        Some(table) => Err(Error(format!(
            "{} is a Delta, Hudi or Iceberg table, whose folder also holds files that were replaced, so records would \
             count twice. Export the table, or name its current files with a glob",
            shown(table)
        ))),
    }
}
