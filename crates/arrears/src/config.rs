//! The one TOML config.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use arrears_core::policy::Policy;
use etcetera::BaseStrategy;
use serde::Deserialize;

use crate::serve::settings;
use crate::text_file;

#[derive(clap::Args)]
pub struct ConfigFlag {
    /// The TOML config, which holds the policy [default: $XDG_CONFIG_HOME/arrears/config.toml, if it exists]
    #[arg(long, value_name = "FILE", env = "ARREARS_CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigFlag {
    /// The file that was named, or the default one if it exists.
    pub fn path(&self) -> Option<PathBuf> {
        let default = || Some(etcetera::choose_base_strategy().ok()?.config_dir().join("arrears/config.toml"));
        self.config.clone().or_else(|| default().filter(|path| path.exists()))
    }

    pub fn load(&self) -> anyhow::Result<Config> {
        self.path().map_or_else(|| Ok(Config::default()), |path| Config::read(&path))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "stream")]
    pub policy: Policy,
    pub serve: settings::Serve,
    pub cluster: Vec<settings::Cluster>,
    pub webhook: Vec<settings::Webhook>,
}

impl Config {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let text = text_file::read(path)?;
        toml::from_str(&text).map_err(|error| anyhow!("{}: {}", path.display(), complaint(&error, &text)))
    }
}

/// The parser's own report quotes the line, and its message may quote the value. A URL may be a secret, or hold one.
fn complaint(error: &toml::de::Error, text: &str) -> String {
    let words: Vec<_> =
        error.message().split(' ').map(|word| if word.contains("://") { "(a URL)" } else { word }).collect();
    let line = error.span().map(|span| 1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count());
    line.map(|line| format!("line {line}: ")).unwrap_or_default() + &words.join(" ")
}
