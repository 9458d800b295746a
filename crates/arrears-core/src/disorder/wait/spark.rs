//! The front of a Spark job that keeps up: a batch filters with the watermark from before the batch before it.

use super::NEVER;
use crate::time::Micros;

#[derive(Debug, Clone)]
pub struct Spark {
    trigger: Micros,
    batch_end: Micros,
    /// The newest event time up to two batches ago, one batch ago, and now.
    newest: [Micros; 3],
}

impl Spark {
    pub fn new(trigger: Micros) -> Self {
        Self { trigger, batch_end: NEVER, newest: [NEVER; 3] }
    }

    /// Takes a record, and returns the front that it meets.
    #[inline]
    pub fn advance(&mut self, event: Micros, receipt: Micros) -> Micros {
        if receipt >= self.batch_end {
            let [_, previous, newest] = self.newest;
            let follows_on = receipt < self.batch_end + self.trigger;
            self.newest = [if follows_on { previous } else { newest }, newest, newest];
            self.batch_end = receipt - receipt.rem_euclid(self.trigger) + self.trigger;
        }
        self.newest[2] = self.newest[2].max(event);
        self.newest[0]
    }
}
