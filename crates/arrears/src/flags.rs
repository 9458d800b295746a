//! Flag values that are spelled the same way in every command.

pub use arrears_core::time::duration;
