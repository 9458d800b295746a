//! A diagnosis in sentences. Names from the broker are made printable here.

use super::{Expiry, Finding, Ground, GroupDiagnosis, Limit, Verdict};
use crate::lag::{Change, Departure, Event, Jump, Reading, Sharing};
use crate::words::{count, counted, duration, excerpt, percent, printable, rate};

impl GroupDiagnosis<'_> {
    /// What was seen, the ground of the verdict first.
    pub fn evidence(&self) -> Vec<String> {
        let ground = match (self.culprit(), &self.reading.group.cursors) {
            (Some((reading, finding)), _) => Some(self.explain(reading, finding)),
            (None, Err(unknown)) => Some(format!("Its backlog is not known: {}.", printable(&unknown.reason))),
            (None, Ok(_)) => None,
        };
        let limit =
            self.exceeded.map(|limit| format!("The oldest record is over the age limit of {}.", duration(limit)));
        let sentences = [ground, self.spread(), self.turns(), self.flow(), limit, self.fall(), self.cycles()];
        sentences.into_iter().flatten().chain(self.flight()).chain(self.staffing()).collect()
    }

    /// What happens next if nothing changes.
    pub fn outlook(&self) -> Vec<String> {
        let catch_up = self.forecast.catch_up.map(|time| format!("It catches up in {} at this pace.", duration(time)));
        let lost = self.reading.lost.figure.value().filter(|lost| *lost > 0);
        let lost = lost.map(|lost| match self.tally() {
            Some(_) => format!(
                "Already lost, never acknowledged: {}{}.",
                self.reading.lost.figure.hedge(),
                counted(lost, "record")
            ),
            None => format!("Retention has already taken {}.", counted(lost, "unread record")),
        });
        [catch_up, lost, self.loss(), self.forecast.expiry.map(|due| expiry(due) + &self.after_expiry())]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Why one of its partitions has its verdict.
    pub fn explain(&self, reading: &Reading<'_>, finding: &Finding) -> String {
        if let Some(sentence) = self.explain_tally(reading, finding) {
            return sentence;
        }
        let (name, parked, watched) = (reading.cursor.place(), duration(finding.parked), duration(self.watched));
        let at = reading.cursor.position.offset().map_or("no position".to_owned(), |offset| format!("offset {offset}"));
        let rhythm = duration(self.rhythm.unwrap_or(0));
        let holder = self
            .reading
            .owner(reading)
            .map(|owner| format!(", held by {} on {},", excerpt(&owner.client), excerpt(&owner.host)));
        let stood = format!("{name}{} has stood at {at} for {parked} with records waiting", holder.unwrap_or_default());
        let unknown = reading.unread.unknown().or(self.reading.group.membership.as_ref().err());
        let reason = unknown.map_or_else(String::new, |unknown| printable(&unknown.reason));
        let member = finding.member_rates.unwrap_or_default();
        let pace = format!("its reader handles {} of backlog that gets {}", rate(member.drain), rate(member.arrival));
        match finding.ground {
            Ground::NothingWaits => "Nothing waits.".to_owned(),
            Ground::CommitsOneShort => "Positions come to rest one short of the end and never at it. That is \
                consistent with a reader that commits the last offset it handled, where the next is meant."
                .to_owned(),
            Ground::KeepsUp => "What arrives is handled within moments.".to_owned(),
            Ground::Level => format!("{name} is level: {pace}, give or take {}.", rate(finding.margin.unwrap_or(0.0))),
            Ground::Sawtooth => {
                format!("{name} falls behind and recovers: records arrive, or are read or committed, in bursts.")
            }
            Ground::Falling => format!("{name} is catching up: {pace}."),
            Ground::Rising => format!("{name} is falling behind: {pace}, a shortfall of {}.", rate(member.slope())),
            Ground::Blind => format!("{name} cannot be judged: {reason}."),
            Ground::NoPosition if reading.unread.value().is_none() => format!("{name} cannot be judged: {reason}."),
            Ground::NoPosition => format!("{name} has records but no position, so no progress can be seen there."),
            Ground::TooFewCommits => {
                format!("{name} has had too few commits, or too uneven ones, to compare drain with arrival.")
            }
            Ground::TooSoon if finding.parked == 0 => {
                format!("{name} has been watched for too short a time: {watched}.")
            }
            Ground::TooSoon => {
                format!("{stood}. That is too short to tell a fault from a restart or a long commit interval.")
            }
            Ground::InTransaction => format!("{stood}, where a producer's open transaction begins."),
            Ground::Uncounted => format!("The broker does not count enough of {name} to compare drain with arrival."),
            Ground::Redelivered
            | Ground::Circling
            | Ground::Overtaken
            | Ground::NoRequests
            | Ground::Unacknowledged => {
                format!("{stood}.")
            }
            Ground::NoMembers => format!("The group has no members, and {stood}."),
            Ground::Abandoned => format!("{stood}. The members have abandoned that topic: none holds any of it."),
            Ground::CommitsCeased => {
                format!("{stood}. Its reader does not join the group, and used to commit every {rhythm}.")
            }
            Ground::NoSignOfLife => format!(
                "The group has no members, and {stood}. A reader that does not join, as Flink's does not, would look \
                 the same if it committed less often than that."
            ),
            Ground::PastRhythm => format!("{stood}, though the group commits at least every {rhythm}."),
            Ground::ParkedOnOldRecord if reading.unread.value() == Some(1) => format!(
                "{stood}. Only one does, so a reader that commits the last offset it handled would look the same."
            ),
            Ground::ParkedOnOldRecord => format!(
                "{stood}. No commit rhythm was seen, so a reader that commits less often than that would look the same."
            ),
            Ground::Cycling => format!("Members keep leaving and rejoining, and {name} makes little or no progress."),
            Ground::EndlessRebalance => format!(
                "{stood}, in a rebalance that does not end. That is consistent with a member too busy to rejoin."
            ),
        }
    }

    /// How the verdicts fall among the partitions, where they differ.
    fn spread(&self) -> Option<String> {
        let tally = |verdict: &Verdict| {
            let partitions = self.findings.iter().filter(|finding| finding.verdict() == *verdict).count();
            (partitions > 0).then(|| format!("{partitions} {}", verdict.name()))
        };
        let tallies: Vec<_> = Verdict::ALL.iter().rev().filter_map(tally).collect();
        let parts = if self.reading.group.is_partitioned() == Some(false) { "streams" } else { "partitions" };
        (self.findings.len() > 1).then(|| format!("Of {} {parts}: {}.", self.findings.len(), tallies.join(", ")))
    }

    fn turns(&self) -> Option<String> {
        let waiting = self.reading.partitions.iter().zip(&self.findings).filter(|(_, finding)| finding.awaits_turn);
        let (reading, finding) = waiting.max_by_key(|(_, finding)| finding.parked)?;
        Some(format!(
            "{} has not moved for {} while its member works through another backlog. If its turn never comes, it is stuck.",
            reading.cursor.place(),
            duration(finding.parked)
        ))
    }

    fn flow(&self) -> Option<String> {
        let rates = self.rates.filter(|rates| rates.arrival + rates.drain > 0.0)?;
        let slope = match self.verdict() {
            Verdict::Unknown | Verdict::CaughtUp | Verdict::Steady | Verdict::Bursty => String::new(),
            _ if self.ground == Ground::Overtaken => String::new(),
            _ if rates.slope() > 0.0 => format!(", so lag rises by {}", rate(rates.slope())),
            _ if rates.slope() < 0.0 => format!(", so lag falls by {}", rate(-rates.slope())),
            _ => String::new(),
        };
        Some(format!("In all, {} arrive and {} are handled{slope}.", rate(rates.arrival), rate(rates.drain)))
    }

    /// Whether lag that went away was work done.
    fn fall(&self) -> Option<String> {
        let work = self.recent_work();
        let has_fallen = self.verdict() == Verdict::Draining || work.skipped + work.deleted > 0;
        let [done, skipped, deleted] = [work.done, work.skipped, work.deleted].map(count);
        has_fallen.then(|| {
            format!(
                "Of the records that left the backlog, {done} were handled, {skipped} skipped and {deleted} deleted."
            )
        })
    }

    fn cycles(&self) -> Option<String> {
        let handover = match self.sharing {
            Some(Sharing::Assigned { stops_everyone: true, .. }) => Some("Each rebalance stops every member."),
            Some(Sharing::Assigned { .. }) => Some("A rebalance stops only the partitions that move."),
            _ => None,
        };
        let Some(churn) = self.churn else {
            let has_changed = self.history.roster.changed_at.is_some() || self.verdict() == Verdict::Slow;
            return handover.filter(|_| has_changed).map(str::to_owned);
        };
        let loop_cost = format!(
            "A member left {} times, about every {}, and the loop costs {} of the group's time. That is consistent \
             with work that outlasts the progress deadline, or with a crash on the same record.",
            churn.cycles,
            duration(churn.period),
            percent(churn.time_lost)
        );
        Some([loop_cost.as_str()].into_iter().chain(handover).collect::<Vec<_>>().join(" "))
    }

    fn staffing(&self) -> Vec<String> {
        let Some(capacity) = &self.capacity else { return Vec::new() };
        let ceiling = capacity
            .ceiling
            .filter(|_| self.tally().is_none())
            .map_or_else(String::new, |ceiling| format!("; the partitions give work to at most {ceiling}"));
        let pace = rate(capacity.member_rate.unwrap_or(0.0));
        let needed = capacity.needed.filter(|needed| *needed > capacity.members);
        let needed = needed.map(|needed| {
            format!("At {pace} a member it needs {needed} members, and has {}{ceiling}.", capacity.members)
        });
        let idle =
            (capacity.idle > 0).then(|| format!("Idle members: {} of {}{ceiling}.", capacity.idle, capacity.members));
        let hot = capacity.hot.iter().take(3).map(|hot| {
            let arrival = rate(self.findings[*hot].rates.unwrap_or_default().arrival);
            format!(
                "{} is hot: it alone gets {arrival}, and a member handles {pace}.",
                self.reading.partitions[*hot].cursor.place()
            )
        });
        let wall = capacity.wall.map(|wall| {
            let ((few, many), before, after) = (wall.members, rate(wall.drain.0), rate(wall.drain.1));
            format!(
                "Members went from {few} to {many}, and drain from {before} to {after}. That is consistent with a \
                 limit in something downstream that they share."
            )
        });
        needed.into_iter().chain(idle).chain(hot).chain(wall).collect()
    }

    fn loss(&self) -> Option<String> {
        let Some(loss) = self.forecast.loss else {
            let behind = || self.reading.partitions.iter().filter(|reading| reading.outstanding() != Some(0));
            let is_known = behind().all(|reading| {
                let retention = reading.cursor.partition.retention;
                retention.is_some_and(|kept| kept.bytes.is_none() || kept.bytes_per_offset.is_some())
                    && (reading.age.value().is_some() || retention.is_some_and(|kept| kept.time.is_none()))
            });
            let sentence = match self.verdict() {
                Verdict::CaughtUp | Verdict::Unknown | Verdict::Poison => return None,
                _ if self.ground == Ground::Overtaken => "It goes on losing records at this pace.",
                _ if self.findings.is_empty() || self.is_partly_blind() => return None,
                _ if is_known => "Retention takes nothing unread at this pace.",
                _ => "The broker did not show enough to tell when retention takes unread records.",
            };
            return Some(sentence.to_owned());
        };
        let first = self.findings.iter().position(|finding| finding.forecast.loss == Some(loss))?;
        let limit = if loss.limit == Limit::Time { "time" } else { "size" };
        let when = if loss.after == 0 { "at any moment".to_owned() } else { format!("in {}", duration(loss.after)) };
        Some(format!(
            "Retention by {limit} may take unread records from {} {when}.",
            self.reading.partitions[first].cursor.place()
        ))
    }
}

fn expiry(expiry: Expiry) -> String {
    let subject = if expiry.takes_records { "it" } else { "the position" };
    let latest = duration(expiry.latest);
    let when = match expiry.earliest.map(duration) {
        _ if expiry.latest == 0 => "at any moment".to_owned(),
        Some(earliest) if earliest == latest => format!("in {latest}"),
        Some(_) if expiry.earliest == Some(0) => format!("within {latest}, and perhaps at any moment"),
        Some(earliest) => format!("within {latest}, and perhaps in {earliest}"),
        None => format!("within {latest}"),
    };
    format!("Left unused, {subject} expires {when}. ")
}

impl Event {
    /// Its name in every output.
    pub fn kind(&self) -> &'static str {
        match self.change {
            Change::Joined { .. } => "joined",
            Change::Left { .. } => "left",
            Change::Jumped { jump: Jump::Skipped, .. } => "skipped",
            Change::Jumped { jump: Jump::Rewound, .. } => "rewound",
            Change::Jumped { jump: Jump::Lost | Jump::Dropped | Jump::Abandoned | Jump::Removed, .. } => "lost",
            Change::Jumped { jump: Jump::Diverted, .. } => "dead_lettered",
            Change::Jumped { jump: Jump::PositionExpired, .. } => "position_expired",
            Change::Jumped { jump: Jump::StartRuleSkipped | Jump::StartRuleRepeated, .. } => "start_rule_ran",
        }
    }

    /// What happened, in a sentence.
    pub fn describe(&self) -> String {
        match &self.change {
            Change::Joined { member } => format!("{} joined.", printable(member)),
            Change::Left { member: None, .. } => {
                "A member seems to have left and rejoined between two polls.".to_owned()
            }
            Change::Left { member: Some(member), cause } => {
                let cause = match cause {
                    Departure::Clean => "consistent with a clean exit",
                    Departure::MissedHeartbeat => "consistent with a missed heartbeat",
                    Departure::MissedDeadline => "consistent with a missed progress deadline",
                    Departure::NotObservable => "for a cause that cannot be seen",
                };
                format!("{} left, {cause}.", printable(member))
            }
            Change::Jumped { jump, topic, partitions, records } => {
                let place = match partitions[..] {
                    [] => printable(topic),
                    [only] => format!("{}:{only}", printable(topic)),
                    _ => format!("{} partitions of {}", partitions.len(), printable(topic)),
                };
                describe_jump(*jump, &place, *records)
            }
        }
    }
}

fn describe_jump(jump: Jump, place: &str, count: u64) -> String {
    let records = counted(count, "record");
    match jump {
        Jump::Skipped => {
            format!("The position in {place} jumped over {records}, consistent with a skip and not with work.")
        }
        Jump::Rewound => format!("The position in {place} went back, so {records} will be handled again."),
        Jump::Lost => format!("Deleted from {place} before the group got there: {records}."),
        Jump::Dropped => {
            format!("Left {place} unacknowledged, as by expiry, overflow, a purge or a rejection: {records} or more.")
        }
        Jump::Diverted => {
            format!("Left {place} unacknowledged, and were dead-lettered unless purged: {records} or more.")
        }
        Jump::Abandoned => {
            format!("Delivered from {place}, never acknowledged, and given up on or deleted: {records}.")
        }
        Jump::Removed => format!("{place} expired or was deleted, and took {records} with it."),
        Jump::PositionExpired => format!("The position in {place} expired or was deleted, with {records} waiting."),
        Jump::StartRuleSkipped if count == 0 => {
            format!("The start-from rule ran in {place}, and resumed near the oldest record.")
        }
        Jump::StartRuleSkipped => format!("The start-from rule ran in {place}, and skipped up to {records}."),
        Jump::StartRuleRepeated => format!("The start-from rule ran in {place}, and repeats at least {records}."),
    }
}
