//! What the pollers of different brokers do alike.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use arrears_core::lag::{Cause, Cursor, Group, Member, Membership, Snapshot, Unknown};
use arrears_core::time::Micros;

use crate::{Limits, Pattern, Selection};

pub(crate) fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

/// The names that some patterns stand for, if there are some and none has a wildcard. Those need no listing.
pub(crate) fn literals(patterns: &[Pattern]) -> Option<Vec<&str>> {
    let mut names: Vec<_> = patterns.iter().map(Pattern::literal).collect::<Option<_>>()?;
    names.sort_unstable();
    names.dedup();
    Some(names).filter(|names| !names.is_empty())
}

/// The groups of the last poll, by name.
#[derive(Default)]
pub(crate) struct Seen(Vec<Arc<str>>);

impl Seen {
    pub(crate) fn names(&self) -> &[Arc<str>] {
        &self.0
    }

    pub(crate) fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.map(Arc::from).collect::<BTreeSet<_>>().into_iter().collect())
    }

    pub(crate) fn has(&self, name: &Arc<str>) -> bool {
        self.0.binary_search(name).is_ok()
    }

    /// While part of the cluster is hidden, a group that was seen or named is unknown rather than gone.
    pub(crate) fn add_hidden(&self, snapshot: &mut Snapshot, selection: &Selection) {
        let Some(unknown) = snapshot.blind_spots.first() else { return };
        let named = selection.groups.iter().filter_map(Pattern::literal).map(Arc::from);
        let expected = self.0.iter().cloned().chain(named);
        let rows = expected.map(|name| Group { name, membership: Err(unknown.clone()), cursors: Err(unknown.clone()) });
        snapshot.groups.extend(rows);
        snapshot.groups.sort_by(|one, other| one.name.cmp(&other.name));
        snapshot.groups.dedup_by(|later, earlier| later.name == earlier.name);
    }

    pub(crate) fn remember(&mut self, snapshot: &Snapshot) {
        self.0 = snapshot.groups.iter().map(|group| group.name.clone()).collect();
    }
}

/// One group's place in one stream, and its members there if the broker lists them.
pub(crate) struct Place {
    pub(crate) group: Arc<str>,
    pub(crate) cursor: Cursor,
    pub(crate) members: Option<Vec<Member>>,
}

/// A snapshot in which the places of one name are one group, as they are on Kafka.
pub(crate) fn gather(protocol: &'static str, mut places: Vec<Place>, mut blind_spots: Vec<Unknown>) -> Snapshot {
    places.sort_by(|one, other| {
        (&one.group, &one.cursor.partition.topic).cmp(&(&other.group, &other.cursor.partition.topic))
    });
    places.dedup_by(|one, other| {
        (&one.group, &one.cursor.partition.topic) == (&other.group, &other.cursor.partition.topic)
    });
    let (mut groups, mut places) = (Vec::new(), places.into_iter().peekable());
    while let Some(Place { group: name, cursor, mut members }) = places.next() {
        let mut cursors = vec![cursor];
        while let Some(place) = places.next_if(|place| place.group == name) {
            cursors.push(place.cursor);
            members = members.zip(place.members).map(|(mut all, more)| {
                all.extend(more);
                all
            });
        }
        if let Some(members) = &mut members {
            members.sort_by(|one, other| one.id.cmp(&other.id));
            members.dedup_by(|one, other| one.id == other.id);
        }
        groups.push(Group { name, membership: Ok(Membership::competing(protocol, members)), cursors: Ok(cursors) });
    }
    // A missing permission hides each of a thousand streams for the same reason.
    blind_spots.truncate(5);
    Snapshot { taken_at: now(), groups, blind_spots, position_lifetime: None }
}

/// Why one stream's groups are missing.
pub(crate) fn hidden(stream: &str, unknown: &Unknown) -> Unknown {
    Unknown::new(unknown.cause, format!("the groups of '{stream}' cannot be listed: {unknown}"))
}

/// Fails if the record reads that began at `started`, and have taken `bytes`, may not go on.
pub(crate) fn afford(limits: Limits, started: Instant, bytes: u64) -> Result<(), Unknown> {
    let spent = |what| Err(Unknown::new(Cause::Budget, format!("the record was not read: raise {what}")));
    match bytes >= limits.read_bytes {
        true => spent("--read-budget"),
        false if started.elapsed() > limits.timeout => spent("--timeout"),
        false => Ok(()),
    }
}
