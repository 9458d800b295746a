//! Reading the records that a step crosses: a few to show, a sample to price, or all to capture.

use std::ops::Range;

use anyhow::{Context, anyhow, ensure};
use arrears_core::message::Messages;
use arrears_core::ops::{self, Cost, Place, Scene, Step, Tally};
use arrears_core::time::DAY;
use arrears_core::time::Micros;
use arrears_core::words::{counted, duration};
use arrears_view::ops::Glimpse;
use indicatif::{ProgressBar, ProgressFinish};

use super::Desk;
use crate::output;
use crate::stores::capture;

/// The most that pricing reads at each of its three spots in a topic.
const SAMPLE_BYTES: u64 = 32 << 20;

const UNREADABLE: &str = "Only `arrears move` with --no-capture and a --reason can step past it";

/// Each partition's stretch by index, as an operator takes them.
fn by_index<'a>(stretches: impl IntoIterator<Item = (&'a Place, Range<i64>)>) -> Vec<Range<i64>> {
    let mut all = Vec::new();
    for (place, stretch) in stretches {
        let index = place.index();
        all.resize(all.len().max(index + 1), 0..0);
        all[index] = stretch;
    }
    all
}

impl Desk<'_> {
    /// Reads what `group` is handed of one topic's stretches into a tally for each partition, for as long as `visit` returns true.
    fn tally(
        &mut self,
        (topic, group): (&str, &str),
        stretches: Vec<Range<i64>>,
        is_preview: bool,
        mut visit: impl FnMut(&Place, Messages<'_>) -> anyhow::Result<bool>,
    ) -> anyhow::Result<Vec<Tally>> {
        let mut tallies = vec![Tally::default(); stretches.len()];
        if stretches.iter().all(Range::is_empty) {
            return Ok(tallies);
        }
        for raw in self.operator.read(topic, group, stretches, is_preview)? {
            let raw = raw.map_err(|reason| anyhow!("cannot read topic '{topic}': {reason}"))?;
            let place = self.numbering.place(topic, raw.partition() as i32);
            let (mut tally, mut outcome) = (tallies[raw.partition() as usize], Ok(true));
            let unpacked = raw.unpack(true, &mut |batch| {
                tally.add(batch);
                outcome = visit(&place, batch);
                matches!(outcome, Ok(true))
            });
            unpacked.map_err(|reason| anyhow!("cannot read {place}: {reason}. {UNREADABLE}"))?;
            let goes_on = outcome?;
            // Of a batch that was left half read, only the records are known to have been covered.
            tally.offsets += if goes_on {
                raw.offsets()
            } else {
                tally.seen.records - tallies[raw.partition() as usize].seen.records
            };
            tallies[raw.partition() as usize] = tally;
            if !goes_on {
                break;
            }
        }
        Ok(tallies)
    }

    /// The first `count` records in a stretch.
    pub fn glimpses(
        &mut self,
        place: &Place,
        group: &str,
        offsets: Range<i64>,
        count: usize,
    ) -> anyhow::Result<Vec<Glimpse>> {
        let (mut found, numbering) = (Vec::new(), self.numbering);
        self.tally((&place.topic, group), by_index([(place, offsets)]), true, |place, batch| {
            let wanted = batch.messages.iter().take(count - found.len());
            found.extend(wanted.map(|message| Glimpse::new(numbering, place, message, batch)));
            Ok(found.len() < count)
        })?;
        Ok(found)
    }

    /// The `count` records that are likeliest to block a group, whose `unread` offsets those are.
    pub fn candidates(
        &mut self,
        place: &Place,
        group: &str,
        unread: Range<i64>,
        count: usize,
    ) -> anyhow::Result<Vec<Glimpse>> {
        let Some(held) = self.operator.held(&place.topic, group)? else {
            return self.glimpses(place, group, unread, count);
        };
        let mut found = Vec::new();
        for (offset, deliveries) in held.into_iter().take(count) {
            let mut glimpse = self.glimpses(place, group, offset..offset + 1, 1)?.pop();
            glimpse.iter_mut().for_each(|glimpse| glimpse.deliveries = Some(deliveries));
            found.extend(glimpse);
        }
        Ok(found)
    }

    /// Fills in the cost of each step. Where that fails, the cost is the number of offsets.
    pub fn measure(&mut self, scene: &Scene, steps: &mut [Step]) -> anyhow::Result<()> {
        let group = scene.group.name.as_str();
        if let [step] = steps
            && let Some(cost) = self.operator.price(&step.place.topic, group, step.crossed.clone())?
        {
            step.cost = cost;
            return Ok(());
        }
        // A broker without partitions is asked for each record on its own, so it gets a smaller sample.
        let count = if self.numbering.is_partitioned() { steps.len() } else { 20 };
        steps.iter_mut().for_each(|step| step.cost = Tally::default().cost(step.offsets(), false, 0));
        for steps in steps.chunk_by_mut(|one, next| one.place.topic == next.place.topic) {
            let mut sums = vec![Tally::default(); steps.len()];
            for spot in 0..3 {
                let stretches = steps.iter().map(|step| (&step.place, ops::sample(&step.crossed, count)[spot].clone()));
                let mut bytes = 0;
                let tallies = self.tally((&steps[0].place.topic, group), by_index(stretches), true, |_, batch| {
                    bytes +=
                        batch.messages.iter().map(|message| ops::captured_bytes(message, batch.headers)).sum::<u64>();
                    Ok(bytes < SAMPLE_BYTES)
                })?;
                sums.iter_mut().zip(&*steps).for_each(|(sum, step)| sum.merge(tallies[step.place.index()]));
            }
            let seen: Cost = sums.iter().map(|sum| sum.seen).sum();
            for (step, sum) in steps.iter_mut().zip(sums) {
                // After a day, by default, Kafka no longer knows that a partition was written in transactions.
                let is_forgotten = |(oldest, _)| self.numbering.is_partitioned() && scene.group.at - DAY > oldest;
                let is_dense = scene.log(&step.place)?.dense
                    && !scene.group.is_filtered
                    && !sum.seen.stamps.is_some_and(is_forgotten);
                step.cost = sum.cost(step.offsets(), is_dense, seen.bytes / seen.records.max(1));
                step.cost.is_bound |= scene.group.may_be_ahead && step.skips() && step.offsets() > 1;
            }
        }
        Ok(())
    }

    /// Writes every record that an operation skips, and returns once they are on disk.
    pub(super) fn capture(&mut self, number: u64) -> anyhow::Result<Cost> {
        let (operation, started) = (self.books.operation(number)?, std::time::Instant::now());
        let unwritten = "cannot write the capture";
        let mut writer = capture::Writer::open(&self.books.state, &operation).context(unwritten)?;
        let bar = ProgressBar::new(operation.plan.skipped().records).with_finish(ProgressFinish::AndClear);
        let (skipping, mut costs): (Vec<_>, Vec<_>) =
            (operation.plan.steps.iter().filter(|step| step.skips()).collect(), Vec::new());
        for steps in skipping.chunk_by(|one, next| one.place.topic == next.place.topic) {
            let (topic, stretches) =
                (&steps[0].place.topic, steps.iter().map(|step| (&step.place, step.crossed.clone())));
            let tallies =
                self.tally((topic, &operation.plan.request.group), by_index(stretches), false, |place, batch| {
                    bar.inc(batch.messages.len() as u64);
                    writer.add(place, batch).context(unwritten).map(|()| true)
                })?;
            let now = self.scene(Default::default(), &[topic])?;
            for step in steps {
                let (tally, place) = (tallies[step.place.index()], &step.place);
                let retained = step.crossed.end - step.crossed.start.max(now.log(place)?.start);
                ensure!(
                    tally.offsets as i64 >= retained,
                    "the broker returned only {} of the {retained} offsets of {place}",
                    tally.offsets
                );
                costs.push(tally.seen);
            }
        }
        writer.finish().context(unwritten)?;
        bar.finish_and_clear();
        let cost: Cost = costs.into_iter().sum();
        output::note(&format!(
            "Captured {} in {}.",
            counted(cost.records, "record"),
            duration(started.elapsed().as_micros() as Micros)
        ));
        Ok(cost)
    }
}
