//! `arrears compare`

use std::path::PathBuf;

use anyhow::Context;
use arrears_core::disorder::{Comparison, Tolerance};
use arrears_core::time::{self, Micros};
use arrears_core::typed;
use arrears_scan::load_profile;
use arrears_view::disorder::Answer;

use super::result::ShowArgs;
use crate::commands::Outcome;

/// Say what moved between two saved profiles; exit 1 on drift
#[derive(clap::Args)]
#[command(after_help = "Example:
  arrears compare last-week.profile this-week.profile --wait 30s")]
pub struct Args {
    /// The baseline, from `arrears disorder --save`
    old: PathBuf,

    /// The profile to hold against it
    new: PathBuf,

    /// Show how many records are late at this wait, before and after (repeatable)
    #[arg(long, value_name = "DURATION", value_parser = time::duration, allow_hyphen_values = true)]
    wait: Vec<Micros>,

    /// How far a delay, and the share of records beyond it, may move without being drift [default: 20%]
    #[arg(long, value_name = "PERCENT", value_parser = typed::percentage, allow_hyphen_values = true)]
    tolerance: Option<f64>,

    /// A delay that moves by less than this is never drift [default: 10ms]
    #[arg(long, value_name = "DURATION", value_parser = time::duration, allow_hyphen_values = true)]
    floor: Option<Micros>,

    #[command(flatten)]
    show: ShowArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Outcome> {
        self.show.check_spares([&self.old, &self.new])?;
        let (old, new) = (&load_profile(&self.old)?, &load_profile(&self.new)?);
        let subject = format!("{} and {}", self.old.display(), self.new.display());
        let tolerance = Tolerance::new(self.tolerance, self.floor);
        let comparison =
            &Comparison::new(old, new, tolerance, &self.wait).with_context(|| format!("cannot compare {subject}"))?;
        let answer = Answer::Comparison(comparison, old, new);
        self.show.page(answer, &subject)?;
        crate::output::even_if_unread(self.show.print(answer))?;
        Ok(if comparison.is_drift() { Outcome::Found } else { Outcome::Fine })
    }
}
