//! From a source to timed records in arrival order, and profile files.
//!
//! A source is cut into chunks that decode in parallel into columns. The columns are then taken strictly in order,
//! because fronts are sequential. Chunks never depend on the number of threads, so neither does any result.

mod arrival;
mod columns;
mod error;
mod field;
mod files;
mod follow;
mod formats;
mod guess;
mod intake;
mod labels;
mod limits;
mod measure;
mod origin;
mod pipeline;
mod plan;
mod pool;
mod profile_file;
mod reading;
mod request;
mod sample;
mod sort;
mod source;
mod time;

pub use error::{Error, Result};
pub use files::is_object_url;
pub use follow::Following;
pub use measure::{Progress, Scanned};
pub use profile_file::{load_profile, save_profile, write_whole};
pub use request::Request;
pub use source::Source;
pub use time::{TimeFormat, Unit, read_instant};
