//! What to take from each record, once every guess and convention is settled.

use std::ops::Range;

use arrears_core::time::Micros;

use crate::time::Convention;

/// Rows in a batch, for formats that let us choose: enough to spread each batch's fixed costs, few enough for the cache.
pub const BATCH_ROWS: usize = 16 * 1024;

#[derive(Debug, Clone)]
pub struct Plan {
    /// Times come first, in the order event, receipt, order key. Then the partition, then the breakdowns.
    pub fields: Vec<Wanted>,
    /// The receipt times to keep. The receipt is then the second field.
    pub select: Option<Range<Micros>>,
    /// Whether this is only a look at the first values.
    pub is_sample: bool,
}

#[derive(Debug, Clone)]
pub struct Wanted {
    pub name: String,
    pub flag: &'static str,
    /// How to read it as a time. Without one it is a label.
    pub time: Option<Convention>,
    /// Whether a file whose schema lacks it is an error.
    pub is_required: bool,
}

impl Plan {
    /// A plan that takes the named fields as they are spelled.
    pub fn sample(names: &[String]) -> Self {
        let as_text = |name: &String| Wanted { name: name.clone(), flag: "", time: None, is_required: false };
        Self { fields: names.iter().map(as_text).collect(), select: None, is_sample: true }
    }

    /// Each field's number and name.
    pub fn paths(&self) -> Vec<(usize, &str)> {
        self.fields.iter().map(|wanted| wanted.name.as_str()).enumerate().collect()
    }

    pub fn batch_rows(&self) -> usize {
        if self.is_sample { 512 } else { BATCH_ROWS }
    }
}
