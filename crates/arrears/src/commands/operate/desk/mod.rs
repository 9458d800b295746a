//! The path that every operation takes: plan, show, confirm, watch, capture, check again, change, read back.

mod flags;
mod moving;
mod publishing;
mod reading;
mod taking;
mod watching;

use std::io::{self, IsTerminal};

use anyhow::{anyhow, bail, ensure};
use arrears_brokers::{Endpoint, Operator};
use arrears_core::ops::{Event, GroupFacts, Journal, Numbering, Operation, Plan, Scope};
use arrears_core::policy::Policy;
use arrears_view::ops::{self as view, JournalView};
pub use flags::{Execution, Watching};

use crate::output;
use crate::state::State;
use crate::stores::{capture, journal, offsets_csv, saved_plan};

/// The policy and the journal. Under `--execute` the journal is locked from here on.
pub struct Books<'a> {
    pub policy: Policy,
    pub journal: Journal,
    flags: &'a Execution,
    state: State,
    writer: Option<journal::Writer>,
}

impl<'a> Books<'a> {
    pub fn open(flags: &'a Execution) -> anyhow::Result<Self> {
        let (policy, state) = (flags.config.load()?.policy, flags.state.locate()?);
        if !flags.execute {
            return Ok(Self { policy, journal: journal::read(&state)?, flags, state, writer: None });
        }
        let (writer, journal) = journal::Writer::open(&state)?;
        journal.operations().last().into_iter().for_each(|last| capture::drop_unfinished(&state, last));
        Ok(Self { policy, journal, flags, state, writer: Some(writer) })
    }

    /// Puts an event on disk.
    fn record(&mut self, number: u64, event: Event) -> anyhow::Result<()> {
        let writer = self.writer.as_mut().ok_or_else(|| anyhow!("nothing is recorded without --execute"))?;
        self.journal.add(writer.append(number, event)?).map_err(|problem| anyhow!(problem))
    }

    /// Begins `plan`, or takes up the operation that had begun it.
    fn begin(&mut self, plan: Plan, resumed: Option<&Operation>) -> anyhow::Result<u64> {
        let (number, event) = match resumed {
            Some(operation) => (operation.number, Event::Resumed),
            None => (self.journal.next_number(), Event::Begun(Box::new(plan))),
        };
        self.record(number, event).map_err(|error| anyhow!("{error:#}. Nothing has changed"))?;
        Ok(number)
    }

    fn operation(&self, number: u64) -> anyhow::Result<Operation> {
        Ok(self.journal.get(number)?.clone())
    }
}

/// The books, and the cluster.
pub struct Desk<'a> {
    pub books: Books<'a>,
    pub operator: Box<dyn Operator>,
    /// The cluster's id.
    pub cluster: Option<String>,
    pub numbering: Numbering,
    /// Whether stdout is for the CSV of the targets.
    pub exports: bool,
    /// The stream in question, where a group belongs to one.
    stream: Option<String>,
    url: String,
    endpoint: Endpoint,
}

impl<'a> Desk<'a> {
    pub fn new(books: Books<'a>, url: &str) -> anyhow::Result<Self> {
        let endpoint = books.flags.connection.endpoint(url)?;
        let mut operator = arrears_brokers::operator(&endpoint)?;
        let (cluster, numbering, url) = (operator.cluster()?, operator.numbering(), endpoint.address.to_string());
        Ok(Self { books, operator, cluster, numbering, exports: false, stream: None, url, endpoint })
    }

    /// The topics that were typed, or else the one in the URL.
    pub fn scopes(&self, typed: &[String]) -> anyhow::Result<Vec<Scope>> {
        let typed = if typed.is_empty() { self.endpoint.address.topic.as_slice() } else { typed };
        typed.iter().map(|topic| self.numbering.scope(topic).map_err(anyhow::Error::msg)).collect()
    }

    pub fn require_cluster(&self, plan: &Plan) -> anyhow::Result<()> {
        Ok(plan.require_cluster(self.cluster.as_deref(), self.numbering)?)
    }

    /// The group as it is now. A purge has none.
    fn group(&mut self, name: &str) -> anyhow::Result<GroupFacts> {
        if name.is_empty() && !self.numbering.is_partitioned() {
            return Ok(GroupFacts { at: jiff::Timestamp::now().as_microsecond(), ..GroupFacts::default() });
        }
        self.operator.group(name, self.stream.as_deref())
    }

    /// Shows the plan, and says whether to go ahead with it. `verdict` is what the guards have said so far.
    fn propose(&self, plan: &Plan, verdict: anyhow::Result<()>) -> anyhow::Result<bool> {
        let (flags, text) = (self.books.flags, view::plan_text(plan));
        let goes_ahead = flags.execute && plan.changes_anything();
        let shown = match (flags.json, self.exports) {
            (true, _) if !goes_ahead => {
                output::json(&view::plan_json(plan, verdict.as_ref().err().map(ToString::to_string)))
            }
            (false, false) => output::text(&text),
            _ => {
                output::note(&text);
                Ok(())
            }
        };
        verdict?;
        // A closed pipe usually passes for success, which here would read as a job done.
        shown.map_err(|error| {
            if flags.execute || flags.save.is_some() { anyhow!("{error}. Nothing has changed") } else { error }
        })?;
        if let Some(path) = &flags.save {
            saved_plan::write(path, plan)?;
            output::note(&format!(
                "Saved. Run it with: arrears apply {} --execute",
                arrears_core::words::shell_word(&path.to_string_lossy())
            ));
        } else if !flags.execute && plan.changes_anything() {
            output::note("Nothing has changed. Add --execute to carry this out, or --save FILE to have it reviewed.");
        }
        if self.exports {
            output::text(&offsets_csv::write(plan)?).map_err(|error| anyhow!("{error}. Nothing has changed"))?;
        }
        if goes_ahead && !flags.yes {
            confirm()?;
        }
        Ok(goes_ahead)
    }

    /// Records why a run gave up, or reports how the operation ended.
    fn conclude(&mut self, number: u64, outcome: anyhow::Result<()>) -> anyhow::Result<()> {
        if let Err(error) = outcome {
            capture::drop_unfinished(&self.books.state, self.books.journal.get(number)?);
            // If even this cannot be written, the journal shows the operation as interrupted, which is true.
            let _ = self.books.record(number, Event::Failed(format!("{error:#}")));
            let stage = view::stage_text(self.books.journal.get(number)?);
            bail!("{error:#}\nOperation {number} is unfinished: {stage}. Run the same command again to finish it.");
        }
        let Books { journal, state, flags, .. } = &self.books;
        let locate = |operation: &_| capture::path(state, operation).display().to_string();
        let view =
            JournalView { journal, running: None, now: jiff::Timestamp::now().as_microsecond(), locate: &locate };
        let operation = journal.get(number)?;
        let shown = match (flags.json, view.outcome_text(operation)) {
            (true, _) => output::json(&view.operation_json(operation)),
            (false, Ok(text)) if !self.exports => output::text(&text),
            (false, text) => {
                output::note(&text.unwrap_or_default());
                Ok(())
            }
        };
        view.outcome_text(operation).map_err(anyhow::Error::msg)?;
        shown
    }
}

fn confirm() -> anyhow::Result<()> {
    ensure!(io::stdin().is_terminal(), "refused: there is no terminal to confirm on. In a script, add --yes");
    output::note("Type yes to carry this out:");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(answer.trim().eq_ignore_ascii_case("yes"), "not confirmed. Nothing has changed");
    Ok(())
}

/// A short stand-in for something too long to spell out in a request's wording.
pub fn digest(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(format!("{:08x}", crc_fast::crc32_iscsi(&serde_json::to_vec(value)?)))
}
