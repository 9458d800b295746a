//! `arrears diagnose`

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::bail;
use arrears_brokers::Poller;
use arrears_core::lag::{Diagnosis, GroupDiagnosis, History, Mark, Snapshot, Step};
use arrears_core::time::{self, MINUTE, Micros};
use arrears_core::words;
use arrears_view::lag::Detail;
use arrears_view::lag::diagnosis::{self, DiagnosisJson};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::{Instant, sleep_until};

use super::next::Commands;
use super::target::{self, Target};
use crate::commands::Outcome;
use crate::config::ConfigFlag;
use crate::state::StateFlag;
use crate::{connection, output};

const DEFAULT_WATCH: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,

    /// How long to watch; a few of the group's commit intervals is enough [default: 30s, less what `serve` has watched]
    #[arg(long = "for", value_name = "DURATION", value_parser = connection::period)]
    watch_for: Option<Duration>,

    /// The time between polls [default: a sixtieth of --for, from 1s to 5s]
    #[arg(long, value_name = "DURATION", value_parser = connection::period)]
    interval: Option<Duration>,

    /// A group needs attention if a record that is unread or in flight is older than this [default: the policy's max_age, or 5m]
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    max_age: Option<Micros>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    config: ConfigFlag,

    #[command(flatten)]
    state: StateFlag,
}

/// What the polls so far have yielded.
struct Watch {
    history: History,
    latest: Snapshot,
    /// Why the last poll failed, if it did.
    outage: Option<anyhow::Error>,
}

impl Watch {
    /// How long the group that is least known has lately been seen as well as it is now.
    fn least_watched(&self) -> Duration {
        let lately = |name: &str| {
            let marks = self.history.group(name)?.marks();
            let last = marks.last()?;
            let is_alike =
                |mark: &&Mark| mark.unread.is_some() == last.unread.is_some() && last.at - mark.at < 10 * MINUTE;
            Some(last.at - marks.iter().find(is_alike)?.at)
        };
        let least = self.latest.groups.iter().map(|group| lately(&group.name).unwrap_or(0)).min();
        Duration::from_micros(least.unwrap_or(0).unsigned_abs())
    }
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    let mut poller = args.target.poller()?.with_lifetimes();
    let commands = Commands::new(&args.target)?;
    let (policy, history) = (
        args.config.load()?.policy.with_max_age(args.max_age),
        args.target.stored_history(&args.state, &poller).unwrap_or_default(),
    );
    let first = poller.poll().await?;
    target::require_matches(&poller, &first)?;
    let watch = args.watch(&mut poller, history, first).await?;

    let diagnosis = Diagnosis::new(&watch.history, &watch.latest, &policy);
    output::even_if_unread(args.show(&diagnosis, &commands))?;
    match &watch.outage {
        Some(error) => bail!(
            "this is as of {}, after which the cluster stopped answering: {error}",
            words::instant(watch.latest.taken_at)
        ),
        None if diagnosis.needs_attention() => Ok(Outcome::Found),
        None if diagnosis.is_partly_blind() => bail!("cannot rule out a fault: part of the cluster could not be read"),
        None => Ok(Outcome::Fine),
    }
}

impl Args {
    /// Polls until the time is up. An outage is outlived.
    async fn watch(&self, poller: &mut Poller, history: History, first: Snapshot) -> anyhow::Result<Watch> {
        let mut watch = Watch { history, latest: first, outage: None };
        watch.history.record(&watch.latest);
        let watch_for = self.watch_for.unwrap_or_else(|| DEFAULT_WATCH.saturating_sub(watch.least_watched()));
        if watch_for.is_zero() {
            return Ok(watch);
        }
        let interval = self.interval.unwrap_or((watch_for / 60).clamp(Duration::from_secs(1), Duration::from_secs(5)));
        let (started, bar) = (Instant::now(), Self::progress(watch_for)?);
        let (mut due, end) = (started, started + watch_for);
        while due < end {
            due = (due + interval).max(Instant::now()).min(end);
            sleep_until(due).await;
            match poller.poll().await {
                Ok(snapshot) => {
                    (watch.latest, watch.outage) = (snapshot, None);
                    watch.history.record(&watch.latest);
                }
                Err(unknown) => {
                    bar.suspend(|| output::note(&format!("a poll failed: {unknown}")));
                    watch.history.miss();
                    watch.outage = Some(unknown.into());
                }
            }
            bar.set_position(started.elapsed().as_secs());
        }
        Ok(watch)
    }

    fn progress(watch_for: Duration) -> anyhow::Result<ProgressBar> {
        if !io::stderr().is_terminal() {
            output::note(&format!("watching for {}", words::duration(watch_for.as_micros() as Micros)));
        }
        let style = ProgressStyle::with_template("watching {wide_bar} {pos} of {len} s")?;
        let bar = ProgressBar::new(watch_for.as_secs()).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.tick();
        Ok(bar)
    }

    fn show(&self, diagnosis: &Diagnosis<'_>, commands: &Commands) -> anyhow::Result<()> {
        let spell = |group: &GroupDiagnosis<'_>, step: Step<'_>| commands.spell(group, step);
        if self.json {
            return output::json(&DiagnosisJson::new(diagnosis, &spell));
        }
        let detail = if self.target.groups.is_empty() { Detail::Groups } else { Detail::Partitions };
        output::text(&diagnosis::text(diagnosis, detail, &spell))
    }
}
