//! Whether file order can stand for arrival order, when nothing else says what that was.

use super::{MAX_VALUES, Records};
use crate::time::Micros;

const MAX_SAMPLES: usize = 256;

/// Evidence that file order is not arrival order. Files are numbered as the caller numbered them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotArrivalOrder {
    /// Event times fall through this file.
    NewestFirst {
        /// The file.
        file: usize,
    },
    /// A file starts well before the point that an earlier one had reached on the same partition.
    Overlap {
        /// The file that was read first.
        earlier: usize,
        /// The file that goes back in time.
        later: usize,
        /// The partition's id.
        partition: u32,
        /// The event time that the earlier file had reached.
        reached: Micros,
    },
}

/// Watches records in file order for the two common ways in which that order lies.
#[derive(Debug)]
pub struct FileOrderCheck {
    file: usize,
    trend: Trend,
    /// Absent for a single file.
    seams: Option<Seams>,
}

impl FileOrderCheck {
    /// A check for a source of this many files.
    pub fn new(files: usize) -> Self {
        Self { file: 0, trend: Trend::default(), seams: (files > 1).then(Seams::default) }
    }

    /// Takes the next records of a file.
    pub fn push(&mut self, file: usize, records: &Records) -> Result<(), NotArrivalOrder> {
        if file != self.file {
            self.end_file()?;
            self.file = file;
        }
        self.trend.push(records);
        if let Some(seams) = &mut self.seams {
            seams.push(file, records);
        }
        Ok(())
    }

    /// Judges the last file, and the files as a whole.
    pub fn finish(mut self) -> Result<(), NotArrivalOrder> {
        self.end_file()?;
        self.seams.map_or(Ok(()), Seams::finish)
    }

    fn end_file(&mut self) -> Result<(), NotArrivalOrder> {
        // A few records among many files can fall by chance.
        let least_records = if self.seams.is_some() { 20 } else { 4 };
        if std::mem::take(&mut self.trend).falls(least_records) {
            return Err(NotArrivalOrder::NewestFirst { file: self.file });
        }
        self.seams.as_mut().map_or(Ok(()), Seams::end_file)
    }
}

/// An even sample of a file. Neighbouring records would not do: under heavy disorder half of their steps fall anyway.
#[derive(Debug, Default)]
struct Trend {
    samples: Vec<(u32, Micros)>,
    stride_log2: u32,
    seen: usize,
}

impl Trend {
    fn push(&mut self, records: &Records) {
        loop {
            let row = (self.samples.len() << self.stride_log2) - self.seen;
            let Some(&event) = records.event.get(row) else { break };
            self.samples.push((records.partition[row], event));
            if self.samples.len() == MAX_SAMPLES {
                self.samples = self.samples.iter().copied().step_by(2).collect();
                self.stride_log2 += 1;
            }
        }
        self.seen += records.len();
    }

    /// Pairs on one partition decide where there are enough, since partitions may follow one another in any order.
    fn falls(&self, least_records: usize) -> bool {
        let (mut all, mut same_partition) = (Votes::default(), Votes::default());
        for (index, &(partition, event)) in self.samples.iter().enumerate() {
            for &(later_partition, later_event) in &self.samples[index + 1..] {
                all.cast(event, later_event);
                if partition == later_partition {
                    same_partition.cast(event, later_event);
                }
            }
        }
        let least_pairs = least_records * (least_records - 1) / 2;
        let votes = if same_partition.total() >= least_pairs { same_partition } else { all };
        votes.total() >= least_pairs && votes.falling > 3 * votes.rising
    }
}

#[derive(Debug, Default)]
struct Votes {
    rising: usize,
    falling: usize,
}

impl Votes {
    fn cast(&mut self, earlier: Micros, later: Micros) {
        self.rising += usize::from(later > earlier);
        self.falling += usize::from(later < earlier);
    }

    fn total(&self) -> usize {
        self.rising + self.falling
    }
}

/// Consecutive files always overlap by their stragglers. What gives a true overlap away is a file that takes many
/// records to get back to where the earlier one stopped.
#[derive(Debug, Default)]
struct Seams {
    partitions: Vec<Option<Seam>>,
    in_this_file: Vec<u32>,
    /// Over all files: records on partitions that an earlier file had, and those of them that were catching up.
    records: u64,
    catching_up: u64,
    first_evidence: Option<NotArrivalOrder>,
}

#[derive(Debug, Clone, Copy)]
struct Seam {
    file: usize,
    /// Their median is where the partition has got to, whatever one straggler or one fast clock says.
    latest: [Micros; 3],
    earlier: Option<(usize, Micros)>,
    records: u64,
    catching_up: u64,
}

impl Seams {
    fn push(&mut self, file: usize, records: &Records) {
        for (&partition, &event) in records.partition.iter().zip(&records.event) {
            let index = partition as usize;
            if index >= MAX_VALUES {
                continue;
            }
            if index >= self.partitions.len() {
                self.partitions.resize(index + 1, None);
            }
            let seam = match &mut self.partitions[index] {
                Some(seam) if seam.file == file => seam,
                slot => {
                    self.in_this_file.push(partition);
                    let latest = slot.map_or([event; 3], |seam| seam.latest);
                    let earlier = slot.map(|seam| (seam.file, median(seam.latest)));
                    slot.insert(Seam { file, latest, earlier, records: 0, catching_up: 0 })
                }
            };
            let is_behind = seam.earlier.is_some_and(|(_, reached)| event < reached);
            seam.catching_up += u64::from(is_behind & (seam.catching_up == seam.records));
            seam.records += 1;
            seam.latest = [seam.latest[1], seam.latest[2], event];
        }
    }

    fn end_file(&mut self) -> Result<(), NotArrivalOrder> {
        for partition in std::mem::take(&mut self.in_this_file) {
            let Some(seam @ Seam { earlier: Some((earlier, reached)), .. }) = self.partitions[partition as usize]
            else {
                continue;
            };
            let overlap = NotArrivalOrder::Overlap { earlier, later: seam.file, partition, reached };
            if seam.catching_up >= 20.max(seam.records / 100) {
                return Err(overlap);
            }
            self.records += seam.records;
            self.catching_up += seam.catching_up;
            self.first_evidence = self.first_evidence.or((seam.catching_up > 0).then_some(overlap));
        }
        Ok(())
    }

    /// Files too small to convict one by one may still do so together.
    fn finish(self) -> Result<(), NotArrivalOrder> {
        self.first_evidence.filter(|_| self.catching_up >= 3.max(self.records / 2)).map_or(Ok(()), Err)
    }
}

fn median(mut times: [Micros; 3]) -> Micros {
    times.sort_unstable();
    times[1]
}
