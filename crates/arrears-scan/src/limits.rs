//! Sizes past which input is refused. Each is far above real use, and docs/sources.md lists them.

/// One CSV row, JSON record or Avro header.
pub const RECORD_BYTES: usize = 16 << 20;
/// One Avro block, compressed or not.
pub const BLOCK_BYTES: usize = 64 << 20;
/// One Parquet page, unpacked.
pub const PAGE_BYTES: usize = 256 << 20;
/// Objects, arrays and records inside one another.
pub const NESTING: usize = 128;
/// One partition or breakdown value.
pub const LABEL_BYTES: usize = 4 << 10;
/// The fields of one Avro schema, with named types written out.
pub const SCHEMA_FIELDS: usize = 100_000;
/// The dotted names of all the fields of one schema, or those that are listed from records.
pub const NAMES_BYTES: usize = 8 << 20;
/// How far into a pipe we look for what its times mean, since that part has to be kept.
pub const PIPE_PREVIEW_BYTES: usize = 32 << 20;
/// The same for a stream of Arrow batches.
pub const STREAM_PREVIEW_ROWS: usize = 100_000;

/// The message for a record past [`RECORD_BYTES`].
pub fn record_too_large() -> String {
    format!(
        "a record is larger than the limit of {} MB. If no record is that large, a quote or a bracket was left open here",
        RECORD_BYTES >> 20
    )
}

/// The message for a record past [`NESTING`].
pub fn nested_too_deep() -> String {
    format!("a record is nested deeper than the limit of {NESTING} levels")
}
