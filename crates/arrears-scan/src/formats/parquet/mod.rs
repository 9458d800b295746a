//! Parquet, through Arrow. Only the wanted columns are read.

mod stored;

use std::convert::Infallible;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use parquet::file::metadata::ParquetStatisticsPolicy;

use super::arrow::{self, Leaf};
use super::route::Routes;
use super::{Table, Target, Task, Tasks};
use crate::columns::Batch;
use crate::error::Fault;
pub use stored::Stored;

/// A larger row group is shared between tasks, or one thread would have the whole file to itself.
const TASK_ROWS: usize = 1 << 20;
/// Where values are large, a batch has fewer rows.
const BATCH_BYTES: f64 = (4 << 20) as f64;

#[derive(Clone)]
pub struct ParquetTable<'a> {
    stored: Stored,
    metadata: ArrowReaderMetadata,
    leaves: Arc<[Leaf]>,
    progress: &'a AtomicU64,
}

pub fn open(stored: Stored, progress: &AtomicU64) -> Result<ParquetTable<'_>, Fault> {
    let file = stored.footer()?;
    // The writer's Arrow schema would bring back types that differ only in how that program held them.
    let options = ArrowReaderOptions::new()
        .with_skip_arrow_metadata(true)
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let metadata = guarded(|| ArrowReaderMetadata::load(&file, options))?;
    Ok(ParquetTable { stored, leaves: arrow::leaves(metadata.schema().fields()).into(), metadata, progress })
}

/// The parquet crate panics on some damaged files.
fn guarded<T, E: std::fmt::Display>(read: impl FnOnce() -> Result<T, E>) -> Result<T, Fault> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Fault::new(format!(
            "the Parquet file is truncated or damaged ({cause}). Copy or export it again, or wait until it is complete"
        ))
    };
    catch_unwind(AssertUnwindSafe(read))
        .map_err(|_| damaged(&"its parts do not fit together"))?
        .map_err(|error| damaged(&error))
}

impl<'a> Table<'a> for ParquetTable<'a> {
    fn fields(&self) -> Vec<String> {
        arrow::names(&self.leaves)
    }

    fn into_tasks(mut self: Box<Self>, target: Target<'a>) -> Result<Tasks<'a>, Fault> {
        let routes = arrow::routes(target, &self.leaves)?;
        self.metadata = guarded(|| self.with_fast_types())?;
        let stored = self.metadata.parquet_schema();
        let is_wanted = |&column: &usize| {
            routes
                .routes
                .iter()
                .any(|route| stored.column(column).path().parts().starts_with(&self.leaves[route.column].path))
        };
        let columns: Vec<_> = (0..stored.num_columns()).filter(is_wanted).collect();

        let sizes: Vec<_> =
            self.metadata.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as usize).collect();
        // Each task would fetch the whole of its row group.
        let task_rows = if matches!(self.stored, Stored::Remote(_)) { usize::MAX } else { TASK_ROWS };
        let parts = sizes.into_iter().enumerate().flat_map(move |(group, rows)| {
            let step = rows.div_ceil(rows.div_ceil(task_rows).max(1)).max(1);
            (0..rows).step_by(step).map(move |start| (group, start..rows.min(start + step)))
        });
        Ok(Box::new(parts.map(move |(group, rows)| -> Task<'a> {
            let part =
                Part { table: (*self).clone(), group, rows, columns: columns.clone(), routes: routes.clone(), target };
            Box::new(move |emit| part.decode(emit))
        })))
    }
}

impl ParquetTable<'_> {
    /// Text that is stored with a dictionary keeps its keys. INT96 comes in microseconds, where every year fits.
    fn with_fast_types(&self) -> parquet::errors::Result<ArrowReaderMetadata> {
        let first_group = self.metadata.metadata().row_groups().first();
        let columns = first_group.iter().flat_map(|group| group.columns());
        let stored: foldhash::HashMap<_, _> = columns.map(|column| (column.column_path().parts(), column)).collect();
        let retype = |path: &[String], data_type: &DataType| match (stored.get(path)?, data_type) {
            (column, DataType::Utf8 | DataType::Binary) if column.encodings().any(is_dictionary) => {
                Some(DataType::Dictionary(Box::new(DataType::Int32), Box::new(data_type.clone())))
            }
            (column, _) if column.column_type() == Type::INT96 => {
                Some(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())))
            }
            _ => None,
        };
        let schema = Schema::new(retyped(self.metadata.schema().fields(), &[], &retype));
        ArrowReaderMetadata::try_new(
            self.metadata.metadata().clone(),
            ArrowReaderOptions::new().with_schema(Arc::new(schema)),
        )
    }
}

fn is_dictionary(encoding: parquet::basic::Encoding) -> bool {
    matches!(encoding, parquet::basic::Encoding::RLE_DICTIONARY | parquet::basic::Encoding::PLAIN_DICTIONARY)
}

fn retyped(fields: &Fields, parents: &[String], retype: &impl Fn(&[String], &DataType) -> Option<DataType>) -> Fields {
    let with_new_type = |field: &FieldRef| {
        let path = [parents, std::slice::from_ref(field.name())].concat();
        let data_type = match field.data_type() {
            DataType::Struct(children) => DataType::Struct(retyped(children, &path, retype)),
            DataType::List(_) => field.data_type().clone(),
            other => retype(&path, other).unwrap_or_else(|| other.clone()),
        };
        field.as_ref().clone().with_data_type(data_type)
    };
    fields.iter().map(with_new_type).collect()
}

/// Some rows of one row group.
struct Part<'a> {
    table: ParquetTable<'a>,
    group: usize,
    rows: Range<usize>,
    columns: Vec<usize>,
    routes: Routes<'a>,
    target: Target<'a>,
}

impl Part<'_> {
    fn decode(mut self, emit: &mut dyn FnMut(Batch) -> bool) -> Result<(), Fault> {
        let group = self.table.metadata.metadata().row_group(self.group);
        let bytes_per_row =
            group.columns().iter().map(|column| column.compressed_size() as f64).sum::<f64>() / group.num_rows() as f64;
        let wanted = self.columns.iter().map(|&column| group.column(column));
        let unpacked: f64 = wanted.clone().map(|column| column.uncompressed_size() as f64).sum();
        let batch_rows = (BATCH_BYTES * group.num_rows() as f64 / unpacked) as usize;
        let ranges =
            wanted.map(|column| column.byte_range()).map(|(start, length)| start..start.saturating_add(length));
        let ranges: Vec<_> = guarded(|| Ok::<_, Infallible>(ranges.collect()))?;
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.table.stored.pages(&ranges)?,
            self.table.metadata.clone(),
        )
        .with_row_groups(vec![self.group])
        .with_projection(ProjectionMask::leaves(self.table.metadata.parquet_schema(), self.columns))
        .with_batch_size(batch_rows.clamp(1, self.target.plan.batch_rows()));
        if self.rows.len() as i64 != group.num_rows() {
            builder = builder.with_offset(self.rows.start).with_limit(self.rows.len());
        }
        let (mut reader, mut rows) = (guarded(|| builder.build())?, 0);
        while let Some(records) = guarded(|| reader.next().transpose())? {
            rows += records.num_rows();
            if !matches!(self.table.stored, Stored::Memory(_)) {
                self.table.progress.fetch_add((bytes_per_row * records.num_rows() as f64) as u64, Ordering::Relaxed);
            }
            if !emit(arrow::decode(&records, &self.table.leaves, &mut self.routes, self.target)?) {
                return Ok(());
            }
        }
        if rows == self.rows.len() {
            Ok(())
        } else {
            Err(Fault::truncated("a row group holds other rows than its footer says"))
        }
    }
}
