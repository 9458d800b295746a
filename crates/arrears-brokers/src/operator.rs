//! The one way in which a cluster is changed.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use arrears_core::lag::Snapshot;
use arrears_core::message::{Messages, RawBatches};
use arrears_core::ops::{Cleared, GroupFacts, Place, Publication, TopicFacts};
use arrears_core::time::Micros;

use crate::{Endpoint, Scheme};

/// Reads what a plan rests on, and carries plans out. It blocks, so use it outside any async runtime.
pub trait Operator {
    /// The cluster's id, where it has one.
    fn cluster(&mut self) -> Result<Option<String>>;

    /// The group with exactly this name. It fails if there is none, or if any of it is hidden.
    fn group(&mut self, name: &str) -> Result<GroupFacts>;

    /// The named topics. It fails if one does not exist, and creates none.
    fn topics(&mut self, names: &[&str]) -> Result<BTreeMap<String, TopicFacts>>;

    /// The groups that read any of the named topics.
    fn readers(&mut self, topics: &[&str]) -> Result<Snapshot>;

    /// In each place, the first offset stamped at or after `time`, if there is one.
    fn offsets_at(&mut self, places: &[Place], time: Micros) -> Result<Vec<Option<i64>>>;

    /// The committed records in a stretch of each partition, by index. A preview fetches little at a time.
    fn read(&mut self, topic: &str, stretches: Vec<Range<i64>>, is_preview: bool) -> Result<RawBatches>;

    /// Prepares to publish to `places`, and publishes nothing yet.
    fn enlist(&mut self, places: &[Place]) -> Result<Publication>;

    /// Starts publishing. If it `is_resumed`, the records that an earlier run got through are dropped when sent again.
    fn publisher(&mut self, publication: &Publication, is_resumed: bool) -> Result<Box<dyn Publisher + '_>>;

    /// Writes the positions. After an error, some may have been written.
    fn commit(&mut self, cleared: &Cleared<'_>) -> Result<()>;
}

/// Publishes records in the order in which they are sent, with their keys, headers and timestamps.
pub trait Publisher {
    /// Queues records, and may wait for earlier ones to be stored.
    fn send(&mut self, place: &Place, records: Messages<'_>) -> Result<()>;

    /// Returns once every record is stored by all the replicas that the broker requires.
    fn finish(&mut self) -> Result<()>;
}

/// The operator of a cluster. Nothing connects yet.
pub fn operator(endpoint: &Endpoint) -> Result<Box<dyn Operator>> {
    match endpoint.address.scheme {
        #[cfg(feature = "kafka")]
        Scheme::Kafka => Ok(Box::new(crate::kafka::ops::Kafka::new(endpoint)?)),
        _ => anyhow::bail!("only Kafka can be changed"),
    }
}
