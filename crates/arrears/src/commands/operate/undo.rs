//! `arrears undo`

use arrears_core::ops::{self, Kind, Request};

use super::desk::{Books, Desk, Execution, Watching};

#[derive(clap::Args)]
pub struct Args {
    /// The operation's number in the journal [default: the last that changed anything]
    operation: Option<u64>,

    /// The cluster's URL, if it has changed since
    #[arg(long, value_name = "URL")]
    broker: Option<String>,

    /// Where the reverse skips records, do not capture them
    #[arg(long, requires = "reason")]
    no_capture: bool,

    #[command(flatten)]
    watching: Watching,

    #[command(flatten)]
    execution: Execution,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let books = Books::open(&args.execution)?;
    let operation = books.journal.to_undo(args.operation)?.clone();
    let (number, done) = (operation.number, &operation.plan);
    let restore =
        books.journal.returned_by(&operation).filter(|later| later.plan.delivery.is_some()).map(|later| later.number);
    let mut desk = Desk::new(books, args.broker.as_ref().unwrap_or(&done.broker))?;
    desk.require_cluster(done)?;

    let request = args.execution.request(Kind::Undo(number), &done.request.group, format!("undo {number}"));
    let topics = |_: &_| done.topics().into_iter().map(str::to_owned).collect();
    desk.change(
        Request { no_capture: args.no_capture, ..request },
        Some(&args.watching),
        topics,
        |desk, scene, request| {
            let (steps, notes) = ops::reverse(&operation, scene)?;
            let mut plan = desk.plan(scene, request, steps)?;
            let restored = restore.map(|restore| {
                format!("Operation {restore} has restored these records, so they may be handled twice.")
            });
            plan.notes.splice(..0, notes.into_iter().chain(restored));
            Ok(plan)
        },
    )
}
