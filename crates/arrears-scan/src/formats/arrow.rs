//! Arrow record batches into columns.

use arrears_core::disorder::{TIMES, extremes};
use arrears_core::time::{DAY, Micros};
use arrears_core::words::excerpt;
use arrow_array::cast::AsArray;
use arrow_array::types::{self, ArrowPrimitiveType};
use arrow_array::{
    Array, ArrayRef, GenericStringArray, MapArray, OffsetSizeTrait, RecordBatch, StringViewArray,
    downcast_dictionary_array, downcast_integer_array, downcast_temporal_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, Fields, TimeUnit};
use fearless_simd::{Level, dispatch};

use super::Target;
use super::route::{Route, Routes, Sink};
use crate::columns::{Batch, Cell, Column, Columns, TimeColumn};
use crate::error::Fault;
use crate::field;
use crate::labels::LabelColumn;

/// A column that is not a struct.
#[derive(Debug, Clone)]
pub struct Leaf {
    /// The names of the structs around it, then its own.
    pub path: Vec<String>,
    pub data_type: DataType,
}

pub fn leaves(fields: &Fields) -> Vec<Leaf> {
    let leaves_of = |field: &arrow_schema::FieldRef| {
        let mut leaves = match field.data_type() {
            DataType::Struct(children) => leaves(children),
            other => vec![Leaf { path: Vec::new(), data_type: other.clone() }],
        };
        leaves.iter_mut().for_each(|leaf| leaf.path.insert(0, field.name().clone()));
        leaves
    };
    fields.iter().flat_map(leaves_of).collect()
}

pub fn names(leaves: &[Leaf]) -> Vec<String> {
    leaves.iter().map(|leaf| leaf.path.join(".")).collect()
}

pub fn routes<'p>(target: Target<'p>, leaves: &[Leaf]) -> Result<Routes<'p>, Fault> {
    Routes::new(target, &names(leaves), |column| matches!(leaves[column].data_type, DataType::Map(..)))
}

/// `records` needs to hold only the routed columns.
pub fn decode(
    records: &RecordBatch,
    leaves: &[Leaf],
    routes: &mut Routes<'_>,
    target: Target<'_>,
) -> Result<Batch, Fault> {
    let rows = records.num_rows();
    let mut columns = target.columns(rows);
    for route in &mut routes.routes {
        let leaf = &leaves[route.column];
        let filled =
            column_at(records, &leaf.path).and_then(|(array, nulls)| fill(route, array, nulls.as_ref(), &mut columns));
        match filled {
            Some(()) => {}
            None if target.plan.is_sample => (0..rows).for_each(|_| route.sink.push(None, &mut columns)),
            None => {
                let (name, kind) = (excerpt(&leaf.path.join(".")), excerpt(&leaf.data_type.to_string()));
                return Err(Fault::new(format!(
                    "`{name}` is of type {kind}. Name a field that has one time, number or text for each record"
                )));
            }
        }
    }
    routes.fill_absent(&mut columns, rows);
    columns.finish(rows, rows, |row| row)
}

/// The column, and the rows where it or a struct around it is null.
fn column_at<'r>(records: &'r RecordBatch, path: &[String]) -> Option<(&'r ArrayRef, Option<NullBuffer>)> {
    let top = records.column_by_name(path.first()?)?;
    path[1..].iter().try_fold((top, top.logical_nulls()), |(parent, nulls), name| {
        let child = parent.as_struct_opt()?.column_by_name(name)?;
        Some((child, NullBuffer::union(nulls.as_ref(), child.logical_nulls().as_ref())))
    })
}

fn fill(route: &mut Route<'_>, array: &dyn Array, nulls: Option<&NullBuffer>, columns: &mut Columns<'_>) -> Option<()> {
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
    if let Sink::Field(field) = route.sink {
        let filled_at_once = match columns.column(field) {
            Column::Time(column) if nulls.is_none() => copy_times(array, column),
            Column::Time(_) => None,
            Column::Label(column) => copy_keys(array, column)
                .or_else(|| copy_small_integers(array, column))
                .or_else(|| copy_texts(array, column))
                .map(|()| mark_nulls(nulls, column)),
        };
        if filled_at_once.is_some() {
            return Some(());
        }
    }
    let is_null = |row| nulls.is_some_and(|nulls| nulls.is_null(row));
    if let Some(key) = route.key {
        let entry = map_reader(array.as_map_opt()?, key)?;
        (0..array.len()).for_each(|row| route.sink.push(if is_null(row) { None } else { entry(row) }, columns));
    } else {
        let cell = cell_reader(array)?;
        (0..array.len())
            .for_each(|row| route.sink.push(Some(if is_null(row) { Cell::Null } else { cell(row) }), columns));
    }
    Some(())
}

/// The usual time column: 64-bit numbers that only need scaling.
fn copy_times(array: &dyn Array, column: &mut TimeColumn<'_>) -> Option<()> {
    let (factor, divisor, offset) = match array.data_type() {
        DataType::Int64 => (column.reader.integer_factor()?, 1, 0),
        DataType::Timestamp(unit, zone) => {
            let (factor, divisor) = ratio(*unit);
            (factor, divisor, if zone.is_some() { 0 } else { column.reader.fixed_offset()? })
        }
        _ => return None,
    };
    let data = array.to_data();
    let values: &[i64] = &data.buffer(0)[..array.len()];
    let (lowest, highest) = extremes(values)?;
    // Times before 1970, and absurd ones, take the careful way.
    (lowest >= 0 && highest <= (TIMES.end() - DAY) / factor).then(|| match divisor {
        1 => dispatch!(Level::new(), _ => scale(values, factor, offset, &mut column.times)),
        _ => column.times.extend(values.iter().map(|&value| (value as u64 / 1000) as Micros - offset)),
    })
}

#[inline(always)]
fn scale(values: &[i64], factor: i64, offset: Micros, times: &mut Vec<Micros>) {
    times.extend(values.iter().map(move |value| value * factor - offset));
}

/// What turns a count of `unit` into microseconds: a factor, then a divisor.
fn ratio(unit: TimeUnit) -> (i64, i64) {
    match unit {
        TimeUnit::Second => (1_000_000, 1),
        TimeUnit::Millisecond => (1000, 1),
        TimeUnit::Microsecond => (1, 1),
        TimeUnit::Nanosecond => (1, 1000),
    }
}

/// A dictionary's keys serve as codes as they are, unless copying its values would cost more than the rows do.
fn copy_keys(array: &dyn Array, column: &mut LabelColumn) -> Option<()> {
    let values = Some(array.as_any_dictionary_opt()?.values()).filter(|values| values.len() <= array.len())?;
    let value = cell_reader(values)?;
    (0..values.len()).for_each(|key| _ = column.define(value(key)));
    downcast_dictionary_array!(
        array => column.labels.codes.extend(array.keys().values().iter().map(|key| key.as_usize() as u32)),
        _ => return None
    );
    Some(())
}

/// Partition numbers, less the lowest, are codes already.
fn copy_small_integers(array: &dyn Array, column: &mut LabelColumn) -> Option<()> {
    fn copy<T: ArrowNativeType + Ord + Into<i64>>(values: &[T], column: &mut LabelColumn) -> Option<()> {
        let (lowest, highest) = extremes(values)?;
        let (lowest, highest): (i64, i64) = (lowest.into(), highest.into());
        (highest.abs_diff(lowest) < values.len() as u64 / 4).then(|| {
            (lowest..=highest).for_each(|number| _ = column.define(Cell::Integer(number)));
            column.labels.codes.extend(values.iter().map(move |&value| (value.into() - lowest) as u32));
        })
    }
    match array.data_type() {
        DataType::Int8 => copy(array.as_primitive::<types::Int8Type>().values(), column),
        DataType::Int16 => copy(array.as_primitive::<types::Int16Type>().values(), column),
        DataType::Int32 => copy(array.as_primitive::<types::Int32Type>().values(), column),
        DataType::Int64 => copy(array.as_primitive::<types::Int64Type>().values(), column),
        DataType::UInt32 => copy(array.as_primitive::<types::UInt32Type>().values(), column),
        _ => None,
    }
}

/// Texts are taken as spans of their buffer, which is the fastest way into a column.
fn copy_texts(array: &dyn Array, column: &mut LabelColumn) -> Option<()> {
    fn copy<O: OffsetSizeTrait>(array: &GenericStringArray<O>, column: &mut LabelColumn) {
        let spans = array.value_offsets().windows(2).map(|ends| ends[0].as_usize()..ends[1].as_usize());
        spans.for_each(|span| column.push_span(array.value_data(), span));
    }
    match array.data_type() {
        DataType::Utf8 => copy(array.as_string::<i32>(), column),
        DataType::LargeUtf8 => copy(array.as_string::<i64>(), column),
        DataType::Utf8View => copy_views(array.as_string_view(), column),
        _ => return None,
    }
    Some(())
}

/// A view of 16 bytes is a length of 4, then the text itself if that fits.
fn copy_views(array: &StringViewArray, column: &mut LabelColumn) {
    let bytes = array.views().inner().as_slice();
    for (row, &view) in array.views().iter().enumerate() {
        match view as u32 as usize {
            length @ ..=12 => column.push_span(bytes, 16 * row + 4..16 * row + 4 + length),
            // The view of a null may point anywhere.
            _ if array.is_null(row) => column.push(Cell::Null),
            _ => column.push(Cell::Text(array.value(row).as_bytes())),
        }
    }
}

fn mark_nulls(nulls: Option<&NullBuffer>, column: &mut LabelColumn) {
    if let Some(nulls) = nulls {
        let missing = column.code_of(Cell::Null);
        (!nulls.inner()).set_indices().for_each(|row| column.labels.codes[row] = missing);
    }
}

type CellReader<'a> = Box<dyn Fn(usize) -> Cell<'a> + 'a>;

fn map_reader<'a>(map: &'a MapArray, name: &'a str) -> Option<impl Fn(usize) -> Option<Cell<'a>>> {
    let (key, value, nulls) = (cell_reader(map.keys())?, cell_reader(map.values())?, map.values().logical_nulls());
    Some(move |row: usize| {
        let entries = map.value_offsets()[row].as_usize()..map.value_offsets()[row + 1].as_usize();
        let ranked = entries.filter_map(|entry| match key(entry) {
            Cell::Text(key) => Some((field::matches_whole(name, key)?, entry)),
            _ => None,
        });
        ranked.min().map(|(_, entry)| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(entry)) { Cell::Null } else { value(entry) }
        })
    })
}

/// Reads the rows that are not null, of any type that has one plain value for each.
fn cell_reader(array: &dyn Array) -> Option<CellReader<'_>> {
    fn each<'a, T: ArrowPrimitiveType>(
        array: &'a dyn Array,
        cell: impl Fn(T::Native) -> Cell<'a> + 'a,
    ) -> CellReader<'a> {
        let values = array.as_primitive::<T>().values();
        Box::new(move |row| cell(values[row]))
    }
    macro_rules! text {
        ($typed:expr) => {{
            let typed = $typed;
            Box::new(move |row| Cell::Text(typed.value(row).as_ref()))
        }};
    }
    Some(match *array.data_type() {
        DataType::Null => Box::new(|_| Cell::Null),
        DataType::Boolean => Box::new(move |row| Cell::boolean(array.as_boolean().value(row))),
        DataType::Utf8 => text!(array.as_string::<i32>()),
        DataType::LargeUtf8 => text!(array.as_string::<i64>()),
        DataType::Utf8View => text!(array.as_string_view()),
        DataType::Binary => text!(array.as_binary::<i32>()),
        DataType::LargeBinary => text!(array.as_binary::<i64>()),
        DataType::BinaryView => text!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => Box::new(move |row| Cell::Text(array.as_fixed_size_binary().value(row))),
        DataType::Float32 => each::<types::Float32Type>(array, Cell::Single),
        DataType::Float64 => each::<types::Float64Type>(array, Cell::Float),
        DataType::Decimal128(_, scale) => {
            each::<types::Decimal128Type>(array, move |digits| Cell::decimal(digits, scale.into()))
        }
        DataType::Decimal64(_, scale) => {
            each::<types::Decimal64Type>(array, move |digits| Cell::decimal(digits.into(), scale.into()))
        }
        DataType::Decimal32(_, scale) => {
            each::<types::Decimal32Type>(array, move |digits| Cell::decimal(digits.into(), scale.into()))
        }
        DataType::Date64 => each::<types::Date64Type>(array, |millis| Cell::Local(millis.saturating_mul(1000))),
        DataType::Date32 => {
            each::<types::Date32Type>(array, |days| Cell::Local(Micros::from(days).saturating_mul(DAY)))
        }
        DataType::Timestamp(unit, ref zone) => {
            let ((factor, divisor), cell) = (ratio(unit), if zone.is_some() { Cell::Instant } else { Cell::Local });
            downcast_temporal_array!(array => Box::new(move |row| {
                cell(array.value(row).to_i64().unwrap_or_default().saturating_mul(factor).div_euclid(divisor))
            }), _ => return None)
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            if dictionary.values().is_empty() {
                return Some(Box::new(|_| Cell::Null));
            }
            let (keys, value) = (dictionary.normalized_keys(), cell_reader(dictionary.values())?);
            Box::new(move |row| value(keys[row]))
        }
        _ => {
            downcast_integer_array!(array => Box::new(move |row| Cell::decimal(array.value(row).into(), 0)), _ => return None)
        }
    })
}
