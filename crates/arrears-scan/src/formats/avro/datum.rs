//! Takes the wanted fields from Avro records, and steps over the rest without building any value.

use std::sync::Arc;

use arrears_core::time::{DAY, Micros};
use serde_avro_fast::schema::{LogicalType, RegularType, SchemaKey, SchemaMut, SchemaNode};

use crate::columns::{Batch, Cell, Columns};
use crate::error::Fault;
use crate::formats::cursor::Cursor;
use crate::formats::route::{Route, Routes};
use crate::time::Unit;
use crate::{field, limits};

/// A schema, with its fields listed by their dotted names.
pub struct Layout {
    schema: SchemaMut,
    pub names: Vec<String>,
    pub is_map: Vec<bool>,
    root: Step,
}

/// How to get past one value.
#[derive(Clone)]
enum Step {
    SkipVarint,
    SkipBytes,
    SkipFixed(usize),
    Skip(SchemaKey),
    /// A field, by its place in [`Layout::names`]. Planning turns it into a skip or into one of the next two.
    Field(usize, SchemaKey),
    /// With the routes that the value goes to.
    Take(SchemaKey, Scalar, Vec<usize>),
    TakeEntries(SchemaKey, Vec<usize>),
    Record(Vec<Step>),
    Union(Vec<Step>),
}

impl Layout {
    /// `references` define the named types that the schema only mentions.
    pub fn new<'r>(schema: &str, references: impl IntoIterator<Item = &'r str>) -> Result<Self, Fault> {
        let texts: Vec<&str> = references.into_iter().collect();
        if !super::extent::is_within_limits(&[&[schema], texts.as_slice()].concat()) {
            return Err(too_large());
        }
        let schema: SchemaMut = SchemaMut::from_schemata(schema, texts)
            .map_err(|error| Fault::new(format!("the Avro schema is not valid: {error}")))?;
        let mut lister = Lister {
            schema: &schema,
            columns: foldhash::HashMap::default(),
            is_map: Vec::new(),
            parents: Vec::new(),
            visited: 0,
            names_bytes: 0,
        };
        let root = lister.list(SchemaKey::root(), "")?;
        let mut names = vec![String::new(); lister.columns.len()];
        lister.columns.into_iter().for_each(|(name, column)| names[column] = name);
        Ok(Self { is_map: lister.is_map, schema, names, root })
    }
}

fn too_large() -> Fault {
    Fault::new(format!(
        "the Avro schema is past the limit of {} levels, {} fields or {} MB of their names",
        limits::NESTING,
        limits::SCHEMA_FIELDS,
        limits::NAMES_BYTES >> 20
    ))
}

struct Lister<'s> {
    schema: &'s SchemaMut,
    /// The branches of a union that have a field of the same name share its column.
    columns: foldhash::HashMap<String, usize>,
    is_map: Vec<bool>,
    parents: Vec<usize>,
    visited: usize,
    names_bytes: usize,
}

impl Lister<'_> {
    fn list(&mut self, key: SchemaKey, name: &str) -> Result<Step, Fault> {
        self.visited += 1;
        self.names_bytes += name.len();
        if self.parents.len() > limits::NESTING
            || self.visited > limits::SCHEMA_FIELDS
            || self.names_bytes > limits::NAMES_BYTES
        {
            return Err(too_large());
        }
        if self.parents.contains(&key.idx()) {
            return Ok(Step::Skip(key));
        }
        self.parents.push(key.idx());
        let step = match &self.schema[key].type_ {
            RegularType::Null => Step::SkipFixed(0),
            RegularType::Union(union) => {
                Step::Union(union.variants.iter().map(|&variant| self.list(variant, name)).collect::<Result<_, _>>()?)
            }
            RegularType::Record(record) => {
                let dot = if name.is_empty() { "" } else { "." };
                let fields =
                    record.fields.iter().map(|field| self.list(field.type_, &format!("{name}{dot}{}", field.name)));
                Step::Record(fields.collect::<Result<_, _>>()?)
            }
            RegularType::Array(_) => Step::Skip(key),
            other => {
                let next = self.columns.len();
                let column = *self.columns.entry(name.to_owned()).or_insert(next);
                self.is_map.resize(self.columns.len(), false);
                self.is_map[column] |= matches!(other, RegularType::Map(_));
                Step::Field(column, key)
            }
        };
        self.parents.pop();
        Ok(step)
    }
}

/// What a number or some bytes stand for.
#[derive(Clone, Copy)]
enum Scalar {
    Plain,
    Instant(Unit),
    Local(Unit),
    Date,
    Decimal(i32),
}

impl Scalar {
    fn of(node: &SchemaNode) -> Self {
        match node.logical_type.as_ref().map(|logical| (logical, logical.as_str())) {
            Some((LogicalType::Decimal(decimal), _)) => Self::Decimal(decimal.scale as i32),
            Some((_, "date")) => Self::Date,
            Some((_, "timestamp-millis")) => Self::Instant(Unit::Milliseconds),
            Some((_, "timestamp-micros")) => Self::Instant(Unit::Microseconds),
            Some((_, "timestamp-nanos")) => Self::Instant(Unit::Nanoseconds),
            Some((_, "local-timestamp-millis")) => Self::Local(Unit::Milliseconds),
            Some((_, "local-timestamp-micros")) => Self::Local(Unit::Microseconds),
            Some((_, "local-timestamp-nanos")) => Self::Local(Unit::Nanoseconds),
            _ => Self::Plain,
        }
    }

    #[inline]
    fn number<'b>(self, number: i64) -> Cell<'b> {
        match self {
            Self::Instant(unit) => Cell::Instant(unit.scale(number).unwrap_or(Micros::MAX)),
            Self::Local(unit) => Cell::Local(unit.scale(number).unwrap_or(Micros::MAX)),
            Self::Date => Cell::Local(number.saturating_mul(DAY)),
            _ => Cell::Integer(number),
        }
    }

    fn bytes(self, bytes: &[u8]) -> Cell<'_> {
        match (self, bytes) {
            (Self::Decimal(scale), [first, rest @ ..]) if bytes.len() <= 16 => Cell::decimal(
                rest.iter().fold(i128::from(*first as i8), |digits, &byte| digits << 8 | i128::from(byte)),
                scale,
            ),
            _ => Cell::Text(bytes),
        }
    }
}

#[derive(Clone)]
pub struct DatumReader<'p> {
    layout: Arc<Layout>,
    root: Arc<Step>,
    routes: Routes<'p>,
    keys: Vec<Option<&'p str>>,
}

impl<'p> DatumReader<'p> {
    pub fn new(layout: Arc<Layout>, routes: Routes<'p>) -> Self {
        let keys = routes.routes.iter().map(|route| route.key).collect();
        Self { root: Arc::new(planned(&layout.root, &layout.schema, &routes.routes)), layout, routes, keys }
    }

    /// Reads `count` records, or says which of them is damaged.
    pub fn read(&mut self, cursor: &mut Cursor<'_>, count: usize, columns: &mut Columns<'_>) -> Result<(), usize> {
        let mut walk = Walk::new(&self.layout.schema, &self.keys, *cursor);
        for row in 0..count {
            walk.step(&self.root).ok_or(row)?;
            walk.deliver(&mut self.routes, columns);
        }
        cursor.take(cursor.0.len() - walk.cursor.0.len());
        Ok(())
    }

    /// Gives the columns a row, if `datum` is one record and nothing more.
    pub fn read_one(&mut self, datum: &[u8], columns: &mut Columns<'_>) -> Option<()> {
        let mut walk = Walk::new(&self.layout.schema, &self.keys, Cursor(datum));
        walk.step(&self.root).filter(|()| walk.cursor.0.is_empty())?;
        walk.deliver(&mut self.routes, columns);
        self.routes.push_absent(columns);
        Some(())
    }

    pub fn finish(&self, mut columns: Columns<'_>, rows: usize) -> Result<Batch, Fault> {
        self.routes.fill_absent(&mut columns, rows);
        columns.finish(rows, rows, |row| row)
    }
}

fn planned(step: &Step, schema: &SchemaMut, routes: &[Route<'_>]) -> Step {
    let each = |steps: &[Step]| steps.iter().map(|step| planned(step, schema, routes)).collect();
    let &Step::Field(column, key) = step else {
        return match step {
            Step::Record(fields) => Step::Record(each(fields)),
            Step::Union(variants) => Step::Union(each(variants)),
            other => other.clone(),
        };
    };
    let is_map = matches!(schema[key].type_, RegularType::Map(_));
    let takers: Vec<_> = (0..routes.len())
        .filter(|&route| routes[route].column == column && routes[route].key.is_some() == is_map)
        .collect();
    match &schema[key].type_ {
        RegularType::Map(map) if !takers.is_empty() => Step::TakeEntries(map.values, takers),
        _ if !takers.is_empty() => Step::Take(key, Scalar::of(&schema[key]), takers),
        RegularType::Int | RegularType::Long | RegularType::Enum(_) => Step::SkipVarint,
        RegularType::String | RegularType::Bytes => Step::SkipBytes,
        RegularType::Double => Step::SkipFixed(size_of::<f64>()),
        _ => Step::Skip(key),
    }
}

struct Walk<'b> {
    schema: &'b SchemaMut,
    /// For each route, the map entry that it wants.
    keys: &'b [Option<&'b str>],
    cursor: Cursor<'b>,
    taken: Vec<Option<Cell<'b>>>,
}

impl<'b> Walk<'b> {
    fn new(schema: &'b SchemaMut, keys: &'b [Option<&'b str>], cursor: Cursor<'b>) -> Self {
        Self { schema, keys, cursor, taken: vec![None; keys.len()] }
    }

    #[inline(always)]
    fn deliver(&mut self, routes: &mut Routes<'_>, columns: &mut Columns<'_>) {
        for (route, taken) in routes.routes.iter_mut().zip(&mut self.taken) {
            route.push(taken.take(), columns);
        }
    }

    fn step(&mut self, step: &Step) -> Option<()> {
        // A copy, which can stay in registers.
        let mut cursor = self.cursor;
        let steps = if let Step::Record(fields) = step { fields } else { std::slice::from_ref(step) };
        for mut step in steps {
            if let Step::Union(variants) = step {
                step = variants.get(cursor.index()?)?;
            }
            match step {
                Step::SkipVarint => drop(cursor.long()?),
                Step::SkipBytes => drop(cursor.bytes()?),
                Step::SkipFixed(length) => drop(cursor.take(*length)?),

                Step::Take(key, scalar, routes) => {
                    let cell = scalar_value(&self.schema[*key].type_, *scalar, &mut cursor)?;
                    routes.iter().for_each(|&route| self.taken[route] = Some(cell));
                }
                _ => {
                    self.cursor = cursor;
                    self.step_through(step)?;
                    cursor = self.cursor;
                }
            }
        }
        self.cursor = cursor;
        Some(())
    }

    /// For values that have parts.
    fn step_through(&mut self, step: &Step) -> Option<()> {
        match step {
            Step::Skip(key) | Step::Field(_, key) => value(self.schema, *key, &mut self.cursor, 0).map(drop),
            Step::TakeEntries(values, routes) => self.take_entries(*values, routes),
            _ => self.step(step),
        }
    }

    fn take_entries(&mut self, values: SchemaKey, routes: &[usize]) -> Option<()> {
        self.cursor.each_item(|cursor| {
            let (key, cell) = (cursor.bytes()?, value(self.schema, values, cursor, 0)?);
            for &route in routes {
                let name = self.keys[route]?;
                if name.as_bytes() == key || (self.taken[route].is_none() && field::matches_whole(name, key).is_some())
                {
                    self.taken[route] = Some(cell);
                }
            }
            Some(())
        })
    }
}

/// Reads any value. One that has parts gives null.
fn value<'b>(schema: &'b SchemaMut, key: SchemaKey, cursor: &mut Cursor<'b>, depth: usize) -> Option<Cell<'b>> {
    let inner =
        |key, cursor: &mut Cursor<'b>| (depth < limits::NESTING).then(|| value(schema, key, cursor, depth + 1))?;
    match &schema[key].type_ {
        RegularType::Union(union) => return inner(*union.variants.get(cursor.index()?)?, cursor),
        RegularType::Record(record) => {
            record.fields.iter().try_for_each(|field| inner(field.type_, cursor).map(drop))?
        }
        RegularType::Array(array) => cursor.each_item(|cursor| inner(array.items, cursor).map(drop))?,
        RegularType::Map(map) => {
            cursor.each_item(|cursor| cursor.bytes().and_then(|_| inner(map.values, cursor)).map(drop))?
        }
        scalar => return scalar_value(scalar, Scalar::of(&schema[key]), cursor),
    }
    Some(Cell::Null)
}

#[inline(always)]
fn scalar_value<'b>(stored: &'b RegularType, scalar: Scalar, cursor: &mut Cursor<'b>) -> Option<Cell<'b>> {
    Some(match stored {
        RegularType::Int | RegularType::Long => scalar.number(cursor.long()?),
        RegularType::String => Cell::Text(cursor.bytes()?),
        RegularType::Bytes => scalar.bytes(cursor.bytes()?),
        RegularType::Fixed(fixed) => scalar.bytes(cursor.take(fixed.size)?),
        RegularType::Enum(symbols) => Cell::Text(symbols.symbols.get(cursor.index()?)?.as_bytes()),
        RegularType::Boolean => Cell::boolean(cursor.array()? != [0]),
        RegularType::Float => Cell::Single(f32::from_le_bytes(cursor.array()?)),
        RegularType::Double => Cell::Float(f64::from_le_bytes(cursor.array()?)),
        _ => Cell::Null,
    })
}
