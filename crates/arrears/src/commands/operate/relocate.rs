//! `arrears move`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use arrears_core::ops::{GroupFacts, Kind, Numbering, Place, Request, Scene, Step, Target};
use arrears_core::time::{self, Micros};
use arrears_core::words::{counted, instant};
use clap::ArgGroup;
use jiff::tz::TimeZone;

use super::desk::{Books, Desk, Execution, Watching, digest};
use crate::stores::offsets_csv;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("target").required(true)))]
pub struct Args {
    /// kafka://HOST:PORT, nats://HOST:PORT or redis://HOST:PORT
    broker: String,

    /// The group or consumer, by its whole name
    #[arg(long, short, visible_alias = "consumer")]
    group: Option<String>,

    /// A topic or stream, or some of its partitions as in orders:0,1; repeatable
    #[arg(long = "topic", short, aliases = ["stream", "queue"], value_name = "TOPIC[:0,1]", conflicts_with_all = ["all_topics", "from_file"])]
    topics: Vec<String>,

    /// Every partition in which the group has a position
    #[arg(long, conflicts_with = "from_file")]
    all_topics: bool,

    /// earliest, latest, an offset or id, a time such as 2026-03-25T12:00:00Z (UTC if it has no zone), or an age such as 2h
    #[arg(long, group = "target", value_name = "TARGET")]
    to: Option<String>,

    /// Move by so many offsets; backward if negative
    #[arg(long, group = "target", value_name = "OFFSETS", allow_negative_numbers = true)]
    shift: Option<i64>,

    /// Take the targets from a CSV, as kafka-consumer-groups --reset-offsets --export writes one
    #[arg(long, group = "target", value_name = "FILE")]
    from_file: Option<PathBuf>,

    /// Print the targets as that CSV, and the plan on stderr
    #[arg(long, conflicts_with = "json")]
    export: bool,

    /// Skip records without capturing them
    #[arg(long, requires = "reason")]
    no_capture: bool,

    #[command(flatten)]
    watching: Watching,

    #[command(flatten)]
    execution: Execution,
}

/// Where the positions should go.
enum Aim {
    All(Target),
    Time(Micros),
    Each(BTreeMap<Place, i64>),
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let mut desk = Desk::new(Books::open(&args.execution)?, &args.broker)?;
    desk.numbering.require_possible(&Kind::Move)?;
    let group = args.group.as_deref().context("say which group to move, with --group")?;
    ensure!(
        desk.numbering.is_partitioned() || !(args.all_topics || args.export || args.from_file.is_some()),
        "--all-topics, --export and --from-file are for Kafka. Here a group reads one stream: name it with --topic"
    );
    let (aim, wording) = args.aim(group, desk.numbering)?;
    desk.exports = args.export;
    let scopes = desk.scopes(&args.topics)?;
    let is_scoped = args.all_topics || args.from_file.is_some() || !scopes.is_empty();
    ensure!(is_scoped, "say which positions to move, with --topic or --all-topics");

    let listed: String = scopes.iter().map(|scope| format!(" --topic {scope}")).collect();
    let wording = format!("move {wording}{}", if args.all_topics { " --all-topics" } else { &listed });
    let request = Request { no_capture: args.no_capture, ..args.execution.request(Kind::Move, group, wording) };
    let topics = |group: &GroupFacts| match &aim {
        Aim::Each(targets) => targets.keys().map(|place| place.topic.clone()).collect(),
        _ if args.all_topics => group.positions.keys().map(|place| place.topic.clone()).collect(),
        _ => scopes.iter().map(|scope| scope.topic.clone()).collect(),
    };
    desk.change(request, Some(&args.watching), topics, |desk, scene, request| {
        let places: BTreeSet<_> = match &aim {
            Aim::Each(targets) => targets.keys().cloned().collect(),
            _ if args.all_topics => scene.group.positions.keys().cloned().collect(),
            _ => scopes
                .iter()
                .map(|scope| scope.places(scene))
                .collect::<Result<Vec<_>, _>>()?
                .into_iter()
                .flatten()
                .collect(),
        };
        let (steps, note) = aim.steps(desk, scene, places.into_iter().collect())?;
        let mut plan = desk.plan(scene, request, steps)?;
        plan.notes.extend(note);
        Ok(plan)
    })
}

impl Args {
    fn aim(&self, group: &str, numbering: Numbering) -> anyhow::Result<(Aim, String)> {
        if let Some(path) = &self.from_file {
            let targets = offsets_csv::read(path, group)?;
            let wording = format!("--from-file ({})", digest(&Vec::from_iter(&targets))?);
            return Ok((Aim::Each(targets), wording));
        }
        if let Some(by) = self.shift {
            return Ok((Aim::All(Target::Shift(by)), format!("--shift {by}")));
        }
        let typed = self.to.as_deref().unwrap_or_default().trim();
        if let Some(offset) = numbering.read(typed) {
            return Ok((Aim::All(Target::Offset(offset)), format!("--to {typed}")));
        }
        let aim = match typed.to_lowercase().as_str() {
            "earliest" => Aim::All(Target::Earliest),
            "latest" => Aim::All(Target::Latest),
            // A number is an offset, however much it looks like a time.
            number
                if number.parse::<f64>().is_ok()
                    || !number.contains(|character: char| character.is_alphabetic() || "-/:".contains(character)) =>
            {
                bail!("--to takes an offset in plain digits")
            }
            _ => {
                let ago = || time::duration(typed).ok().map(|ago| jiff::Timestamp::now().as_microsecond() - ago);
                let time =
                    arrears_scan::read_instant(typed, &TimeZone::UTC).filter(|_| !typed.starts_with('-')).or_else(ago);
                Aim::Time(time.with_context(|| {
                    format!("--to is `{typed}`. Give earliest, latest, an offset, a time such as 2026-03-25T12:00:00Z, or an age such as 2h")
                })?)
            }
        };
        Ok((aim, format!("--to {typed}")))
    }
}

impl Aim {
    fn steps(
        &self,
        desk: &mut Desk<'_>,
        scene: &Scene,
        places: Vec<Place>,
    ) -> anyhow::Result<(Vec<Step>, Option<String>)> {
        places.iter().try_for_each(|place| scene.log(place).map(drop))?;
        let (targets, note): (Vec<_>, _) = match self {
            Self::All(target) => (vec![*target; places.len()], None),
            Self::Each(targets) => (places.iter().map(|place| Target::Offset(targets[place])).collect(), None),
            Self::Time(time) => {
                let when = instant(*time);
                ensure!(
                    *time <= scene.group.at,
                    "refused: {when} is in the future. To skip everything, give --to latest"
                );
                let found = desk.operator.offsets_at(&places, *time)?;
                let ending = match found.iter().filter(|offset| offset.is_none()).count() {
                    0 => String::new(),
                    count => format!(", or the end in {} without one", counted(count as u64, "partition")),
                };
                let note = format!("The target is the first record stamped at or after {when}{ending}.");
                (found.into_iter().map(|offset| offset.map_or(Target::Latest, Target::Found)).collect(), Some(note))
            }
        };
        let steps = places.into_iter().zip(targets).map(|(place, target)| target.step(scene, place));
        Ok((steps.collect::<Result<_, _>>()?, note))
    }
}
