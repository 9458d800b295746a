//! Saved profiles: one JSON document, with a format name and a version. docs/profiles.md describes it.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use arrears_core::disorder::Profile;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::files::shown;
use crate::{Error, Result};

const FORMAT: &str = "arrears-profile";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<P> {
    format: String,
    version: u32,
    profile: P,
}

/// Writes a profile, whole or not at all.
pub fn save_profile(profile: &Profile, path: &Path) -> Result<()> {
    write_whole(path, |file| {
        serde_json::to_writer(&mut *file, &Stored { format: FORMAT.to_owned(), version: VERSION, profile })?;
        writeln!(file)
    })
}

/// Reads a profile that [`save_profile`] wrote.
pub fn load_profile(path: &Path) -> Result<Profile> {
    let failed = |cause: &str| Error(format!("{}: {cause}", shown(path)));
    let not_a_profile = || failed("this is not a whole profile. Make one with `arrears disorder SOURCE --save FILE`");
    let unreadable = |error: io::Error| failed(&format!("cannot read it: {error}"));
    // The version comes first, since a later one need not parse as this one.
    match read::<Option<IgnoredAny>>(path).map_err(unreadable)? {
        Some(Stored { format, version: VERSION, .. }) if format == FORMAT => {}
        Some(Stored { format, version, .. }) if format == FORMAT && version > VERSION => {
            return Err(failed(&format!(
                "this profile has version {version}, which is newer than version {VERSION}. Upgrade arrears to read it"
            )));
        }
        _ => return Err(not_a_profile()),
    }
    let stored = read::<Profile>(path).map_err(unreadable)?;
    stored.map(|stored| stored.profile).filter(Profile::is_whole).ok_or_else(not_a_profile)
}

/// `None` if the file holds something else.
fn read<P: DeserializeOwned>(path: &Path) -> io::Result<Option<Stored<P>>> {
    match serde_json::from_reader(BufReader::new(File::open(path)?)) {
        Err(error) if error.is_io() => Err(error.into()),
        parsed => Ok(parsed.ok()),
    }
}

/// Replaces `path` only once all of the new content is on disk.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let buffered = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer).and_then(|()| writer.flush())
    };
    let replace = || {
        // Renaming over a device or a pipe would destroy it, and over a link would miss its target.
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return buffered(&File::options().write(true).open(path)?);
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let draft = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), |name| File::create_new(name))?;
        if let Ok(existing) = fs::metadata(&path) {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        buffered(draft.as_file())?;
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    replace().map_err(|error| Error(format!("{}: cannot write it: {error}", shown(path))))
}
