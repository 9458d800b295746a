//! The commands about a broker's groups.

mod check;
mod diagnose;
mod lag;
mod next;
mod target;

pub use next::Commands;

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// How many records has each group not read, and how old is the oldest?
    #[command(after_help = "Examples:
  arrears lag kafka://localhost:9092
  arrears lag kafka://localhost:9092 --group billing --max-age 5m")]
    Lag(lag::Args),
    /// Why is a group behind, when will it lose data, and what will help?
    #[command(after_help = "Example:
  arrears diagnose kafka://localhost:9092 --group billing")]
    Diagnose(diagnose::Args),
    /// Which settings will lose data in the next incident?
    #[command(after_help = "Example:
  arrears check kafka://localhost:9092 --group billing")]
    Check(check::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        // Started here, so that commands on files do not pay for it.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(async {
            match self {
                Self::Lag(args) => lag::run(args).await,
                Self::Check(args) => check::run(args).await,
                Self::Diagnose(args) => diagnose::run(args).await,
            }
        });
        // A name lookup that has timed out cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        outcome
    }
}
