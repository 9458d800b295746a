//! The flags that say what to read, and the reading, with progress.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use arrears_core::time::Micros;
use arrears_core::words::shell_word;
use arrears_scan::{Progress, Request, Source, TimeFormat};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::tz::TimeZone;

use super::topic::TopicArgs;
use crate::output;

/// A run that ends sooner than this shows no progress.
const QUIET_START: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Files, folders, globs, s3://BUCKET/KEY or - for stdin (CSV, TSV, JSON, Parquet or Avro), or kafka://HOST:PORT/TOPIC
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,

    /// When each thing happened, as its producer stamped it: a field's name or a dotted path [default on a topic: the record's timestamp]
    #[arg(long, value_name = "FIELD")]
    event_time: Option<String>,

    /// When the accepting system wrote each record down
    #[arg(long, value_name = "FIELD")]
    receipt_time: Option<String>,

    /// The partition, each of which has a front of its own
    #[arg(long, value_name = "FIELD")]
    partition: Option<String>,

    /// Break the figures down by a field, such as producer version or network (repeatable)
    #[arg(long, value_name = "FIELD")]
    by: Vec<String>,

    /// What gives arrival order [default: receipt with --receipt-time, else file]
    #[arg(long, value_name = "file|receipt|FIELD")]
    order: Option<String>,

    /// s, ms, us, ns, excel or a strftime pattern; give it twice if event and receipt time differ
    #[arg(long, value_name = "FORMAT")]
    time_format: Vec<TimeFormat>,

    /// The zone of times that name none, and of the hour and weekday breakdowns
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = arrears_scan::read_zone, allow_hyphen_values = true)]
    tz: TimeZone,

    /// Take only records that arrived at or after this time, or this long ago
    #[arg(long, value_name = "TIME")]
    since: Option<String>,

    /// Take only records that arrived before this time, or this long ago
    #[arg(long, value_name = "TIME")]
    until: Option<String>,

    /// Threads to use; results do not depend on it [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    #[command(flatten)]
    topic: TopicArgs,
}

impl SourceArgs {
    /// Finds the files or the topic and settles the fields, saying on stderr what was guessed.
    pub fn open(&self) -> anyhow::Result<Source> {
        let request = Request {
            sources: self.sources.clone(),
            event_time: self.event_time.clone(),
            receipt_time: self.receipt_time.clone(),
            partition: self.partition.clone(),
            by: self.by.clone(),
            order: self.order.clone(),
            time_formats: self.time_format.clone(),
            zone: self.tz.clone(),
            since: self.bound("--since", self.since.as_deref())?,
            until: self.bound("--until", self.until.as_deref())?,
            threads: self.threads,
            command: typed_command(),
            ..Request::default()
        };
        let source = self.topic.open(request)?;
        source.notes.iter().for_each(|note| output::note(note));
        Ok(source)
    }

    fn bound(&self, flag: &str, typed: Option<&str>) -> arrears_scan::Result<Option<Micros>> {
        typed.map(|typed| arrears_scan::read_bound(flag, typed, &self.tz)).transpose()
    }
}

/// Shows the progress of a long run if stderr is a terminal, until it is dropped.
pub fn progress() -> impl Fn(Progress) + Sync {
    let (started, bar) = (Instant::now(), OnceLock::new());
    move |progress| {
        if started.elapsed() > QUIET_START {
            show(bar.get_or_init(|| ProgressBar::no_length().with_finish(ProgressFinish::AndClear)), progress);
        }
    }
}

fn show(bar: &ProgressBar, progress: Progress) {
    let (stage, done, total, template) = match progress {
        Progress::Reading(bytes, size @ Some(_)) => {
            ("reading", bytes, size, "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")
        }
        Progress::Reading(bytes, None) => ("reading", bytes, None, "{msg} {bytes} at {bytes_per_sec}"),
        Progress::Fetching(done, total) => {
            ("fetching", done, Some(total), "{msg} {wide_bar} {human_pos} of {human_len} offsets, {eta} left")
        }
        Progress::Sorting(done, total) => {
            ("sorting", done, Some(total), "{msg} {wide_bar} {human_pos} of {human_len} records")
        }
    };
    if bar.message() != stage {
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.update(|state| total.into_iter().for_each(|total| state.set_len(total)));
        bar.set_message(stage);
    }
    bar.set_position(done);
}

fn typed_command() -> String {
    let words = std::env::args_os().skip(1).map(|word| shell_word(&word.to_string_lossy()));
    ["arrears".to_owned()].into_iter().chain(words).collect::<Vec<_>>().join(" ")
}
