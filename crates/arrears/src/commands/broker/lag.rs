//! `arrears lag`

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::bail;
use arrears_brokers::Poller;
use arrears_core::lag::{History, Report, Sharing, Snapshot, Standing};
use arrears_core::time::{self, Micros};
use arrears_core::words;
use arrears_view::lag::{self, Detail, LagJson};
use tokio::time::MissedTickBehavior;

use super::target::{self, Target};
use crate::commands::Outcome;
use crate::state::StateFlag;
use crate::{connection, output};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,

    /// Exit 1 if a record that is unread or in flight is older than this, and 2 if that cannot be ruled out
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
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

    #[command(flatten)]
    state: StateFlag,
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    let mut poller = args.target.poller()?;
    let snapshot = args.poll(&mut poller).await?;
    let mut history = args.history(&poller, &snapshot);
    let report = report(&snapshot, &mut history);
    if !report.groups.is_empty() {
        output::even_if_unread(args.show(&report))?;
    }
    target::require_matches(&poller, &snapshot)?;
    match args.judge(&report) {
        Standing::Past => Ok(Outcome::Found),
        _ if args.watch => watch(&args, poller, history).await,
        Standing::Within => Ok(Outcome::Fine),
        Standing::Unsure => bail!("cannot rule out an age past --max-age: some are unknown, or known only by a bound"),
    }
}

fn report<'a>(snapshot: &'a Snapshot, history: &mut Option<History>) -> Report<'a> {
    let Some(history) = history else { return Report::new(snapshot) };
    history.record(snapshot);
    Report::with_history(snapshot, history)
}

/// The readings after the first. An outage is reported and outlived.
async fn watch(args: &Args, mut poller: Poller, mut history: Option<History>) -> anyhow::Result<Outcome> {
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
                history.iter_mut().for_each(History::miss);
                continue;
            }
        };
        let report = report(&snapshot, &mut history);
        args.show(&report)?;
        if args.judge(&report) == Standing::Past {
            return Ok(Outcome::Found);
        }
    }
}

impl Args {
    /// Where readers compete, some ages and losses show only over time: under `--watch`, or to a running `serve`.
    fn history(&self, poller: &Poller, first: &Snapshot) -> Option<History> {
        let mut memberships = first.groups.iter().flat_map(|group| &group.membership);
        memberships.any(|membership| membership.sharing == Some(Sharing::Competing)).then_some(())?;
        self.target.stored_history(&self.state, poller).or(self.watch.then(History::default))
    }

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
