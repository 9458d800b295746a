//! A measured topic's folder of profiles: a baseline, and one for each recent interval, named by when it ended.

use std::fs;
use std::path::{Path, PathBuf};

use arrears_core::disorder::Profile;
use arrears_core::time::Micros;
use arrears_core::words;
use arrears_scan::{load_profile, save_profile};

use crate::state::State;

const BASELINE: &str = "baseline.profile";

pub struct Profiles {
    state: State,
    /// Within the state folder.
    folder: PathBuf,
    /// The user's own baseline.
    chosen: Option<PathBuf>,
    keep: usize,
}

impl Profiles {
    pub fn new(state: &State, (cluster, topic): (&str, &str), chosen: Option<PathBuf>, keep: usize) -> Self {
        let [cluster, topic] =
            [cluster, topic].map(|name| form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>());
        Self { state: state.clone(), folder: Path::new("profiles").join(format!("{topic}@{cluster}")), chosen, keep }
    }

    pub fn baseline(&self) -> anyhow::Result<Option<Profile>> {
        // A crash while it was first saved leaves it empty.
        let own = Some(self.state.path(self.folder.join(BASELINE)))
            .filter(|path| path.metadata().is_ok_and(|file| file.len() > 0));
        Ok(self.chosen.clone().or(own).map(|path| load_profile(&path)).transpose()?)
    }

    pub fn latest(&self) -> Option<Profile> {
        load_profile(self.saved().last()?).ok()
    }

    pub fn save_baseline(&self, profile: &Profile) -> anyhow::Result<()> {
        self.write(BASELINE, profile)
    }

    pub fn save(&self, profile: &Profile, ended_at: Micros) -> anyhow::Result<()> {
        self.write(&format!("{}.profile", words::instant(ended_at).replace(':', "")), profile)?;
        let is_chosen = |path: &Path| {
            self.chosen.as_ref().is_some_and(|chosen| chosen.canonicalize().ok() == path.canonicalize().ok())
        };
        Ok(self.saved().iter().rev().skip(self.keep).filter(|path| !is_chosen(path)).try_for_each(fs::remove_file)?)
    }

    fn write(&self, name: &str, profile: &Profile) -> anyhow::Result<()> {
        let name = self.folder.join(name);
        self.state.open(&name)?;
        Ok(save_profile(profile, &self.state.path(name))?)
    }

    /// Those of intervals, oldest first. Whatever else a user keeps in the folder is left alone.
    fn saved(&self) -> Vec<PathBuf> {
        let is_ours = |name: &str| jiff::civil::DateTime::strptime("%Y-%m-%dT%H%M%SZ.profile", name).is_ok();
        let entries = fs::read_dir(self.state.path(&self.folder)).into_iter().flatten().flatten();
        let mut paths: Vec<_> =
            entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours)).map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }
}
