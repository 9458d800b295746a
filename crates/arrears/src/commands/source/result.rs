//! The flags that say where a result goes.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::ensure;
use arrears_core::disorder::Profile;
use arrears_core::words::printable;
use arrears_scan::Source;
use arrears_view::disorder::{json, page, text};
use arrears_view::document::Document;
use arrears_view::html;
use serde::Serialize;

use super::input;
use crate::commands::Outcome;
use crate::output;

/// How to show a result.
#[derive(clap::Args)]
pub struct ShowArgs {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    /// Also write a report with charts, as one file that opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// How many of each breakdown's worst values to show; JSON has them all
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub top: usize,
}

/// What to do with a profile.
#[derive(clap::Args)]
pub struct ResultArgs {
    #[command(flatten)]
    pub show: ShowArgs,

    /// Also save the profile, which holds counts and names but no payloads
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

impl ShowArgs {
    /// Refuses to write the page over one of these profiles.
    pub fn check_spares<'a>(&self, profiles: impl IntoIterator<Item = &'a PathBuf>) -> anyhow::Result<()> {
        let resolved = |path: &Path| fs::canonicalize(path).or_else(|_| path::absolute(path)).ok();
        for profile in profiles {
            let is_spared = self.html.as_ref().is_none_or(|html| resolved(html) != resolved(profile));
            ensure!(is_spared, "--html would overwrite the profile {}. Choose another name", profile.display());
        }
        Ok(())
    }

    /// Writes the page, if one was asked for.
    pub fn page(&self, title: &str, subject: &str, document: impl FnOnce() -> Document) -> anyhow::Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        let page = html::page(title, &printable(subject), &document());
        Ok(arrears_scan::write_whole(path, |file| file.write_all(page.as_bytes()))?)
    }

    /// Prints whichever was asked for.
    pub fn print<J: Serialize>(&self, json: impl FnOnce() -> J, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        if self.json { output::json(&json()) } else { output::text(&text()) }
    }
}

impl ResultArgs {
    /// Refuses outputs that would destroy the source or each other.
    pub fn check_outputs(&self, source: &Source) -> anyhow::Result<()> {
        input::check_output(source, self.save.as_deref())?;
        input::check_output(source, self.show.html.as_deref())?;
        self.check_spares(&[])
    }

    /// Refuses to write the page over the saved profile, or one of these.
    pub fn check_spares(&self, profiles: &[PathBuf]) -> anyhow::Result<()> {
        self.show.check_spares(self.save.iter().chain(profiles))
    }

    pub fn save(&self, profile: &Profile) -> anyhow::Result<()> {
        Ok(self.save.iter().try_for_each(|path| arrears_scan::save_profile(profile, path))?)
    }

    /// Saves and shows the profile of `subject`.
    pub fn deliver(&self, profile: &Profile, subject: &str) -> anyhow::Result<Outcome> {
        self.save(profile)?;
        self.show.page("Disorder", subject, || page::report(profile))?;
        self.show.print(|| json::Report::from(profile), || text::report(profile, self.show.top))?;
        Ok(Outcome::Fine)
    }
}
