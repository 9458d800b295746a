//! What operations keep on disk. Each format is versioned, and every later release must open it.

pub mod capture;
pub mod journal;
pub mod offsets_csv;
pub mod saved_plan;
