//! Takes the wanted fields from Protobuf messages, and steps over the rest without building any value.

use arrears_core::time::SECOND;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::cursor::{Cursor, unzigzag};
use super::route::{Routes, Sink};
use crate::columns::{Cell, Column, Columns};
use crate::{field, limits};

const TIMESTAMP: &str = "google.protobuf.Timestamp";

/// A field that holds a value or a map, with the message fields that lead to it.
type Leaf = Vec<FieldDescriptor>;

/// Repeated fields are left out, and so is a message inside one of its own type.
fn leaves(message: &MessageDescriptor, parents: &[FieldDescriptor], found: &mut Vec<Leaf>, budget: &mut usize) {
    for field in message.fields().filter(|field| !field.is_list() && !field.is_group()) {
        let path = [parents, std::slice::from_ref(&field)].concat();
        let name_bytes: usize = path.iter().map(|step| step.name().len() + 1).sum();
        let Some(left) = budget.checked_sub(name_bytes.max(limits::NAMES_BYTES / limits::SCHEMA_FIELDS)) else {
            return;
        };
        *budget = left;
        match field.kind() {
            Kind::Message(inner) if !field.is_map() && Scalar::of(&field).is_none() => {
                if path.len() < limits::NESTING && !path.iter().any(|step| *step.parent_message() == inner) {
                    leaves(&inner, &path, found, budget);
                }
            }
            _ => found.push(path),
        }
    }
}

fn listed(message: &MessageDescriptor) -> (Vec<String>, Vec<Leaf>) {
    let mut found = Vec::new();
    leaves(message, &[], &mut found, &mut limits::NAMES_BYTES.clone());
    (found.iter().map(|leaf| leaf.iter().map(FieldDescriptor::name).collect::<Vec<_>>().join(".")).collect(), found)
}

/// The dotted names of a message's fields.
pub fn names(message: &MessageDescriptor) -> Vec<String> {
    listed(message).0
}

/// How to read one value.
enum Scalar {
    Signed,
    Unsigned,
    ZigZag,
    Boolean,
    Enum(Vec<(i32, String)>),
    Float,
    Text,
    Timestamp,
    /// Such as `google.protobuf.Int64Value`.
    Wrapped(Box<Scalar>),
}

/// A value as the wire types it.
#[derive(Clone, Copy)]
enum Wire<'b> {
    Varint(u64),
    Fixed64(u64),
    Fixed32(u32),
    Bytes(&'b [u8]),
}

impl Scalar {
    fn of(field: &FieldDescriptor) -> Option<Self> {
        Some(match field.kind() {
            Kind::Int32 | Kind::Int64 | Kind::Sfixed32 | Kind::Sfixed64 => Self::Signed,
            Kind::Uint32 | Kind::Uint64 | Kind::Fixed32 | Kind::Fixed64 => Self::Unsigned,
            Kind::Sint32 | Kind::Sint64 => Self::ZigZag,
            Kind::Bool => Self::Boolean,
            Kind::Enum(values) => {
                Self::Enum(values.values().map(|value| (value.number(), value.name().to_owned())).collect())
            }
            Kind::Float | Kind::Double => Self::Float,
            Kind::String | Kind::Bytes => Self::Text,
            Kind::Message(message) if message.full_name() == TIMESTAMP => Self::Timestamp,
            Kind::Message(message) if message.parent_file().name() == "google/protobuf/wrappers.proto" => {
                Self::Wrapped(Box::new(Self::of(&message.get_field(1)?)?))
            }
            Kind::Message(_) => return None,
        })
    }

    /// `None` if the wire has another type than the schema says.
    fn read<'b>(&'b self, wire: Wire<'b>) -> Option<Cell<'b>> {
        Some(match (self, wire) {
            (Self::Signed, Wire::Varint(bits) | Wire::Fixed64(bits)) => Cell::Integer(bits as i64),
            (Self::Signed, Wire::Fixed32(bits)) => Cell::Integer((bits as i32).into()),
            (Self::Unsigned, Wire::Varint(bits) | Wire::Fixed64(bits)) => Cell::decimal(bits.into(), 0),
            (Self::Unsigned, Wire::Fixed32(bits)) => Cell::Integer(bits.into()),
            (Self::ZigZag, Wire::Varint(bits)) => Cell::Integer(unzigzag(bits)),
            (Self::Boolean, Wire::Varint(bits)) => Cell::boolean(bits != 0),
            (Self::Enum(values), Wire::Varint(bits)) => {
                let name = values.iter().find(|(number, _)| *number == bits as i32);
                name.map_or(Cell::Integer(bits as i64), |(_, name)| Cell::Text(name.as_bytes()))
            }
            (Self::Float, Wire::Fixed64(bits)) => Cell::Float(f64::from_bits(bits)),
            (Self::Float, Wire::Fixed32(bits)) => Cell::Single(f32::from_bits(bits)),
            (Self::Text, Wire::Bytes(text)) => Cell::Text(text),
            (Self::Timestamp, Wire::Bytes(message)) => {
                let [seconds, nanos] = first_two(message)?.map(|part| match part.unwrap_or(Wire::Varint(0)) {
                    Wire::Varint(bits) => Some(bits as i64),
                    _ => None,
                });
                Cell::Instant(seconds?.saturating_mul(SECOND).saturating_add(nanos? / 1000))
            }
            (Self::Wrapped(inner), Wire::Bytes(message)) => return inner.read_or_default(first_two(message)?[0]),
            _ => return None,
        })
    }

    /// Protobuf does not write a value that is its type's default.
    fn read_or_default<'b>(&'b self, wire: Option<Wire<'b>>) -> Option<Cell<'b>> {
        match (wire, self) {
            (Some(wire), _) => self.read(wire),
            (None, Self::Text | Self::Timestamp | Self::Wrapped(_)) => Some(Cell::Null),
            (None, Self::Float) => Some(Cell::Float(0.0)),
            (None, _) => self.read(Wire::Varint(0)),
        }
    }
}

fn each_field<'b>(message: &'b [u8], mut visit: impl FnMut(u64, Wire<'b>) -> Option<()>) -> Option<()> {
    let mut cursor = Cursor(message);
    while !cursor.0.is_empty() {
        let tag = cursor.varint().filter(|&tag| tag >= 8)?;
        let wire = match tag & 7 {
            0 => Wire::Varint(cursor.varint()?),
            1 => Wire::Fixed64(u64::from_le_bytes(cursor.array()?)),
            2 => Wire::Bytes(cursor.varint().and_then(|length| cursor.take(length.try_into().ok()?))?),
            5 => Wire::Fixed32(u32::from_le_bytes(cursor.array()?)),
            _ => return None,
        };
        visit(tag >> 3, wire)?;
    }
    Some(())
}

/// Fields 1 and 2, which are all that a timestamp, a wrapper or a map's entry has.
fn first_two(message: &[u8]) -> Option<[Option<Wire<'_>>; 2]> {
    let mut found = [None; 2];
    each_field(message, |number, wire| {
        found.get_mut(number as usize - 1).into_iter().for_each(|slot| *slot = Some(wire));
        Some(())
    })?;
    Some(found)
}

/// The way to one route's value.
struct Target {
    numbers: Vec<u64>,
    scalar: Option<Scalar>,
    has_default: bool,
}

pub struct ProtobufReader<'p> {
    routes: Routes<'p>,
    targets: Vec<Target>,
}

impl<'p> ProtobufReader<'p> {
    pub fn new(message: &MessageDescriptor, paths: &[(usize, &'p str)]) -> Self {
        let (names, leaves) = listed(message);
        let last = |column: usize| &leaves[column][leaves[column].len() - 1];
        let routes = Routes::for_paths(paths, &names, |column| last(column).is_map());
        let targets = routes.routes.iter().map(|route| {
            let field = last(route.column);
            let entry =
                field.kind().as_message().filter(|_| route.key.is_some()).map(MessageDescriptor::map_entry_value_field);
            Target {
                numbers: leaves[route.column].iter().map(|step| step.number().into()).collect(),
                scalar: Scalar::of(entry.as_ref().unwrap_or(field)),
                has_default: !field.supports_presence() && !field.is_map(),
            }
        });
        Self { targets: targets.collect(), routes }
    }

    /// Gives the columns a row, unless the message does not fit the schema.
    pub fn read(&mut self, message: &[u8], columns: &mut Columns<'_>) -> Option<()> {
        if self.targets.is_empty() {
            each_field(message, |_, _| Some(()))?;
        }
        let wanted = self.targets.iter().zip(&self.routes.routes);
        let cells: Vec<_> =
            wanted.map(|(target, route)| target.find(message, 0, route.key, None)).collect::<Option<_>>()?;
        for ((route, target), cell) in self.routes.routes.iter_mut().zip(&self.targets).zip(cells) {
            // A time that was never set is missing. It is not 1970.
            let is_time = matches!(route.sink, Sink::Field(field) if matches!(columns.column(field), Column::Time(_)));
            let default = target
                .scalar
                .as_ref()
                .filter(|_| target.has_default && !is_time)
                .and_then(|scalar| scalar.read_or_default(None));
            route.push(cell.or(default), columns);
        }
        self.routes.push_absent(columns);
        Some(())
    }
}

impl Target {
    /// The last value that is written for it, since a later one replaces an earlier one.
    fn find<'b>(
        &'b self,
        message: &'b [u8],
        depth: usize,
        key: Option<&str>,
        mut found: Option<Cell<'b>>,
    ) -> Option<Option<Cell<'b>>> {
        each_field(message, |number, wire| {
            match (wire, &self.scalar, key) {
                _ if number != self.numbers[depth] => {}
                (Wire::Bytes(inner), ..) if depth + 1 < self.numbers.len() => {
                    found = self.find(inner, depth + 1, key, found)?
                }
                _ if depth + 1 < self.numbers.len() => return None,
                (_, None, _) => {}
                (Wire::Bytes(entry), Some(scalar), Some(key)) => match first_two(entry)? {
                    [Some(Wire::Bytes(name)), value] if field::matches_whole(key, name).is_some() => {
                        found = Some(scalar.read_or_default(value)?)
                    }
                    _ => {}
                },
                (_, Some(scalar), _) => found = Some(scalar.read(wire)?),
            }
            Some(())
        })?;
        Some(found)
    }
}
