//! `arrears journal`

use std::fmt::Write;

use arrears_core::ops::Operation;
use arrears_view::ops::{JournalView, record_json};

use crate::output;
use crate::state::{State, StateFlag};
use crate::stores::{capture, journal};

#[derive(clap::Args)]
pub struct Args {
    /// Show this operation in full
    operation: Option<u64>,

    /// Print the records that it captured, one line of JSON each
    #[arg(long, requires = "operation")]
    records: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    state: StateFlag,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let state = args.state.locate()?;
    let (running, journal) = (journal::running(&state), journal::read(&state)?);
    let locate = |operation: &_| capture::path(&state, operation).display().to_string();
    let view =
        JournalView { journal: &journal, running, now: jiff::Timestamp::now().as_microsecond(), locate: &locate };
    match args.operation {
        Some(_) if args.records => print_records(&state, journal.to_restore(args.operation)?),
        Some(number) if args.json => output::json(&view.operation_json(journal.get(number)?)),
        Some(number) => output::text(&view.operation_text(journal.get(number)?)),
        None if args.json => output::json(&view.json()),
        None => output::text(&view.text()),
    }
}

fn print_records(state: &State, operation: &Operation) -> anyhow::Result<()> {
    let printed = capture::read(state, operation, |place, batch| {
        let mut lines = String::new();
        for message in batch.messages {
            writeln!(lines, "{}", record_json(operation.plan.numbering, place, message, batch.headers))?;
        }
        output::text(&lines)
    });
    printed.map(drop)
}
