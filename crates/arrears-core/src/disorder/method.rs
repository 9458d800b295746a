//! How a profile was measured, which decides what it can be merged or compared with.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::words;

/// What put the records in arrival order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// As they stand in the files.
    File,
    /// By receipt time, with ties in file order.
    Receipt,
    /// By offset within each partition of a topic, and by receipt time between them where there is one.
    Offset,
    /// By this field, with ties in file order.
    Field(String),
}

impl fmt::Display for Order {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::File => "file",
            Self::Receipt => "receipt",
            Self::Offset => "offset",
            Self::Field(name) => name,
        })
    }
}

/// The fields, order and zone of a measurement.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Method {
    /// The field that holds event time.
    pub event_time: String,
    /// The field that holds receipt time.
    pub receipt_time: Option<String>,
    /// The field that names the partition.
    pub partition: Option<String>,
    /// The breakdown fields.
    pub by: Vec<String>,
    /// The arrival order.
    pub order: Order,
    /// The zone of the hour and weekday breakdowns, and of times that name none.
    pub zone: String,
}

/// Two profiles whose figures mean different things.
#[derive(Debug, thiserror::Error)]
#[error("they were measured differently: {flag} is {ours} in one and {theirs} in the other")]
pub struct MethodDiffers {
    flag: &'static str,
    ours: String,
    theirs: String,
}

impl Method {
    /// Succeeds if the figures of both mean the same. Letter case and the order of `--by` flags do not matter.
    pub fn check_same(&self, other: &Self) -> Result<(), MethodDiffers> {
        let mut pairs = self.flags().into_iter().zip(other.flags());
        match pairs.find(|((_, ours), (_, theirs))| ours != theirs) {
            Some(((flag, ours), (_, theirs))) => {
                Err(MethodDiffers { flag, ours: listed(&ours), theirs: listed(&theirs) })
            }
            None => Ok(()),
        }
    }

    /// Where a breakdown field stands in [`by`](Self::by).
    pub fn position_of(&self, field: &str) -> Option<usize> {
        let literal = self.by.iter().position(|ours| ours == field);
        literal.or_else(|| self.by.iter().position(|ours| folded(ours) == folded(field)))
    }

    fn flags(&self) -> [(&'static str, Vec<String>); 6] {
        let names = |names: &[String]| {
            let mut names: Vec<_> = names.iter().map(|name| folded(name)).collect();
            names.sort();
            names
        };
        [
            ("--event-time", vec![folded(&self.event_time)]),
            ("--receipt-time", names(self.receipt_time.as_slice())),
            ("--partition", names(self.partition.as_slice())),
            ("--order", vec![folded(&self.order.to_string())]),
            ("--tz", vec![self.zone.clone()]),
            ("--by", names(&self.by)),
        ]
    }
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

fn listed(names: &[String]) -> String {
    if names.is_empty() { "not set".to_owned() } else { format!("`{}`", words::printable(&names.join("`, `"))) }
}
