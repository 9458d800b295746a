//! Figures that say how far they can be trusted.

use std::fmt;
use std::sync::Arc;

/// How a figure relates to the truth.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// It is the truth.
    Exact,
    /// It rests on a producer's clock, or on parts that err in both directions.
    Estimated,
    /// The truth is this or more.
    AtLeast,
    /// The truth is this or less.
    AtMost,
}

/// The kind of reason for which something is not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A broker is down or did not answer in time.
    Unreachable,
    /// A permission is missing.
    Denied,
    /// The cluster changed while it was read. Asking again may help.
    Changing,
    /// The poll's allowance of bytes or time ran out.
    Budget,
    /// The record carries no usable time.
    Unstamped,
    /// There is no valid position to count from.
    NoPosition,
    /// The broker's answer was an error of another kind, or could not be understood.
    Unreadable,
}

/// Why something is not known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unknown {
    /// The kind of reason.
    pub cause: Cause,
    /// The reason for a person to read. It may quote the broker.
    pub reason: Arc<str>,
}

impl Unknown {
    /// A reason of the given kind.
    pub fn new(cause: Cause, reason: impl Into<Arc<str>>) -> Self {
        Self { cause, reason: reason.into() }
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.reason)
    }
}

impl std::error::Error for Unknown {}

/// A count or a duration with its basis, or the reason why there is none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Figure<T> {
    /// A value, and how it relates to the truth.
    Known(T, Basis),
    /// No value. This is never the same as zero.
    Unknown(Unknown),
}

impl<T: Copy> Figure<T> {
    /// The value, whatever its basis.
    pub fn value(&self) -> Option<T> {
        match self {
            Self::Known(value, _) => Some(*value),
            Self::Unknown(_) => None,
        }
    }

    /// Why there is no value.
    pub fn unknown(&self) -> Option<&Unknown> {
        match self {
            Self::Known(..) => None,
            Self::Unknown(unknown) => Some(unknown),
        }
    }

    /// Whether it is the truth.
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Known(_, Basis::Exact))
    }

    /// The value, unless the truth may be far less.
    pub(super) fn floor(&self) -> Option<T> {
        self.value().filter(|_| !matches!(self, Self::Known(_, Basis::AtMost)))
    }

    /// The words to put before the value in a sentence.
    pub(super) fn hedge(&self) -> &'static str {
        match self {
            Self::Known(_, Basis::Estimated) => "about ",
            Self::Known(_, Basis::AtLeast) => "at least ",
            Self::Known(_, Basis::AtMost) => "at most ",
            _ => "",
        }
    }

    /// The same value as an upper bound.
    pub fn at_most(self) -> Self {
        self.value().map_or(self, |value| Self::Known(value, Basis::AtMost))
    }
}

/// A figure over many partitions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Total<T> {
    /// The figure over the parts that are known.
    pub figure: Figure<T>,
    /// How many parts are not.
    pub lacking: usize,
}

impl<T: Copy + Default + PartialEq> Total<T> {
    /// A total whose parts could not even be listed.
    pub(super) fn unknown(unknown: &Unknown) -> Self {
        Self { figure: Figure::Unknown(unknown.clone()), lacking: 0 }
    }

    /// Qualifies `value`, worked out from the known `parts`, by the parts that are missing.
    pub(super) fn new<'a>(value: T, basis: Basis, parts: impl Iterator<Item = &'a Figure<T>>) -> Self
    where
        T: 'a,
    {
        let mut missing = parts.filter_map(Figure::unknown);
        let Some(unknown) = missing.next() else {
            return Self { figure: Figure::Known(value, basis), lacking: 0 };
        };
        let figure = match basis {
            // "At least nothing" would read as healthy.
            _ if value == T::default() => Figure::Unknown(unknown.clone()),
            Basis::AtMost => Figure::Known(value, Basis::Estimated),
            _ => Figure::Known(value, Basis::AtLeast),
        };
        Self { figure, lacking: 1 + missing.count() }
    }
}
