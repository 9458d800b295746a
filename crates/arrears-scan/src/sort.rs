//! A stable sort of records by their arrival key, in bounded memory.
//!
//! Runs are sorted and spilled as they fill. They are merged by taking from each what lies below a common bound, and
//! sorting that window: unlike a heap this runs on every core, and input that is nearly in order costs next to nothing.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::thread::{self, JoinHandle};

use arrears_core::disorder::Records;

use crate::arrival::Keyed;
use crate::pipeline::{self, Job};

const RUN_BYTES: usize = 8 << 20;
/// What the merge holds of all the runs together.
const WINDOW_BYTES: usize = 2 << 20;
const LEAST_READ_ROWS: usize = 128;

/// A record as consecutive words: its key, its event time, its receipt time unless that is the key, then its ids in pairs.
#[derive(Debug, Clone, Copy)]
pub struct RowLayout {
    pub is_keyed_by_receipt: bool,
    pub has_receipt: bool,
    pub by_fields: usize,
}

impl RowLayout {
    fn first_id(self) -> usize {
        2 + usize::from(self.has_receipt && !self.is_keyed_by_receipt)
    }

    fn words(self) -> usize {
        self.first_id() + (1 + self.by_fields).div_ceil(2)
    }

    fn pack(self, keyed: &Keyed, rows: &mut Vec<i64>) {
        let (start, records) = (rows.len(), &keyed.records);
        rows.resize(start + records.len() * self.words(), 0);
        let rows = &mut rows[start..];
        for (word, times) in
            [keyed.keys(), &records.event, &records.receipt].into_iter().take(self.first_id()).enumerate()
        {
            rows.chunks_exact_mut(self.words()).zip(times).for_each(|(row, &time)| row[word] = time);
        }
        for (index, ids) in [&records.partition].into_iter().chain(&records.by).enumerate() {
            let (word, shift) = (self.first_id() + index / 2, index % 2 * 32);
            rows.chunks_exact_mut(self.words()).zip(ids).for_each(|(row, &id)| row[word] |= i64::from(id) << shift);
        }
    }

    fn unpack(self, rows: &[i64]) -> Keyed {
        let times = |word: usize| rows.chunks_exact(self.words()).map(|row| row[word]).collect();
        let ids = |index: usize| {
            rows.chunks_exact(self.words())
                .map(|row| (row[self.first_id() + index / 2] >> (index % 2 * 32)) as u32)
                .collect()
        };
        let (keys, receipt) = match self {
            Self { is_keyed_by_receipt: true, .. } => (None, times(0)),
            Self { has_receipt: true, .. } => (Some(times(0)), times(2)),
            _ => (Some(times(0)), Vec::new()),
        };
        Keyed {
            keys,
            records: Records {
                event: times(1),
                receipt,
                partition: ids(0),
                by: (1..=self.by_fields).map(ids).collect(),
            },
        }
    }

    /// Hands over the rows in order of key, a few thousand at a time.
    fn in_order<E>(self, rows: &[i64], mut take: impl FnMut(&[i64]) -> Result<(), E>) -> Result<(), E> {
        const STEP: usize = 8192;
        let words = self.words();
        let keys = rows.iter().copied().step_by(words);
        if keys.clone().is_sorted() {
            return rows.chunks(STEP * words).try_for_each(take);
        }
        let mut gathered = vec![0; STEP * words];
        sorted_positions(keys).chunks(STEP).try_for_each(|positions| {
            for (row, &position) in gathered.chunks_exact_mut(words).zip(positions) {
                row.iter_mut().zip(&rows[position as usize * words..]).for_each(|(to, from)| *to = *from);
            }
            take(&gathered[..positions.len() * words])
        })
    }
}

/// Each key shares one word with its position where both fit, which sorts twice as fast as a pair.
fn sorted_positions(keys: impl ExactSizeIterator<Item = i64> + Clone) -> Vec<u64> {
    let (least, most) = keys.clone().fold((i64::MAX, i64::MIN), |(least, most), key| (least.min(key), most.max(key)));
    let position_bits = keys.len().ilog2() + 1;
    if most.abs_diff(least).leading_zeros() < position_bits {
        let mut pairs: Vec<_> = keys.zip(0..).collect();
        pairs.sort_unstable();
        return pairs.into_iter().map(|(_, position)| position).collect();
    }
    let mut packed: Vec<_> =
        keys.zip(0..).map(|(key, position)| key.abs_diff(least) << position_bits | position).collect();
    packed.sort_unstable();
    packed.iter_mut().for_each(|word| *word &= (1 << position_bits) - 1);
    packed
}

/// The temporary file, which has no name and so cannot outlive us, and the buffer that was last written to it.
type Spilled = io::Result<(File, Vec<i64>)>;

pub struct Sorter {
    layout: RowLayout,
    run_words: usize,
    rows: Vec<i64>,
    /// The length of each spilled run, in words.
    runs: Vec<usize>,
    spilling: Option<JoinHandle<Spilled>>,
}

impl Sorter {
    pub fn new(layout: RowLayout) -> Self {
        Self { layout, run_words: RUN_BYTES / size_of::<i64>(), rows: Vec::new(), runs: Vec::new(), spilling: None }
    }

    pub fn push(&mut self, keyed: &Keyed) -> io::Result<()> {
        if self.rows.len() + keyed.records.len() * self.layout.words() > self.run_words && !self.rows.is_empty() {
            self.spill()?;
        }
        // Reserved at once, since growing would leave the smaller buffers behind on the heap.
        self.rows.reserve(self.run_words.saturating_sub(self.rows.len()));
        self.layout.pack(keyed, &mut self.rows);
        Ok(())
    }

    /// Sorts and writes the run on another thread, while the next one fills.
    fn spill(&mut self) -> io::Result<()> {
        let (mut file, mut spare) = self.spilled()?;
        spare.clear();
        let (layout, rows) = (self.layout, std::mem::replace(&mut self.rows, spare));
        self.runs.push(rows.len());
        self.spilling = Some(thread::Builder::new().spawn(move || {
            layout.in_order(&rows, |sorted| file.write_all(bytemuck::cast_slice(sorted)))?;
            Ok((file, rows))
        })?);
        Ok(())
    }

    fn spilled(&mut self) -> Spilled {
        match self.spilling.take() {
            Some(spilling) => spilling.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => Ok((tempfile::tempfile()?, Vec::new())),
        }
    }

    /// Hands over every record, in order, until `consume` fails.
    pub fn drain(mut self, threads: usize, mut consume: impl FnMut(Keyed) -> io::Result<()> + Send) -> io::Result<()> {
        let layout = self.layout;
        if self.runs.is_empty() {
            return layout.in_order(&self.rows, |sorted| consume(layout.unpack(sorted)));
        }
        self.spill()?;
        let mut merge = Merge::new(self.spilled()?.0, &self.runs, layout.words());
        drop(self);
        let jobs = std::iter::from_fn(|| merge.next_window().transpose()).map(|window| -> Job<'_, io::Result<Keyed>> {
            Box::new(move |emit| match window {
                Ok(rows) => {
                    _ = layout.in_order(&rows, |sorted| {
                        emit(Ok(layout.unpack(sorted)), size_of_val(sorted)).then_some(()).ok_or(())
                    })
                }
                Err(error) => _ = emit(Err(error), 0),
            })
        });
        pipeline::run(threads, jobs, |keyed| keyed.and_then(&mut consume))
    }
}

struct Merge {
    file: File,
    runs: Vec<Run>,
    row_words: usize,
    read_words: usize,
}

struct Run {
    /// The words of the file that are still to be read.
    unread: std::ops::Range<usize>,
    held: Vec<i64>,
}

impl Merge {
    fn new(file: File, lengths: &[usize], row_words: usize) -> Self {
        let mut end = 0;
        let runs = lengths.iter().map(|length| {
            end += length;
            Run { unread: end - length..end, held: Vec::new() }
        });
        let read_rows = (WINDOW_BYTES / size_of::<i64>() / row_words / lengths.len()).max(LEAST_READ_ROWS);
        Self { file, runs: runs.collect(), row_words, read_words: read_rows * row_words }
    }

    /// Rows that precede all that remain, run after run.
    fn next_window(&mut self) -> io::Result<Option<Vec<i64>>> {
        for run in self.runs.iter_mut().filter(|run| run.held.len() <= self.read_words / 2 && !run.unread.is_empty()) {
            let (kept, length) = (run.held.len(), run.unread.len().min(self.read_words - run.held.len()));
            run.held.resize(kept + length, 0);
            self.file.seek(SeekFrom::Start((run.unread.start * size_of::<i64>()) as u64))?;
            self.file.read_exact(bytemuck::cast_slice_mut(&mut run.held[kept..]))?;
            run.unread.start += length;
        }
        // A run's number breaks ties, so equal keys stay in file order even across windows.
        let unfinished = self.runs.iter().zip(0..).filter(|(run, _)| !run.unread.is_empty());
        let bound = unfinished
            .map(|(run, number)| (run.held[run.held.len() - self.row_words], number))
            .min()
            .unwrap_or((i64::MAX, usize::MAX));
        let mut window = Vec::new();
        for (run, number) in self.runs.iter_mut().zip(0..) {
            let rows = run.held.iter().step_by(self.row_words).take_while(|&&key| (key, number) <= bound).count();
            window.extend(run.held.drain(..rows * self.row_words));
        }
        Ok(Some(window).filter(|window| !window.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn keyed(rows: &[(i64, u32)]) -> Keyed {
        let (keys, numbers): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
        let times = |factor: i64| numbers.iter().map(|&number| factor * i64::from(number)).collect();
        let by = vec![numbers.iter().map(|number| !number).collect(), numbers.clone()];
        Keyed {
            keys: Some(keys),
            records: Records { event: times(-1), receipt: times(3), partition: numbers.clone(), by },
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 12, ..ProptestConfig::default() })]

        #[test]
        fn spilled_runs_merge_into_a_stable_order(seed: u64, distinct in prop::sample::select(vec![3, 5000, u64::MAX]), run_words in 5_000..700_000_usize) {
            let key = |number: u32| ((seed | 1).wrapping_mul(u64::from(number).pow(2)).rotate_left(29) % distinct) as i64;
            let mut rows: Vec<_> = (0..120_000).map(|number| (key(number), number)).collect();
            let mut sorter = Sorter { run_words, ..Sorter::new(RowLayout { is_keyed_by_receipt: false, has_receipt: true, by_fields: 2 }) };
            rows.chunks(777).try_for_each(|rows| sorter.push(&keyed(rows))).unwrap();
            let mut sorted = Records::default();
            sorter.drain(3, |keyed| {
                sorted.extend(&keyed.records, 0..keyed.records.len());
                Ok(())
            }).unwrap();
            rows.sort_by_key(|&(key, _)| key);
            prop_assert!(sorted == keyed(&rows).records);
        }
    }
}
