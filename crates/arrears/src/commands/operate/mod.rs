//! The commands that change a cluster, and those that keep account of them.

mod apply;
mod desk;
mod journal;
mod relocate;
mod restore;
mod set_aside;
mod undo;

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Move a group's position, after showing what that skips or repeats
    Move(relocate::Args),
    /// Capture the record that blocks a partition, and step past it
    SetAside(set_aside::Args),
    /// Run a plan that was saved with --save
    Apply(apply::Args),
    /// Publish captured records again
    Restore(restore::Args),
    /// Take positions back to where an operation found them
    Undo(undo::Args),
    /// Who did what, when and why, and what is set aside?
    Journal(journal::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Move(args) => relocate::run(&args),
            Self::SetAside(args) => set_aside::run(&args),
            Self::Apply(args) => apply::run(&args),
            Self::Restore(args) => restore::run(&args),
            Self::Undo(args) => undo::run(&args),
            Self::Journal(args) => journal::run(&args),
        }?;
        Ok(Outcome::Fine)
    }
}
