//! One pass over all the files or partitions of a source, in order, keeping count of where it is.

use std::sync::atomic::AtomicU64;

use crate::Error;
use crate::columns::Batch;
use crate::error::Fault;
use crate::files::Input;
use crate::formats::{self, Opening, Target, Task, Tasks};
use crate::origin::Origin;
use crate::pipeline::{self, Emit, Job};
use crate::plan::Plan;

/// One of several files up to this size is a single job, so that opening and decompressing them runs in parallel too.
const SMALL_FILE_BYTES: u64 = 4 << 20;

/// The position of the batch in hand.
pub struct Place<'o> {
    origin: &'o Origin,
    /// The number of its file or partition.
    pub part: Option<usize>,
    unit: &'static str,
    position: u64,
}

impl Place<'_> {
    pub fn describe(&self, fault: &Fault) -> String {
        let name = self.origin.part_name(self.part);
        match fault.offset.filter(|_| !self.unit.is_empty()) {
            Some(offset) => format!("{name}, {} {}: {}", self.unit, self.position + offset, fault.message),
            None => format!("{name}: {}", fault.message),
        }
    }
}

enum Event {
    Opened { part: Option<usize>, start: (&'static str, u64) },
    Batch(Batch),
    Failed(Fault),
}

type Jobs<'j> = Box<dyn Iterator<Item = Job<'j, Event>> + Send + 'j>;

pub struct Reading<'a> {
    pub origin: &'a Origin,
    pub plan: &'a Plan,
    pub threads: usize,
    /// Counts the bytes or offsets that have been taken.
    pub progress: &'a AtomicU64,
}

impl Reading<'_> {
    pub fn run<E: From<Error> + Send>(
        &self,
        mut consume: impl FnMut(Batch, &Place<'_>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let values_of =
            |input: &Input| self.plan.fields.iter().map(|wanted| input.folder_value(&wanted.name)).collect::<Vec<_>>();
        let folder_values: Vec<_> = self.origin.files().iter().map(values_of).collect();
        let no_values = vec![None; self.plan.fields.len()];
        let jobs: Jobs<'_> = match self.origin {
            Origin::Frame(frame) => {
                let tasks = frame.tasks(Target { plan: self.plan, folder_values: &no_values });
                let tasks = tasks.unwrap_or_else(|fault| Box::new(std::iter::once(formats::failing(fault))));
                announced(Event::Opened { part: None, start: frame.start() }, tasks)
            }
            Origin::Files(_) => {
                let targets = folder_values.iter().map(|values| Target { plan: self.plan, folder_values: values });
                Box::new(targets.enumerate().flat_map(|(file, target)| self.jobs(file, target)))
            }
            Origin::Topic(table) => {
                Box::new(table.tasks(self.plan, self.progress).map(|(partition, task)| -> Job<'_, Event> {
                    let opened =
                        Event::Opened { part: partition.map(|partition| partition as usize), start: ("offset", 0) };
                    Box::new(move |emit| _ = emit(opened, 0) && perform(task, emit))
                }))
            }
        };
        let mut place = Place { origin: self.origin, part: None, unit: "", position: 0 };
        pipeline::run(self.threads, jobs, |event| {
            match event {
                Event::Opened { part, start: (unit, position) } => {
                    place = Place { origin: self.origin, part, unit, position }
                }
                Event::Failed(fault) => return Err(Error(place.describe(&fault)).into()),
                Event::Batch(batch) => {
                    let extent = batch.extent;
                    consume(batch, &place)?;
                    place.position += extent;
                }
            }
            Ok(())
        })
    }

    fn jobs<'j>(&'j self, file: usize, target: Target<'j>) -> Jobs<'j> {
        if self.origin.files().len() > 1 && self.origin.files()[file].size.is_some_and(|size| size <= SMALL_FILE_BYTES)
        {
            let whole_file: Job<'j, Event> = Box::new(move |emit| {
                let (opened, mut tasks) = self.open(file, target);
                let _ = emit(opened, 0) && tasks.all(|task| perform(task, emit));
            });
            return Box::new(std::iter::once(whole_file));
        }
        let (opened, tasks) = self.open(file, target);
        announced(opened, tasks)
    }

    fn open<'j>(&'j self, file: usize, target: Target<'j>) -> (Event, Tasks<'j>) {
        let known_field = self.plan.fields.first().map(|wanted| wanted.name.as_str());
        let opening = Opening { known_field, is_preview: self.plan.is_sample, progress: self.progress };
        let opened = formats::open(&self.origin.files()[file], opening)
            .and_then(|table| Ok((table.start(), table.into_tasks(target)?)));
        let (start, tasks) =
            opened.unwrap_or_else(|fault| (("", 0), Box::new(std::iter::once(formats::failing(fault)))));
        (Event::Opened { part: Some(file), start }, tasks)
    }
}

/// A job for each task, after one that says what was opened.
fn announced<'j>(opened: Event, tasks: Tasks<'j>) -> Jobs<'j> {
    let announce: Job<'j, Event> = Box::new(move |emit| _ = emit(opened, 0));
    let tasks = tasks.map(|task| -> Job<'j, Event> { Box::new(move |emit| _ = perform(task, emit)) });
    Box::new(std::iter::once(announce).chain(tasks))
}

/// Returns whether to go on.
fn perform(task: Task<'_>, emit: Emit<'_, Event>) -> bool {
    let mut is_wanted = true;
    let outcome = task(&mut |batch| {
        let bytes = batch.size_bytes();
        is_wanted = emit(Event::Batch(batch), bytes);
        is_wanted
    });
    outcome.map_err(|fault| emit(Event::Failed(fault), 0)).is_ok() && is_wanted
}
