//! Watching a group before its position is written, and afterwards.

use std::time::{Duration, Instant};

use anyhow::Context;
use arrears_brokers::Selection;
use arrears_core::ops::{self, Ending, GroupFacts, LEAST_WATCH, Plan, READ_BACK, Watch};
use arrears_core::time::{Micros, SECOND};
use arrears_core::words::duration;

use super::{Desk, Watching};
use crate::output;
use crate::serve::store::Store;

fn pause(left: Micros) {
    std::thread::sleep(Duration::from_micros(left.clamp(0, SECOND) as u64));
}

fn since(start: Instant) -> Micros {
    start.elapsed().as_micros() as Micros
}

impl Desk<'_> {
    /// Starts watching, after the group has stopped if the user is willing to wait for that.
    pub(super) fn start_watch(&mut self, group: GroupFacts, flags: &Watching) -> anyhow::Result<(Watch, GroupFacts)> {
        let length = self.watch_length(&group.name, flags);
        match flags.wait_for_stop {
            Some(patience) => self.wait_for_stop(group, length, patience),
            None => Ok((Watch::new(&group, length, self.numbering), group)),
        }
    }

    /// How long the group must stand still.
    fn watch_length(&self, group: &str, flags: &Watching) -> Micros {
        let selection = Selection { groups: vec![group.into()], topics: Vec::new() };
        let history = Store::recall(&self.books.flags.state, &self.url, &selection);
        let rhythm = history.and_then(|history| history.group(group)?.commit_rhythm());
        let length = ops::watch_length(rhythm);
        if let Some(rhythm) = rhythm.filter(|_| length > flags.watch.max(LEAST_WATCH)) {
            output::note(&format!(
                "The group's history shows commits {} apart, so the watch is longer.",
                duration(rhythm)
            ));
        }
        length.max(flags.watch)
    }

    /// Waits until the group has stood still for a whole watch, and returns that watch and the group as it then is.
    fn wait_for_stop(
        &mut self,
        mut group: GroupFacts,
        length: Micros,
        patience: Micros,
    ) -> anyhow::Result<(Watch, GroupFacts)> {
        output::note(&format!("Waiting until the group has had no members and no commit for {}.", duration(length)));
        let (started, mut watch) = (Instant::now(), Watch::new(&group, length, self.numbering));
        loop {
            match watch.remaining(&group) {
                Ok(0) => return Ok((watch, group)),
                Ok(left) => pause(left),
                Err(refusal) if since(started) > patience => {
                    return Err(refusal)
                        .with_context(|| format!("the group did not stop within {}", duration(patience)));
                }
                Err(_) => {
                    pause(SECOND);
                    watch = Watch::new(&self.group(&group.name)?, length, self.numbering);
                }
            }
            group = self.group(&group.name)?;
        }
    }

    /// Sits out what is left of the watch. The time spent planning and at the prompt counts towards it.
    pub(super) fn sit_out(&mut self, watch: &Watch, name: &str) -> anyhow::Result<GroupFacts> {
        let mut is_announced = false;
        loop {
            let group = self.group(name)?;
            let left = watch.remaining(&group)?;
            if left == 0 {
                return Ok(group);
            }
            if !std::mem::replace(&mut is_announced, true) {
                output::note(&format!(
                    "Watching the position for {}.",
                    duration((left + SECOND - 1) / SECOND * SECOND)
                ));
            }
            pause(left);
        }
    }

    /// Watches what was written. A stuck reader commits the same offset again and again, which only shows now.
    pub(super) fn read_back(&mut self, plan: &Plan) -> anyhow::Result<Ending> {
        // Where the broker keeps the position, no reader can write an old one back.
        let length = if plan.numbering.is_partitioned() { READ_BACK } else { 0 };
        if length > 0 {
            output::note(&format!("Moved. Reading back for {}.", duration(length)));
        }
        let started = Instant::now();
        loop {
            let left = length - since(started);
            let group = self.group(&plan.request.group).context("cannot read the position back")?;
            let overwrites = ops::overwrites(plan, &group);
            if !overwrites.is_empty() {
                return Ok(Ending::Overwritten(overwrites));
            }
            // Once members have joined, the position is theirs.
            if left <= 0 || !group.is_empty {
                return Ok(Ending::Done);
            }
            pause(left);
        }
    }
}
