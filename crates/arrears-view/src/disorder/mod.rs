//! Views of a disorder profile.

mod answer;
mod charts;
pub mod compare;
pub mod json;
pub mod page;
mod populations;
pub mod text;
pub mod wait;

pub use answer::Answer;
