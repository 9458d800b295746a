//! Feeds a source's records to a measurement, in arrival order.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use arrears_core::disorder::{FileOrderCheck, Labels, Measure, Names, Order, Records, Skipped};
use arrears_core::time::Micros;

use crate::arrival::{self, Interleaving, Keyed, ReceiptKeys};
use crate::columns::Batch;
use crate::intake::Intake;
use crate::origin::Origin;
use crate::reading::Reading;
use crate::sort::{RowLayout, Sorter};
use crate::{Error, Result, Source};

/// How far a measurement has got.
#[derive(Debug, Clone, Copy)]
pub enum Progress {
    /// This many bytes have been read, of that many if it is known. It starts again if the source needs sorting.
    Reading(u64, Option<u64>),
    /// This many of a topic's offsets have been fetched, of that many.
    Fetching(u64, u64),
    /// This many of that many records have come out of the sort.
    Sorting(u64, u64),
}

/// A measurement that has seen every record, and what is needed to interpret it.
pub struct Scanned<M> {
    /// The measurement.
    pub measure: M,
    /// What its ids stand for.
    pub names: Names,
    /// What it did not see.
    pub skipped: Skipped,
    /// Whether the order held across partitions, and not only within each.
    pub is_interleaved: bool,
}

enum Stop {
    OutOfOrder,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Report<'r> = &'r (dyn Fn(Progress) + Sync);

impl Source {
    /// Measures every record. `new` is called again if the first attempt finds that the source has to be sorted.
    pub(crate) fn measure<M: Measure + Send>(&self, new: impl Fn() -> M, report: Report<'_>) -> Result<Scanned<M>> {
        // A pipe cannot be read a second time, and a topic's partitions never come interleaved by receipt.
        if !self.has_order_key() || (self.method.order != Order::Offset && self.origin.size().is_some()) {
            match self.stream(new(), report) {
                Ok(scanned) => return Ok(scanned),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::OutOfOrder) => {}
            }
        }
        self.sort(new(), report)
    }

    /// Whether the order holds across partitions, as far as can be told before reading.
    pub(crate) fn may_be_interleaved(&self) -> bool {
        match &self.origin {
            Origin::Files(_) | Origin::Frame(_) => !self.is_order_assumed,
            Origin::Topic(table) => self.has_order_key() || table.topic.partitions() == 1,
        }
    }

    /// Whether records are put in order by a value of theirs, and not simply taken as they come.
    fn has_order_key(&self) -> bool {
        match &self.origin {
            Origin::Files(_) | Origin::Frame(_) => self.method.order != Order::File,
            Origin::Topic(table) => self.method.receipt_time.is_some() && table.topic.partitions() > 1,
        }
    }

    fn stream<M: Measure + Send>(&self, measure: M, report: Report<'_>) -> std::result::Result<Scanned<M>, Stop> {
        let (mut ordered, mut last_key) = (self.ordered(measure), Micros::MIN);
        let mut check = self.is_order_assumed.then(|| FileOrderCheck::new(self.origin.files().len().max(1)));
        let refusal =
            |evidence, names: &Names| arrival::refusal(evidence, &self.origin, names, self.method.partition.is_some());
        let mut names = Names::new(self.method.by.len());
        let intake = self.pass(&mut names, report, |file, keyed, names| {
            if self.has_order_key() && !continues_in_order(keyed.keys(), &mut last_key) {
                return Err(Stop::OutOfOrder);
            }
            if let Some(check) = &mut check {
                check.push(file, &keyed.records).map_err(|evidence| refusal(evidence, names))?;
            }
            ordered.push(&keyed);
            Ok(())
        })?;
        let skipped = intake.finish()?;
        names.partitions.close();
        check.map_or(Ok(()), FileOrderCheck::finish).map_err(|evidence| refusal(evidence, &names))?;
        Ok(ordered.finish(names, skipped, self.may_be_interleaved()))
    }

    fn sort<M: Measure + Send>(&self, measure: M, report: Report<'_>) -> Result<Scanned<M>> {
        let mut ordered = self.ordered(measure);
        let (skipped, names) = self.sorted(report, Intake::finish, |keyed, _| {
            ordered.push(keyed);
            Ok(())
        })?;
        Ok(ordered.finish(names, skipped, true))
    }

    /// Reads everything and lets `judge` refuse it. Then hands it to `take` in order of key.
    pub(crate) fn sorted<'s, T>(
        &'s self,
        report: Report<'_>,
        judge: impl FnOnce(Intake<'s>) -> Result<T>,
        mut take: impl FnMut(&Keyed, &Names) -> Result<()> + Send,
    ) -> Result<(T, Names)> {
        let mut sorter = Sorter::new(RowLayout {
            is_keyed_by_receipt: self.method.order == Order::Receipt,
            has_receipt: self.method.receipt_time.is_some(),
            by_fields: self.method.by.len(),
        });
        let mut receipt_keys = match &self.origin {
            Origin::Files(_) | Origin::Frame(_) => None,
            Origin::Topic(table) => Some(ReceiptKeys::new(table.topic.partitions())),
        };
        let (mut total, mut done) = (0, 0);
        let mut names = Names::new(self.method.by.len());
        let intake = self.pass(&mut names, report, |part, mut keyed, _| {
            if let Some(receipt_keys) = &mut receipt_keys {
                keyed.keys = Some(receipt_keys.of(part, &keyed.records.receipt));
            }
            total += keyed.records.len() as u64;
            sorter.push(&keyed).map_err(spill_failed)
        })?;
        let judged = judge(intake)?;
        names.partitions.close();
        let mut outcome = Ok(());
        let take_sorted = |keyed: Keyed| {
            done += keyed.records.len() as u64;
            report(Progress::Sorting(done, total));
            outcome = self.interrupt.check().and_then(|()| take(&keyed, &names));
            outcome.is_ok().then_some(()).ok_or(io::ErrorKind::Interrupted.into())
        };
        let drained = sorter.drain(self.threads, take_sorted).map_err(spill_failed);
        outcome.and(drained).map(|()| (judged, names))
    }

    /// Reads everything once, as it is stored.
    pub(crate) fn pass<E: From<Error> + Send>(
        &self,
        names: &mut Names,
        report: Report<'_>,
        mut take: impl FnMut(usize, Keyed, &Names) -> std::result::Result<(), E> + Send,
    ) -> std::result::Result<Intake<'_>, E> {
        let (mut intake, progress) = (Intake::new(self), AtomicU64::new(0));
        let size = self.origin.size();
        Reading { origin: &self.origin, plan: &self.plan, threads: self.threads, progress: &progress }.run(
            |batch, place| {
                self.interrupt.check()?;
                let read = progress.load(Ordering::Relaxed);
                report(match &self.origin {
                    Origin::Files(_) | Origin::Frame(_) => Progress::Reading(read, size),
                    Origin::Topic(_) => Progress::Fetching(read, size.unwrap_or(read)),
                });
                intake.count(&batch, place, read)?;
                take(place.part.unwrap_or_default(), self.numbered(batch, names), names)
            },
        )?;
        Ok(intake)
    }

    fn numbered(&self, batch: Batch, names: &mut Names) -> Keyed {
        let (mut times, mut labels) = (batch.times.into_iter(), batch.labels.into_iter());
        let event = times.next().unwrap_or_default();
        let receipt = self.method.receipt_time.as_ref().and_then(|_| times.next()).unwrap_or_default();
        let partition = self.method.partition.as_ref().and_then(|_| labels.next());
        let partition = partition.map_or_else(|| vec![0; event.len()], |labels: Labels| names.partition_ids(labels));
        let by = labels.enumerate().map(|(field, labels)| names.value_ids(field, labels)).collect();
        Keyed { records: Records { event, receipt, partition, by }, keys: times.next() }
    }

    fn ordered<M>(&self, measure: M) -> Ordered<M> {
        let is_by_counter = self.plan.fields.iter().flat_map(|field| &field.time).any(|time| time.is_counter());
        Ordered { measure, interleaving: is_by_counter.then(Interleaving::default) }
    }
}

/// Takes records once they are in arrival order.
struct Ordered<M> {
    measure: M,
    interleaving: Option<Interleaving>,
}

impl<M: Measure> Ordered<M> {
    fn push(&mut self, keyed: &Keyed) {
        if let Some(interleaving) = &mut self.interleaving {
            interleaving.push(keyed);
        }
        self.measure.push(&keyed.records);
    }

    fn finish(self, names: Names, skipped: Skipped, may_be_interleaved: bool) -> Scanned<M> {
        let is_interleaved =
            may_be_interleaved && self.interleaving.is_none_or(|found| found.is_known(names.partitions.texts().len()));
        Scanned { measure: self.measure, names, skipped, is_interleaved }
    }
}

fn continues_in_order(keys: &[Micros], last: &mut Micros) -> bool {
    let (Some(&first), Some(&newest)) = (keys.first(), keys.last()) else { return true };
    // Any two keys can be subtracted, and collecting the signs needs no branch.
    let signs = keys.iter().zip(&keys[1..]).fold(0, |signs, (earlier, later)| signs | (later - earlier));
    first >= std::mem::replace(last, newest) && signs >= 0
}

fn spill_failed(error: io::Error) -> Error {
    let folder = crate::files::shown(&std::env::temp_dir());
    Error(format!(
        "cannot sort the records into arrival order in {folder}: {error}. Set TMPDIR to a folder with 32 bytes free for each record"
    ))
}
