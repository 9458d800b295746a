//! The least of many changing times, as a tournament tree.
//!
//! A heap would do, but partitions that take turns move the least on every record, and a heap's path then depends on
//! each comparison. Here the path is known up front and takes no branch, which is several times faster.

use std::hint::select_unpredictable;

use crate::time::Micros;

/// The time of an id that does not take part.
pub const ABSENT: Micros = Micros::MAX;

/// Node 1 is the root, node n has children 2n and 2n + 1, and the second half are the leaves.
#[derive(Debug, Clone)]
pub struct Least {
    times: Vec<Micros>,
    /// For inner nodes only.
    ids: Vec<u32>,
}

impl Default for Least {
    fn default() -> Self {
        Self { times: vec![ABSENT; 4], ids: vec![0; 2] }
    }
}

impl Least {
    /// The id with the least time, and that time.
    #[inline]
    pub fn first(&self) -> (u32, Micros) {
        (self.ids[1], self.times[1])
    }

    #[inline]
    pub fn get(&self, id: u32) -> Micros {
        self.times.get(self.ids.len() + id as usize).copied().unwrap_or(ABSENT)
    }

    #[inline]
    pub fn set(&mut self, mut id: u32, mut time: Micros) {
        if id as usize >= self.ids.len() {
            self.grow(id);
        }
        let mut node = self.ids.len() + id as usize;
        self.times[node] = time;
        let mut rival_id = id ^ 1;
        while node > 1 {
            let rival = self.times[node ^ 1];
            (id, time) = (select_unpredictable(rival < time, rival_id, id), time.min(rival));
            node /= 2;
            (self.ids[node], self.times[node]) = (id, time);
            rival_id = self.ids[node ^ 1];
        }
    }

    #[cold]
    fn grow(&mut self, id: u32) {
        let (had, leaves) = (self.ids.len(), (id as usize + 1).next_power_of_two());
        self.times.resize(2 * leaves, ABSENT);
        self.times.copy_within(had..2 * had, leaves);
        self.ids.resize(leaves, 0);
        for node in (1..leaves).rev() {
            let winner = 2 * node + usize::from(self.times[2 * node + 1] < self.times[2 * node]);
            self.times[node] = self.times[winner];
            self.ids[node] = winner.checked_sub(leaves).map_or_else(|| self.ids[winner], |id| id as u32);
        }
    }
}
