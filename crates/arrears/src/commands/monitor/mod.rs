//! The commands that run the monitor.

mod demo;
mod serve;

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Watch continuously: Prometheus metrics, a dashboard, alerts and history
    Serve(Box<serve::Args>),
    /// See all of it on a built-in simulation, with no broker
    #[command(after_help = "Example:
  arrears demo --serve")]
    Demo(demo::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Serve(args) => args.run(),
            Self::Demo(args) => args.run(),
        }
        .map(|()| Outcome::Fine)
    }
}
