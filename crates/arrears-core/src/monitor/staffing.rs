//! The number of members that an autoscaler should ask for.

use std::sync::Arc;

use foldhash::HashMap;

use crate::lag::{Diagnosis, GroupDiagnosis, Verdict};

/// The members that each group needs.
#[derive(Debug, Clone, Default)]
pub struct Staffing(HashMap<Arc<str>, usize>);

impl Staffing {
    /// Takes in the latest diagnosis.
    pub fn update(&mut self, diagnosis: &Diagnosis<'_>) {
        let figure = |group: &GroupDiagnosis<'_>| {
            let name = &group.reading.group.name;
            let (before, now) = (self.0.get(name).copied(), group.capacity.as_ref().map(|capacity| capacity.target()));
            // A loop's member count swings, and includes members that are dead but not yet timed out. An autoscaler
            // that followed it would feed the loop.
            let is_held = group.verdict() > Verdict::Slow && group.verdict() != Verdict::Stopped;
            let needed = if is_held || group.is_partly_blind() { before.or(now) } else { now };
            Some((name.clone(), needed?))
        };
        self.0 = diagnosis.groups.iter().filter_map(figure).collect();
    }

    /// The figure for a group, unless it is hidden or has no members to judge by.
    pub fn needed(&self, group: &GroupDiagnosis<'_>) -> Option<usize> {
        self.0.get(&group.reading.group.name).copied().filter(|_| !group.is_partly_blind())
    }
}
