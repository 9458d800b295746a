//! Disorder by hour of the week, from which hour of day and day of week both follow.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::breakdown::Positives;
use super::{Histogram, Span};
use crate::time::{HOUR, Micros, SECOND};

/// The days of the week, in the order of a profile's hours.
pub const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

pub const HOURS_IN_WEEK: usize = 7 * 24;
/// The epoch fell on a Thursday.
const EPOCH_HOUR_OF_WEEK: i64 = 3 * 24;

#[derive(Debug, Clone)]
pub struct Calendar {
    zone: TimeZone,
    /// The zone's offset, and when it holds.
    offset: (Micros, Range<Micros>),
    pub hours: Vec<Histogram>,
}

impl Calendar {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, offset: (0, 0..0), hours: vec![Histogram::default(); HOURS_IN_WEEK] }
    }

    pub fn record(&mut self, clock: &[Micros], span: Span, positives: &Positives) {
        let first = self.hour_of_week(span.first);
        if span.length() < HOUR && first == self.hour_of_week(span.last) {
            return positives.record_in(&mut self.hours[first], clock.len());
        }
        for &time in clock {
            let hour = self.hour_of_week(time);
            self.hours[hour].add_zeros(1);
        }
        for &(row, value) in positives.rows() {
            let hour = self.hour_of_week(clock[row]);
            self.hours[hour].raise(value);
        }
    }

    #[inline]
    fn hour_of_week(&mut self, time: Micros) -> usize {
        if !self.offset.1.contains(&time) {
            self.offset = offset_around(&self.zone, time);
        }
        ((time + self.offset.0).div_euclid(HOUR) + EPOCH_HOUR_OF_WEEK).rem_euclid(HOURS_IN_WEEK as i64) as usize
    }
}

#[cold]
fn offset_around(zone: &TimeZone, time: Micros) -> (Micros, Range<Micros>) {
    let instant = Timestamp::from_microsecond(time).unwrap_or(Timestamp::MAX);
    let just_after = Timestamp::from_microsecond(time + 1).unwrap_or(Timestamp::MAX);
    let since = zone.preceding(just_after).next().map_or(Micros::MIN, |change| change.timestamp().as_microsecond());
    let until = zone.following(instant).next().map_or(Micros::MAX, |change| change.timestamp().as_microsecond());
    (Micros::from(zone.to_offset(instant).seconds()) * SECOND, since..until)
}
