//! The flags for a source that is a topic, and the choice between that and files.

use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use arrears_brokers::kafka::client::Cluster;
use arrears_brokers::kafka::scan::{ScanOptions, TopicScan};
use arrears_scan::{Request, Source};

use crate::connection::Connection;

#[derive(clap::Args)]
#[command(next_help_heading = "Topics")]
pub struct TopicArgs {
    /// The payloads' Avro schema, .proto file or descriptor set, where no registry has it
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// Which message of a Protobuf schema the payloads are
    #[arg(long, value_name = "NAME", requires = "schema")]
    schema_message: Option<String>,

    /// The most to fetch each second from all brokers together, such as 20MB
    #[arg(long, value_name = "SIZE", value_parser = rate)]
    max_rate: Option<NonZeroU64>,

    #[command(flatten)]
    connection: Connection,

    #[command(flatten)]
    _end_of_heading: EndOfHeading,
}

/// Without it, the flags that follow these would be listed under their heading.
#[derive(clap::Args)]
#[command(next_help_heading = None)]
struct EndOfHeading;

impl TopicArgs {
    pub fn open(&self, request: Request) -> anyhow::Result<Source> {
        let elsewhere = request.sources.iter().filter(|source| !arrears_scan::is_object_url(source));
        let Some(url) = elsewhere.filter_map(|source| source.to_str()).find(|source| source.contains("://")) else {
            ensure!(self.schema.is_none() && self.max_rate.is_none(), "--schema and --max-rate apply only to a topic");
            return Ok(Source::open(&request)?);
        };
        if request.sources.len() > 1 {
            bail!("a topic must be the only source. To join several, --save each and use `arrears merge`");
        }
        let endpoint = self.connection.endpoint(url)?;
        ensure!(endpoint.address.scheme == arrears_brokers::Scheme::Kafka, "only a Kafka topic can be a source");
        let topic = endpoint.address.topic.as_deref().context("name the topic, as in kafka://HOST:PORT/TOPIC")?;
        // A receipt time in the payload need not be anywhere near the record's own timestamp.
        let by_offsets = |time: Option<_>| time.filter(|_| request.receipt_time.is_none());
        let options =
            ScanOptions { since: by_offsets(request.since), until: by_offsets(request.until), max_rate: self.max_rate };
        let mut scan = TopicScan::open(Cluster::new(&endpoint), topic, options).map_err(anyhow::Error::msg)?;
        let notes = std::mem::take(&mut scan.notes);
        let (schema, schema_message, registry) =
            (self.schema.clone(), self.schema_message.clone(), endpoint.registry());
        let mut source = Source::open_topic(Box::new(scan), &Request { schema, schema_message, registry, ..request })?;
        source.notes.extend(notes);
        Ok(source)
    }
}

/// A bare number could as well mean records, so the unit is required.
pub fn rate(typed: &str) -> Result<NonZeroU64, String> {
    let size = typed.trim().trim_end_matches("/s");
    let bytes = size.parse::<bytesize::ByteSize>().ok().filter(|_| size.ends_with(char::is_alphabetic));
    bytes
        .and_then(|bytes| NonZeroU64::new(bytes.as_u64()))
        .ok_or_else(|| "give a size above zero with its unit, such as 20MB".to_owned())
}
