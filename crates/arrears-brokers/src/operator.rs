//! The one way in which a cluster is changed.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail};
use arrears_core::lag::Snapshot;
use arrears_core::message::{Messages, RawBatch, RawBatches};
use arrears_core::ops::{Cleared, Cost, GroupFacts, Hazard, Numbering, Place, Plan, Publication, TopicFacts};
use arrears_core::time::Micros;

use crate::{Endpoint, Scheme};

const NO_POSITIONS: &str = "a queue has no positions, and its records can be read only by taking them";

/// Reads what a plan rests on, and carries plans out. It blocks, so use it outside any async runtime.
///
/// A method with a default is for what only some brokers have.
pub trait Operator {
    /// How the broker numbers its records.
    fn numbering(&self) -> Numbering;

    /// The cluster's id, or else its address.
    fn cluster(&mut self) -> Result<Option<String>>;

    /// The group with exactly this name, on `_stream` where groups belong to one. It fails if there is none, or if
    /// any of it is hidden.
    fn group(&mut self, _name: &str, _stream: Option<&str>) -> Result<GroupFacts> {
        bail!(NO_POSITIONS)
    }

    /// The named topics. It fails if one does not exist, and creates none.
    fn topics(&mut self, names: &[&str]) -> Result<BTreeMap<String, TopicFacts>>;

    /// The groups that read any of the named topics, where [`TopicFacts::readers`] cannot list them.
    fn readers(&mut self, _topics: &[&str]) -> Result<Option<Snapshot>> {
        Ok(None)
    }

    /// The settings under which the broker throws records away. `_readers` are topics, each with one of its groups.
    fn hazards(&mut self, _readers: &[(String, String)]) -> Result<Vec<Hazard>> {
        Ok(Vec::new())
    }

    /// In each place, the first offset stamped at or after `_time`, if there is one.
    fn offsets_at(&mut self, _places: &[Place], _time: Micros) -> Result<Vec<Option<i64>>> {
        bail!(NO_POSITIONS)
    }

    /// What a stretch holds for a group, or for everyone if that is empty, where a sample would not tell.
    fn price(&mut self, _topic: &str, _group: &str, _stretch: Range<i64>) -> Result<Option<Cost>> {
        Ok(None)
    }

    /// The offsets that a group's members hold and how often each was delivered, the most often first, where the
    /// broker lists them.
    fn held(&mut self, _topic: &str, _group: &str) -> Result<Option<Vec<(i64, u64)>>> {
        Ok(None)
    }

    /// The committed records that a group is handed in a stretch of each partition, by index. With an empty name
    /// it is all of them. A preview fetches little at a time.
    fn read(
        &mut self,
        _topic: &str,
        _group: &str,
        _stretches: Vec<Range<i64>>,
        _is_preview: bool,
    ) -> Result<RawBatches> {
        bail!(NO_POSITIONS)
    }

    /// What else the user must know of a plan on this broker. It fails if the plan is unsafe here.
    fn vet(&mut self, _plan: &Plan) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Prepares to publish to `_places`, and publishes nothing yet.
    fn enlist(&mut self, _places: &[Place]) -> Result<Publication> {
        Ok(Publication::default())
    }

    /// Starts publishing. If it `is_resumed`, the records that an earlier run got through are dropped when sent
    /// again, as far as the broker can tell them.
    fn publisher(&mut self, publication: &Publication, is_resumed: bool) -> Result<Box<dyn Publisher + '_>>;

    /// Writes the positions, or removes exactly the planned records. After an error, some of that may be done.
    fn commit(&mut self, _cleared: &Cleared<'_>) -> Result<()> {
        bail!(NO_POSITIONS)
    }

    /// Makes the group at its target, if a run of this plan was interrupted after deleting it.
    fn revive(&mut self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    /// Starts taking the planned records off a queue, of which an earlier run has `_taken` some.
    fn taker(&mut self, _cleared: &Cleared<'_>, _taken: u64) -> Result<Box<dyn Taker + '_>> {
        bail!("only a queue is read by taking its records")
    }
}

/// Takes records off a queue. Those that it has not acknowledged go back when it ends, however it ends.
pub trait Taker {
    /// The next records, until the planned number is reached or the queue is empty.
    fn take(&mut self) -> Result<Option<Box<dyn RawBatch>>>;

    /// Has the broker delete every record taken so far.
    fn acknowledge(&mut self) -> Result<()>;

    /// Returns once the broker has taken that in.
    fn finish(&mut self) -> Result<()>;
}

/// Publishes records in the order in which they are sent, with their keys, headers and timestamps.
pub trait Publisher {
    /// Queues records, and may wait for earlier ones to be stored.
    fn send(&mut self, place: &Place, records: Messages<'_>) -> Result<()>;

    /// Returns once every record so far is stored by all the replicas that the broker requires.
    fn finish(&mut self) -> Result<()>;
}

/// The operator of a cluster. Nothing connects yet.
pub fn operator(endpoint: &Endpoint) -> Result<Box<dyn Operator>> {
    match endpoint.address.scheme {
        #[cfg(feature = "kafka")]
        Scheme::Kafka => Ok(Box::new(crate::kafka::ops::Kafka::new(endpoint)?)),
        #[cfg(feature = "rabbitmq")]
        Scheme::RabbitMq => Ok(Box::new(crate::rabbitmq::ops::RabbitMq::new(endpoint)?)),
        #[cfg(feature = "nats")]
        Scheme::Nats => Ok(Box::new(crate::nats::ops::Nats::new(endpoint)?)),
        #[cfg(feature = "redis")]
        Scheme::Redis => Ok(Box::new(crate::redis::ops::Redis::new(endpoint)?)),
    }
}
