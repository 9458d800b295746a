//! The newest event time so far on each partition.

use crate::time::Micros;

/// A front for each partition id.
#[derive(Debug, Clone, Default)]
pub struct Fronts(Vec<Micros>);

impl Fronts {
    /// Moves a partition's front up to `event`, and returns how far out of order that record is.
    #[inline]
    pub fn advance(&mut self, partition: u32, event: Micros) -> Micros {
        let Some(front) = self.0.get_mut(partition as usize) else {
            self.open(partition, event);
            return 0;
        };
        *front = event.max(*front);
        *front - event
    }

    /// Lets a partition's front start afresh with its next record.
    pub fn forget(&mut self, partition: u32) {
        if let Some(front) = self.0.get_mut(partition as usize) {
            *front = Micros::MIN;
        }
    }

    #[cold]
    fn open(&mut self, partition: u32, event: Micros) {
        self.0.resize(partition as usize, Micros::MIN);
        self.0.push(event);
    }
}
