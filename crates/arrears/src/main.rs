//! The `arrears` command.

mod commands;
mod config;
mod connection;
mod output;
mod serve;
mod state;
mod stores;
mod text_file;

use std::process::ExitCode;
use std::sync::OnceLock;
use std::{io, panic};

use clap::Parser;
use commands::{Cli, Outcome};

static FIRST_PANIC: OnceLock<String> = OnceLock::new();

fn main() -> ExitCode {
    // Readers turn a library's panic on a damaged file into an error, so a panic is reported only if it gets this far.
    panic::set_hook(Box::new(|info| _ = FIRST_PANIC.set(info.to_string())));
    if let Some((terminal_size::Width(columns), _)) = terminal_size::terminal_size_of(io::stdout()) {
        arrears_view::terminal::fit_to(columns);
    }
    let outcome = panic::catch_unwind(|| Cli::parse().run()).unwrap_or_else(|_| {
        Err(anyhow::anyhow!("this is a fault in arrears: {}", FIRST_PANIC.get().map_or("", String::as_str)))
    });
    match outcome {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Found) => ExitCode::from(1),
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
