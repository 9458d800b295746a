//! The functions that read data.

use arrears_scan::{Part, Source};
use jiff::Timestamp;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict};

use crate::answer::{Answer, Outcome};
use crate::data::{Data, Stream};
use crate::messages::{refused, reword};
use crate::options::{Fields, Job};

/// The result, and what the command would have said on stderr.
type Noted = (Answer, Vec<String>);

fn noted(source: &Source, outcome: Outcome) -> Noted {
    let answer = Answer { outcome, subject: source.name(), files: vec![source.files()] };
    let notes = source.notes.iter().cloned().chain(answer.view().refusal()).map(|note| reword(&note)).collect();
    (answer, notes)
}

#[pyfunction]
pub fn disorder(data: &Bound<'_, PyAny>, is_in_memory: bool, fields: Fields) -> PyResult<Noted> {
    let request = fields.request()?;
    Data::of(data, is_in_memory)?
        .read(data.py(), request, |source| Ok(noted(&source, Outcome::Profile(source.profile(&|_| ())?.into()))))
}

#[pyfunction]
pub fn wait(data: &Bound<'_, PyAny>, is_in_memory: bool, fields: Fields, job: Job) -> PyResult<Noted> {
    let (question, request) = (job.question()?, fields.request()?);
    Data::of(data, is_in_memory)?.read(data.py(), request, |source| {
        let (pricing, profile) = source.price(question, &|_| ())?;
        Ok(noted(&source, Outcome::Pricing(pricing.into(), profile.into())))
    })
}

/// Which column answers to a name, and the path that is left to follow inside it. `None` unless exactly one does.
#[pyfunction]
pub fn locate(name: &str, columns: Vec<String>) -> Option<(usize, String)> {
    arrears_scan::locate_field(name, &columns).ok()?.map(|(column, rest)| (column, rest.to_owned()))
}

/// The fields that all parts must agree on, from a sample: what was guessed, and the bounds that were given as ages.
#[pyfunction]
pub fn settle<'py>(sample: &Bound<'py, PyAny>, fields: Fields) -> PyResult<(Bound<'py, PyDict>, Vec<String>)> {
    let request = fields.request()?;
    let instant = |bound| Timestamp::from_microsecond(bound).map(|instant| instant.to_string()).map_err(refused);
    let (since, until) = (request.since.map(instant).transpose()?, request.until.map(instant).transpose()?);
    let (method, notes) = Data::Whole(Stream::of(sample)?).read(sample.py(), request, |source| {
        source.check_has_order()?;
        Ok((source.method, source.notes))
    })?;
    let settled = [
        ("event_time", Some(method.event_time)),
        ("receipt_time", method.receipt_time),
        ("since", since),
        ("until", until),
    ];
    Ok((settled.into_py_dict(sample.py())?, notes.iter().map(|note| reword(note)).collect()))
}

#[pyfunction]
pub fn measure_part(rows: &Bound<'_, PyAny>, sample: &Bound<'_, PyAny>, fields: Fields) -> PyResult<Vec<u8>> {
    let data = Data::Part(Stream::of(rows)?, Stream::of(sample)?.collect()?);
    data.read(rows.py(), fields.request()?, |source| source.measure_part()?.to_bytes())
}

#[pyfunction]
pub fn join_parts(parts: Vec<Bound<'_, PyBytes>>, sample: &Bound<'_, PyAny>, fields: Fields) -> PyResult<Answer> {
    let parts: Vec<_> = parts.iter().map(|part| part.as_bytes().to_vec()).collect();
    Data::Whole(Stream::of(sample)?).read(sample.py(), fields.request()?, move |source| {
        let profile = source.join(parts.iter().map(|part| Part::from_bytes(part)))?;
        Ok(noted(&source, Outcome::Profile(profile.into())).0)
    })
}
