//! Plans, the journal and the records that they are about.

mod audit;
mod journal;
mod plan;
mod records;

pub use audit::{audit_json, audit_text, starter_policy};
pub use journal::{JournalView, stage_text};
pub use plan::{plan_json, plan_text};
pub use records::{Candidates, Glimpse, record_json};

use arrears_core::ops::{Cost, Numbering};
use arrears_core::words::{counted, duration, instant};
use serde_json::{Value, json};

use crate::json::Millis;

fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// `at most 40 records`
fn records(cost: &Cost) -> String {
    format!("{}{}", if cost.is_bound { "at most " } else { "" }, counted(cost.records, "record"))
}

/// `40 records, spanning 2 h (… to …),`
fn records_and_span(cost: &Cost) -> String {
    let about = if cost.is_sampled { "about " } else { "" };
    match cost.stamps {
        None => records(cost),
        Some((oldest, newest)) if oldest == newest => format!("{}, stamped {},", records(cost), instant(oldest)),
        Some((oldest, newest)) => {
            let span = duration(newest.saturating_sub(oldest));
            format!("{}, spanning {about}{span} ({} to {}),", records(cost), instant(oldest), instant(newest))
        }
    }
}

/// An id is text, and any other offset a number.
fn offset_json(numbering: Numbering, offset: i64) -> Value {
    if numbering == Numbering::Ids { numbering.spell(offset).into() } else { offset.into() }
}

fn cost_json(cost: &Cost) -> Value {
    json!({
        "records": cost.records,
        "records_basis": if cost.is_bound { "at_most" } else { "exact" },
        "bytes": cost.bytes,
        "span_ms": cost.span().map(Millis),
        "oldest": cost.stamps.map(|(oldest, _)| instant(oldest)),
        "newest": cost.stamps.map(|(_, newest)| instant(newest)),
        "sampled": cost.is_sampled,
    })
}
