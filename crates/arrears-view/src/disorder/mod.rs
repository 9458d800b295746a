//! Views of a disorder profile.

pub mod json;
pub mod text;
