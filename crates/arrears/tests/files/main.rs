//! The commands that read files, run as a user runs them.

mod bad_input;
mod formats;
mod harness;
mod order;
mod profiles;
mod spellings;
