//! `arrears disorder`

use std::path::PathBuf;

use arrears_core::disorder::{Profile, Profiler};
use arrears_view::disorder::{json, text};

use super::input::{self, SourceArgs};
use crate::commands::Outcome;
use crate::output;

/// Measure how far out of order a source delivers, and who is responsible
#[derive(clap::Args)]
#[command(after_help = "Example:
  arrears disorder events.csv --event-time event_time --receipt-time received_at --partition partition --by network")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    result: ResultArgs,
}

/// What to do with a profile.
#[derive(clap::Args)]
pub struct ResultArgs {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    /// Also save the profile, which holds counts and names but no payloads
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// How many of each breakdown's worst values to show; JSON has them all
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let source = self.source.open()?;
        input::check_output(&source, self.result.save.as_deref())?;
        let scanned = input::measure(&source, || Profiler::new(self.source.tz.clone()))?;
        let profile = scanned.measure.finish(source.method, &scanned.names, scanned.skipped, scanned.is_interleaved);
        drop(scanned.names);
        self.result.deliver(&profile)
    }
}

impl ResultArgs {
    pub fn deliver(&self, profile: &Profile) -> anyhow::Result<Outcome> {
        if let Some(path) = &self.save {
            arrears_scan::save_profile(profile, path)?;
        }
        if self.json {
            output::json(&json::Report::from(profile))?
        } else {
            output::text(&text::report(profile, self.top))?
        }
        Ok(Outcome::Fine)
    }
}
