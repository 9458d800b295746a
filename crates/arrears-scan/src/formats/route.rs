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

impl Route<'_> {
    /// Takes what a record had for this route. A field of the schema that it left out is null; only a map can lack one.
    #[inline(always)]
    pub fn push(&mut self, cell: Option<Cell<'_>>, columns: &mut Columns<'_>) {
        self.sink.push(cell.or(self.key.is_none().then_some(Cell::Null)), columns);
    }
}

impl<'p> Routes<'p> {
    /// For a file, whose schema must have each field that the plan requires.
    pub fn new(target: Target<'p>, columns: &[String], is_map: impl Fn(usize) -> bool) -> Result<Self, Fault> {
        for (wanted, folder_value) in
            target.plan.fields.iter().zip(target.folder_values).filter(|_| !target.plan.is_sample)
        {
            if field::locate(&wanted.name, columns).map_err(Fault::new)?.is_none()
                && wanted.is_required
                && folder_value.is_none()
            {
                return Err(Fault::new(field::unknown(wanted.flag, &wanted.name, columns)));
            }
        }
        Ok(Self::for_paths(&target.plan.paths(), columns, is_map))
    }

    /// For some fields of a plan, each with its path in this schema.
    pub fn for_paths(paths: &[(usize, &'p str)], columns: &[String], is_map: impl Fn(usize) -> bool) -> Self {
        let (mut routes, mut absent, mut embedded) = (Vec::new(), Vec::new(), Vec::new());
        for &(field, path) in paths {
            match field::locate(path, columns) {
                Ok(Some((column, ""))) => routes.push(Route { column, key: None, sink: Sink::Field(field) }),
                Ok(Some((column, key))) if is_map(column) => {
                    routes.push(Route { column, key: Some(key), sink: Sink::Field(field) })
                }
                Ok(Some((column, rest))) => embedded.push((column, (field, rest))),
                _ => absent.push(field),
            }
        }
        embedded.sort_unstable();
        routes.extend(embedded.chunk_by(|a, b| a.0 == b.0).map(|inside| {
            let reader = JsonReader::new(inside.iter().map(|&(_, path)| path).collect());
            Route { column: inside[0].0, key: None, sink: Sink::Json(Box::new(reader)) }
        }));
        Self { routes, absent }
    }

    /// For one record, where the next may have another schema.
    pub fn push_absent(&self, columns: &mut Columns<'_>) {
        self.absent.iter().for_each(|&field| columns.push_absent(field));
    }

    pub fn fill_absent(&self, columns: &mut Columns<'_>, rows: usize) {
        self.absent.iter().for_each(|&field| columns.fill_absent(field, rows));
    }
}
