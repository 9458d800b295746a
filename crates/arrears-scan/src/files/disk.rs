//! The local files that a path, a folder or a glob names.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::listing::{self, PassedOver};
use super::{GLOB_OPTIONS, Input, NO_MATCH, WILDCARDS, shown};
use crate::{Error, Result};

pub fn inputs(source: &Path, passed_over: &mut PassedOver) -> Result<Vec<Input>> {
    let mut paths = Vec::new();
    for path in matching(source)? {
        if path.is_dir() { walk(&path, &mut paths, passed_over)? } else { paths.push(path) }
    }
    paths.into_iter().map(Input::local).collect()
}

fn matching(source: &Path) -> Result<Vec<PathBuf>> {
    let Some(pattern) = source.to_str().filter(|text| text.contains(WILDCARDS) && !source.exists()) else {
        return Ok(vec![source.to_owned()]);
    };
    let failed = |cause: &dyn std::fmt::Display| Error(format!("{}: {cause}", shown(source)));
    let found = glob::glob_with(pattern, GLOB_OPTIONS).map_err(|error| failed(&error))?;
    let mut paths = found.collect::<std::result::Result<Vec<_>, _>>().map_err(|error| failed(&error))?;
    paths.retain(|path| !path.ends_with("_SUCCESS"));
    if paths.is_empty() { Err(failed(&NO_MATCH)) } else { Ok(paths) }
}

fn walk(folder: &Path, paths: &mut Vec<PathBuf>, passed_over: &mut PassedOver) -> Result<()> {
    let unreadable = |error: walkdir::Error| Error(format!("{}: cannot list it: {error}", shown(folder)));
    let mut entries = WalkDir::new(folder).follow_links(true).into_iter();
    while let Some(entry) = entries.next().transpose().map_err(unreadable)? {
        listing::refuse_table_format(entry.path())?;
        let is_hidden = entry.depth() > 0 && listing::is_bookkeeping(&entry.file_name().to_string_lossy());
        match (entry.file_type().is_dir(), is_hidden) {
            (true, true) => entries.skip_current_dir(),
            (false, false) if passed_over.admits(entry.path(), entry.metadata().map_err(unreadable)?.len()) => {
                paths.push(entry.into_path())
            }
            _ => {}
        }
    }
    Ok(())
}
