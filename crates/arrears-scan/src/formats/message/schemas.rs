//! The schemas that binary payloads are read with: a local file, or a registry's by id.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use arrears_core::message::{Registry, SchemaKind, SchemaText};
use arrears_core::words::excerpt;
use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumOptions, FieldDescriptorProto, FileDescriptorProto,
};
use prost_reflect::{DescriptorPool, MessageDescriptor};
use protox::Compiler;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use crate::files::shown;
use crate::formats::avro::Layout;
use crate::pipeline::lock;
use crate::{Error, Request};

/// Payloads that are not framed at all can look like any number of ids, and must not flood the registry.
const MAX_UNKNOWN_IDS: usize = 50;
/// What a registry's schema is called among the files that it imports.
const MAIN_FILE: &str = "(registry).proto";
/// The compiler recurses once for each import, and a registry may chain a thousand.
const COMPILER_STACK_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub enum Schema {
    Json,
    Avro(Arc<Layout>),
    /// A framed payload says which of this message's file's messages it is. Any other is this one.
    Protobuf(MessageDescriptor),
}

pub struct Schemas {
    pub local: Option<Schema>,
    registry: Option<Arc<dyn Registry>>,
    fetched: Mutex<HashMap<u32, Result<Option<Schema>, String>>>,
}

impl Schemas {
    pub fn new(request: &Request) -> crate::Result<Self> {
        let read = |path: &Path| {
            from_file(path, request.schema_message.as_deref())
                .map_err(|cause| Error(format!("{}: {cause}", shown(path))))
        };
        Ok(Self {
            local: request.schema.as_deref().map(read).transpose()?,
            registry: request.registry.clone(),
            fetched: Mutex::default(),
        })
    }

    /// Only the registry, for keys: a local schema describes the payload.
    pub fn for_keys(&self) -> Self {
        Self { local: None, registry: self.registry.clone(), fetched: Mutex::default() }
    }

    pub fn has_registry(&self) -> bool {
        self.registry.is_some()
    }

    /// Lets the ids that gave no schema be asked for again.
    pub fn forget_failures(&self) {
        lock(&self.fetched).retain(|_, schema| matches!(schema, Ok(Some(_))));
    }

    /// The writer's own schema where there is a registry, and otherwise the local one.
    pub fn by_id(&self, id: u32) -> Result<Option<Schema>, String> {
        let Some(registry) = &self.registry else { return Ok(self.local.clone()) };
        let mut fetched = lock(&self.fetched);
        if !fetched.contains_key(&id)
            && fetched.values().filter(|schema| matches!(schema, Ok(None))).count() >= MAX_UNKNOWN_IDS
        {
            return Ok(None);
        }
        let unusable = |cause| format!("schema {id} of the registry cannot be used: {cause}");
        let fetch = || registry.schema(id)?.map(|schema| from_registry(&schema).map_err(unusable)).transpose();
        fetched.entry(id).or_insert_with(fetch).clone()
    }
}

fn from_file(path: &Path, message: Option<&str>) -> Result<Schema, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read it: {error}"))?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with(['{', '[']) && str::from_utf8(&bytes).is_ok() {
        return avro(text, &[]);
    }
    let pool = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("proto")) {
        let path = std::path::absolute(path).map_err(|error| error.to_string())?;
        // Imports are written from some root above the file, and any of them will do.
        let mut compiler = Compiler::new(path.ancestors().skip(1)).map_err(|error| format!("{error:?}"))?;
        compiler.open_file(&path).map_err(|error| format!("{error:?}"))?.descriptor_pool()
    } else {
        DescriptorPool::decode(bytes.as_slice())
            .map_err(|_| "give an Avro schema, a .proto file, or a descriptor set from protoc --include_imports")?
    };
    chosen_message(&pool, message).map(Schema::Protobuf)
}

/// The named message, or else the only one of the last file that no other message holds.
fn chosen_message(pool: &DescriptorPool, name: Option<&str>) -> Result<MessageDescriptor, String> {
    let own: Vec<_> = pool.files().last().into_iter().flat_map(|file| file.messages().collect::<Vec<_>>()).collect();
    let holds = |outer: &MessageDescriptor, inner: &MessageDescriptor| {
        outer != inner && outer.fields().any(|field| field.kind().as_message() == Some(inner))
    };
    let candidates: Vec<_> = match name {
        Some(name) => {
            pool.all_messages().filter(|message| [message.full_name(), message.name()].contains(&name)).collect()
        }
        None => own.iter().filter(|inner| !own.iter().any(|outer| holds(outer, inner))).cloned().collect(),
    };
    <[_; 1]>::try_from(candidates).map(|[only]| only).map_err(|_| {
        let names: Vec<_> = own.iter().map(|message| excerpt(message.full_name())).collect();
        format!("say with --schema-message which message the payloads are. It has: {}", names.join(", "))
    })
}

fn avro(text: &str, references: &[(String, String)]) -> Result<Schema, String> {
    let layout = Layout::new(text, references.iter().map(|(_, text)| text.as_str()));
    layout.map(|layout| Schema::Avro(Arc::new(layout))).map_err(|fault| fault.message)
}

fn from_registry(schema: &SchemaText) -> Result<Schema, String> {
    match schema.kind {
        SchemaKind::Json => Ok(Schema::Json),
        SchemaKind::Avro => avro(&schema.text, &schema.references),
        SchemaKind::Protobuf => {
            let (imports, builder) = (Imports(schema.clone()), thread::Builder::new().stack_size(COMPILER_STACK_BYTES));
            let compiling = builder.spawn(|| compile(imports)).map_err(|error| error.to_string())?;
            compiling.join().map_err(|_| "it is not valid Protobuf")?
        }
    }
}

fn compile(imports: Imports) -> Result<Schema, String> {
    let mut files = ChainFileResolver::new();
    files.add(GoogleFileResolver::new());
    files.add(imports);
    let pool = Compiler::with_file_resolver(files)
        .open_file(MAIN_FILE)
        .map_err(|error| format!("{error:?}"))?
        .descriptor_pool();
    let first = pool.get_file_by_name(MAIN_FILE).and_then(|file| file.messages().next());
    first.map(Schema::Protobuf).ok_or_else(|| "it has no message".to_owned())
}

/// A registry's schema and its references, as files. Nothing that a registry says can reach the disk.
struct Imports(SchemaText);

impl FileResolver for Imports {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let referenced = self.0.references.iter().find(|(reference, _)| reference == name).map(|(_, text)| text);
        let text = if name == MAIN_FILE { Some(&self.0.text) } else { referenced };
        let text = text.ok_or_else(|| protox::Error::file_not_found(name))?;
        // Confluent's clients outside Java register a descriptor in base64, which Apicurio hands back as it came.
        let bytes = BASE64_STANDARD.decode(text).ok();
        let decoded = bytes.and_then(|bytes| File::decode_file_descriptor_proto(bytes.as_slice()).ok());
        let file = decoded.map_or_else(|| File::from_source(name, text), Ok)?;
        let mut file =
            FileDescriptorProto { name: Some(name.to_owned()), options: None, service: Vec::new(), ..file.into() };
        drop_options(&mut file.message_type, &mut file.enum_type, &mut file.extension);
        Ok(file.into())
    }
}

/// No option bears on reading, and the library would follow one's value to any depth, until the stack overflowed.
fn drop_options(
    messages: &mut [DescriptorProto],
    enums: &mut [EnumDescriptorProto],
    fields: &mut [FieldDescriptorProto],
) {
    fields.iter_mut().for_each(|field| field.options = None);
    for one in enums {
        one.options = Some(EnumOptions { allow_alias: Some(true), ..EnumOptions::default() });
        one.value.iter_mut().for_each(|value| value.options = None);
    }
    for message in messages {
        message.options.iter_mut().for_each(|options| options.uninterpreted_option.clear());
        message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
        message.extension_range.iter_mut().for_each(|range| range.options = None);
        drop_options(&mut message.nested_type, &mut message.enum_type, &mut message.field);
        drop_options(&mut [], &mut [], &mut message.extension);
    }
}
