//! The values that a policy's keys take, and how they are spelled.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};
use wildmatch::WildMatch;

use crate::time::{self, Micros};
use crate::words;

/// A name in which `*` stands for any text and `?` for one character.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(WildMatch);

impl From<String> for Pattern {
    fn from(typed: String) -> Self {
        Self(WildMatch::new(typed.trim()))
    }
}

impl Default for Pattern {
    fn default() -> Self {
        Self(WildMatch::new("*"))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Pattern {
    pub(super) fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }

    /// A whole name outranks a pattern, and a pattern that spells out more outranks one that spells out less.
    pub(super) fn specificity(&self) -> (bool, usize) {
        let characters = self.0.pattern_chars();
        let spelled = characters.iter().filter(|character| !matches!(character, '*' | '?')).count();
        (spelled == characters.len(), spelled)
    }
}

/// A duration in the config, spelled as on the command line: `"30s"`, `"1h30m"`, `"7d"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Micros);

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        time::duration(&typed).map(Self)
    }
}

/// How much one operation may skip without capturing it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    /// `"none"`
    None,
    /// A number of records.
    Records(u64),
    /// A duration: records whose stamps span no more than this.
    Span(Micros),
    /// `"any"`
    Any,
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => write!(formatter, "no loss"),
            Self::Records(most) => write!(formatter, "the loss of up to {}", words::counted(most, "record")),
            Self::Span(longest) => write!(formatter, "the loss of up to {} of records", words::duration(longest)),
            Self::Any => write!(formatter, "any loss"),
        }
    }
}

impl<'de> Deserialize<'de> for Loss {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LossVisitor)
    }
}

struct LossVisitor;

impl Visitor<'_> for LossVisitor {
    type Value = Loss;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(r#""none", "any", a number of records, or a duration such as "10m""#)
    }

    fn visit_i64<E: de::Error>(self, records: i64) -> Result<Loss, E> {
        u64::try_from(records).map(Loss::Records).map_err(|_| E::invalid_value(de::Unexpected::Signed(records), &self))
    }

    fn visit_str<E: de::Error>(self, typed: &str) -> Result<Loss, E> {
        match typed.trim().to_lowercase().as_str() {
            "none" => Ok(Loss::None),
            "any" => Ok(Loss::Any),
            other => match (other.parse(), time::duration(other)) {
                (Ok(records), _) => Ok(Loss::Records(records)),
                (_, Ok(0)) => Ok(Loss::None),
                (_, Ok(span)) => Ok(Loss::Span(span)),
                _ => Err(E::invalid_value(de::Unexpected::Str(typed), &self)),
            },
        }
    }
}

/// Where a reader without a valid position begins. No broker shows this, so the policy records it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum StartFrom {
    /// The oldest retained record.
    Earliest,
    /// After the newest record.
    Latest,
    /// So long before the moment it starts.
    Ago(Micros),
    /// It refuses to start.
    Fail,
}

impl TryFrom<String> for StartFrom {
    type Error = &'static str;

    fn try_from(typed: String) -> Result<Self, Self::Error> {
        match typed.trim().to_lowercase().as_str() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            "fail" | "none" | "error" => Ok(Self::Fail),
            other => time::duration(other.trim_start_matches("by_duration:"))
                .map(Self::Ago)
                .map_err(|_| r#"give "earliest", "latest", "fail", or how far back it starts, such as "1h""#),
        }
    }
}

/// A store of positions outside the broker, such as a job's checkpoints.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PositionStore {
    /// Who answers for its cleanup and restores.
    pub owner: String,
    /// How long it keeps a position that nobody uses.
    pub lifetime: Period,
}
