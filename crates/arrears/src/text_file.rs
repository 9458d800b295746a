//! Small files that people write by hand or save from a spreadsheet.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};

const LARGEST_BYTES: u64 = 64 << 20;

/// The file's text, whether it was saved as UTF-8 or UTF-16, with plain line ends.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= LARGEST_BYTES, "{} is over the limit of 64 MiB", path.display());
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed && !text.contains('\0'), "{} is not UTF-8 text: save it as UTF-8", path.display());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
