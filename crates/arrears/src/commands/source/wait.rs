//! `arrears wait`

use anyhow::{Context, bail, ensure};
use arrears_core::disorder::wait::{Engine, MaxLoss, Question, Waiter};
use arrears_core::disorder::{Measure, Profiler, Records};
use arrears_core::time::Micros;
use arrears_view::disorder::page;
use arrears_view::disorder::wait::{Report, json, why_no_wait};

use super::input::{self, SourceArgs};
use super::result::ResultArgs;
use super::values;
use crate::commands::Outcome;
use crate::flags;

/// Price every watermark delay: what it would drop on your engine, and whose records
#[derive(clap::Args)]
#[command(after_help = "Example:
  arrears wait events.csv --event-time event_time --receipt-time received_at --partition partition --by network \\
    --engine flink --window 1m --wait 5s --max-loss 0.1%")]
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
    #[arg(long, ignore_case = true)]
    engine: Option<EngineName>,

    /// The length of the tumbling windows; without it only late records are counted
    #[arg(long, value_name = "DURATION", value_parser = values::interval, allow_hyphen_values = true)]
    window: Option<Micros>,

    /// Spark's trigger interval
    #[arg(long, value_name = "DURATION", value_parser = values::interval, allow_hyphen_values = true)]
    trigger: Option<Micros>,

    /// How long Flink lets a partition be silent before it stops holding the watermark
    #[arg(long, value_name = "DURATION", value_parser = values::interval, allow_hyphen_values = true)]
    idle_timeout: Option<Micros>,

    /// A wait to price exactly (repeatable)
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, allow_hyphen_values = true)]
    wait: Vec<Micros>,

    /// The longest wait you can afford; gives the loss
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, allow_hyphen_values = true)]
    budget: Option<Micros>,

    /// The greatest share of records you can lose, such as 0.1%; gives a wait that meets it on this data
    #[arg(long, value_name = "PERCENT", value_parser = values::share, allow_hyphen_values = true)]
    max_loss: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum EngineName {
    Flink,
    Spark,
    KafkaStreams,
    Bounded,
}

/// The profile gives the populations, and the findings that would make the prices mislead.
struct Both(Profiler, Waiter);

impl Measure for Both {
    fn push(&mut self, records: &Records) {
        self.0.push(records);
        self.1.push(records);
    }
}

impl Args {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let question = self.job.question()?;
        let source = self.source.open()?;
        self.result.check_outputs(&source)?;
        let waiter = Waiter::new(question, &source.method, source.may_be_interleaved())?;
        let scanned = input::measure(&source, || Both(Profiler::new(self.source.tz.clone()), waiter.clone()))?;
        let (subject, Both(profiler, waiter)) = (source.name(), scanned.measure);
        let profile = profiler.finish(source.method, &scanned.names, scanned.skipped, scanned.is_interleaved);
        let pricing = waiter.finish(&profile, &scanned.names)?;
        drop(scanned.names);

        self.result.save(&profile)?;
        let show = &self.result.show;
        let report = Report { pricing: &pricing, profile: &profile, top: show.top };
        show.page("The price of every wait", &subject, || {
            let mut document = report.document();
            page::describe(&profile, &mut document);
            document
        })?;
        show.print(|| json::Report::new(&pricing, &profile), || report.document().text())?;
        match why_no_wait(&pricing) {
            Some(reason) if pricing.max_loss == Some(MaxLoss::Held) => bail!("no answer to --max-loss. {reason}"),
            _ => Ok(Outcome::Fine),
        }
    }
}

impl JobArgs {
    fn question(self) -> anyhow::Result<Question> {
        let is = |name| self.engine == Some(name);
        ensure!(self.trigger.is_none() || is(EngineName::Spark), "--trigger only applies to --engine spark");
        ensure!(self.idle_timeout.is_none() || is(EngineName::Flink), "--idle-timeout only applies to --engine flink");
        let engine = match self.engine {
            None => Engine::Unnamed,
            Some(EngineName::Flink) => Engine::Flink { idle_timeout: self.idle_timeout },
            Some(EngineName::Spark) => Engine::Spark {
                trigger: self.trigger.context(
                    "--engine spark needs --trigger: the job's trigger interval or, if it has none, how long a batch takes",
                )?,
            },
            Some(EngineName::KafkaStreams) => Engine::KafkaStreams,
            Some(EngineName::Bounded) => Engine::Bounded,
        };
        Ok(Question { engine, window: self.window, waits: self.wait, budget: self.budget, max_loss: self.max_loss })
    }
}
