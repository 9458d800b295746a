//! `arrears merge`

use std::path::PathBuf;

use anyhow::Context;
use arrears_scan::load_profile;

use super::result::ResultArgs;
use crate::commands::Outcome;

/// Join saved profiles that were measured the same way
#[derive(clap::Args)]
#[command(after_help = "Example:
  arrears merge monday.profile tuesday.profile --save both.profile")]
pub struct Args {
    /// Profiles from `arrears disorder --save`
    #[arg(required = true, value_name = "PROFILE")]
    profiles: Vec<PathBuf>,

    #[command(flatten)]
    result: ResultArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Outcome> {
        self.result.check_spares(&self.profiles)?;
        let mut loaded =
            self.profiles.iter().map(|path| Ok((path, load_profile(path)?))).collect::<anyhow::Result<Vec<_>>>()?;
        // In order of time, so that a day that falls between two others is not taken to overlap them.
        loaded.sort_by_key(|(_, profile)| profile.span.map(|span| span.first));
        let mut loaded = loaded.into_iter();
        let (first, mut merged) = loaded.next().context("name at least one profile")?;
        for (path, profile) in loaded {
            merged
                .merge(profile)
                .with_context(|| format!("cannot merge {} and {}", first.display(), path.display()))?;
        }
        let names: Vec<_> = self.profiles.iter().map(|path| path.display().to_string()).collect();
        self.result.deliver(&merged, &names.join(", "))
    }
}
