//! The engines, and what each needs from a source.

use crate::disorder::Method;
use crate::time::Micros;
use crate::words::excerpt;

/// A definition of the front that a wait is held behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    /// No engine in particular: the front of the record's own partition.
    Unnamed,
    /// The least of the partitions' fronts, idle ones aside. It never falls.
    Flink {
        /// How long a partition may be silent before it stops counting.
        idle_timeout: Option<Micros>,
    },
    /// The newest event time of all partitions, two trigger intervals ago.
    Spark {
        /// The length of a micro-batch, above zero.
        trigger: Micros,
    },
    /// The front of the record's own partition, which is its task's stream time.
    KafkaStreams,
    /// A pass over a finished input, which has no front.
    Bounded,
}

/// How a count stands to what the engine would do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The model's own count.
    Exact,
    /// A bound from above.
    AtMost,
}

/// The source lacks something that the engine's front depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    /// Batches and idleness follow the time of arrival.
    #[error("{0} depends on when each record arrived, and no receipt time says that: name one with --receipt-time")]
    ReceiptTime(&'static str),
    /// The front is shared, and each partition's own front does not bound it.
    #[error(
        "{0} depends on how the partitions interleave, and this source only gives the order within each: give a \
         receipt time that is on one clock for all of them, and --order receipt"
    )]
    Interleaving(&'static str),
}

impl Engine {
    /// What users call the engines.
    pub const NAMES: [&str; 4] = ["flink", "spark", "kafka-streams", "bounded"];

    /// The engine of that name, or none in particular. Refuses a setting that it lacks or has no use for.
    pub fn named(name: Option<&str>, trigger: Option<Micros>, idle_timeout: Option<Micros>) -> Result<Self, String> {
        let engine = match name.map(str::to_lowercase).as_deref() {
            None => Self::Unnamed,
            Some("flink") => Self::Flink { idle_timeout },
            Some("spark") => Self::Spark {
                trigger: trigger.ok_or(
                    "--engine spark needs --trigger: the job's trigger interval or, if it has none, how long a batch takes",
                )?,
            },
            Some("kafka-streams") => Self::KafkaStreams,
            Some("bounded") => Self::Bounded,
            Some(other) => {
                return Err(format!("--engine is `{}`. Give one of {}", excerpt(other), Self::NAMES.join(", ")));
            }
        };
        if trigger.is_some() && !matches!(engine, Self::Spark { .. }) {
            Err("--trigger only applies to --engine spark".to_owned())
        } else if idle_timeout.is_some() && !matches!(engine, Self::Flink { .. }) {
            Err("--idle-timeout only applies to --engine flink".to_owned())
        } else {
            Ok(engine)
        }
    }

    /// The model that can answer for this engine on a source, and how its counts stand to the engine's.
    pub fn model_on(self, method: &Method, interleaved: bool) -> Result<(Self, Basis), Missing> {
        let follows_arrival = match self {
            Self::Spark { .. } => "Spark's watermark",
            Self::Flink { idle_timeout: Some(_) } => "Flink's idleness",
            // Without idleness, the least front is never ahead of the record's own.
            Self::Flink { .. } if !interleaved && method.partition.is_some() => {
                return Ok((Self::Unnamed, Basis::AtMost));
            }
            _ => return Ok((self, Basis::Exact)),
        };
        if method.receipt_time.is_none() {
            return Err(Missing::ReceiptTime(follows_arrival));
        }
        if !interleaved && method.partition.is_some() {
            return Err(Missing::Interleaving(follows_arrival));
        }
        Ok((self, Basis::Exact))
    }
}
