//! Why a source could not be measured.

use std::{fmt, io};

/// A message for the user: the file, the position, the value and the way out, as far as each is known.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// The result of reading a source.
pub type Result<T> = std::result::Result<T, Error>;

/// Something wrong in one file, before we add which file that is.
#[derive(Debug, Clone)]
pub struct Fault {
    /// Lines or records from the start of the chunk that was being decoded.
    pub offset: Option<u64>,
    pub message: String,
}

impl Fault {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { offset: None, message: message.to_string() }
    }

    pub fn at(offset: usize, message: impl fmt::Display) -> Self {
        Self { offset: Some(offset as u64), message: message.to_string() }
    }

    pub fn truncated(evidence: &str) -> Self {
        Self::at(0, format!("the file is truncated: {evidence}. Copy or export it again, or wait until it is complete"))
    }

    pub fn moved_to(self, offset: usize) -> Self {
        Self::at(offset, self.message)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self { offset: None, ..Self::truncated("its data ends early") },
            _ => Self::new(format_args!("cannot read it: {error}")),
        }
    }
}
