//! `arrears disorder`

use arrears_core::disorder::Profiler;

use super::input::{self, SourceArgs};
use super::result::ResultArgs;
use crate::commands::Outcome;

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

impl Args {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let source = self.source.open()?;
        self.result.check_outputs(&source)?;
        let scanned = input::measure(&source, || Profiler::new(self.source.tz.clone()))?;
        let subject = source.name();
        let profile = scanned.measure.finish(source.method, &scanned.names, scanned.skipped, scanned.is_interleaved);
        drop(scanned.names);
        self.result.deliver(&profile, &subject)
    }
}
