//! Emptying a queue, whose records can be read only by taking them: take, sync, acknowledge.

use anyhow::{Context, anyhow};
use arrears_core::ops::{Cleared, Event, Keeping, Tally};
use arrears_core::words::counted;
use indicatif::{ProgressBar, ProgressFinish};

use super::Desk;
use crate::output;
use crate::stores::capture;

const UNWRITTEN: &str = "cannot write the capture";

impl Desk<'_> {
    /// Takes what is left of the planned records. Each batch is on disk and in the journal before the broker lets go
    /// of it, so a crash leaves every record in the queue, in the capture, or in both.
    pub(super) fn take(&mut self, number: u64, cleared: &Cleared<'_>) -> anyhow::Result<()> {
        let operation = self.books.operation(number)?;
        let step = cleared.steps().next().context("the plan names no queue")?;
        let writer =
            (operation.plan.keeping == Keeping::Capture).then(|| capture::Writer::open(&self.books.state, &operation));
        let mut writer = writer.transpose().context(UNWRITTEN)?;
        let mut tally = Tally { offsets: 0, seen: operation.captured.unwrap_or_default() };
        let bar = ProgressBar::new(step.offsets()).with_finish(ProgressFinish::AndClear);
        let mut taker = self.operator.taker(cleared, tally.seen.records)?;
        while let Some(taken) = taker.take()? {
            let mut written = Ok(());
            let unpacked = taken.unpack(true, &mut |batch| {
                tally.add(batch);
                written = writer.as_mut().map_or(Ok(()), |writer| writer.add(&step.place, batch));
                written.is_ok()
            });
            unpacked.map_err(|reason| anyhow!(reason))?;
            if let Some(writer) = &mut writer {
                written.and_then(|()| writer.sync()).context(UNWRITTEN)?;
                self.books.record(number, Event::Captured(tally.seen))?;
            }
            taker.acknowledge()?;
            bar.set_position(tally.seen.records);
        }
        taker.finish()?;
        bar.finish_and_clear();
        writer.map_or(Ok(()), capture::Writer::finish).context(UNWRITTEN)?;
        let fewer = if tally.seen.records < step.offsets() { " The rest had left the queue by then." } else { "" };
        output::note(&format!("Took {}.{fewer}", counted(tally.seen.records, "record")));
        if operation.captured.is_some() {
            output::note(
                "If the earlier run stopped before it acknowledged its last batch, the queue still has that many.",
            );
        }
        Ok(())
    }
}
