//! The `arrears` command.

mod commands;
mod flags;
mod output;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use commands::{Cli, Outcome};

fn main() -> ExitCode {
    match Cli::parse().run() {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Found) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<output::Unwritten>().is_some_and(|unwritten| unwritten.0.kind() == io::ErrorKind::BrokenPipe)
}
