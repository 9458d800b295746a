//! Which columns of a schema feed which fields of a plan.

use super::Target;
use super::json::JsonReader;
use crate::columns::{Cell, Columns};
use crate::error::Fault;
use crate::field;

/// The columns to read, and the fields that no column has.
#[derive(Clone)]
pub struct Routes<'p> {
    pub routes: Vec<Route<'p>>,
    absent: Vec<usize>,
}

#[derive(Clone)]
pub struct Route<'p> {
    pub column: usize,
    /// The entry to take, if the column is a map.
    pub key: Option<&'p str>,
    pub sink: Sink<'p>,
}

#[derive(Clone)]
pub enum Sink<'p> {
    Field(usize),
    /// The column's text holds JSON, and the fields are inside it.
    Json(Box<JsonReader<'p>>),
}

impl Sink<'_> {
    /// Takes one record's value, or `None` if the record has no such entry.
    #[inline(always)]
    pub fn push(&mut self, cell: Option<Cell<'_>>, columns: &mut Columns<'_>) {
        match (self, cell) {
            (Self::Field(field), Some(cell)) => columns.push(*field, cell),
            (Self::Field(field), None) => columns.push_absent(*field),
            (Self::Json(reader), Some(Cell::Text(text))) => reader.read_embedded(text, columns),
            (Self::Json(reader), _) => reader.read_embedded(b"", columns),
        }
    }
}

impl<'p> Routes<'p> {
    pub fn new(target: Target<'p>, columns: &[String], is_map: impl Fn(usize) -> bool) -> Result<Self, Fault> {
        let (mut routes, mut absent, mut paths) = (Vec::new(), Vec::new(), Vec::new());
        for (index, wanted) in target.plan.fields.iter().enumerate() {
            match field::locate(&wanted.name, columns) {
                Ok(Some((column, ""))) => routes.push(Route { column, key: None, sink: Sink::Field(index) }),
                Ok(Some((column, key))) if is_map(column) => {
                    routes.push(Route { column, key: Some(key), sink: Sink::Field(index) })
                }
                Ok(Some((column, path))) => paths.push((column, (index, path))),
                Err(ambiguity) if !target.plan.is_sample => return Err(Fault::new(ambiguity)),
                _ if wanted.is_required && target.folder_values[index].is_none() => {
                    return Err(Fault::new(field::unknown(wanted.flag, &wanted.name, columns)));
                }
                _ => absent.push(index),
            }
        }
        paths.sort_unstable();
        routes.extend(paths.chunk_by(|a, b| a.0 == b.0).map(|inside| {
            let reader = JsonReader::new(inside.iter().map(|&(_, path)| path).collect());
            Route { column: inside[0].0, key: None, sink: Sink::Json(Box::new(reader)) }
        }));
        Ok(Self { routes, absent })
    }

    pub fn fill_absent(&self, columns: &mut Columns<'_>, rows: usize) {
        self.absent.iter().for_each(|&field| columns.fill_absent(field, rows));
    }
}
