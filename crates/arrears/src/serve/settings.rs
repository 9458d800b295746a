//! The monitor's sections of the config. docs/serve.md describes them.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::bail;
use arrears_core::disorder::Tolerance;
use arrears_core::policy::Period;
use arrears_core::time::MINUTE;
use arrears_core::typed::percentage;
use arrears_scan::{TimeFormat, read_zone};
use bytesize::ByteSize;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, de};

use crate::commands::source::rate;
use crate::connection::period;
use crate::text_file;

pub const DEFAULT_READ_BUDGET: ByteSize = ByteSize::mib(512);

/// `[serve]`
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Serve {
    pub interval: Interval,
    pub compatible: bool,
    pub partition_metrics: bool,
    pub token_file: Option<PathBuf>,
    pub allowed_hosts: Vec<String>,
    pub open_after: Period,
    pub close_after: Period,
}

impl Default for Serve {
    fn default() -> Self {
        Self {
            interval: Interval(Duration::from_secs(15)),
            compatible: false,
            partition_metrics: true,
            token_file: None,
            allowed_hosts: Vec::new(),
            open_after: Period(MINUTE),
            close_after: Period(2 * MINUTE),
        }
    }
}

/// `[[cluster]]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    pub name: Option<String>,
    pub url: String,
    pub command_config: Option<PathBuf>,
    pub schema_registry: Option<String>,
    pub timeout: Option<Interval>,
    pub read_budget: Option<Size>,
    #[serde(default)]
    pub groups: Vec<String>,
    #[serde(default)]
    pub topics: Vec<String>,
    #[serde(default)]
    pub disorder: Vec<Disorder>,
}

/// `[[cluster.disorder]]`
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Disorder {
    pub topic: String,
    pub event_time: Option<String>,
    pub receipt_time: Option<String>,
    #[serde(default)]
    pub by: Vec<String>,
    #[serde(default)]
    pub time_format: Vec<Format>,
    pub tz: Option<Zone>,
    pub schema: Option<PathBuf>,
    pub schema_message: Option<String>,
    pub max_rate: Option<Rate>,
    pub baseline: Option<PathBuf>,
    save_every: Option<Interval>,
    keep: Option<NonZeroUsize>,
    tolerance: Option<Percentage>,
    floor: Option<Period>,
}

impl Disorder {
    pub fn new(topic: &str, event_time: Option<String>) -> Self {
        Self { topic: topic.to_owned(), event_time, ..Self::default() }
    }

    pub fn save_every(&self) -> Duration {
        self.save_every.map_or(Duration::from_secs(3600), |every| every.0)
    }

    /// A week of hours by default.
    pub fn keep(&self) -> usize {
        self.keep.map_or(168, NonZeroUsize::get)
    }

    pub fn tolerance(&self) -> Tolerance {
        Tolerance::new(self.tolerance.map(|tolerance| tolerance.0), self.floor.map(|floor| floor.0))
    }
}

/// `[[webhook]]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum Webhook {
    Url(String),
    UrlFile(PathBuf),
}

impl Webhook {
    /// `folder` is the config's own.
    pub fn url(self, folder: &Path) -> anyhow::Result<String> {
        match self {
            Self::Url(url) => Ok(url),
            // The error for a missing file would quote it.
            Self::UrlFile(path) if path.to_string_lossy().contains("://") => {
                bail!("a webhook's url_file names a file that holds the URL. Give the URL itself as url")
            }
            Self::UrlFile(path) => text_file::read(&folder.join(path)),
        }
    }
}

/// A value that is spelled as its flag's is. It is read with the file, so that an error names the line.
macro_rules! spelled {
    ($name:ident($value:ty), $read:expr $(, $also:ident)?) => {
        #[derive(Clone $(, $also)?)]
        pub struct $name(pub $value);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $read(&String::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
            }
        }
    };
}

spelled!(Interval(Duration), period, Copy);
spelled!(Size(ByteSize), str::parse::<ByteSize>, Copy);
spelled!(Rate(NonZeroU64), rate, Copy);
spelled!(Percentage(f64), percentage, Copy);
spelled!(Zone(TimeZone), read_zone);
spelled!(Format(TimeFormat), str::parse::<TimeFormat>);
