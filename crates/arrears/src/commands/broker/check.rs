//! `arrears check`

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, bail};
use arrears_core::lag::Diagnosis;
use arrears_core::ops::Audit;
use arrears_view::ops::{audit_json, audit_text, starter_policy};

use super::target::{self, Target};
use crate::commands::Outcome;
use crate::config::ConfigFlag;
use crate::output;
use crate::serve::store::Store;
use crate::state::StateFlag;
use crate::stores::journal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,

    /// Write a starter policy for the topics found to this file, which must not exist
    #[arg(long, value_name = "FILE")]
    write_policy: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    config: ConfigFlag,

    #[command(flatten)]
    state: StateFlag,
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    let (policy, state) = (args.config.load()?.policy, args.state.locate()?);
    let (journal, endpoint) = (journal::read(&state)?, args.target.connection.endpoint(&args.target.broker)?);
    let mut poller = args.target.poller()?.with_lifetimes();
    let mut history = Store::recall(&args.state, &args.target.broker, poller.selection()).unwrap_or_default();
    history.miss();
    let snapshot = poller.poll().await?;
    history.record(&snapshot);
    let diagnosis = Diagnosis::new(&history, &snapshot, &policy);

    let mut audit = Audit::new(&diagnosis, &policy);
    let readers = audit.readers();
    let inspect = move || {
        let mut operator = arrears_brokers::operator(&endpoint)?;
        anyhow::Ok((operator.cluster()?, operator.hazards(&readers)))
    };
    let (cluster, hazards) = tokio::task::spawn_blocking(inspect).await??;
    audit.add_hazards(hazards.map_err(|error| format!("{error:#}")), &policy);
    let selection = poller.selection();
    if selection.groups.is_empty() && selection.topics.is_empty() && snapshot.blind_spots.is_empty() {
        audit.unused_rules = policy.unmatched(audit.streams.keys().map(String::as_str));
    }
    audit.add_set_aside(&journal, cluster.as_deref(), &diagnosis, |group, topic| {
        selection.has_group(group) && selection.has_topic(topic)
    });
    if audit.flaws.is_empty() || !snapshot.groups.is_empty() {
        target::require_matches(&poller, &snapshot)?;
    }
    if let Some(path) = &args.write_policy {
        File::create_new(path)
            .and_then(|mut file| file.write_all(starter_policy(&audit).as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::note(&format!("Wrote a starter policy to {}. Fill it in, and give it as --config.", path.display()));
    }
    output::even_if_unread(if args.json {
        output::json(&audit_json(&audit))
    } else {
        output::text(&audit_text(&audit))
    })?;
    match audit.flaws.keys().map(|flaw| flaw.is_unknown).min() {
        None => Ok(Outcome::Fine),
        Some(false) => Ok(Outcome::Found),
        Some(true) => bail!("cannot rule out a failure: some checks could not be made"),
    }
}
