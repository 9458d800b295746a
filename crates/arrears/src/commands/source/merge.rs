//! `arrears merge`

use std::path::PathBuf;

use arrears_core::disorder::Profile;
use arrears_scan::load_profile;
use arrears_view::disorder::Answer;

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
        let names: Vec<_> = self.profiles.iter().map(|path| path.display().to_string()).collect();
        let loaded = self.profiles.iter().map(|path| load_profile(path)).collect::<Result<Vec<_>, _>>()?;
        let merged = Profile::merge_all(names.iter().cloned().zip(loaded).collect()).map_err(anyhow::Error::msg)?;
        self.result.deliver(&merged, Answer::Profile(&merged), &names.join(", "))
    }
}
