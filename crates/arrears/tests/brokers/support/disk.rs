//! A small file system that a test can fill. It is mounted in a namespace of its own, so it needs no privileges.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub struct Disk {
    /// The file system lasts until this process's input closes.
    holder: Child,
    folder: PathBuf,
}

impl Disk {
    pub fn mount(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let script = r#"mount -t tmpfs -o size=8m,mode=700 small "$0" && echo mounted && cat"#;
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(folder);
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "this test needs user namespaces");
        Self { holder, folder: folder.to_owned() }
    }

    /// What to put before a command, for it to see the file system.
    pub fn entrance(&self) -> String {
        format!("nsenter --target {} --user --mount --preserve-credentials", self.holder.id())
    }

    /// Where the test itself finds a file on it.
    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/{name}", self.holder.id(), self.folder.display()).into()
    }

    pub fn fill(&self) {
        let mut ballast = File::options().create(true).append(true).open(self.path("ballast")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut ballast).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }

    pub fn make_room(&self) {
        fs::remove_file(self.path("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.holder.wait().unwrap();
    }
}
