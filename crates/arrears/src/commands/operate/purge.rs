//! `arrears purge`

use std::num::NonZeroU64;

use anyhow::{Context, ensure};
use arrears_core::ops::{self, Kind, Numbering, Request};

use super::desk::{Books, Desk, Execution};

#[derive(clap::Args)]
pub struct Args {
    /// rabbitmq://HOST:PORT, nats://HOST:PORT or redis://HOST:PORT
    broker: String,

    /// The queue or stream, by its whole name
    #[arg(long, short, visible_aliases = ["queue", "stream"])]
    topic: Option<String>,

    /// Only so many records, from the head of a RabbitMQ queue
    #[arg(long, value_name = "RECORDS")]
    count: Option<NonZeroU64>,

    /// Discard without capturing
    #[arg(long, requires = "reason")]
    no_capture: bool,

    #[command(flatten)]
    execution: Execution,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let mut desk = Desk::new(Books::open(&args.execution)?, &args.broker)?;
    desk.numbering.require_possible(&Kind::Purge)?;
    ensure!(
        args.count.is_none() || desk.numbering == Numbering::Turns,
        "--count is for a queue. On a stream, `arrears move` skips part of a backlog, and `arrears set-aside` one record"
    );
    let topic = desk.scopes(args.topic.as_slice())?.pop().context("say which queue or stream, with --topic")?.topic;
    let count = args.count.map(|count| format!(" --count {count}")).unwrap_or_default();
    let request = args.execution.request(Kind::Purge, "", format!("purge --topic {topic}{count}"));
    let to = args.count.and_then(|count| count.get().try_into().ok()).unwrap_or(i64::MAX);
    desk.change(
        Request { no_capture: args.no_capture, ..request },
        None,
        |_| [topic.clone()].into(),
        |desk, scene, request| {
            let step = ops::step_removing(scene, &Kind::Purge, scene.numbering.place(&topic, 0), to)?;
            desk.plan(scene, request, vec![step])
        },
    )
}
