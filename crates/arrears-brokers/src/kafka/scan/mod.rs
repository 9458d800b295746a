//! Reads a stretch of every partition of a topic: committed records only, and as no member of any group.

mod pump;
mod raw;
mod span;

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use arrears_core::lag::{Cause, Unknown};
use arrears_core::message::{RawBatches, Topic};
use arrears_core::time::Micros;
use arrears_core::words::{counted, excerpt};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Mutex, mpsc};

use super::client::Cluster;
use pump::{OVERTAKEN, Pump, Site};

/// Which records to read, and how fast.
#[derive(Debug, Clone, Copy, Default)]
pub struct ScanOptions {
    /// Start each partition where it reached this time.
    pub since: Option<Micros>,
    /// End each partition where it reached this time.
    pub until: Option<Micros>,
    /// The most bytes to fetch in a second, from all brokers together.
    pub max_rate: Option<NonZeroU64>,
}

/// A topic, with the offsets to read fixed when it was opened. Use it outside any async runtime.
#[derive(Clone)]
pub struct TopicScan {
    link: Arc<Link>,
    name: String,
    stretches: Vec<Range<i64>>,
    max_rate: Option<NonZeroU64>,
    /// What to do if retention overtakes the reading.
    remedy: &'static str,
    /// What the user should know about the stretches.
    pub notes: Vec<String>,
}

struct Link {
    site: Mutex<Site>,
    runtime: Option<Runtime>,
}

impl Link {
    fn run<T>(&self, work: impl AsyncFnOnce(&mut Site) -> T) -> T {
        let runtime = self.runtime.as_ref().expect("only dropping takes the runtime");
        runtime.block_on(async { work(&mut *self.site.lock().await).await })
    }
}

impl Drop for Link {
    /// A name lookup that has timed out cannot be cancelled, and must not hold up the exit.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl TopicScan {
    /// Finds the stretch of each partition.
    pub fn open(cluster: Cluster, topic: &str, options: ScanOptions) -> Result<Self, String> {
        let Self { link, name, .. } = Self::of(cluster, topic, Vec::new())?;
        let found = link
            .run(async |site| span::find(site, options).await)
            .map_err(|unknown| format!("{name}: {}", unknown.reason))?;
        let (stretches, withheld): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        Ok(Self {
            notes: notes(&stretches, withheld.iter().sum()),
            link,
            name,
            stretches,
            max_rate: options.max_rate,
            remedy: ". Give a later --since, or a higher --max-rate",
        })
    }

    /// Exactly these stretches, by partition. Nothing connects yet.
    pub fn of(cluster: Cluster, topic: &str, stretches: Vec<Range<i64>>) -> Result<Self, String> {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
        let link = Arc::new(Link { site: Mutex::new(Site::new(cluster, topic)), runtime: Some(runtime) });
        Ok(Self {
            link,
            name: format!("topic `{}`", excerpt(topic)),
            stretches,
            max_rate: None,
            remedy: "",
            notes: Vec::new(),
        })
    }

    /// The empty stretches that follow these.
    pub fn at_its_end(&self) -> Self {
        Self { stretches: self.stretches.iter().map(|stretch| stretch.end..stretch.end).collect(), ..self.clone() }
    }

    /// These stretches, carried on to where each partition now ends. A new partition is taken from its start, and so is
    /// a topic that was deleted and made again.
    pub fn extended(&self) -> Result<Self, String> {
        let (found, is_same_topic) = self.link.run(async |site| {
            let known = site.id.take();
            let found = span::find(site, ScanOptions::default()).await;
            site.id = if found.is_ok() { site.id } else { known };
            (found, site.id == known)
        });
        let found = found.map_err(|unknown| format!("{}: {}", self.name, unknown.reason))?;
        let starts =
            self.stretches.iter().map(|stretch| stretch.start).filter(|_| is_same_topic).chain(std::iter::repeat(0));
        let stretches =
            found.into_iter().zip(starts).map(|((whole, _), start)| start.max(whole.start)..whole.end.max(start));
        Ok(Self { stretches: stretches.collect(), ..self.clone() })
    }
}

fn notes(stretches: &[Range<i64>], withheld: i64) -> Vec<String> {
    let mut notes = Vec::new();
    let empty: Vec<_> = (0..stretches.len()).filter(|&index| stretches[index].is_empty()).collect();
    if let Some(first) = empty.first().filter(|_| empty.len() < stretches.len()) {
        notes.push(format!(
            "No records in {} of {}, such as {first}. A partition that never delivers holds Flink's watermark for ever, \
             unless the job sets idleness.",
            empty.len(),
            counted(stretches.len() as u64, "partition"),
        ));
    }
    if withheld > 0 {
        notes.push(format!(
            "Leaving out {} in or behind a transaction that is still open.",
            counted(withheld as u64, "offset")
        ));
    }
    notes
}

impl Topic for TopicScan {
    fn name(&self) -> &str {
        &self.name
    }

    fn partitions(&self) -> u32 {
        self.stretches.len() as u32
    }

    fn offsets(&self) -> u64 {
        self.stretches.iter().map(|stretch| (stretch.end - stretch.start).max(0) as u64).sum()
    }

    fn read(&self, is_preview: bool) -> RawBatches {
        let (sender, mut receiver) = mpsc::channel(1);
        let (link, pump) = (self.link.clone(), Pump::new(&self.stretches, self.max_rate, is_preview, sender));
        let mut fetching = Some(std::thread::spawn(move || link.run(async |site| pump.run(site).await)));
        let remedy = self.remedy;
        // The channel closing is not enough: only a thread that ended well has fetched everything.
        let ending = std::iter::from_fn(move || {
            let outcome =
                fetching.take()?.join().unwrap_or_else(|_| Err(Unknown::new(Cause::Unreadable, "fetching failed")));
            outcome.err().map(|Unknown { reason, .. }| {
                Err(format!("{reason}{}", if reason.ends_with(OVERTAKEN) { remedy } else { "" }))
            })
        });
        Box::new(std::iter::from_fn(move || receiver.blocking_recv()).flatten().map(Ok).chain(ending))
    }
}
