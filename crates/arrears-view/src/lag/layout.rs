//! Which columns a table has, by what its groups' broker can tell.

use arrears_core::lag::{Group, GroupReading, Sharing};

/// What a table of groups, or of one group's parts, shows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    /// What a group's parts are called, unless each group is one queue of its own name.
    pub(crate) part: Option<&'static str>,
    /// Whether records in flight are told from the unread.
    pub(crate) has_in_flight: bool,
    /// Whether the parts have positions and holders.
    pub(crate) has_positions: bool,
}

impl Layout {
    pub(crate) fn of<'a>(groups: impl IntoIterator<Item = &'a GroupReading<'a>>) -> Self {
        let mut layout = Self { part: None, has_in_flight: false, has_positions: false };
        for reading in groups {
            layout.has_in_flight |= reading.in_flight.is_some();
            layout.has_positions |= !reading.group.is_tallied();
            // A partition sorts before a stream, and is the better name where there are both.
            layout.part = layout.part.into_iter().chain(part(reading.group)).min();
        }
        layout
    }

    /// The headings of the figures that [`super::Margin::in_flight`] gives.
    pub(crate) fn in_flight(self) -> &'static [&'static str] {
        if self.has_in_flight { &["IN FLIGHT", "OLDEST IN FLIGHT"] } else { &[] }
    }
}

fn part(group: &Group) -> Option<&'static str> {
    match group.cursors.as_deref() {
        Ok([first, ..]) if first.is_partitioned() => Some("Partition"),
        Ok([only]) if only.partition.topic == group.name => None,
        Ok(_) => Some("Stream"),
        Err(_) => {
            let membership = group.membership.as_ref().ok()?;
            (membership.sharing != Some(Sharing::Competing)).then_some("Partition")
        }
    }
}
