//! The commands about a source's disorder.

mod compare;
mod disorder;
mod input;
mod merge;
mod result;
mod topic;
mod wait;

pub use topic::rate;

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    Disorder(Box<disorder::Args>),
    Wait(Box<wait::Args>),
    Compare(compare::Args),
    Merge(merge::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Disorder(args) => args.run(),
            Self::Wait(args) => args.run(),
            Self::Compare(args) => args.run(),
            Self::Merge(args) => args.run(),
        }
    }
}
