//! A measured topic's folder of profiles: a baseline, and one for each recent interval, named by when it ended.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use arrears_core::disorder::Profile;
use arrears_core::time::Micros;
use arrears_core::words;
use arrears_scan::{load_profile, save_profile};

use super::now;
use crate::state::State;

/// It sorts after the name of any interval.
const BASELINE: &str = "baseline.profile";

/// How many profiles wait in memory for room on the disk.
const MOST_UNSAVED: usize = 24;

pub struct Profiles {
    state: State,
    /// Within the state folder.
    folder: PathBuf,
    /// The user's own baseline.
    chosen: Option<PathBuf>,
    keep: usize,
    unsaved: BTreeMap<String, Profile>,
}

impl Profiles {
    pub fn new(state: &State, (cluster, topic): (&str, &str), chosen: Option<PathBuf>, keep: usize) -> Self {
        let [cluster, topic] =
            [cluster, topic].map(|name| form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>());
        let folder = Path::new("profiles").join(format!("{topic}@{cluster}"));
        Self { state: state.clone(), folder, chosen, keep, unsaved: BTreeMap::new() }
    }

    pub fn baseline(&self) -> anyhow::Result<Option<Profile>> {
        let own = Some(self.state.path(self.folder.join(BASELINE))).filter(|path| is_written(path));
        Ok(self.chosen.clone().or(own).map(|path| load_profile(&path)).transpose()?)
    }

    pub fn latest(&self) -> Option<Profile> {
        self.saved().iter().rev().find_map(|path| load_profile(path).ok())
    }

    /// Takes a profile for [`Profiles::save`]: that of an interval which has ended, or else the baseline.
    pub fn add(&mut self, profile: Profile, ended_at: Option<Micros>) {
        self.unsaved.insert(ended_at.map_or_else(|| BASELINE.to_owned(), name_at), profile);
        if self.unsaved.len() > MOST_UNSAVED {
            self.unsaved.pop_first();
        }
    }

    /// Writes those that were added, and then deletes the oldest. After a failure, the next call carries on.
    pub fn save(&mut self) -> anyhow::Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        while let Some((name, profile)) = self.unsaved.last_key_value() {
            self.write(name, profile)?;
            self.unsaved.pop_last();
        }
        let chosen = self.chosen.as_ref().and_then(|chosen| chosen.canonicalize().ok());
        let is_spare = |path: &&PathBuf| path.canonicalize().ok() != chosen;
        Ok(self.saved().iter().rev().skip(self.keep).filter(is_spare).try_for_each(fs::remove_file)?)
    }

    fn write(&self, name: &str, profile: &Profile) -> anyhow::Result<()> {
        let path = self.state.path(self.folder.join(name));
        // The profile takes its permissions from this empty file.
        self.state.open(&path)?;
        let saved = save_profile(profile, &path);
        if !is_written(&path) {
            fs::remove_file(&path)?;
        }
        Ok(saved?)
    }

    /// Those of intervals, oldest first. Whatever else a user keeps in the folder is left alone.
    fn saved(&self) -> Vec<PathBuf> {
        let is_ours = |name: &String| jiff::civil::DateTime::strptime("%Y-%m-%dT%H%M%SZ.profile", name).is_ok();
        let (folder, present) = (self.state.path(&self.folder), name_at(now()));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_ours).collect();
        // A name from the future dates from before the clock was set back.
        names.sort_by_cached_key(|name| (*name <= present, name.clone()));
        names.iter().map(|name| folder.join(name)).collect()
    }
}

fn name_at(ended_at: Micros) -> String {
    format!("{}.profile", words::instant(ended_at).replace(':', ""))
}

/// A kill during its first save leaves a profile empty.
fn is_written(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > 0)
}
