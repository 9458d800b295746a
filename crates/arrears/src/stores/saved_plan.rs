//! A plan in a file, to be reviewed and then run with `arrears apply`.

use std::path::Path;

use anyhow::{Context, ensure};
use arrears_core::ops::Plan;
use serde::{Deserialize, Serialize};

use crate::text_file;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved<P> {
    arrears_plan: u32,
    plan: P,
}

pub fn write(path: &Path, plan: &Plan) -> anyhow::Result<()> {
    // A slip such as giving the CSV of --from-file here must not destroy that file.
    let is_other = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && read(path).is_err();
    ensure!(!is_other, "{} exists and is not a plan, so it is left alone", path.display());
    let text = serde_json::to_string_pretty(&Saved { arrears_plan: VERSION, plan })? + "\n";
    Ok(arrears_scan::write_whole(path, |file| file.write_all(text.as_bytes()))?)
}

pub fn read(path: &Path) -> anyhow::Result<Plan> {
    let text = text_file::read(path)?;
    let unreadable = || format!("{} is not a plan as --save writes one", path.display());
    let saved: Saved<serde::de::IgnoredAny> = serde_json::from_str(&text).with_context(unreadable)?;
    ensure!(saved.arrears_plan <= VERSION, "a newer arrears wrote {}", path.display());
    Ok(serde_json::from_str::<Saved<Plan>>(&text).with_context(unreadable)?.plan)
}
