//! The commands that change a cluster, and those that keep account of them.

mod apply;
mod desk;
mod journal;
mod purge;
mod relocate;
mod restore;
mod set_aside;
mod undo;

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Move a group's position, after showing what that skips or repeats
    #[command(after_help = "Examples:
  arrears move kafka://localhost:9092 --group billing --topic orders \\
    --to latest
  arrears move kafka://localhost:9092 --group billing --topic orders \\
    --shift 10 --save plan.json")]
    Move(relocate::Args),
    /// Capture a record that blocks its readers, and take it out of their way
    #[command(after_help = "Example:
  arrears set-aside kafka://localhost:9092 --group billing --topic orders:3")]
    SetAside(set_aside::Args),
    /// Capture the records of a queue or stream, and discard them for every reader
    #[command(after_help = "Example:
  arrears purge rabbitmq://localhost:15672 --queue orders")]
    Purge(purge::Args),
    /// Run a plan that was saved with --save
    #[command(after_help = "Example:
  arrears apply plan.json --execute")]
    Apply(apply::Args),
    /// Publish captured records again
    #[command(after_help = "Example:
  arrears restore --to-topic orders-retry")]
    Restore(restore::Args),
    /// Take positions back to where an operation found them
    #[command(after_help = "Example:
  arrears undo --execute")]
    Undo(undo::Args),
    /// Who did what, when and why, and what is set aside?
    #[command(after_help = "Example:
  arrears journal 1")]
    Journal(journal::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Move(args) => relocate::run(&args),
            Self::SetAside(args) => set_aside::run(&args),
            Self::Purge(args) => purge::run(&args),
            Self::Apply(args) => apply::run(&args),
            Self::Restore(args) => restore::run(&args),
            Self::Undo(args) => undo::run(&args),
            Self::Journal(args) => journal::run(&args),
        }?;
        Ok(Outcome::Fine)
    }
}
