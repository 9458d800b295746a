//! The caller's data: paths, or Arrow batches that are taken over without a copy.

use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::time::Instant;

use arrears_scan::{Frame, Request, Source};
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::ArrowError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::messages::refused;
use crate::worker::{self, PULSE};

/// Smaller batches change threads together, since each handover costs a wake-up.
const HANDOVER_ROWS: usize = 1 << 15;

/// Anything with the Arrow stream interface.
pub struct Stream(RecordBatchStreamReader);

impl Stream {
    #[allow(unsafe_code)]
    pub fn of(table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: a capsule of this name holds a valid ArrowArrayStream. Moving it out leaves a released one, which the
        // capsule's destructor passes over.
        unsafe { RecordBatchStreamReader::from_raw(stream.cast().as_ptr()) }.map(Self).map_err(unreadable)
    }

    /// All the batches, of a table that is known to be small.
    pub fn collect(self) -> PyResult<Vec<RecordBatch>> {
        self.0.collect::<Result<_, _>>().map_err(unreadable)
    }

    /// Pulls on the caller's thread, where a generator or a cursor behind the stream expects to run.
    fn feed(self, worker: &SyncSender<Vec<RecordBatch>>) -> PyResult<()> {
        let (mut pending, mut rows, mut looked) = (Vec::new(), 0, Instant::now());
        for batch in self.0 {
            let batch = batch.map_err(unreadable)?;
            rows += batch.num_rows();
            pending.push(batch);
            if rows >= HANDOVER_ROWS {
                rows = 0;
                if worker.send(std::mem::take(&mut pending)).is_err() {
                    // It has failed, and will say why.
                    return Ok(());
                }
            }
            if looked.elapsed() > PULSE {
                worker::check_signals()?;
                looked = Instant::now();
            }
        }
        let _ = worker.send(pending);
        Ok(())
    }
}

fn unreadable(error: ArrowError) -> PyErr {
    refused(format!("cannot read the data as an Arrow table: {error}"))
}

/// What to measure.
pub enum Data {
    Paths(Vec<PathBuf>),
    /// A table that is in memory as a whole.
    Whole(Stream),
    /// One that is made as it is read.
    Streamed(Stream),
    /// The same, as one part of a source of which these batches are a sample.
    Part(Stream, Vec<RecordBatch>),
}

impl Data {
    /// Takes a list of paths, or a table.
    pub fn of(data: &Bound<'_, PyAny>, is_in_memory: bool) -> PyResult<Self> {
        Ok(match data.hasattr("__arrow_c_stream__")? {
            false => Self::Paths(data.extract()?),
            true if is_in_memory => Self::Whole(Stream::of(data)?),
            true => Self::Streamed(Stream::of(data)?),
        })
    }

    /// Opens the source and gives it to `work`, without the GIL and until Ctrl-C.
    pub fn read<T: Send + 'static>(
        self,
        py: Python<'_>,
        request: Request,
        work: impl FnOnce(Source) -> arrears_scan::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let interrupt = request.interrupt.clone();
        let (stream, is_whole, sample) = match self {
            Self::Paths(sources) => {
                return worker::run(
                    py,
                    &interrupt,
                    || Ok(()),
                    move || work(Source::open(&Request { sources, ..request })?),
                );
            }
            Self::Whole(stream) => (stream, true, None),
            Self::Streamed(stream) => (stream, false, None),
            Self::Part(stream, sample) => (stream, false, Some(sample)),
        };
        let (schema, (sender, receiver)) = (stream.0.schema(), mpsc::sync_channel(1));
        let open = move || {
            let batches = receiver.into_iter().flatten();
            let frame =
                if is_whole { Frame::whole(&schema, batches.collect()) } else { Frame::streamed(&schema, batches) };
            Source::open_frame(sample.into_iter().fold(frame, Frame::into_part), &request)
        };
        worker::run(py, &interrupt, move || stream.feed(&sender), move || work(open()?))
    }
}
