//! Arrival order: which one applies, and whether it holds across partitions.

use arrears_core::disorder::{Names, NotArrivalOrder, Order, Records};
use arrears_core::time::Micros;
use arrears_core::words::{excerpt, instant};

use crate::origin::Origin;
use crate::{Error, Result};

/// Records with what orders them.
pub struct Keyed {
    pub records: Records,
    /// Absent if the key is the receipt time, or if there is none.
    pub keys: Option<Vec<Micros>>,
}

impl Keyed {
    pub fn keys(&self) -> &[Micros] {
        self.keys.as_ref().unwrap_or(&self.records.receipt)
    }
}

/// What `--order` means, given the times.
pub fn order(typed: Option<&str>, event_time: &str, receipt_time: Option<&str>) -> Result<Order> {
    let is = |name: &str| typed.is_some_and(|typed| typed.trim().eq_ignore_ascii_case(name.trim()));
    match (typed, receipt_time) {
        _ if is("file") => Ok(Order::File),
        (None, None) => Ok(Order::File),
        (None, Some(_)) => Ok(Order::Receipt),
        (_, Some(receipt_time)) if is("receipt") || is(receipt_time) => Ok(Order::Receipt),
        _ if is("receipt") => Err(Error("--order receipt needs --receipt-time".to_owned())),
        _ if is(event_time) => Err(Error(
            "--order names the event time, and sorting by that erases all disorder. Name a field that follows arrival"
                .to_owned(),
        )),
        (Some(field), _) => Ok(Order::Field(field.to_owned())),
    }
}

/// Tells a counter that runs across partitions from one that each has for itself, as Kafka's offsets are.
#[derive(Default)]
pub struct Interleaving {
    last: Option<(Micros, u32)>,
    switches: usize,
    has_ties_across_partitions: bool,
}

impl Interleaving {
    pub fn push(&mut self, keyed: &Keyed) {
        for (&key, &partition) in keyed.keys().iter().zip(&keyed.records.partition) {
            if let Some((last_key, last_partition)) = self.last.replace((key, partition)) {
                self.switches += usize::from(partition != last_partition);
                self.has_ties_across_partitions |= (partition != last_partition) & (key == last_key);
            }
        }
    }

    /// It is not if partitions share a number, or if they simply follow one another.
    pub fn is_known(&self, partitions: usize) -> bool {
        !self.has_ties_across_partitions && (self.switches == 0 || self.switches >= partitions)
    }
}

/// Keys that interleave a topic's partitions by receipt, and never reorder the records of one.
pub struct ReceiptKeys(Vec<Micros>);

impl ReceiptKeys {
    /// Ties go by partition, so that the order in which answers happened to come cannot show in a result.
    const TIE_BITS: u32 = 10;

    pub fn new(partitions: u32) -> Self {
        Self(vec![0; partitions as usize])
    }

    pub fn of(&mut self, partition: usize, receipts: &[Micros]) -> Vec<Micros> {
        let (latest, tie) = (&mut self.0[partition], partition as i64 % (1 << Self::TIE_BITS));
        let key = |&receipt: &Micros| {
            // A new leader's clock may be behind the old one's.
            *latest = receipt.min(Micros::MAX >> Self::TIE_BITS).max(*latest);
            *latest << Self::TIE_BITS | tie
        };
        receipts.iter().map(key).collect()
    }
}

pub fn refusal(evidence: NotArrivalOrder, origin: &Origin, names: &Names, is_partitioned: bool) -> Error {
    let name = |file| origin.part_name(Some(file));
    let problem = match evidence {
        NotArrivalOrder::NewestFirst { file } => format!("{}: the newest records come first", name(file)),
        NotArrivalOrder::Overlap { earlier, later, partition, reached } => format!(
            "{} overlaps {} in time{}: its records start well before {}, where that file stopped",
            name(later),
            name(earlier),
            if is_partitioned {
                format!(" on partition `{}`", excerpt(&names.partitions.name(partition)))
            } else {
                String::new()
            },
            instant(reached),
        ),
    };
    let partitions = match evidence {
        NotArrivalOrder::Overlap { .. } if !is_partitioned => {
            " If the files are separate partitions, name the field with --partition."
        }
        _ => "",
    };
    Error(format!(
        "{problem}, so file order is not arrival order and would give wrong figures. Say what gives arrival order with \
         --receipt-time FIELD or --order FIELD, or insist with --order file.{partitions}"
    ))
}
