//! Results, and what can be done with them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrears_core::disorder::wait::Pricing;
use arrears_core::disorder::{Comparison, Profile, Tolerance};
use arrears_core::time::duration;
use arrears_core::typed::percentage;
use arrears_core::words::printable;
use arrears_scan::SourceFiles;
use arrears_view::document::Document;
use arrears_view::{disorder, html};
use pyo3::prelude::*;

use crate::messages::{refused, reword};
use crate::options::{each, optional};

pub enum Outcome {
    Profile(Arc<Profile>),
    Pricing(Box<Pricing>, Arc<Profile>),
    /// With the old profile and the new.
    Comparison(Box<Comparison>, Arc<Profile>, Arc<Profile>),
}

#[pyclass(frozen, module = "arrears._native")]
pub struct Answer {
    pub outcome: Outcome,
    /// What was measured, in a few words.
    pub subject: String,
    /// The files that the records came from, which saving must not replace.
    pub files: Vec<SourceFiles>,
}

impl Answer {
    pub fn view(&self) -> disorder::Answer<'_> {
        match &self.outcome {
            Outcome::Profile(profile) => disorder::Answer::Profile(profile),
            Outcome::Pricing(pricing, profile) => disorder::Answer::Pricing(pricing, profile),
            Outcome::Comparison(comparison, old, new) => disorder::Answer::Comparison(comparison, old, new),
        }
    }

    fn measured(&self) -> &Arc<Profile> {
        let (Outcome::Profile(profile) | Outcome::Pricing(_, profile) | Outcome::Comparison(_, _, profile)) =
            &self.outcome;
        profile
    }

    fn document(&self, top: usize) -> Document {
        let mut document = self.view().document(top);
        document.reword(reword);
        document
    }
}

#[pymethods]
impl Answer {
    #[classattr]
    const TOP: usize = disorder::Answer::TOP;

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| serde_json::to_string(&self.view())).map_err(refused)
    }

    fn text(&self, py: Python<'_>, top: usize) -> String {
        py.detach(|| reword(&self.view().text(top)))
    }

    fn fragment(&self, py: Python<'_>, top: usize) -> String {
        py.detach(|| html::fragment(&self.document(top)))
    }

    fn page(&self, py: Python<'_>, top: usize) -> String {
        py.detach(|| html::page(self.view().title(), &printable(&self.subject), &self.document(top)))
    }

    fn profile(&self) -> Self {
        let outcome = Outcome::Profile(Arc::clone(self.measured()));
        Self { outcome, subject: self.subject.clone(), files: self.files.clone() }
    }

    fn is_drift(&self) -> bool {
        matches!(&self.outcome, Outcome::Comparison(comparison, ..) if comparison.is_drift())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let save = |path: &Path| {
            self.files.iter().try_for_each(|files| files.check_output(path))?;
            arrears_scan::save_profile(self.measured(), path)
        };
        py.detach(|| save(&path)).map_err(refused)
    }
}

#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Answer> {
    let profile = py.detach(|| arrears_scan::load_profile(&path)).map_err(refused)?;
    Ok(Answer { outcome: Outcome::Profile(profile.into()), subject: path.display().to_string(), files: Vec::new() })
}

#[pyfunction]
pub fn merge(py: Python<'_>, answers: Vec<Py<Answer>>) -> PyResult<Answer> {
    let answers = || answers.iter().map(Py::get);
    let named =
        (1..).zip(answers()).map(|(number, answer)| (format!("profile {number}"), Profile::clone(answer.measured())));
    let merged = py.detach(|| Profile::merge_all(named.collect())).map_err(refused)?;
    let mut subjects: Vec<_> = answers().map(|answer| answer.subject.as_str()).collect();
    subjects.dedup();
    let files = answers().flat_map(|answer| answer.files.clone()).collect();
    Ok(Answer { outcome: Outcome::Profile(merged.into()), subject: subjects.join(", "), files })
}

#[pyfunction]
pub fn compare(
    py: Python<'_>,
    old: &Answer,
    new: &Answer,
    wait: Vec<String>,
    tolerance: Option<String>,
    floor: Option<String>,
) -> PyResult<Answer> {
    let tolerance = Tolerance::new(optional("tolerance", tolerance, percentage)?, optional("floor", floor, duration)?);
    let (waits, subject) = (each("wait", &wait, duration)?, format!("{} and {}", old.subject, new.subject));
    let (old, new) = (Arc::clone(old.measured()), Arc::clone(new.measured()));
    let comparison = py.detach(|| Comparison::new(&old, &new, tolerance, &waits));
    let comparison = comparison.map_err(|differs| refused(format!("cannot compare the two profiles: {differs}")))?;
    Ok(Answer { outcome: Outcome::Comparison(comparison.into(), old, new), subject, files: Vec::new() })
}
