//! Figures corrected by the history: when a record was seen to appear beats any producer's stamp.

use crate::lag::history::{Ledger, Track};
use crate::lag::{Basis, Figure, GroupHistory, Reading, State};
use crate::time::Micros;

/// Brings a reading within what the history has seen.
pub(in crate::lag) fn correct(reading: &mut Reading<'_>, track: &Track, history: &GroupHistory, now: Micros) {
    let seen = |place| appearance(place, track, history, now);
    if let Some(ledger) = &track.ledger {
        // Counts may show a record long before the counter of arrivals does.
        let parked =
            if ledger.is_whole() && reading.unread.value() == reading.outstanding() { track.parked } else { 0 };
        let seen = |place| match seen(place) {
            (least, _) if track.is_always_parked && parked > least => (parked, None),
            (least, most) => (least.max(parked), most.map(|most| most.max(parked))),
        };
        return correct_tally(reading, ledger, seen, now);
    }
    let shortfall = i64::from(history.commits_one_short());
    let first = reading.first().map(|first| first.offset).or(reading.cursor.unread_offsets().map(|left| left.start));
    let (Some(first), Some(unread @ 1..)) = (first, reading.unread.value()) else { return };
    if shortfall == 1 && unread == 1 {
        reading.age = Figure::Known(0, Basis::Estimated);
    } else if reading.state != State::NoPosition && (shortfall == 1 || !reading.age.is_exact()) {
        narrow(&mut reading.age, seen(first.saturating_add(shortfall)));
    }
}

fn correct_tally(reading: &mut Reading<'_>, ledger: &Ledger, seen: impl Fn(i64) -> Bounds, now: Micros) {
    let lost = ledger.lost_lately(now);
    if lost > reading.lost.value().unwrap_or(0) {
        reading.lost = Figure::Known(lost, Basis::AtLeast);
    }
    let (Some(waiting), Some(outstanding)) = (reading.unread.value(), reading.outstanding()) else { return };
    // Records are acknowledged in any order, so the oldest of some may be older than their number suggests.
    let least = |records| (seen(ledger.place_of_last(records)).0, None);
    match &mut reading.in_flight {
        Some(held) if outstanding > waiting && !held.age.is_exact() => narrow(&mut held.age, least(outstanding)),
        _ => {}
    }
    if waiting > 0 && !reading.age.is_exact() && reading.unread.is_exact() {
        let is_in_order = reading.in_flight.is_some();
        narrow(&mut reading.age, if is_in_order { seen(ledger.place_of_last(waiting)) } else { least(waiting) });
    }
}

/// The least and the most time since a record appeared. There is no most if it was there at the first poll.
type Bounds = (Micros, Option<Micros>);

fn appearance(place: i64, track: &Track, history: &GroupHistory, now: Micros) -> Bounds {
    let polls = history.marks().iter().rev().zip(track.cells.iter().rev());
    // Ends only rise, so for a backlog that is older than the history the oldest poll says it all.
    let is_older = track.cells.first().and_then(|cell| cell.end()) > Some(place);
    let newer = if is_older { polls.len().saturating_sub(1) } else { 0 };
    let mut least = 0;
    for (mark, cell) in polls.skip(newer) {
        match cell.end() {
            Some(end) if end > place => least = now - mark.at,
            Some(_) => return (least, Some(now - mark.at)),
            None => {}
        }
    }
    (least, None)
}

fn narrow(age: &mut Figure<Micros>, (least, most): Bounds) {
    *age = match (&*age, most) {
        (&Figure::Known(age, basis), Some(most)) if basis != Basis::AtMost || age < most => {
            Figure::Known(age.min(most).max(least), Basis::Estimated)
        }
        (_, Some(most)) => Figure::Known(least.midpoint(most), Basis::Estimated),
        (age, None) if age.value().unwrap_or(0) < least => Figure::Known(least, Basis::AtLeast),
        _ => return,
    };
}
