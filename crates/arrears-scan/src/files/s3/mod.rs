//! The objects that an `s3://` key, prefix or glob names.

mod bucket;
mod object;

use std::path::Path;
use std::sync::Arc;

use glob::Pattern;
use object_store::ObjectMeta;

use super::listing::{self, PassedOver};
use super::{GLOB_OPTIONS, Input, NO_MATCH, WILDCARDS, shown};
use crate::{Error, Result};
use bucket::Bucket;
pub use bucket::Buckets;
pub use object::Object;

/// What follows the scheme, if that is S3's or one of Hadoop's names for it.
pub fn location(source: &Path) -> Option<&str> {
    let (scheme, rest) = source.to_str()?.split_once("://")?;
    ["s3", "s3a", "s3n"].iter().any(|known| scheme.eq_ignore_ascii_case(known)).then_some(rest)
}

pub fn inputs(location: &str, buckets: &mut Buckets, passed_over: &mut PassedOver) -> Result<Vec<Input>> {
    let (name, key) = location.split_once('/').unwrap_or((location, ""));
    // What is refused here may be a secret key, so it is not shown.
    if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter)) {
        return Err(Error(
            "write an object's address as s3://BUCKET/KEY. Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and \
             a server other than Amazon's in AWS_ENDPOINT_URL"
                .to_owned(),
        ));
    }
    let url = |key: &str| format!("s3://{name}/{key}");
    let failed = |cause: String| Error(format!("{}: {cause}", shown(url(key).as_ref())));
    let bucket = buckets.open(name).map_err(failed)?;
    let mut inputs = Vec::new();
    for Found { meta, named } in find(&bucket, key).map_err(failed)? {
        let path = url(meta.location.as_ref());
        let below = &meta.location.as_ref()[named..];
        if !below.is_empty() {
            listing::refuse_table_format(path.as_ref())?;
            if below.split('/').any(listing::is_bookkeeping) || !passed_over.admits(path.as_ref(), meta.size) {
                continue;
            }
        }
        inputs.push(Input::object(path.into(), Object { bucket: Arc::clone(&bucket), meta }));
    }
    Ok(inputs)
}

struct Found {
    meta: ObjectMeta,
    /// How much of its key the source names. The rest lies inside a folder.
    named: usize,
}

fn find(bucket: &Bucket, key: &str) -> std::result::Result<Vec<Found>, String> {
    let folder = key.trim_end_matches('/');
    if let Some(wildcard) = key.find(WILDCARDS) {
        return matching(bucket, folder, wildcard);
    }
    if key == folder
        && !key.is_empty()
        && let Some(meta) = bucket.head(key)?.filter(|meta| meta.size > 0)
    {
        return Ok(vec![Found { meta, named: key.len() }]);
    }
    let listed = files_under(bucket, &if folder.is_empty() { String::new() } else { format!("{folder}/") })?;
    if listed.is_empty() {
        return Err(
            "there is no such object or folder, or it is empty. For every key that starts so, add a *".to_owned()
        );
    }
    Ok(listed.into_iter().map(|meta| Found { meta, named: folder.len() }).collect())
}

/// As on a disk, a glob that matches a folder takes all that is in it.
fn matching(bucket: &Bucket, glob: &str, wildcard: usize) -> std::result::Result<Vec<Found>, String> {
    let pattern = Pattern::new(glob).map_err(|error| error.to_string())?;
    let matched = |meta: ObjectMeta| {
        let key = meta.location.as_ref();
        let mut ends = key.match_indices('/').map(|(end, _)| end).chain([key.len()]);
        // A key may itself hold a bracket.
        let named = ends.find(|&end| key[..end] == *glob || pattern.matches_with(&key[..end], GLOB_OPTIONS))?;
        (meta.location.filename() != Some("_SUCCESS")).then_some(Found { meta, named })
    };
    let found: Vec<_> = files_under(bucket, &glob[..wildcard])?.into_iter().filter_map(matched).collect();
    if found.is_empty() { Err(NO_MATCH.to_owned()) } else { Ok(found) }
}

/// Leaves out the empty objects with which consoles and Hadoop mark a folder.
fn files_under(bucket: &Bucket, prefix: &str) -> std::result::Result<Vec<ObjectMeta>, String> {
    let mut listed = bucket.list(prefix)?;
    let mut folders = std::collections::HashSet::from([prefix.trim_end_matches('/').to_owned()]);
    for key in listed.iter().map(|meta| meta.location.as_ref()) {
        folders.extend(key.match_indices('/').map(|(end, _)| key[..end].to_owned()));
    }
    let is_marker = |key: &str| folders.contains(key) || key.ends_with("_$folder$");
    listed.retain(|meta| meta.size > 0 || !is_marker(meta.location.as_ref()));
    Ok(listed)
}
