//! The commands about a source's disorder.

mod disorder;
mod input;
mod merge;

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    Disorder(Box<disorder::Args>),
    Merge(merge::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Disorder(args) => args.run(),
            Self::Merge(args) => args.run(),
        }
    }
}
