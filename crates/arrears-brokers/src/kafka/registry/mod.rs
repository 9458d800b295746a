//! A Confluent-compatible Schema Registry.

mod service;

use std::collections::HashSet;
use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use arrears_core::message::{Registry, SchemaKind, SchemaText};
use arrears_core::words;
use serde::Deserialize;
use service::Service;

use super::security::Settings;

const MOST_REFERENCES: usize = 1000;
/// For a schema and all that it refers to.
const TOTAL_MIB: usize = 32;
const TOTAL_TIMEOUTS: u32 = 6;

/// A registry that is set up when first asked, so that a fault in its settings stops only the work that needs it.
pub(crate) struct SchemaRegistry {
    urls: String,
    settings: Settings,
    timeout: Duration,
    service: OnceLock<Result<Service, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

impl SchemaRegistry {
    /// The registry at `urls`, or else the one that the settings name, if any.
    pub(crate) fn new(urls: Option<&str>, settings: Settings, timeout: Duration) -> Option<Self> {
        let urls = urls.or(settings.get(&["schema.registry.url"]))?.to_owned();
        Some(Self { urls, settings, timeout, service: OnceLock::new() })
    }

    fn look_up(&self, id: u32) -> anyhow::Result<Option<SchemaText>> {
        let connect = || Service::new(&self.urls, &self.settings, self.timeout).map_err(|error| format!("{error:#}"));
        let service = self.service.get_or_init(connect).as_ref().map_err(|reason| anyhow!("{reason}"))?;
        let limit = self.timeout * TOTAL_TIMEOUTS;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(async { tokio::time::timeout(limit, assemble(service, id)).await });
        // A name lookup that has timed out cannot be cancelled, and must not hold up the caller.
        runtime.shutdown_background();
        outcome.map_err(|_| anyhow!("it took over {limit:?} to give the schema and its references"))?
    }
}

impl Registry for SchemaRegistry {
    fn schema(&self, id: u32) -> Result<Option<SchemaText>, String> {
        self.look_up(id).map_err(|error| format!("cannot get schema {id} from the Schema Registry: {error:#}"))
    }
}

impl fmt::Debug for SchemaRegistry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SchemaRegistry").finish_non_exhaustive()
    }
}

async fn assemble(service: &Service, id: u32) -> anyhow::Result<Option<SchemaText>> {
    let Some(root) = service.get::<Entry>(&["schemas", "ids", &id.to_string()], None).await? else { return Ok(None) };
    let kind = match root.schema_type.as_deref() {
        None | Some("AVRO") => SchemaKind::Avro,
        Some("PROTOBUF") => SchemaKind::Protobuf,
        Some("JSON") => SchemaKind::Json,
        Some(other) => bail!("its type is {}, not Avro, Protobuf or JSON", words::excerpt(other)),
    };
    let references = match kind {
        SchemaKind::Json => Vec::new(),
        _ => follow(service, root.references.unwrap_or_default()).await?,
    };
    Ok(Some(SchemaText { kind, text: root.schema, references }))
}

/// Depth first, so that each schema comes before those that refer to it. A name is fetched once, which ends any cycle.
async fn follow(service: &Service, direct: Vec<Reference>) -> anyhow::Result<Vec<(String, String)>> {
    let (mut ordered, mut seen, mut bytes) = (Vec::new(), HashSet::new(), 0);
    let mut path = vec![(None, direct.into_iter())];
    while let Some((schema, pending)) = path.last_mut() {
        let Some(Reference { name, subject, version }) = pending.next() else {
            ordered.extend(schema.take());
            path.pop();
            continue;
        };
        if !seen.insert(name.clone()) {
            continue;
        }
        ensure!(seen.len() <= MOST_REFERENCES, "it refers to over {MOST_REFERENCES} other schemas");
        // Records outlive the soft deletion of their schemas.
        let entry = service
            .get::<Entry>(&["subjects", &subject, "versions", &version.to_string()], Some("deleted=true"))
            .await?;
        let missing = || format!("it refers to version {version} of '{}', which is missing", words::excerpt(&subject));
        let entry = entry.with_context(missing)?;
        let references = entry.references.unwrap_or_default();
        bytes += entry.schema.len() + references.iter().map(Reference::size).sum::<usize>();
        ensure!(bytes <= TOTAL_MIB << 20, "its references come to over {TOTAL_MIB} MiB");
        path.push((Some((name, entry.schema)), references.into_iter()));
    }
    Ok(ordered)
}

impl Reference {
    fn size(&self) -> usize {
        size_of::<Self>() + self.name.len() + self.subject.len()
    }
}
