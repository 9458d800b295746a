//! The folder that holds the journal, captures and history.
//!
//! What is made in it is its owner's alone. A team shares it with `chmod g+rwxs`, and then what is made in it is the
//! group's too. Group write alone does not count, since a common umask gives that to every new folder.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;

const SETGID_AND_GROUP_WRITE: u32 = 0o2020;

#[derive(clap::Args)]
pub struct StateFlag {
    /// Where the journal, captures and history are kept [default: $XDG_STATE_HOME/arrears]
    #[arg(long, value_name = "FOLDER", env = "ARREARS_STATE_DIR")]
    state_dir: Option<PathBuf>,
}

impl StateFlag {
    /// Where the folder is. Nothing is made, so a command that only reads leaves no trace.
    pub fn locate(&self) -> anyhow::Result<State> {
        let default = || Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("arrears"));
        let root = self.state_dir.clone().or_else(default).context("there is no home folder: give --state-dir")?;
        Ok(State { root: std::path::absolute(root)? })
    }
}

#[derive(Clone)]
pub struct State {
    root: PathBuf,
}

impl State {
    /// The path of something in the folder, which may not exist.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    /// Opens a file to read and write, keeping its contents. It and its folders are made durably if they are missing.
    pub fn open(&self, name: impl AsRef<Path>) -> anyhow::Result<File> {
        let path = self.path(name);
        self.open_or_make(&path).with_context(|| format!("cannot open {}", path.display()))
    }

    fn open_or_make(&self, path: &Path) -> io::Result<File> {
        let folder = path.parent().unwrap_or(&self.root);
        self.make_folder(folder)?;
        let mut options = OpenOptions::new();
        match options.read(true).write(true).clone().create_new(true).mode(0o600).open(path) {
            Ok(file) => self.settle(path, 0o660).map(|()| file),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(path),
            Err(error) => Err(error),
        }
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        if folder.is_dir() {
            return Ok(());
        }
        folder.parent().map_or(Ok(()), |parent| self.make_folder(parent))?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        self.settle(folder, 0o2770)
    }

    /// Opens what was just made to the team, if there is one, and makes its name survive a crash.
    fn settle(&self, made: &Path, shared_mode: u32) -> io::Result<()> {
        let mode = fs::metadata(&self.root).map_or(0, |root| root.permissions().mode());
        if mode & SETGID_AND_GROUP_WRITE == SETGID_AND_GROUP_WRITE {
            fs::set_permissions(made, Permissions::from_mode(shared_mode))?;
        }
        made.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modes(state: &State) -> [u32; 2] {
        state.open("captures/1").unwrap();
        ["captures", "captures/1"].map(|name| fs::metadata(state.path(name)).unwrap().permissions().mode() & 0o777)
    }

    #[test]
    fn state_is_private_unless_the_folder_is_shared_on_purpose() {
        for (mode, expected) in [(0o775, [0o700, 0o600]), (0o2770, [0o770, 0o660])] {
            let folder = tempfile::tempdir().unwrap();
            fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();
            assert_eq!(modes(&State { root: folder.path().to_owned() }), expected);
        }
    }
}
