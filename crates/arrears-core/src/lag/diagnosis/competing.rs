//! Evidence and advice where readers compete and acknowledge each record: no offsets, holders or rebalances.

use super::{Advice, Finding, Ground, GroupDiagnosis, Lever, Verdict};
use crate::lag::history::Retries;
use crate::lag::{Reading, Tally};
use crate::words::{count, counted, duration, excerpt, rate};

impl<'a> GroupDiagnosis<'a> {
    /// The tally of the queue or stream that gives the group its verdict.
    pub(super) fn tally(&self) -> Option<&'a Tally> {
        self.culprit()?.0.cursor.tally.as_deref()
    }

    /// Why a queue or stream has its verdict, where that is put differently from a partition.
    pub(super) fn explain_tally(&self, reading: &Reading<'_>, finding: &Finding) -> Option<String> {
        let (tally, name) = (reading.cursor.tally.as_deref()?, reading.cursor.place());
        let stood = format!("Nothing in {name} has been acknowledged for {}", duration(finding.parked));
        let held = match (tally.held(), &tally.in_flight) {
            (0, Some(_)) => ", though a reader is there and records wait".to_owned(),
            (0, None) => ", with records unacknowledged".to_owned(),
            (held, _) => format!(", with {} in flight", counted(held, "record")),
        };
        Some(match finding.ground {
            Ground::NothingWaits if tally.in_flight.is_some() => "Nothing waits, and nothing is in flight.".to_owned(),
            Ground::Sawtooth => format!("{name} falls behind and recovers: records arrive, or are read, in bursts."),
            Ground::TooFewCommits => {
                format!("{name} has shown too little work, or too uneven, to compare drain with arrival.")
            }
            Ground::TooSoon if finding.parked > 0 && tally.readers.count == Some(0) && tally.held() == 0 => {
                format!("{stood}, and it shows no reader. That is too short to tell a fault from a restart.")
            }
            Ground::TooSoon if finding.parked > 0 => {
                format!("{stood}. That is too short to tell a fault from a restart or from long work.")
            }
            Ground::Overtaken if finding.rates.is_some() => {
                format!(
                    "{name} is read more slowly than records arrive. Its backlog is level only because they are deleted."
                )
            }
            Ground::Overtaken => format!(
                "{name} is trimmed faster than it is read, so its reader is always at the oldest record. The broker \
                 keeps no count of what it misses: far more may be lost than shows here."
            ),
            Ground::Redelivered => self.redelivery(reading, tally),
            Ground::Circling => {
                format!("{} Many records that each fail at first would look the same.", self.redelivery(reading, tally))
            }
            Ground::NoMembers => {
                format!("{name} has no reader, and records have waited for {}.", duration(finding.parked))
            }
            Ground::NoRequests => match tally.readers.idle.filter(|idle| *idle < i64::MAX) {
                Some(idle) => format!("Records wait in {name}, and no reader has taken one for {}.", duration(idle)),
                None => format!("Records wait in {name}, and there is no sign of a reader."),
            },
            Ground::PastRhythm => {
                format!("{stood}{held}. It used to be at least every {}.", duration(self.rhythm.unwrap_or(0)))
            }
            Ground::ParkedOnOldRecord => {
                format!("{stood}{held}. Work that takes longer than that would look the same.")
            }
            Ground::Unacknowledged => format!(
                "Record {} in {name} stays in flight while newer ones come and go. Its reader has hung or died, or \
                 has forgotten to acknowledge it.",
                excerpt(tally.oldest_in_flight.as_deref().unwrap_or_default())
            ),
            _ => return None,
        })
    }

    fn retries(&self, reading: &Reading<'_>) -> Option<Retries> {
        self.history.track(&reading.cursor.partition)?.ledger.as_ref()?.retries
    }

    fn redelivery(&self, reading: &Reading<'_>, tally: &Tally) -> String {
        let name = reading.cursor.place();
        let seen = match (&tally.redelivery, self.retries(reading)) {
            (Some(worst), _) if worst.deliveries >= super::judge::POISON_DELIVERIES => format!(
                "Record {} in {name} has been delivered {} times without an acknowledgement.",
                excerpt(&worst.record),
                count(worst.deliveries)
            ),
            (_, run) => {
                let (redeliveries, done) = run.map_or((0, 0), |run| (run.redeliveries, run.done));
                let which = match &tally.oldest_in_flight {
                    Some(record) => format!("Record {} has been in flight throughout.", excerpt(record)),
                    None => "The broker does not say which record it is.".to_owned(),
                };
                format!(
                    "{name} is in a redelivery loop: {} redeliveries, against {}. {which}",
                    count(redeliveries),
                    counted(done, "acknowledgement")
                )
            }
        };
        let is_crowded_out = tally.full_window().is_some()
            && reading.unread.value() > Some(0)
            && self.retries(reading).is_some_and(|run| run.done == 0);
        let reach = if is_crowded_out {
            "What fails fills the limit on records in flight, so nothing else gets through."
        } else {
            "It blocks only itself."
        };
        format!("{seen} {reach}")
    }

    /// What is in flight, and the limits that bear on it.
    pub(super) fn flight(&self) -> Vec<String> {
        let (Some((reading, _)), Some(tally)) = (self.culprit(), self.tally()) else { return Vec::new() };
        let held = reading.in_flight.as_ref().filter(|_| tally.held() > 0).map(|records| {
            let which = tally.oldest_in_flight.as_deref().map(|record| format!(", {},", excerpt(record)));
            let age = records.age.value().filter(|age| *age > 0).map(|age| {
                format!(
                    " The oldest{} arrived {}{} ago.",
                    which.unwrap_or_default(),
                    records.age.hedge(),
                    duration(age)
                )
            });
            format!("In flight: {}.{}", counted(tally.held(), "record"), age.unwrap_or_default())
        });
        let is_behind = reading.unread.value() > Some(0) && self.needs_attention;
        let window = tally.full_window().filter(|_| is_behind).map(|window| {
            format!("Deliveries are held back by {}, which allows {} in flight.", window.setting, count(window.records))
        });
        let only_one = tally.readers.only_one.filter(|_| self.needs_attention);
        let only_one = only_one.map(|setting| format!("Only one reader works at a time, because of {setting}."));
        let repeats = self.retries(reading).filter(|_| self.verdict() == Verdict::Stuck).map(|run| {
            format!(
                "Records came back for {} more deliveries. That is consistent with work that outlasts {}.",
                count(run.redeliveries),
                tally.dialect.deadline
            )
        });
        let abandoned = tally.abandoned.latest.as_deref();
        let abandoned = abandoned.map(|record| format!("Record {} will not be delivered again.", excerpt(record)));
        [held, window, only_one, repeats, abandoned].into_iter().flatten().collect()
    }

    pub(super) fn advise_competing(&self, tally: &Tally, advice: &mut Advice<'_>) {
        let is_keeping_pace = matches!(self.verdict(), Verdict::Steady | Verdict::Bursty) && self.exceeded.is_some();
        let has_backlog = self.culprit().is_some_and(|(reading, _)| reading.unread.value() > Some(0));
        match self.verdict() {
            Verdict::Slow => self.widen(tally, advice),
            _ if is_keeping_pace && has_backlog => {
                self.widen(tally, advice);
                advice.warn(Lever::Wait, "Waiting: drain only matches arrival, so it takes a surplus, for a while.");
            }
            _ if is_keeping_pace => unblock(tally, Verdict::Stuck, advice),
            Verdict::Draining => advice.help(Lever::Wait, "Wait: the backlog is shrinking."),
            verdict @ (Verdict::Stuck | Verdict::Poison) => unblock(tally, verdict, advice),
            Verdict::Stopped => {
                advice.help(Lever::Start, "Start the reader.");
                advice.warn(Lever::Discard, "Purging or skipping: the backlog would go, with its work not done.");
            }
            _ => {}
        }
        let is_losing = self.reading.lost.figure.value() > Some(tally.abandoned.least) && self.verdict().is_fault();
        if self.forecast.loss.is_some() || is_losing {
            advice.help(Lever::ExtendRetention, format!("Raise {} to buy time.", tally.dialect.retention));
        }
    }

    /// The ceiling comes first, since readers that are added under it get nothing.
    fn widen(&self, tally: &Tally, advice: &mut Advice<'_>) {
        let window = tally.full_window();
        let shared = window.filter(|window| !window.is_per_reader);
        if let Some(window) = shared {
            let (setting, records) = (window.setting, count(window.records));
            advice.help(Lever::RaiseCeiling, format!("Raise {setting} from {records}, and only then add readers."));
            advice.warn(
                Lever::AddMembers,
                format!("More readers alone: they share the {records} that {setting} allows."),
            );
        }
        if let Some(setting) = tally.readers.only_one {
            if self.may_waive_order() {
                advice.help(Lever::WaiveOrder, format!("Do without {setting}, which gives up the records' order."));
            }
            advice.warn(Lever::AddMembers, format!("More readers: under {setting} they only stand by."));
        }
        if let Some(window) = window.filter(|window| window.is_per_reader) {
            let text =
                format!("Raise {}, if a reader can work on more records at once than it is sent.", window.setting);
            advice.help(Lever::RaiseCeiling, text);
        }
        let capacity = self.capacity.as_ref();
        if capacity.is_some_and(|capacity| capacity.wall.is_some()) {
            advice.help(Lever::RelieveDownstream, "Find what the readers share, such as a database, and relieve it.");
            advice.warn(Lever::AddMembers, "More readers: the last ones added nothing.");
        } else if shared.is_none() && tally.readers.only_one.is_none() {
            let text = match capacity.filter(|capacity| capacity.members > 0) {
                Some(now) => format!("Go from {} to {} readers.", now.members, now.target().max(now.members + 1)),
                None => self.shortfall(),
            };
            advice.help(Lever::AddMembers, text);
        }
        advice.help(Lever::LargerBatches, "Handle records in batches, within the time allowed for each.");
    }

    /// How many readers to add, where the broker does not show how many there are.
    fn shortfall(&self) -> String {
        match self.rates.filter(|rates| rates.drain > 0.0 && rates.slope() > 0.0) {
            Some(rates) => {
                format!("Add readers: they handle {} of the {} that arrive.", rate(rates.drain), rate(rates.arrival))
            }
            None => "Add readers.".to_owned(),
        }
    }
}

fn unblock(tally: &Tally, verdict: Verdict, advice: &mut Advice<'_>) {
    let dialect = tally.dialect;
    advice.help(Lever::FixHandler, "Fix the handler, which loses nothing.");
    if verdict == Verdict::Stuck {
        let text = format!(
            "Restart a reader that has hung. What it holds comes back, at the latest after {}.",
            dialect.deadline
        );
        advice.help(Lever::Start, text);
    }
    advice.help(Lever::Wait, "Wait, if the cause is a passing one, such as an outage downstream.");
    if verdict == Verdict::Poison {
        advice.help(Lever::LongerDeadline, format!("Lengthen {}, if the work is only slow.", dialect.deadline));
        advice.help(Lever::LimitDeliveries, dialect.limit_deliveries);
    }
    if dialect.can_set_aside && tally.held() > 0 {
        advice.help(Lever::SetAside, "Set the record aside with `arrears set-aside`, which keeps a copy first.");
        advice.help(Lever::Discard, "Discard the record with `arrears set-aside --discard`.");
    }
    advice.warn(
        Lever::AddMembers,
        "More readers or larger batches: they do not mend what keeps a record from being acknowledged.",
    );
}
