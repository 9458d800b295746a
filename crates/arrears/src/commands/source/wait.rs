//! `arrears wait`

use arrears_core::disorder::wait::{Engine, Question};
use arrears_core::time::{self, Micros};
use arrears_core::typed;
use arrears_view::disorder::Answer;

use super::input::{self, SourceArgs};
use super::result::ResultArgs;
use crate::commands::Outcome;

/// Price every watermark delay: what it would drop on your engine, and whose records
#[derive(clap::Args)]
#[command(after_help = "Example:
  arrears wait events.csv --event-time event_time --receipt-time received_at \\
    --partition partition --by network --engine flink --window 1m --wait 5s \\
    --max-loss 0.1%")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    result: ResultArgs,

    #[command(flatten, next_help_heading = "The job")]
    job: JobArgs,
}

#[derive(clap::Args)]
struct JobArgs {
    /// Whose watermark to model [default: each partition's own front]
    #[arg(long, value_parser = Engine::NAMES, ignore_case = true)]
    engine: Option<String>,

    /// The length of the tumbling windows; without it only late records are counted
    #[arg(long, value_name = "DURATION", value_parser = typed::interval, allow_hyphen_values = true)]
    window: Option<Micros>,

    /// Spark's trigger interval
    #[arg(long, value_name = "DURATION", value_parser = typed::interval, allow_hyphen_values = true)]
    trigger: Option<Micros>,

    /// How long Flink lets a partition be silent before it stops holding the watermark
    #[arg(long, value_name = "DURATION", value_parser = typed::interval, allow_hyphen_values = true)]
    idle_timeout: Option<Micros>,

    /// A wait to price exactly (repeatable)
    #[arg(long, value_name = "DURATION", value_parser = time::duration, allow_hyphen_values = true)]
    wait: Vec<Micros>,

    /// The longest wait you can afford; gives the loss
    #[arg(long, value_name = "DURATION", value_parser = time::duration, allow_hyphen_values = true)]
    budget: Option<Micros>,

    /// The greatest share of records you can lose, such as 0.1%; gives a wait that meets it on this data
    #[arg(long, value_name = "PERCENT", value_parser = typed::share, allow_hyphen_values = true)]
    max_loss: Option<f64>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let question = self.job.question()?;
        let source = self.source.open()?;
        self.result.check_outputs(&source)?;
        let (pricing, profile) = source.price(question, &input::progress())?;
        self.result.deliver(&profile, Answer::Pricing(&pricing, &profile), &source.name())
    }
}

impl JobArgs {
    fn question(self) -> anyhow::Result<Question> {
        let engine =
            Engine::named(self.engine.as_deref(), self.trigger, self.idle_timeout).map_err(anyhow::Error::msg)?;
        Ok(Question { engine, window: self.window, waits: self.wait, budget: self.budget, max_loss: self.max_loss })
    }
}
