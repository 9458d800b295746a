//! The command line. Each command has a file that only wires things up.

mod broker;
mod manual;
mod monitor;
mod operate;
pub mod source;

pub use broker::Commands;
use clap::{Parser, Subcommand};

const EXAMPLE_AND_EXIT_CODES: &str = "Example:
  arrears demo

Exit codes:
  0  fine
  1  it found what it was asked to look for: drift, a group in trouble, a failed check
  2  it could not do the job, or refused to";

/// How far out of order does a stream arrive, and why is its consumer behind?
#[derive(Parser)]
#[command(version, max_term_width = 110, after_help = EXAMPLE_AND_EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Source(source::Command),
    #[command(flatten)]
    Broker(broker::Command),
    #[command(flatten)]
    Monitor(monitor::Command),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

/// How a command that did its job ended.
pub enum Outcome {
    /// Exit 0.
    Fine,
    /// Exit 1: it found what it was asked to look for, such as drift or an unhealthy group.
    Found,
}

impl Cli {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self.command {
            Command::Source(command) => command.run(),
            Command::Broker(command) => command.run(),
            Command::Monitor(command) => command.run(),
            Command::Operate(command) => command.run(),
            Command::Manual(command) => command.run(),
        }
    }
}
