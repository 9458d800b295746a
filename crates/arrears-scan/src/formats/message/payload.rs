//! Takes the wanted fields from payloads in JSON, Avro or Protobuf, bare or in a registry's framing.

use prost_reflect::MessageDescriptor;

use super::schemas::{Schema, Schemas};
use crate::columns::Columns;
use crate::formats::avro::DatumReader;
use crate::formats::cursor::Cursor;
use crate::formats::json::{self, JsonReader};
use crate::formats::protobuf::{self, ProtobufReader};
use crate::formats::route::Routes;

/// Avro's own framing of one record: these, then the schema's fingerprint.
const SINGLE_OBJECT: [u8; 2] = [0xc3, 0x01];
const FINGERPRINT_BYTES: usize = 8;

/// One way to read a payload: the framing that it starts with, and the schema of the rest.
struct Reading<'b> {
    framing: &'b [u8],
    schema: Schema,
}

/// The ways to try, the likeliest first. A bare Avro record may start with a zero, just as a framed one does.
fn readings<'b>(payload: &'b [u8], schemas: &Schemas) -> Result<Vec<Reading<'b>>, String> {
    let mut readings = Vec::new();
    if let [0, rest @ ..] = payload
        && let Some((&id, body)) = rest.split_first_chunk()
    {
        let mut body = Cursor(body);
        let schema = match schemas.by_id(u32::from_be_bytes(id))? {
            Some(Schema::Protobuf(any)) => indexed_message(&any, &mut body).map(Schema::Protobuf),
            Some(other) => Some(other),
            None => body.0.starts_with(b"{").then_some(Schema::Json),
        };
        readings.extend(schema.map(|schema| Reading { framing: &payload[..payload.len() - body.0.len()], schema }));
    }
    if let Some(framing) =
        payload.get(..SINGLE_OBJECT.len() + FINGERPRINT_BYTES).filter(|framing| framing.starts_with(&SINGLE_OBJECT))
    {
        readings.extend(schemas.local.clone().map(|schema| Reading { framing, schema }));
    }
    readings.push(Reading { framing: &[], schema: schemas.local.clone().unwrap_or(Schema::Json) });
    Ok(readings)
}

/// After the id comes the way to the message in its file: how many steps, then each one. No steps means the first.
fn indexed_message(any: &MessageDescriptor, cursor: &mut Cursor<'_>) -> Option<MessageDescriptor> {
    let steps = cursor.index()?;
    let outermost = any.parent_file().messages().nth(if steps == 0 { 0 } else { cursor.index()? })?;
    (1..steps).try_fold(outermost, |outer, _| outer.child_messages().nth(cursor.index()?))
}

/// The fields of one payload, or none if it does not decode.
pub fn fields(payload: &[u8], schemas: &Schemas) -> Result<Vec<String>, String> {
    let names = readings(payload, schemas)?.into_iter().map(|reading| match reading.schema {
        Schema::Json if !may_be_text(payload) => Vec::new(),
        Schema::Json => json::leaves(&String::from_utf8_lossy(&payload[reading.framing.len()..])),
        Schema::Avro(layout) => layout.names.clone(),
        Schema::Protobuf(message) => protobuf::names(&message),
    });
    Ok(names.into_iter().find(|names| !names.is_empty()).unwrap_or_default())
}

/// Stray bytes are replaced, which can treble the size, so a vast payload may have none.
fn may_be_text(payload: &[u8]) -> bool {
    payload.len() <= crate::limits::RECORD_BYTES || str::from_utf8(payload).is_ok()
}

/// Why a payload did not decode, and the way out.
pub fn complaint(payload: &[u8], schemas: &Schemas) -> String {
    match payload {
        &[0, a, b, c, d, ..] if schemas.local.is_none() => {
            match (u32::from_be_bytes([a, b, c, d]), schemas.has_registry()) {
                (id, true) => {
                    format!("the payload names schema {id}, which the registry lacks or which it does not fit")
                }
                (id, false) => format!(
                    "the payload names schema {id} of a registry (give --schema-registry URL, or --schema FILE)"
                ),
            }
        }
        _ if schemas.local.is_some() => "the payload does not fit --schema".to_owned(),
        _ => {
            let start = arrears_core::words::excerpt(&String::from_utf8_lossy(&payload[..payload.len().min(256)]));
            format!("the payload `{start}` is not a valid JSON object (for Avro or Protobuf, give --schema FILE)")
        }
    }
}

enum Decoder<'p> {
    Json(Box<JsonReader<'p>>),
    Avro(DatumReader<'p>),
    Protobuf(ProtobufReader<'p>),
}

impl Decoder<'_> {
    fn read(&mut self, body: &[u8], columns: &mut Columns<'_>) -> bool {
        match self {
            Self::Json(reader) => may_be_text(body) && reader.read_one(body, columns),
            Self::Avro(reader) => reader.read_one(body, columns).is_some(),
            Self::Protobuf(reader) => reader.read(body, columns).is_some(),
        }
    }
}

pub struct PayloadReader<'p> {
    pub paths: Vec<(usize, &'p str)>,
    schemas: &'p Schemas,
    /// A decoder for each framing that has been seen.
    decoders: foldhash::HashMap<Vec<u8>, usize>,
    made: Vec<(Vec<u8>, Decoder<'p>)>,
    last: usize,
}

impl<'p> PayloadReader<'p> {
    pub fn new(paths: Vec<(usize, &'p str)>, schemas: &'p Schemas) -> Self {
        Self { paths, schemas, decoders: foldhash::HashMap::default(), made: Vec::new(), last: 0 }
    }

    /// Gives the columns a row and returns true, unless the payload does not decode. It fails if the registry does.
    #[inline]
    pub fn read(&mut self, payload: &[u8], columns: &mut Columns<'_>) -> Result<bool, String> {
        if let Some((framing, decoder)) = self.made.get_mut(self.last)
            && payload.starts_with(framing)
            && (!framing.is_empty() || !matches!(payload, [0 | 0xc3, ..]))
            && decoder.read(&payload[framing.len()..], columns)
        {
            return Ok(true);
        }
        self.read_afresh(payload, columns)
    }

    fn read_afresh(&mut self, payload: &[u8], columns: &mut Columns<'_>) -> Result<bool, String> {
        for Reading { framing, schema } in readings(payload, self.schemas)? {
            self.last = self.decoders.get(framing).copied().unwrap_or(self.made.len());
            let is_new = self.last == self.made.len();
            if is_new {
                self.made.push((framing.to_vec(), self.decoder(schema)));
            }
            if self.made[self.last].1.read(&payload[framing.len()..], columns) {
                self.decoders.extend(is_new.then(|| (framing.to_vec(), self.last)));
                return Ok(true);
            }
            // Garbage has any number of framings, and none is worth keeping.
            self.made.truncate(self.decoders.len());
        }
        Ok(false)
    }

    fn decoder(&self, schema: Schema) -> Decoder<'p> {
        match schema {
            Schema::Json => Decoder::Json(Box::new(JsonReader::new(self.paths.clone()))),
            Schema::Avro(layout) => {
                let routes = Routes::for_paths(&self.paths, &layout.names, |column| layout.is_map[column]);
                Decoder::Avro(DatumReader::new(layout, routes))
            }
            Schema::Protobuf(message) => Decoder::Protobuf(ProtobufReader::new(&message, &self.paths)),
        }
    }
}
