//! The commands that describe the others: shell completions and man pages.

use std::path::PathBuf;

use anyhow::Context;
use clap_complete::Shell;

use super::{Cli, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a script that completes commands and flags in your shell
    #[command(after_help = "Example:
  arrears completions bash \\
    > ~/.local/share/bash-completion/completions/arrears")]
    Completions { shell: Shell },
    /// Write a man page for each command
    #[command(after_help = "Example:
  arrears man ~/.local/share/man/man1")]
    Man {
        /// Where to put the pages
        folder: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let mut cli = <Cli as clap::CommandFactory>::command();
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut cli, "arrears", &mut script);
                output::text(&String::from_utf8(script)?)?;
            }
            Self::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(cli, &folder))
                .with_context(|| format!("cannot write to {}", folder.display()))?,
        }
        Ok(Outcome::Fine)
    }
}
