//! The flags that say where a result goes.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::ensure;
use arrears_core::disorder::Profile;
use arrears_core::words::printable;
use arrears_scan::Source;
use arrears_view::disorder::Answer;
use arrears_view::html;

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
    #[arg(long, value_name = "N", default_value_t = Answer::TOP)]
    top: usize,
}

/// What to do with a profile.
#[derive(clap::Args)]
pub struct ResultArgs {
    #[command(flatten)]
    show: ShowArgs,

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
    pub fn page(&self, answer: Answer<'_>, subject: &str) -> anyhow::Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        let page = html::page(answer.title(), &printable(subject), &answer.document(self.top));
        Ok(arrears_scan::write_whole(path, |file| file.write_all(page.as_bytes()))?)
    }

    /// Prints it in the form that was asked for.
    pub fn print(&self, answer: Answer<'_>) -> anyhow::Result<()> {
        if self.json { output::json(&answer) } else { output::text(&answer.text(self.top)) }
    }
}

impl ResultArgs {
    /// Refuses outputs that would destroy the source or each other.
    pub fn check_outputs(&self, source: &Source) -> anyhow::Result<()> {
        self.save.iter().chain(&self.show.html).try_for_each(|path| source.files().check_output(path))?;
        self.check_spares(&[])
    }

    /// Refuses to write the page over the saved profile, or one of these.
    pub fn check_spares(&self, profiles: &[PathBuf]) -> anyhow::Result<()> {
        self.show.check_spares(self.save.iter().chain(profiles))
    }

    /// Saves the profile of `subject`, and shows the answer that came of it.
    pub fn deliver(&self, profile: &Profile, answer: Answer<'_>, subject: &str) -> anyhow::Result<Outcome> {
        self.save.iter().try_for_each(|path| arrears_scan::save_profile(profile, path))?;
        self.show.page(answer, subject)?;
        self.show.print(answer)?;
        answer.refusal().map_or(Ok(Outcome::Fine), |refusal| Err(anyhow::Error::msg(refusal)))
    }
}
