//! `arrears disorder`

use arrears_view::disorder::Answer;

use super::input::{self, SourceArgs};
use super::result::ResultArgs;
use crate::commands::Outcome;

/// Measure how far out of order a source delivers, and who is responsible
#[derive(clap::Args)]
#[command(after_help = "Example:
  arrears disorder events.csv --event-time event_time \\
    --receipt-time received_at --partition partition --by network")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    result: ResultArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let source = self.source.open()?;
        self.result.check_outputs(&source)?;
        let profile = source.profile(&input::progress())?;
        self.result.deliver(&profile, Answer::Profile(&profile), &source.name())
    }
}
