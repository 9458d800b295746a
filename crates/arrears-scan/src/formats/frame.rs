//! Arrow record batches that another program hands over in memory.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::arrow::{self, Leaf};
use super::{Target, Task, Tasks};
use crate::error::Fault;
use crate::limits;
use crate::pipeline::lock;
use crate::plan::BATCH_ROWS;

type Batches = Box<dyn Iterator<Item = RecordBatch> + Send>;

/// A table in Arrow's format. Its buffers are read where they lie.
pub struct Frame {
    leaves: Vec<Leaf>,
    /// Rows from elsewhere in the same source, which are looked at and never measured.
    sample: Vec<RecordBatch>,
    /// The first batches, or all of them.
    held: Vec<RecordBatch>,
    /// The others, which can be read only once.
    rest: Option<Mutex<Batches>>,
    has_row_numbers: bool,
}

impl Frame {
    /// Batches that are all in memory already.
    pub fn whole(schema: &Schema, held: Vec<RecordBatch>) -> Self {
        Self { leaves: arrow::leaves(schema.fields()), sample: Vec::new(), held, rest: None, has_row_numbers: true }
    }

    /// Batches that are made as they are read, and may not fit in memory together. Only the first few are kept.
    pub fn streamed(schema: &Schema, mut batches: impl Iterator<Item = RecordBatch> + Send + 'static) -> Self {
        let held = gather(&mut batches, limits::STREAM_PREVIEW_ROWS);
        let has_more = held.iter().map(RecordBatch::num_rows).sum::<usize>() >= limits::STREAM_PREVIEW_ROWS;
        Self { rest: has_more.then(|| Mutex::new(Box::new(batches) as Batches)), ..Self::whole(schema, held) }
    }

    /// Marks this as one of the parts of a source, whose rows are in no order. All parts must have the same `sample`,
    /// so that they read times the same way.
    pub fn into_part(self, sample: Vec<RecordBatch>) -> Self {
        Self { sample, has_row_numbers: false, ..self }
    }

    pub(crate) fn fields(&self) -> Vec<String> {
        arrow::names(&self.leaves)
    }

    /// How many rows there are, unless they can be read only once.
    pub(crate) fn rows(&self) -> Option<u64> {
        self.rest.is_none().then(|| self.held.iter().map(|batch| batch.num_rows() as u64).sum())
    }

    /// Rows count from zero, as in the programs that make frames.
    pub(crate) fn start(&self) -> (&'static str, u64) {
        (if self.has_row_numbers { "row" } else { "" }, 0)
    }

    pub(crate) fn tasks<'a>(&'a self, target: Target<'a>) -> Result<Tasks<'a>, Fault> {
        let routes = arrow::routes(target, &self.leaves)?;
        let is_sample = target.plan.is_sample;
        let rest =
            self.rest.iter().filter(move |_| !is_sample).flat_map(|rest| std::iter::from_fn(|| lock(rest).next()));
        let batches = self.sample.iter().filter(move |_| is_sample).chain(&self.held).cloned().chain(rest);
        let step = target.plan.batch_rows();
        let mut slices = batches.flat_map(move |batch| {
            let rows = batch.num_rows();
            (0..rows).step_by(step).map(move |start| batch.slice(start, step.min(rows - start)))
        });
        Ok(Box::new(std::iter::from_fn(move || {
            let (slices, mut routes) = (gather(&mut slices, BATCH_ROWS), routes.clone());
            (!slices.is_empty()).then(|| -> Task<'a> {
                Box::new(move |emit| {
                    for slice in slices {
                        if !emit(arrow::decode(&slice, &self.leaves, &mut routes, target)?) {
                            break;
                        }
                    }
                    Ok(())
                })
            })
        })))
    }
}

/// The next batches, until they have this many rows between them.
fn gather(batches: &mut impl Iterator<Item = RecordBatch>, rows: usize) -> Vec<RecordBatch> {
    let (mut gathered, mut total) = (Vec::new(), 0);
    while total < rows
        && let Some(batch) = batches.next()
    {
        total += batch.num_rows();
        gathered.push(batch);
    }
    gathered
}
