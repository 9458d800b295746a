//! A broker's records into columns.

use arrears_core::message::{Header, Message, Messages, RawBatch};

use super::TopicTable;
use super::parts::Part;
use super::payload::{self, PayloadReader};
use crate::columns::{Batch, Cell, Columns};
use crate::error::Fault;
use crate::field;
use crate::formats::Target;
use crate::plan::Plan;

pub struct MessageReader<'p> {
    plan: &'p Plan,
    table: &'p TopicTable,
    /// The fields that lie beside the payload, and not inside it or inside the key.
    outside: Vec<(usize, Part<'p>)>,
    partition_fields: Vec<usize>,
    payload: PayloadReader<'p>,
    key: PayloadReader<'p>,
}

impl<'p> MessageReader<'p> {
    pub fn new(table: &'p TopicTable, plan: &'p Plan) -> Self {
        let (mut outside, mut partition_fields, mut in_payload, mut in_key) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (field, wanted) in plan.fields.iter().enumerate() {
            match table.part(&wanted.name) {
                Part::Partition => partition_fields.push(field),
                Part::Payload(path) => in_payload.push((field, path)),
                Part::Key(path) if !path.is_empty() => in_key.push((field, path)),
                part => outside.push((field, part)),
            }
        }
        let (payload, key) =
            (PayloadReader::new(in_payload, &table.schemas), PayloadReader::new(in_key, &table.key_schemas));
        Self { plan, table, outside, partition_fields, payload, key }
    }

    /// Positions in the batches and in a fault are offsets.
    pub fn decode(&mut self, raw: &dyn RawBatch, emit: &mut dyn FnMut(Batch) -> bool) -> Result<(), Fault> {
        // The partition is the same for all these records, as a folder's value is for a file's.
        let value_of = |field| self.partition_fields.contains(&field).then(|| raw.partition().to_string());
        let constants: Vec<_> = (0..self.plan.fields.len()).map(value_of).collect();
        let target = Target { plan: self.plan, folder_values: &constants };
        let capacity = self.plan.batch_rows().min(raw.offsets() as usize);
        let (mut columns, mut offsets, mut outcome) =
            (target.columns(capacity), Vec::with_capacity(capacity), Ok(true));

        let with_headers = self.outside.iter().any(|(_, part)| matches!(part, Part::Header(_)));
        let unpacked = raw.unpack(with_headers, &mut |appended| {
            outcome = self.read(appended, &mut columns, &mut offsets).and_then(|()| {
                match offsets.len() >= target.plan.batch_rows() {
                    true => self
                        .finish(std::mem::replace(&mut columns, target.columns(capacity)), &mut offsets)
                        .map(&mut *emit),
                    false => Ok(true),
                }
            });
            matches!(outcome, Ok(true))
        });
        unpacked.map_err(Fault::new)?;
        if outcome? {
            emit(self.finish(columns, &mut offsets)?);
        }
        Ok(())
    }

    fn read(
        &mut self,
        appended: Messages<'_>,
        columns: &mut Columns<'_>,
        offsets: &mut Vec<usize>,
    ) -> Result<(), Fault> {
        for message in appended.messages {
            let offset = message.offset as usize;
            let Some(payload) = message.payload else {
                columns.pass_over();
                continue;
            };
            if !self.payload.paths.is_empty()
                && !self.payload.read(payload, columns).map_err(|cause| Fault::at(offset, cause))?
            {
                columns.reject(|| Fault::at(offset, payload::complaint(payload, &self.table.schemas)));
                continue;
            }
            if !self.key.paths.is_empty()
                && !self.key.read(message.key.unwrap_or_default(), columns).map_err(|cause| Fault::at(offset, cause))?
            {
                self.key.paths.iter().for_each(|&(field, _)| columns.push_absent(field));
            }
            for &(field, part) in &self.outside {
                match beside(message, &appended, part) {
                    Some(cell) => columns.push(field, cell),
                    None => columns.push_absent(field),
                }
            }
            offsets.push(offset);
        }
        Ok(())
    }

    fn finish(&self, mut columns: Columns<'_>, offsets: &mut Vec<usize>) -> Result<Batch, Fault> {
        self.partition_fields.iter().for_each(|&field| columns.fill_absent(field, offsets.len()));
        let batch = columns.finish(offsets.len(), 0, |row| offsets[row]);
        offsets.clear();
        batch
    }
}

/// `None` for a header that the record does not have.
#[inline]
fn beside<'m>(message: &Message<'m>, appended: &Messages<'m>, part: Part<'_>) -> Option<Cell<'m>> {
    match part {
        Part::Stamp => Some(message.stamp.map_or(Cell::Null, Cell::Instant)),
        Part::BrokerTime => Some(appended.receipt.map_or(Cell::Null, Cell::Instant)),
        Part::Header(name) => header(&appended.headers[message.headers.clone()], name).map(untyped),
        _ => Some(untyped(message.key)),
    }
}

/// The last of that name, as Kafka's own `lastHeader` gives.
fn header<'m>(headers: &[Header<'m>], name: &str) -> Option<Option<&'m [u8]>> {
    let ranked = headers.iter().rev().filter_map(|&(key, value)| Some((field::matches_whole(name, key)?, value)));
    ranked.min_by_key(|&(found, _)| found).map(|(_, value)| value)
}

/// Keys and headers are text, or the big-endian integers that Java's serializers write. No text starts as those do.
fn untyped(bytes: Option<&[u8]>) -> Cell<'_> {
    match bytes {
        None => Cell::Null,
        Some(&[first @ (..=8 | 0x0e..0x20 | 0xff), b, c, d, e, f, g, h]) => {
            Cell::Integer(i64::from_be_bytes([first, b, c, d, e, f, g, h]))
        }
        Some(&[first @ (..=8 | 0xff), b, c, d]) => Cell::Integer(i32::from_be_bytes([first, b, c, d]).into()),
        Some(text) => Cell::Text(text),
    }
}
