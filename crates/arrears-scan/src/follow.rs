//! Measures a topic one stretch after another, for as long as it is written to.

use arrears_core::disorder::{Measure, Names, Profile, Profiler, Skipped};
use arrears_core::message::Topic;

use crate::origin::Origin;
use crate::{Error, Request, Result, Source};

/// The disorder of a topic so far. How the records were split into stretches does not show in it, so a reader that is
/// caught up gets the same profile as one far behind. That leaves out `merged` where there are several partitions,
/// since a stretch's end falls at a slightly different time on each.
pub struct Following {
    request: Request,
    /// Settled by the first stretch that can be measured.
    source: Option<Source>,
    profiler: Profiler,
    names: Names,
    skipped: Skipped,
}

impl Following {
    /// Follows the fields of `request`.
    pub fn new(request: Request) -> Self {
        let profiler = Profiler::new(request.zone.clone());
        Self { request, source: None, profiler, names: Names::default(), skipped: Skipped::default() }
    }

    /// Measures the next stretch. After an error none of it has been counted, so it can be offered again.
    pub fn take(&mut self, stretch: Box<dyn Topic>) -> Result<()> {
        if stretch.offsets() == 0 {
            return Ok(());
        }
        let is_first = self.source.is_none();
        let source = match self.source.take() {
            Some(mut source) => {
                if let Origin::Topic(table) = &mut source.origin {
                    table.move_on(stretch);
                }
                source
            }
            None => Source::open_topic(stretch, &self.request)?,
        };
        let outcome = self.measure(&source, is_first);
        self.source = Some(source).filter(|_| outcome.is_ok() || !is_first);
        outcome
    }

    fn measure(&mut self, source: &Source, is_first: bool) -> Result<()> {
        let (mut profiler, mut names) = (self.profiler.clone(), self.names.clone());
        names.by.resize_with(source.method.by.len(), Default::default);
        let intake = source.pass(&mut names, &|_| (), |_, keyed, _| {
            profiler.push(&keyed.records);
            Ok::<_, Error>(())
        })?;
        // A mistyped field shows in the first stretch. Later, a few bad records may well be all that one holds.
        let skipped = if is_first { intake.finish()? } else { intake.skipped };
        self.skipped.lacking += skipped.lacking;
        self.skipped.unreadable += skipped.unreadable;
        (self.profiler, self.names) = (profiler, names);
        Ok(())
    }

    /// The profile since the start or the last [`restart`](Self::restart), unless no record has been measured in that time.
    pub fn profile(&self) -> Option<Profile> {
        let source = self.source.as_ref()?;
        let is_one_partition = matches!(&source.origin, Origin::Topic(table) if table.topic.partitions() == 1);
        let profile =
            self.profiler.clone().finish(source.method.clone(), &self.names, self.skipped.clone(), is_one_partition);
        Some(profile).filter(|profile| profile.records() > 0)
    }

    /// Starts a new profile. The fronts carry on, so nothing is missed at the seam.
    pub fn restart(&mut self) {
        self.profiler.restart(self.request.zone.clone());
        self.names.by = Names::new(self.names.by.len()).by;
        self.skipped = Skipped::default();
    }
}
