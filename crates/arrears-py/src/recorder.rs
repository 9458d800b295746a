//! The recorder, for a Python consumer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrears_core::time::Micros;
use arrears_recorder::{EventTime, Metrics};
use arrears_scan::{Stamp, StampReader, read_zone};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBytes, PyDateTime, PyDict, PyFloat, PyInt, PyString, PyTuple};

use crate::messages::refused;
use crate::options::{optional, value};

/// A Python subclass adds what is not called for each record.
#[pyclass(frozen, subclass, module = "arrears._native")]
pub struct Recorder {
    metrics: Metrics,
    /// No Python runs while it is held, so waiting for it with the GIL cannot deadlock.
    recorder: Mutex<arrears_recorder::Recorder>,
    stamps: StampReader,
    fields: usize,
    /// The number of each partition, under whatever object the consumer knows it by.
    partitions: Py<PyDict>,
    next_partition: AtomicU32,
}

#[pymethods]
impl Recorder {
    #[classattr]
    const DEFAULT_MAX_VALUES: usize = Metrics::DEFAULT_MAX_VALUES;

    #[new]
    fn new(
        py: Python<'_>,
        by: Vec<String>,
        labels: BTreeMap<String, String>,
        max_values: usize,
        time_format: Option<String>,
        tz: &str,
    ) -> PyResult<Self> {
        let by: Vec<_> = by.iter().map(String::as_str).collect();
        let labels: Vec<_> = labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let metrics = Metrics::with_max_values(&labels, &by, max_values).map_err(refused)?;
        let format = optional("time_format", time_format, str::parse)?;
        Ok(Self {
            recorder: Mutex::new(metrics.recorder()),
            metrics,
            stamps: StampReader::new(format.as_ref(), &value("tz", tz, read_zone)?),
            fields: by.len(),
            partitions: PyDict::new(py).unbind(),
            next_partition: 0.into(),
        })
    }

    /// Counts a partition's next record, with a value for each field of `by`. Returns the seconds that it is behind the
    /// newest event time before it, or None if it has no usable time and is counted as skipped.
    #[pyo3(signature = (partition, event_time, /, *values))]
    fn record(
        &self,
        partition: &Bound<'_, PyAny>,
        event_time: &Bound<'_, PyAny>,
        values: &Bound<'_, PyTuple>,
    ) -> PyResult<Option<f64>> {
        if values.len() != self.fields {
            let (wanted, given) = (self.fields, values.len());
            return Err(PyTypeError::new_err(format!(
                "record() takes a value for each field of by=: {wanted}, not {given}"
            )));
        }
        let Some(time) = self.read(event_time)? else {
            self.recorder().skip();
            return Ok(None);
        };
        let partition = self.number_of(partition)?;
        let values = values.iter().map(text_of).collect::<PyResult<Vec<_>>>()?;
        let values: Vec<&str> = values.iter().map(AsRef::as_ref).collect();
        Ok(self.recorder().record(partition, EventTime::from_micros(time), &values).map(|delay| delay.as_secs_f64()))
    }

    /// Lets a partition's front start afresh. Call it after a seek or when the partition is assigned, or the records
    /// that are read again count as out of order.
    fn forget(&self, partition: &Bound<'_, PyAny>) -> PyResult<()> {
        let partition = self.number_of(partition)?;
        self.recorder().forget(partition);
        Ok(())
    }
}

impl Recorder {
    fn recorder(&self) -> MutexGuard<'_, arrears_recorder::Recorder> {
        self.recorder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn number_of(&self, partition: &Bound<'_, PyAny>) -> PyResult<u32> {
        let numbers = self.partitions.bind(partition.py());
        match numbers.get_item(partition)? {
            Some(number) => number.extract(),
            None => {
                let number = self.next_partition.fetch_add(1, Ordering::Relaxed);
                numbers.call_method1("setdefault", (partition, number))?.extract()
            }
        }
    }

    fn read(&self, time: &Bound<'_, PyAny>) -> PyResult<Option<Micros>> {
        let py = time.py();
        Ok(if time.is_instance_of::<PyInt>() {
            time.extract().ok().and_then(|number| self.stamps.read(Stamp::Integer(number)))
        } else if let Ok(number) = time.cast::<PyFloat>() {
            self.stamps.read(Stamp::Float(number.value()))
        } else if let Ok(text) = time.cast::<PyString>() {
            self.stamps.read(Stamp::Text(text.to_string_lossy().as_bytes()))
        } else if let Ok(text) = time.cast::<PyBytes>() {
            self.stamps.read(Stamp::Text(text.as_bytes()))
        } else if !time.is_instance_of::<PyDateTime>() {
            // None, a Decimal and NumPy's scalars all spell themselves as a file would.
            self.stamps.read(Stamp::Text(time.str()?.to_string_lossy().as_bytes()))
        } else if time.getattr(intern!(py, "tzinfo"))?.is_none() {
            let wall = time.call_method0(intern!(py, "isoformat"))?.extract::<PyBackedStr>()?.parse().ok();
            wall.and_then(|wall| self.stamps.read(Stamp::Local(wall)))
        } else {
            Some((time.call_method0(intern!(py, "timestamp"))?.extract::<f64>()? * 1e6).round() as Micros)
        })
    }
}

/// A breakdown value as a file would spell it. Kafka's clients give headers as bytes.
fn text_of(value: Bound<'_, PyAny>) -> PyResult<PyBackedStr> {
    let py = value.py();
    let text = match value.cast_into::<PyString>().map_err(|other| other.into_inner()) {
        Ok(text) => text,
        Err(other) if other.is_none() => intern!(py, "").clone(),
        Err(other) if other.is_instance_of::<PyBytes>() => {
            PyString::from_encoded_object(&other, None, Some(c"backslashreplace"))?
        }
        Err(other) => other.str()?,
    };
    // JSON can hold half of a surrogate pair, which UTF-8 cannot.
    PyBackedStr::try_from(text.clone()).or_else(|_| PyString::new(py, &text.to_string_lossy()).try_into())
}

/// The series of some recorders, in Prometheus' text format.
#[pyfunction]
pub fn scrape(py: Python<'_>, recorders: Vec<Py<Recorder>>) -> String {
    py.detach(|| arrears_recorder::scrape(recorders.iter().map(|recorder| &recorder.get().metrics)))
}
