//! Gathering the case for each of a group's partitions.

use foldhash::HashMap;

use super::judge::Case;
use super::trend::{Trend, plain_rates};
use super::{Churn, Expiry, Finding, Forecast, Ground, Rates, Verdict, age, forecast};
use crate::lag::history::{GRAIN, Track};
use crate::lag::{Group, GroupHistory, GroupReading, Partition, Reading, Sharing, Snapshot};
use crate::policy::Policy;
use crate::time::{MINUTE, Micros};

/// Partitions that are behind and have one member. It serves them in turns, so only their sum has a trend.
#[derive(Clone, Copy, Default)]
struct Pool {
    trend: Option<Trend>,
    moved_at: Option<Micros>,
    unread: u64,
}

/// A group's readings, with ages corrected by its history, and a finding for each.
pub(super) fn diagnose<'a>(
    group: &'a Group,
    history: &GroupHistory,
    snapshot: &Snapshot,
    churn: Option<Churn>,
    policy: &Policy,
    position_lifetime: &dyn Fn(&Partition) -> Option<Micros>,
) -> (GroupReading<'a>, Vec<Finding>) {
    let (now, unseen) = (snapshot.taken_at, Track::default());
    let mut readings: Vec<_> = group.cursors.iter().flatten().map(|cursor| Reading::new(cursor, now)).collect();
    let tracks: Vec<_> =
        readings.iter().map(|reading| history.track(&reading.cursor.partition).unwrap_or(&unseen)).collect();
    readings.iter_mut().zip(&tracks).for_each(|(reading, track)| age::correct(reading, track, history, now));

    let pools = pools(&readings, &tracks, history);
    let mut topics_moved_at: HashMap<&str, Option<Micros>> = HashMap::default();
    for (reading, track) in readings.iter().zip(&tracks) {
        let latest = topics_moved_at.entry(&reading.cursor.partition.topic).or_default();
        *latest = track.moved_at.max(*latest);
    }
    let findings = readings.iter().zip(tracks).zip(pools).map(|((reading, track), pool)| {
        let case = Case {
            now,
            max_age: policy.max_age(&reading.cursor.partition.topic, &group.name),
            reading,
            track,
            history,
            membership: group.membership.as_ref().ok(),
            churn,
            trend: pool.trend,
            member_moved_at: pool.moved_at,
            topic_moved_at: topics_moved_at[&*reading.cursor.partition.topic],
        };
        finding(&case, pool.unread, position_lifetime(&reading.cursor.partition))
    });
    let findings = findings.collect();
    (GroupReading::of(group, readings), findings)
}

/// The pool of each partition. One that is current has none, and one with no member is alone in its own.
fn pools(readings: &[Reading<'_>], tracks: &[&Track], history: &GroupHistory) -> Vec<Pool> {
    let is_competing = history.roster.sharing == Some(Sharing::Competing);
    let owner = |place: usize| tracks[place].owner.as_deref().filter(|_| !is_competing);
    let is_behind = |place: &usize| {
        let cursor = readings[*place].cursor;
        tracks[*place].behind_since.is_some() && (cursor.tally.is_some() || cursor.position.offset().is_some())
    };
    let mut behind: Vec<_> = (0..tracks.len()).filter(is_behind).collect();
    behind.sort_by_key(|place| owner(*place));
    let mut pools = vec![Pool::default(); tracks.len()];
    for places in behind.chunk_by(|one, other| owner(*one).is_some() && owner(*one) == owner(*other)) {
        let members: Vec<_> = places.iter().map(|place| tracks[*place]).collect();
        let since = members.iter().filter_map(|track| track.behind_since).min().unwrap_or(Micros::MIN);
        // A partition that falls behind between commits and clears at each is no backlog to be busy with.
        let has_backlog = |track: &&&Track| track.moved_at > track.behind_since;
        let pool = Pool {
            trend: Trend::of(&members, history.marks(), since),
            moved_at: members.iter().filter(has_backlog).filter_map(|track| track.moved_at).max(),
            unread: places.iter().filter_map(|place| readings[*place].outstanding()).fold(0, u64::saturating_add),
        };
        places.iter().for_each(|place| pools[*place] = pool);
    }
    pools
}

fn finding(case: &Case<'_>, pool_unread: u64, position_lifetime: Option<Micros>) -> Finding {
    let Case { reading, track, history, now, .. } = *case;
    let ground = case.ground();
    let trend = case.trend.filter(|_| matches!(ground, Ground::Level | Ground::Falling | Ground::Rising));
    let mut finding = Finding {
        ground,
        rates: rates(case, ground, trend).map(|(arrival, drain)| Rates { arrival, drain }),
        member_rates: trend.map(|trend| Rates { arrival: trend.arrival, drain: trend.drain }),
        margin: trend.map(|trend| trend.margin),
        parked: track.parked,
        awaits_turn: case.awaits_turn(),
        forecast: Forecast::default(),
    };
    let draining = finding.member_rates.filter(|_| ground == Ground::Falling);
    finding.forecast.catch_up = draining.and_then(|rates| forecast::catch_up(pool_unread, rates));
    finding.forecast.loss = forecast::loss(reading, &finding);
    if let Some(tally) = &reading.cursor.tally {
        let is_unused = ground.verdict() == Verdict::Stopped || (track.parked >= GRAIN && track.is_always_parked);
        finding.forecast.expiry = tally.expires_within.filter(|_| is_unused).map(|latest| Expiry {
            latest,
            earliest: None,
            takes_records: tally.owns_records,
        });
        return finding;
    }
    // A reader that does not join renews its positions by committing, but only while it has records to commit.
    let last_commit = track.moved_at.map_or(Micros::MAX, |at| now - at);
    let is_renewed =
        ground.verdict() != Verdict::Stopped && last_commit < 5 * MINUTE + 2 * history.rhythm.pauses.once();
    let lifetime =
        position_lifetime.filter(|_| case.membership.is_some() && !(is_renewed && history.memberless_moves > 0));
    finding.forecast.expiry = lifetime.and_then(|lifetime| forecast::expiry(reading, track, history, lifetime, now));
    finding
}

fn rates(case: &Case<'_>, ground: Ground, trend: Option<Trend>) -> Option<(f64, f64)> {
    let (track, marks) = (case.track, case.history.marks());
    if matches!(ground, Ground::Blind | Ground::Uncounted)
        || track.ledger.as_ref().is_some_and(|ledger| ledger.is_overtaken)
    {
        return None;
    }
    if let Some(trend) = trend {
        return trend.share(track, marks);
    }
    let teeth = track.teeth.first().filter(|_| ground == Ground::Sawtooth).map_or(0, |first| case.now - first.began);
    let window = (5 * MINUTE).max(teeth).max(4 * case.history.rhythm.period().unwrap_or(0));
    let (arrival, drain) = plain_rates(track, marks, window)?;
    Some(match ground.verdict() {
        _ if ground == Ground::Unacknowledged => (arrival, drain),
        Verdict::Steady | Verdict::Bursty if track.ledger.as_ref().is_some_and(|ledger| !ledger.is_whole()) => {
            (arrival, drain)
        }
        // Whatever differs is work that is not yet committed.
        Verdict::Steady | Verdict::Bursty => (arrival, arrival),
        Verdict::Stuck | Verdict::Stopped | Verdict::OpenTransaction => (arrival, 0.0),
        _ => (arrival, drain),
    })
}
