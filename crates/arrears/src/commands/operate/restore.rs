//! `arrears restore`

use arrears_core::ops::{Kind, Request};

use super::desk::{Books, Desk, Execution};

#[derive(clap::Args)]
pub struct Args {
    /// The number in the journal of the operation that captured them [default: the last that captured any]
    operation: Option<u64>,

    /// Publish to this topic, queue or stream, which must exist, so that the groups that read the original do not receive them
    #[arg(long, value_name = "TOPIC")]
    to_topic: Option<String>,

    /// Publish them although they have been brought back before
    #[arg(long)]
    again: bool,

    /// The cluster's URL, if it has changed since
    #[arg(long, value_name = "URL")]
    broker: Option<String>,

    #[command(flatten)]
    execution: Execution,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let books = Books::open(&args.execution)?;
    let source = books.journal.to_restore(args.operation)?.clone();
    let mut desk = Desk::new(books, args.broker.as_ref().unwrap_or(&source.plan.broker))?;
    let wording = format!("restore {}", source.number);
    let request = args.execution.request(Kind::Restore(source.number), &source.plan.request.group, wording);
    desk.restore(&source, Request { to_topic: args.to_topic.clone(), again: args.again, ..request }, None)
}
