//! Views of a diagnosis.

mod json;
mod text;

use arrears_core::lag::{GroupDiagnosis, Shape, Step};
pub use json::DiagnosisJson;
pub use text::text;
pub(crate) use text::{outlook, rates, verdict};

/// Spells a group's next step as a command to paste. That takes knowledge of the broker, which views do not have.
pub type Spell<'a> = &'a dyn Fn(&GroupDiagnosis<'_>, Step<'_>) -> String;

fn shape_name(shape: Shape) -> &'static str {
    match shape {
        Shape::Flat => "flat",
        Shape::Rising => "rising",
        Shape::Falling => "falling",
        Shape::Sawtooth => "sawtooth",
    }
}
