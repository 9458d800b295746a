//! How large an Avro schema is with its named records written out.
//!
//! The parser follows records that hold records with no limit, so a few lines can keep it busy for ever or overflow
//! its stack. This looks first.

use foldhash::HashMap;
use serde_json::Value;

use crate::limits;

/// Each record's full name, and for each of its fields the name of its type, if that has one.
type Records = HashMap<String, Vec<Option<String>>>;

/// Whether every record is within the limits. Text that is not JSON is left for the parser to refuse.
pub fn is_within_limits(texts: &[&str]) -> bool {
    let (mut records, mut known) = (Records::default(), HashMap::default());
    for schema in texts.iter().filter_map(|text| serde_json::from_str(text).ok()) {
        define(&schema, "", &mut records);
    }
    records.keys().all(|name| extent(name, &records, 0, &mut known).is_some())
}

/// Adds the records that `schema` defines, and gives the name that it stands for.
fn define(schema: &Value, namespace: &str, records: &mut Records) -> Option<String> {
    let full = |name: &str, namespace: &str| match name.contains('.') {
        true => name.trim_start_matches('.').to_owned(),
        false => format!("{namespace}.{name}").trim_start_matches('.').to_owned(),
    };
    match (schema, schema["fields"].as_array()) {
        (Value::String(name), _) => Some(full(name, namespace)),
        (Value::Array(variants), _) => {
            variants.iter().for_each(|variant| _ = define(variant, namespace, records));
            None
        }
        (Value::Object(_), Some(fields)) => {
            let name = full(schema["name"].as_str()?, schema["namespace"].as_str().unwrap_or(namespace));
            let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
            let types: Vec<_> = fields.iter().map(|field| define(&field["type"], namespace, records)).collect();
            records.entry(name.clone()).or_default().extend(types);
            Some(name)
        }
        (Value::Object(_), None) => {
            let [_, _, own] = ["items", "values", "type"].map(|part| define(&schema[part], namespace, records));
            own
        }
        _ => None,
    }
}

/// A type's number of fields and of levels, unless either is past its limit.
fn extent<'r>(
    name: &'r str,
    records: &'r Records,
    depth: usize,
    known: &mut HashMap<&'r str, (usize, usize)>,
) -> Option<(usize, usize)> {
    let Some(types) = records.get(name).filter(|_| !known.contains_key(name)) else {
        return Some(known.get(name).copied().unwrap_or((1, 0)));
    };
    let (mut fields, mut levels) = (1, 1);
    for inner in types {
        let inner = (depth < limits::NESTING)
            .then(|| inner.as_ref().map_or(Some((1, 0)), |name| extent(name, records, depth + 1, known)))??;
        (fields, levels) = (fields + inner.0, levels.max(inner.1 + 1));
    }
    known.insert(name, (fields, levels));
    (fields <= limits::SCHEMA_FIELDS && levels <= limits::NESTING).then_some((fields, levels))
}
