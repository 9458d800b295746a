//! Finding the streams. Redis has no list of them, so that takes a scan of every key.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use arrears_core::lag::{Cause, Unknown};

use super::Link;
use crate::Selection;
use crate::poll::literals;
use crate::redis::client::answer;

/// Keys looked at in one step, which takes Redis a millisecond or two.
const STEP: u32 = 5_000;

/// A scan is followed by this many times its length without one, so that a large database is not kept busy.
const REST: u32 = 20;

/// The streams that scans have found.
#[derive(Default)]
pub(super) struct Keys {
    known: BTreeSet<Vec<u8>>,
    /// The scan that is under way: where it has got to, what it has found, and how long it has taken.
    cursor: u64,
    found: BTreeSet<Vec<u8>>,
    took: Duration,
    /// When the next is due, once one has ended.
    due: Option<Instant>,
    is_cluster: bool,
}

impl Keys {
    /// The selected keys, and the reasons why others may be missing.
    pub(super) async fn find(
        &mut self,
        link: &mut Link,
        selection: &Selection,
        timeout: Duration,
    ) -> Result<(Vec<Vec<u8>>, Vec<Unknown>), Unknown> {
        if let Some(names) = literals(&selection.topics) {
            return Ok((names.into_iter().map(Vec::from).collect(), Vec::new()));
        }
        let started = Instant::now();
        while self.due.is_none_or(|due| due <= started) && started.elapsed() < timeout {
            self.step(link).await?;
        }
        let gaps = [
            (self.due.is_none(), Cause::Budget, "the search for streams has not ended: raise --timeout"),
            (self.is_cluster, Cause::Unreadable, "this is one node of a Redis Cluster, and only its streams are read"),
        ];
        let gaps = gaps.into_iter().filter(|(is_so, ..)| *is_so);
        let gaps = gaps
            .map(|(_, cause, reason)| Unknown::new(cause, format!("{reason}; naming them with --topic avoids this")));
        let keys = self.known.union(&self.found).filter(|key| selection.has_topic(&String::from_utf8_lossy(key)));
        Ok((keys.cloned().collect(), gaps.collect()))
    }

    async fn step(&mut self, link: &mut Link) -> Result<(), Unknown> {
        let (started, mut commands) = (Instant::now(), redis::pipe());
        commands.cmd("SCAN").arg(self.cursor).arg("COUNT").arg(STEP).arg(&["TYPE", "stream"]);
        if self.cursor == 0 {
            commands.cmd("INFO").arg("cluster");
        }
        let mut answers = link.ask(&commands).await?.into_iter();
        let (cursor, keys): (u64, Vec<Vec<u8>>) = answer(answers.next().unwrap_or_default())?;
        if let Some(Ok(info)) = answers.next().map(answer::<String>) {
            self.is_cluster = info.contains("cluster_enabled:1");
        }
        self.found.extend(keys);
        (self.cursor, self.took) = (cursor, self.took + started.elapsed());
        if cursor == 0 {
            self.known = std::mem::take(&mut self.found);
            self.due = Some(Instant::now() + REST * std::mem::take(&mut self.took));
        }
        Ok(())
    }
}
