//! `arrears serve`

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arrears_brokers::{Endpoint, Options, Poller, Scheme, Selection};
use arrears_core::monitor::Patience;
use arrears_core::time::Micros;
use arrears_core::words::excerpt;
use arrears_scan::Request;
use arrears_view::dashboard::Site;
use bytesize::ByteSize;
use jiff::tz::TimeZone;

use crate::commands::Commands;
use crate::config::ConfigFlag;
use crate::connection::{self, Connection};
use crate::output;
use crate::serve::cluster::{Recorder, Series, Setup};
use crate::serve::feed::BrokerFeed;
use crate::serve::settings::{self, DEFAULT_READ_BUDGET, Disorder, Size};
use crate::serve::store::{ClusterKey, Store};
use crate::serve::topic::{Intervals, Measurer, Topic};
use crate::serve::webhook::Webhooks;
use crate::serve::{Guard, Job, ListenFlags, Monitor, Profiles, Shared, now, repeat};
use crate::state::{State, StateFlag};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arrears serve kafka://localhost:9092 --disorder clicks --event-time ts
  arrears serve --config arrears.toml --listen 0.0.0.0:9738 \\
    --token-file token")]
pub struct Args {
    /// One cluster, such as kafka://HOST:PORT [default: each [[cluster]] of the config]
    // Kept as text, since clap would quote a URL that it refuses, password and all.
    broker: Option<String>,

    /// Only this group; repeatable, and * and ? are wildcards
    #[arg(long = "group", short, value_name = "GROUP", requires = "broker")]
    groups: Vec<String>,

    /// Only this topic; repeatable, and * and ? are wildcards
    #[arg(long = "topic", short, value_name = "TOPIC", requires = "broker")]
    topics: Vec<String>,

    /// Also measure this topic's disorder, which reads all that is written to it (repeatable)
    #[arg(long, value_name = "TOPIC", requires = "broker")]
    disorder: Vec<String>,

    /// The field of those topics that holds event time [default: the record's timestamp]
    #[arg(long, value_name = "FIELD", requires = "disorder")]
    event_time: Option<String>,

    /// The most record data to read in one poll; 0 gives counts without ages [default: 512MiB]
    #[arg(long, value_name = "SIZE", requires = "broker")]
    read_budget: Option<ByteSize>,

    /// The time between polls [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = connection::period)]
    interval: Option<Duration>,

    /// Also serve the lag and offset series of kafka_exporter and kafka-lag-exporter
    #[arg(long)]
    compatible: bool,

    /// Post each incident to this URL, such as Slack's
    #[arg(long, value_name = "URL", env = "ARREARS_WEBHOOK", hide_env_values = true)]
    webhook: Option<String>,

    /// Also print each incident as a line of JSON, as a webhook gets it
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    listen: ListenFlags,

    #[command(flatten)]
    config: ConfigFlag,

    #[command(flatten)]
    state: StateFlag,

    #[command(flatten)]
    connection: Connection,
}

/// A monitor as it is put together.
struct Assembly {
    monitor: Monitor,
    jobs: Vec<Job>,
    state: State,
    /// What the config's paths are relative to.
    folder: PathBuf,
    series: Series,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load()?;
        let folder = self.config.path().as_deref().and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
        let clusters = self.clusters(config.cluster, &folder)?;
        let urls = config.webhook.into_iter().map(|webhook| webhook.url(&folder)).chain(self.webhook.map(Ok));
        let urls: Vec<_> = urls.collect::<Result<_, _>>()?;
        let (settings, listener) = (config.serve, self.listen.bind()?);
        let token_file = self.listen.token_file.or(settings.token_file.map(|path| folder.join(path)));
        let guard = Guard::new(&listener, &settings.allowed_hosts, token_file.as_deref())?;

        let state = self.state.locate()?;
        let store = Arc::new(Store::open(&state)?);
        let (mut webhooks, mut jobs) = Webhooks::new(&urls, &store)?;
        jobs.extend(self.json.then(|| webhooks.also_print()));
        let patience = Patience { open_after: settings.open_after.0, close_after: settings.close_after.0 };
        let interval = self.interval.unwrap_or(settings.interval.0);
        let shared = Arc::new(Shared { policy: config.policy, store, webhooks, patience, interval });
        let series = Series {
            partitions: settings.partition_metrics,
            compatible: self.compatible || settings.compatible,
            is_one_of_several: clusters.len() > 1,
        };
        let monitor = Monitor { shared, site: Site { is_simulated: false }, clusters: Vec::new(), topics: Vec::new() };
        let mut assembly = Assembly { monitor, jobs, state, folder, series };
        clusters.into_iter().try_for_each(|(cluster, endpoint)| assembly.add_cluster(cluster, &endpoint))?;
        assembly.monitor.serve(listener, guard, assembly.jobs)
    }

    /// The one on the command line, or else those of the config.
    fn clusters(
        &self,
        configured: Vec<settings::Cluster>,
        folder: &Path,
    ) -> anyhow::Result<Vec<(settings::Cluster, Endpoint)>> {
        if let Some(url) = &self.broker {
            let cluster = settings::Cluster {
                name: None,
                url: url.clone(),
                command_config: self.connection.command_config.clone(),
                schema_registry: None,
                timeout: None,
                read_budget: self.read_budget.map(Size),
                groups: self.groups.clone(),
                topics: self.topics.clone(),
                disorder: self.disorder.iter().map(|topic| Disorder::new(topic, self.event_time.clone())).collect(),
            };
            return Ok(vec![(cluster, self.connection.endpoint(url)?)]);
        }
        ensure!(!configured.is_empty(), "give a broker such as kafka://HOST:PORT, or a --config with a [[cluster]]");
        if self.connection.command_config.is_some() {
            output::note("--command-config is not used: each [[cluster]] has a command_config of its own");
        }
        let connect = |(mut cluster, number): (settings::Cluster, u32)| {
            cluster.command_config = cluster.command_config.map(|path| folder.join(path));
            let options = Options {
                command_config: cluster.command_config.clone(),
                reads_environment: false,
                schema_registry: cluster.schema_registry.clone(),
                timeout: cluster.timeout.map_or(Options::default().timeout, |timeout| timeout.0),
            };
            let endpoint =
                Endpoint::new(&cluster.url, &options).with_context(|| format!("[[cluster]] number {number}"))?;
            Ok((cluster, endpoint))
        };
        configured.into_iter().zip(1..).map(connect).collect()
    }
}

impl Assembly {
    fn add_cluster(&mut self, cluster: settings::Cluster, endpoint: &Endpoint) -> anyhow::Result<()> {
        let (shared, address) = (self.monitor.shared.clone(), &endpoint.address);
        let sites = address.sites();
        let name = cluster.name.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or(&sites[0]);
        let is_new = self.monitor.clusters.iter().all(|other| other.setup.name != name);
        ensure!(is_new, "two clusters are called '{}': give each its own name", excerpt(name));
        let selection = Selection {
            groups: cluster.groups.iter().map(|group| group.as_str().into()).collect(),
            topics: cluster.topics.iter().chain(&address.topic).map(|topic| topic.as_str().into()).collect(),
        };
        let resumed = shared.store.resume(name, &sites, &selection)?;
        let commands = Commands::of(&cluster.url, &cluster.topics, cluster.command_config.as_deref())?;
        let series = Series { compatible: self.series.compatible && address.scheme == Scheme::Kafka, ..self.series };
        let setup = Setup { name: name.to_owned(), commands, series, timeout: endpoint.timeout };
        let read_budget = cluster.read_budget.map_or(DEFAULT_READ_BUDGET, |size| size.0).as_u64();
        let mut poller = Poller::new(endpoint, selection, read_budget).with_lifetimes().expecting(&resumed.history);
        let (key, mut recorder) = (resumed.key.clone(), Recorder::new(&shared, resumed, setup));
        self.monitor.clusters.push(recorder.cluster.clone());
        self.jobs.push(Box::new(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            repeat(shared.interval, || recorder.poll(|| runtime.block_on(poller.poll())))
        }));
        let mut topics = HashSet::new();
        for disorder in &cluster.disorder {
            ensure!(
                topics.insert(&disorder.topic),
                "the disorder of '{}' is asked for twice",
                excerpt(&disorder.topic)
            );
            self.add_topic((key.clone(), name), endpoint, disorder)?;
        }
        Ok(())
    }

    fn add_topic(
        &mut self,
        (key, cluster): (ClusterKey, &str),
        endpoint: &Endpoint,
        disorder: &Disorder,
    ) -> anyhow::Result<()> {
        let (shared, topic) = (self.monitor.shared.clone(), &disorder.topic);
        ensure!(endpoint.address.scheme == Scheme::Kafka, "disorder can be measured live only on Kafka");
        let request = Request {
            event_time: disorder.event_time.clone(),
            receipt_time: disorder.receipt_time.clone(),
            by: disorder.by.clone(),
            time_formats: disorder.time_format.iter().map(|format| format.0.clone()).collect(),
            zone: disorder.tz.clone().map_or(TimeZone::UTC, |zone| zone.0),
            schema: disorder.schema.as_ref().map(|path| self.folder.join(path)),
            schema_message: disorder.schema_message.clone(),
            ..Request::default()
        };
        let baseline = disorder.baseline.as_ref().map(|path| self.folder.join(path));
        let intervals = Intervals {
            length: disorder.save_every().as_micros() as Micros,
            tolerance: disorder.tolerance(),
            profiles: Some(Profiles::new(&self.state, (cluster, topic), baseline, disorder.keep())),
        };
        let feed = BrokerFeed::new(endpoint, topic, request, disorder.max_rate.map(|rate| rate.0));
        let mut measurer = Measurer::new(&shared, key, Topic::new(cluster, topic), Box::new(feed), intervals)?;
        self.monitor.topics.push(measurer.topic.clone());
        self.jobs.push(Box::new(move || repeat(shared.interval, || measurer.step(now()))));
        Ok(())
    }
}
