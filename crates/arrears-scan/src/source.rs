//! An opened source: every guess and convention settled, ready to be measured.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{self, Path, PathBuf};

use arrears_core::disorder::{Method, Order};
use arrears_core::message::{STAMP, Topic};
use arrears_core::time::Micros;
use arrears_core::words::excerpt;
use jiff::tz::TimeZone;

use crate::files;
use crate::formats::{BROKER_TIME, Frame, PARTITION, Part, TopicTable};
use crate::origin::Origin;
use crate::plan::{Plan, Wanted};
use crate::sample::{self, Values};
use crate::time::Convention;
use crate::{Error, Interrupt, Request, Result, TimeFormat, arrival, field, guess};

/// More threads than this would only wait for the one that folds, and each holds buffers.
const MAX_THREADS: usize = 16;
/// A thread that reads from an object store mostly waits for it.
const REMOTE_THREADS: usize = 8;

/// A source whose fields and order are known.
pub struct Source {
    pub(crate) origin: Origin,
    pub(crate) plan: Plan,
    pub(crate) threads: usize,
    pub(crate) zone: TimeZone,
    pub(crate) interrupt: Interrupt,
    /// Whether file order was assumed, and so must be checked.
    pub(crate) is_order_assumed: bool,
    /// The fields and order that will be used.
    pub method: Method,
    /// What was guessed or passed over, for the user to see.
    pub notes: Vec<String>,
}

impl Source {
    /// Finds the files, and looks at their first records.
    pub fn open(request: &Request) -> Result<Self> {
        let mut notes = Vec::new();
        let origin = Origin::Files(files::expand(&request.sources, &mut notes)?);
        Self::open_stored(origin, request, notes)
    }

    /// Looks at a frame's first records. Its rows count as one file's.
    pub fn open_frame(frame: Frame, request: &Request) -> Result<Self> {
        Self::open_stored(Origin::Frame(frame), request, Vec::new())
    }

    fn open_stored(origin: Origin, request: &Request, mut notes: Vec<String>) -> Result<Self> {
        let (event_time, receipt_time) = time_fields(request, &origin, &mut notes)?;
        let order = arrival::order(request.order.as_deref(), &event_time, receipt_time.as_deref())?;
        let is_order_assumed = receipt_time.is_none() && request.order.is_none();
        let partition = match &request.partition {
            None => {
                unnamed_partition(&sample::fields(&origin, Some(&event_time))?, request, is_order_assumed, &mut notes)
            }
            named => named.clone(),
        };
        let select = selection(request, receipt_time.is_some())?;
        let by = distinct_breakdowns(&request.by, partition.as_deref());
        let method = Method { event_time, receipt_time, partition, by, order, zone: zone_name(request) };
        Ok(Self { is_order_assumed, notes, ..Self::settled(origin, method, select, request) })
    }

    /// Looks at a topic's first records. Unless a receipt time is named, `topic` must already be cut to the span.
    pub fn open_topic(topic: Box<dyn Topic>, request: &Request) -> Result<Self> {
        if request.order.as_ref().is_some_and(|order| !order.trim().eq_ignore_ascii_case("offset")) {
            return Err(Error("a topic's arrival order is its offset order, so leave out --order".to_owned()));
        }
        let table = TopicTable::open(topic, request)?;
        // A producer's stamp says nothing about receipt, so without the broker's there is none.
        let receipt_time =
            request.receipt_time.clone().or_else(|| table.has_broker_time().then(|| BROKER_TIME.to_owned()));
        let partition = match request.partition.as_deref().map(|name| (name, table.part(name))) {
            None | Some((_, Part::Partition)) => PARTITION,
            Some((name, part)) if receipt_time.is_some() || table.topic.partitions() == 1 || part == Part::Key("") => {
                name
            }
            Some(_) => return Err(Error(FRONTS_ACROSS_PARTITIONS.to_owned())),
        };
        let select = if request.receipt_time.is_some() { selection(request, true)? } else { None };
        let event_time = request.event_time.clone().unwrap_or_else(|| STAMP.to_owned());
        let by = distinct_breakdowns(&request.by, Some(partition));
        let method = Method {
            event_time,
            receipt_time,
            partition: Some(partition.to_owned()),
            by,
            order: Order::Offset,
            zone: zone_name(request),
        };
        Ok(Self::settled(Origin::Topic(Box::new(table)), method, select, request))
    }

    fn settled(origin: Origin, method: Method, select: Option<Range<Micros>>, request: &Request) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let is_remote = origin.files().iter().any(|input| input.as_object().is_some());
        let threads =
            request.threads.map_or(if is_remote { cores.max(REMOTE_THREADS) } else { cores }, NonZeroUsize::get);
        let plan = Plan { fields: wanted(&method, request, &origin), select, is_sample: false };
        Self {
            origin,
            plan,
            threads: threads.min(MAX_THREADS),
            zone: request.zone.clone(),
            interrupt: request.interrupt.clone(),
            is_order_assumed: false,
            method,
            notes: Vec::new(),
        }
    }

    /// The files that it reads.
    pub fn files(&self) -> SourceFiles {
        SourceFiles(self.origin.files().iter().filter_map(|input| path::absolute(&input.path).ok()).collect())
    }

    /// The source in a few words, for messages.
    pub fn name(&self) -> String {
        self.origin.name()
    }
}

/// The files of a source, which no output may replace.
#[derive(Debug, Clone, Default)]
pub struct SourceFiles(Vec<PathBuf>);

impl SourceFiles {
    /// Refuses a path that is one of them, under any name.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        let is = |output: &Path| self.0.iter().any(|input| input.canonicalize().is_ok_and(|input| input == output));
        if path.canonicalize().is_ok_and(|output| is(&output)) {
            let path = files::shown(path);
            return Err(Error(format!("{path} is part of the source, and would be overwritten. Choose another name")));
        }
        Ok(())
    }
}

const FRONTS_ACROSS_PARTITIONS: &str = "--partition would keep fronts across the topic's own partitions, and nothing says how \
    those interleave. Use --by for a breakdown, or give --receipt-time";

fn time_fields(request: &Request, origin: &Origin, notes: &mut Vec<String>) -> Result<(String, Option<String>)> {
    if let Some(event_time) = &request.event_time {
        return Ok((event_time.clone(), request.receipt_time.clone()));
    }
    let (event_time, receipt_time) =
        guess::times(&sample::everything(origin, request.receipt_time.as_deref())?, request)?;
    notes.push(format!("Going by the field names: {}", request.time_flags(&event_time, receipt_time.as_deref())));
    Ok((event_time, receipt_time.or_else(|| request.receipt_time.clone())))
}

/// A dump of a topic has its partitions one after another or in bursts, so one front over them all would be wrong.
fn unnamed_partition(
    fields: &[String],
    request: &Request,
    is_order_assumed: bool,
    notes: &mut Vec<String>,
) -> Option<String> {
    let name = fields.iter().find(|name| field::matches_whole("partition", name.as_bytes()).is_some())?;
    notes.push(match is_order_assumed {
        true => format!("Taking the field `{}` as the partition.", excerpt(name)),
        false => {
            format!(
                "All records share one front. For a front on each partition, add {}",
                (request.spell_flags)(&[("--partition", name)])
            )
        }
    });
    is_order_assumed.then(|| name.clone())
}

fn distinct_breakdowns(typed: &[String], partition: Option<&str>) -> Vec<String> {
    let mut by: Vec<String> = Vec::new();
    for name in typed {
        let is_partition_again = name == "partition" && matches!(partition, Some("partition" | PARTITION));
        if !by.contains(name) && !is_partition_again {
            by.push(name.clone());
        }
    }
    by
}

fn zone_name(request: &Request) -> String {
    match (request.zone.iana_name(), request.zone.to_fixed_offset()) {
        (Some("Etc/UTC"), _) => "UTC".to_owned(),
        (Some(name), _) => name.to_owned(),
        (None, Ok(offset)) => offset.to_string(),
        (None, Err(_)) => "local".to_owned(),
    }
}

fn wanted(method: &Method, request: &Request, origin: &Origin) -> Vec<Wanted> {
    let mut times = vec![(method.event_time.clone(), "--event-time")];
    times.extend(method.receipt_time.clone().map(|name| (name, "--receipt-time")));
    if let Order::Field(name) = &method.order {
        times.push((name.clone(), "--order"));
    }
    let names: Vec<_> = times.iter().map(|(name, _)| name.clone()).collect();
    let has_pattern = request.time_formats.iter().any(|format| matches!(format, TimeFormat::Pattern(_)));
    let samples = sample::times(origin, &names, has_pattern, &request.interrupt);
    let formats = assign_formats(&request.time_formats, &samples);

    let times = times.into_iter().zip(&samples).zip(formats).map(|(((name, flag), values), format)| {
        let settle = if flag == "--order" { Convention::settle_for_order } else { Convention::settle };
        Wanted { name, flag, time: Some(settle(values, format, &request.zone)), is_required: true }
    });
    let label = |flag, is_required| move |name: &String| Wanted { name: name.clone(), flag, time: None, is_required };
    // A breakdown field may have been added since the older files were written.
    let labels =
        method.partition.iter().map(label("--partition", true)).chain(
            method.by.iter().map(label("--by", origin.files().len() <= 1 && !matches!(origin, Origin::Topic(_)))),
        );
    times.chain(labels).collect()
}

fn selection(request: &Request, has_receipt: bool) -> Result<Option<Range<Micros>>> {
    let span = request.since.unwrap_or(Micros::MIN)..request.until.unwrap_or(Micros::MAX);
    match (request.since.or(request.until), has_receipt) {
        (None, _) => Ok(None),
        (_, false) => Err(Error(
            "--since and --until select by arrival, so they need --receipt-time. Selecting by event time would cut off \
             the records that arrive latest"
                .to_owned(),
        )),
        _ if span.is_empty() => Err(Error("--since must be earlier than --until".to_owned())),
        _ => Ok(Some(span)),
    }
}

/// Each field takes a format that fits its values, one not yet taken if it can. A pattern that fits no field goes to
/// the event time, so that the mismatch is reported.
fn assign_formats<'f>(formats: &'f [TimeFormat], samples: &[Values]) -> Vec<Option<&'f TimeFormat>> {
    let mut assigned = Vec::new();
    for values in samples {
        let fitting = || formats.iter().filter(|format| format.fits(values));
        assigned.push(fitting().find(|&format| !assigned.contains(&Some(format))).or_else(|| fitting().next_back()));
    }
    if assigned.iter().all(Option::is_none) {
        assigned[0] = formats.first();
    }
    assigned
}
