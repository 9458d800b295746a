//! `arrears demo`

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use arrears_brokers::Selection;
use arrears_core::lag::{GroupDiagnosis, Step};
use arrears_core::monitor::Patience;
use arrears_core::policy::Policy;
use arrears_core::sim::{SHOWCASE_LENGTH, Simulator, showcase};
use arrears_core::time::{MINUTE, Micros, SECOND};
use arrears_view::dashboard::Site;
use arrears_view::disorder;
use arrears_view::lag::Detail;
use arrears_view::lag::diagnosis::{self, DiagnosisJson};
use serde_json::json;

use crate::commands::Commands;
use crate::output;
use crate::serve::cluster::{Cluster, Recorder, Series, Setup};
use crate::serve::settings::Disorder;
use crate::serve::simulation::Fleet;
use crate::serve::store::Store;
use crate::serve::topic::{Intervals, Measurer, Topic};
use crate::serve::webhook::Webhooks;
use crate::serve::{Guard, Job, ListenFlags, Monitor, Shared, now, repeat};

const SEED: u64 = 1;
const CLUSTER: &str = "simulation";
const URL: &str = "kafka://simulation.invalid:9092";
const INTERVAL: Micros = 5 * SECOND;
const PROFILE_LENGTH: Micros = 10 * MINUTE;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("serving").args(["listen", "token_file"]).multiple(true).requires("serve"))]
pub struct Args {
    /// Keep the simulation running, and serve its dashboard and metrics
    #[arg(long)]
    serve: bool,

    /// Print JSON
    #[arg(long, conflicts_with = "serve")]
    json: bool,

    #[command(flatten)]
    listen: ListenFlags,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let listener = self.serve.then(|| self.listen.bind()).transpose()?;
        let (monitor, jobs) = simulate()?;
        let Some(listener) = listener else { return self.show(&monitor.clusters[0], &monitor.topics[0]) };
        let guard = Guard::new(&listener, &[], self.listen.token_file.as_deref())?;
        monitor.serve(listener, guard, jobs)
    }

    fn show(&self, cluster: &Cluster, topic: &Topic) -> anyhow::Result<()> {
        let (look, live) = (cluster.look(), topic.live());
        let diagnosis = look.view().diagnosis;
        let profile = live.latest.as_ref().context("the simulation made no records")?;
        let spell = |group: &GroupDiagnosis<'_>, step: Step<'_>| cluster.setup.commands.spell(group, step);
        if self.json {
            let (disorder, diagnosis) = (disorder::json::Report::from(profile), DiagnosisJson::new(&diagnosis, &spell));
            return output::json(&json!({"simulated": true, "disorder": disorder, "diagnosis": diagnosis}));
        }
        output::text(&format!(
            "This is a simulation: no broker or file is read.\n\n\
             LATENESS: how far out of order do records arrive? (arrears disorder)\n\n{}\n\
             BACKLOG: why is each group behind? (arrears diagnose)\n\n{}\n\
             That was a simulation. `arrears demo --serve` shows it as a dashboard.\n",
            disorder::text::report(profile, 3),
            diagnosis::text(&diagnosis, Detail::Groups, &spell),
        ))
    }
}

/// A monitor that has watched the simulation up to now, and the jobs that carry it on. It writes no file.
fn simulate() -> anyhow::Result<(Monitor, Vec<Job>)> {
    let store = Arc::new(Store::in_memory());
    let mut resumed = store.resume(CLUSTER, &[], &Selection::default())?;
    let (webhooks, interval) = (Webhooks::new(&[], &store)?.0, Duration::from_micros(INTERVAL.unsigned_abs()));
    let patience = Patience { open_after: MINUTE, close_after: MINUTE };
    let shared = Arc::new(Shared { policy: Policy::default(), store, webhooks, patience, interval });
    let (started, began_at) = (Instant::now(), now() - SHOWCASE_LENGTH);

    let (mut simulator, key) = (Simulator::new(SEED, began_at, showcase()), resumed.key.clone());
    (0..SHOWCASE_LENGTH / INTERVAL).for_each(|poll| resumed.history.record(&simulator.poll(poll * INTERVAL)));
    let series = Series { partitions: true, compatible: true, is_one_of_several: false };
    let setup = Setup { name: CLUSTER.to_owned(), commands: Commands::of(URL, &[], None)?, series, timeout: interval };
    let mut recorder = Recorder::new(&shared, resumed, setup);
    recorder.poll(|| Ok(simulator.poll(SHOWCASE_LENGTH)));

    let fleet = Box::new(Fleet::new(SEED, began_at, began_at + PROFILE_LENGTH));
    let intervals = Intervals { length: PROFILE_LENGTH, tolerance: Disorder::default().tolerance(), profiles: None };
    let mut measurer = Measurer::new(&shared, key, Topic::new(CLUSTER, "readings"), fleet, intervals)?;
    (0..=SHOWCASE_LENGTH / PROFILE_LENGTH).for_each(|profile| measurer.measure(began_at + profile * PROFILE_LENGTH));

    let (clusters, topics) = (vec![recorder.cluster.clone()], vec![measurer.topic.clone()]);
    let elapsed = move || SHOWCASE_LENGTH + started.elapsed().as_micros() as Micros;
    let jobs: Vec<Job> = vec![
        Box::new(move || repeat(interval, || recorder.poll(|| Ok(simulator.poll(elapsed()))))),
        Box::new(move || repeat(interval, || measurer.step(began_at + elapsed()))),
    ];
    Ok((Monitor { shared, site: Site { is_simulated: true }, clusters, topics }, jobs))
}
