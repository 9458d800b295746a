//! `arrears set-aside`

use anyhow::{Context, bail, ensure};
use arrears_core::ops::{self, Kind, Numbering, Place, Plan, Request, Scene, Scope};
use arrears_core::time::{self, Micros};
use arrears_core::words::printable;
use arrears_view::ops::{Candidates, Glimpse};
use jiff::tz::TimeZone;

use super::desk::{Books, Desk, Execution, Watching};
use crate::output;
use crate::stores::journal;

/// More would scroll the first ones away, and a blocked partition is usually among the furthest behind.
const PARTITIONS_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// kafka://HOST:PORT, nats://HOST:PORT or redis://HOST:PORT
    broker: String,

    /// The group or consumer, by its whole name
    #[arg(long, short, visible_alias = "consumer")]
    group: Option<String>,

    /// The topic and the partition, as in orders:3, or the stream
    #[arg(long, short, aliases = ["stream", "queue"], value_name = "TOPIC[:PARTITION]")]
    topic: Option<String>,

    /// The blocking record's offset, sequence or id; without it, the candidates are shown
    #[arg(long, aliases = ["id", "sequence"])]
    offset: Option<String>,

    /// How many candidates to show
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    candidates: u16,

    /// Also publish the captured records to this dead-letter topic, which must exist
    #[arg(long, value_name = "TOPIC", visible_alias = "dead-letter")]
    to_topic: Option<String>,

    /// Who answers for the records [default: from the policy, or else you]
    #[arg(long)]
    owner: Option<String>,

    /// By when they must be dealt with: a time, or a duration such as 2d [default: from the policy, or else 3d]
    #[arg(long, value_name = "TIME")]
    deadline: Option<String>,

    /// Plan no return: the records are captured, with no owner or deadline
    #[arg(long, conflicts_with_all = ["owner", "deadline"])]
    discard: bool,

    /// Discard without capturing
    #[arg(long, requires_all = ["reason", "discard"], conflicts_with = "to_topic")]
    no_capture: bool,

    #[command(flatten)]
    watching: Watching,

    #[command(flatten)]
    execution: Execution,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let deadline = args.deadline.as_deref().map(deadline).transpose()?;
    let mut desk = Desk::new(Books::open(&args.execution)?, &args.broker)?;
    let numbering = desk.numbering;
    numbering.require_possible(&Kind::Discard)?;
    let group = args.group.as_deref().context("say which group is blocked, with --group")?;
    let example = if numbering.is_partitioned() { "partition, as in --topic orders:3" } else { "stream, with --topic" };
    let scope = desk.scopes(args.topic.as_slice())?.pop().with_context(|| format!("say which {example}"))?;
    let Some(typed) = &args.offset else { return args.show_candidates(&mut desk, group, &scope) };
    let offset = numbering.read(typed).with_context(|| format!("--offset takes the record's {}", numbering.noun()))?;
    ensure!(args.to_topic.as_ref() != Some(&scope.topic), "refused: the dead-letter topic must be another topic");

    let wording = format!(
        "{} --topic {scope} --offset {}",
        if args.discard { "discard" } else { "set-aside" },
        numbering.spell(offset)
    );
    let request = Request {
        no_capture: args.no_capture,
        to_topic: args.to_topic.clone(),
        ..args.execution.request(Kind::Discard, group, wording)
    };
    let topics = |_: &_| [scope.topic.clone()].into();
    desk.change(request, Some(&args.watching), topics, |desk, scene, request| {
        let Ok([place]) = <[Place; 1]>::try_from(scope.places(scene)?) else {
            bail!("an offset belongs to one partition. Name it, as in --topic {}:0", printable(&scope.topic));
        };
        args.plan(desk, scene, request, (place, offset), deadline)
    })
}

fn deadline(typed: &str) -> anyhow::Result<Micros> {
    let now = jiff::Timestamp::now().as_microsecond();
    let time =
        time::duration(typed).ok().map(|left| now + left).or_else(|| arrears_scan::read_instant(typed, &TimeZone::UTC));
    time.filter(|time| *time > now).context("--deadline takes a time in the future, or a duration such as 2d")
}

impl Args {
    fn plan(
        &self,
        desk: &mut Desk<'_>,
        scene: &Scene,
        mut request: Request,
        (place, offset): (Place, i64),
        deadline: Option<Micros>,
    ) -> anyhow::Result<Plan> {
        let mut steps = vec![match scene.numbering.is_partitioned() {
            true => ops::step_past(scene, place.clone(), offset)?,
            false => ops::step_removing(scene, &request.kind, place.clone(), offset.saturating_add(1))?,
        }];
        let record = desk.glimpses(&place, &request.group, offset..offset + 1, 1)?.pop();
        // A member can still hold a record whose body was trimmed, and all that is left to do is to let it go.
        let may_be_gone = scene.numbering == Numbering::Ids;
        ensure!(
            record.is_some() || (may_be_gone && request.no_capture),
            "refused: {} {} of {place} holds no record that readers are handed. Leave out --offset to see those{}",
            scene.numbering.noun(),
            scene.numbering.spell(offset),
            if may_be_gone { ". If it was trimmed while held, release it with --discard --no-capture" } else { "" }
        );
        desk.measure(scene, &mut steps)?;
        if !self.discard {
            let terms = desk.books.policy.terms(&place.topic, &request.group);
            let agreed = terms.set_aside_for.map(|period| scene.group.at + period.0);
            request.kind = Kind::SetAside {
                owner: self.owner.clone().or(terms.set_aside_owner).or(terms.owner).unwrap_or_else(journal::user),
                deadline: deadline.or(agreed).unwrap_or_else(|| ops::default_deadline(scene, &steps[0])),
            };
        }
        let mut plan = desk.plan_measured(scene, request, steps)?;
        plan.notes.splice(..0, record.map(|record| record.sentence()));
        Ok(plan)
    }

    fn show_candidates(&self, desk: &mut Desk<'_>, name: &str, scope: &Scope) -> anyhow::Result<()> {
        let group = desk.operator.group(name, Some(&scope.topic))?;
        let scene = desk.scene(group, &[&scope.topic])?;
        let mut waiting = Vec::new();
        for place in scope.places(&scene)? {
            let log = scene.log(&place)?;
            waiting.push((scene.position(&place).unwrap_or(log.start).max(log.start)..log.stable, place));
        }
        waiting.retain(|(offsets, _)| !offsets.is_empty() || !desk.numbering.is_partitioned());
        waiting.sort_by_key(|(offsets, _)| offsets.start - offsets.end);
        let mut candidates = Candidates {
            records: Vec::<Glimpse>::new(),
            partitions_left_out: waiting.len().saturating_sub(PARTITIONS_SHOWN),
        };
        for (offsets, place) in waiting.into_iter().take(PARTITIONS_SHOWN) {
            candidates.records.extend(desk.candidates(&place, name, offsets, self.candidates.into())?);
        }
        if self.execution.json { output::json(&candidates.json()) } else { output::text(&candidates.text()) }?;
        let is_wanted = self.execution.execute || self.execution.save.is_some();
        ensure!(!is_wanted, "refused: say which record blocks, with --offset");
        Ok(())
    }
}
