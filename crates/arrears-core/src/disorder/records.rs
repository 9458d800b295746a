//! Timed records as columns: what every source yields and every measurement takes.

use std::ops::{Range, RangeInclusive};

use fearless_simd::{Level, dispatch};

use super::{Dictionary, MAX_VALUES, Texts};
use crate::time::Micros;

/// The times that records may carry, from before year 1 to about year 290,000. Any two can be subtracted.
pub const TIMES: RangeInclusive<Micros> = -70_000_000_000_000_000..=9_100_000_000_000_000_000;

/// The name of a missing partition or breakdown value.
pub const NONE: &str = "(none)";

/// Consecutive records, with partitions and breakdown values numbered by [`Names`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Records {
    /// Event times, within [`TIMES`].
    pub event: Vec<Micros>,
    /// Receipt times, within [`TIMES`]. Empty if the source has none.
    pub receipt: Vec<Micros>,
    /// Partition ids, all zero if the source has no partitions.
    pub partition: Vec<u32>,
    /// A column of value ids for each breakdown field. An id of [`MAX_VALUES`] is the overflow.
    pub by: Vec<Vec<u32>>,
}

/// Something that is measured over records in arrival order.
pub trait Measure {
    /// Takes the next records. The result must not depend on how they are split between calls.
    fn push(&mut self, records: &Records);
}

impl Records {
    /// How many records there are.
    pub fn len(&self) -> usize {
        self.event.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.event.is_empty()
    }

    /// Appends some rows of `other`.
    pub fn extend(&mut self, other: &Self, rows: Range<usize>) {
        self.event.extend_from_slice(&other.event[rows.clone()]);
        self.receipt.extend_from_slice(other.receipt.get(rows.clone()).unwrap_or_default());
        self.partition.extend_from_slice(&other.partition[rows.clone()]);
        self.by.resize_with(other.by.len(), Vec::new);
        for (ours, theirs) in self.by.iter_mut().zip(&other.by) {
            ours.extend_from_slice(&theirs[rows.clone()]);
        }
    }

    /// Removes every record and keeps the memory.
    pub fn clear(&mut self) {
        self.event.clear();
        self.receipt.clear();
        self.partition.clear();
        self.by.iter_mut().for_each(Vec::clear);
    }
}

/// The least and the greatest of a column, with the widest instructions that the processor turns out to have.
#[inline]
pub fn extremes<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    #[inline(always)]
    fn plain_loop<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
        let (mut least, mut greatest) = (*values.first()?, *values.first()?);
        for &value in values {
            (least, greatest) = (least.min(value), greatest.max(value));
        }
        Some((least, greatest))
    }
    dispatch!(Level::new(), _ => plain_loop(values))
}

/// A column of partition or breakdown values as one decoder saw them.
#[derive(Debug, Clone, Default)]
pub struct Labels {
    /// The values. They may repeat or go unused, and an empty one is missing.
    pub values: Texts,
    /// For each record, the index of its value.
    pub codes: Vec<u32>,
}

/// Numbers the partitions and breakdown values of a whole source, in the order that records first carry them.
#[derive(Debug, Clone, Default)]
pub struct Names {
    /// Every partition: fronts are never folded.
    pub partitions: Dictionary,
    /// The first [`MAX_VALUES`] values of each breakdown field.
    pub by: Vec<Dictionary>,
}

impl Names {
    /// Names for a source with this many breakdown fields.
    pub fn new(by_fields: usize) -> Self {
        Self { partitions: Dictionary::default(), by: vec![Dictionary::default(); by_fields] }
    }

    /// Turns a column of partitions into [`Records::partition`].
    pub fn partition_ids(&mut self, labels: Labels) -> Vec<u32> {
        renumber(labels, |name| {
            // A dataframe writes partition 3 as 3.0 in any file where one is missing.
            let whole =
                name.strip_suffix(b".0").filter(|whole| !whole.is_empty() && whole.iter().all(u8::is_ascii_digit));
            self.partitions.intern(whole.unwrap_or(name))
        })
    }

    /// Turns a column of breakdown values into one of [`Records::by`].
    pub fn value_ids(&mut self, field: usize, labels: Labels) -> Vec<u32> {
        let values = &mut self.by[field];
        renumber(labels, |name| match values.texts().len() {
            0..MAX_VALUES => values.intern(name),
            _ => values.find(name).unwrap_or(MAX_VALUES as u32),
        })
    }
}

/// What a partition or a breakdown value is listed under: itself without outer spaces, or [`NONE`].
#[inline]
pub fn value_name(value: &[u8]) -> &[u8] {
    match value.trim_ascii() {
        [] => NONE.as_bytes(),
        name => name,
    }
}

fn renumber(Labels { values, mut codes }: Labels, mut id_of: impl FnMut(&[u8]) -> u32) -> Vec<u32> {
    const UNSEEN: u32 = u32::MAX;
    let mut ids = vec![UNSEEN; values.len()];
    for code in &mut codes {
        let id = &mut ids[*code as usize];
        if *id == UNSEEN {
            *id = id_of(value_name(values.get(*code)));
        }
        *code = *id;
    }
    codes
}
