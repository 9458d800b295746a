//! Ages corrected by when offsets were seen to appear, which beats any producer's stamp.

use crate::lag::history::Track;
use crate::lag::{Basis, Figure, GroupHistory, Reading, State};
use crate::time::Micros;

/// Brings a reading's age within what the history has seen.
pub(super) fn correct(reading: &mut Reading<'_>, track: &Track, history: &GroupHistory, now: Micros) {
    let shortfall = i64::from(history.commits_one_short());
    let first = reading.first().map(|first| first.offset).or(reading.cursor.unread_offsets().map(|left| left.start));
    let (Some(first), Some(unread @ 1..)) = (first, reading.unread.value()) else { return };
    if shortfall == 1 && unread == 1 {
        reading.age = Figure::Known(0, Basis::Estimated);
        return;
    }
    if reading.state == State::NoPosition || (shortfall == 0 && matches!(reading.age, Figure::Known(_, Basis::Exact))) {
        return;
    }
    let (mut least, mut most) = (0, None);
    let polls = history.marks().iter().rev().zip(track.cells.iter().rev());
    // Ends only rise, so for a backlog that is older than the history the oldest poll says it all.
    let is_older = track.cells.first().and_then(|cell| cell.end()) > Some(first.saturating_add(shortfall));
    let newer = if is_older { polls.len().saturating_sub(1) } else { 0 };
    for (mark, cell) in polls.skip(newer) {
        match cell.end() {
            Some(end) if end > first.saturating_add(shortfall) => least = now - mark.at,
            Some(_) => {
                most = Some(now - mark.at);
                break;
            }
            None => {}
        }
    }
    reading.age = match (&reading.age, most) {
        (&Figure::Known(age, _), Some(most)) => Figure::Known(age.min(most).max(least), Basis::Estimated),
        (Figure::Unknown(_), Some(most)) => Figure::Known(least.midpoint(most), Basis::Estimated),
        (age, None) if age.value().unwrap_or(0) < least => Figure::Known(least, Basis::AtLeast),
        _ => return,
    };
}
