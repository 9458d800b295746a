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
mod interrupt;
mod labels;
mod limits;
mod measure;
mod origin;
mod outcome;
mod part;
mod pipeline;
mod plan;
mod pool;
mod profile_file;
mod reading;
mod request;
mod sample;
mod sort;
mod source;
mod stamp;
mod time;

pub use error::{Error, Result};
pub use field::locate as locate_field;
pub use files::is_object_url;
pub use follow::Following;
pub use formats::Frame;
pub use interrupt::Interrupt;
pub use measure::Progress;
pub use part::Part;
pub use profile_file::{load_profile, save_profile, write_whole};
pub use request::{Request, read_bound, read_zone};
pub use source::{Source, SourceFiles};
pub use stamp::{Stamp, StampReader};
pub use time::{TimeFormat, Unit, read_instant};
