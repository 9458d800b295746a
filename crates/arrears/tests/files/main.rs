//! The commands that read files, run as a user runs them.

mod bad_input;
mod command_line;
mod compare;
mod engines;
mod formats;
mod fuzz;
mod harness;
mod objects;
mod order;
mod populations;
mod profiles;
mod report;
mod spellings;
mod wait;
