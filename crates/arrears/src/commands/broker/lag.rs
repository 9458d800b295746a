//! `arrears lag`

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::bail;
use arrears_brokers::Poller;
use arrears_core::lag::{Report, Snapshot, Standing};
use arrears_core::time::Micros;
use arrears_core::words;
use arrears_view::lag::{self, Detail, LagJson};
use tokio::time::MissedTickBehavior;

use super::target::{self, Target};
use crate::commands::Outcome;
use crate::{connection, flags, output};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,

    /// Exit 1 if an unread record is older than this, and 2 if that cannot be ruled out
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    max_age: Option<Micros>,

    /// Keep reading, until interrupted or past --max-age
    #[arg(long, short)]
    watch: bool,

    /// The time between readings under --watch
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = connection::period, requires = "watch")]
    interval: Duration,

    /// Print JSON; under --watch, one line for each reading
    #[arg(long)]
    json: bool,

    /// Say on stderr how many requests and bytes each reading took
    #[arg(long, short)]
    verbose: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    let mut poller = args.target.poller()?;
    let snapshot = args.poll(&mut poller).await?;
    let report = Report::new(&snapshot);
    if !report.groups.is_empty() {
        args.show(&report)?;
    }
    target::require_matches(&poller, &snapshot)?;
    match args.judge(&report) {
        Standing::Past => Ok(Outcome::Found),
        _ if args.watch => watch(&args, poller).await,
        Standing::Within => Ok(Outcome::Fine),
        Standing::Unsure => bail!("cannot rule out an age past --max-age: some are unknown, or known only by a bound"),
    }
}

/// The readings after the first. An outage is reported and outlived.
async fn watch(args: &Args, mut poller: Poller) -> anyhow::Result<Outcome> {
    let mut ticks = tokio::time::interval(args.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.tick().await;
    loop {
        ticks.tick().await;
        let snapshot = match args.poll(&mut poller).await {
            Ok(snapshot) => snapshot,
            Err(error) => {
                let now = words::instant(jiff::Timestamp::now().as_microsecond());
                output::note(&format!("{now}: no reading: {error}"));
                continue;
            }
        };
        let report = Report::new(&snapshot);
        args.show(&report)?;
        if args.judge(&report) == Standing::Past {
            return Ok(Outcome::Found);
        }
    }
}

impl Args {
    async fn poll(&self, poller: &mut Poller) -> anyhow::Result<Snapshot> {
        let (started, before) = (Instant::now(), poller.traffic());
        let snapshot = poller.poll().await?;
        let after = poller.traffic();
        if self.verbose {
            output::note(&format!(
                "requests: {}, of which record reads: {}; received: {}; took: {}",
                after.requests - before.requests,
                after.record_reads - before.record_reads,
                bytesize::ByteSize(after.bytes - before.bytes),
                words::duration(started.elapsed().as_micros() as Micros),
            ));
        }
        Ok(snapshot)
    }

    fn show(&self, report: &Report<'_>) -> anyhow::Result<()> {
        let detail = if self.target.groups.is_empty() { Detail::Groups } else { Detail::Partitions };
        match (self.json, self.watch) {
            (true, false) => output::json(&LagJson::new(report)),
            (true, true) => output::text(&(serde_json::to_string(&LagJson::new(report))? + "\n")),
            (false, false) => output::text(&lag::text(report, detail)),
            (false, true) => {
                let lead = if io::stdout().is_terminal() { CLEAR_SCREEN } else { "" };
                let taken_at = words::instant(report.snapshot.taken_at);
                output::text(&format!("{lead}{taken_at}\n{}\n", lag::text(report, detail)))
            }
        }
    }

    /// How the report stands against `--max-age`, naming the groups that are past it.
    fn judge(&self, report: &Report<'_>) -> Standing {
        let Some(limit) = self.max_age else { return Standing::Within };
        let mut past = report.groups.iter().filter(|group| group.standing(limit) == Standing::Past);
        if let Some(worst) = past.next() {
            let others = match past.count() {
                0 => String::new(),
                count => format!(" and {}", words::counted(count as u64, "other group")),
            };
            output::note(&format!("past --max-age {}: {}{others}", words::duration(limit), worst.group.name));
        }
        report.standing(limit)
    }
}
