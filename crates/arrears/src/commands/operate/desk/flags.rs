//! The flags that all operations share.

use std::path::PathBuf;

use arrears_core::ops::{Kind, Request};
use arrears_core::time::{self, Micros};

use crate::config::ConfigFlag;
use crate::connection::Connection;
use crate::state::StateFlag;

#[derive(clap::Args)]
pub struct Execution {
    /// Carry the plan out, after asking; without this, nothing changes
    #[arg(long)]
    pub execute: bool,

    /// Do not ask. It waives no guard and no capture
    #[arg(long, short)]
    pub yes: bool,

    /// Why, for the journal
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,

    /// Save the plan, to be reviewed and then run with `arrears apply`
    #[arg(long, value_name = "FILE", conflicts_with = "execute")]
    pub save: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub config: ConfigFlag,

    #[command(flatten)]
    pub state: StateFlag,

    #[command(flatten)]
    pub connection: Connection,
}

impl Execution {
    /// A request that waives nothing.
    pub fn request(&self, kind: Kind, group: &str, wording: String) -> Request {
        let (group, reason) = (group.to_owned(), self.reason.clone());
        Request { kind, group, wording, reason, no_capture: false, to_topic: None, again: false }
    }
}

#[derive(clap::Args)]
pub struct Watching {
    /// Wait until the group has no members and its position stands still, for at most this long
    #[arg(long, value_name = "DURATION", num_args = 0..=1, default_missing_value = "1h", value_parser = time::duration)]
    pub wait_for_stop: Option<Micros>,

    /// Watch the position for at least this long before moving it; give more than the reader's time between commits
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = time::duration)]
    pub watch: Micros,
}
