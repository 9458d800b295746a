//! Counts what a pass took and left, and refuses a result that would stand on too little.

use arrears_core::disorder::Skipped;
use arrears_core::words::{count, counted, excerpt, percent};

use crate::columns::{Batch, MAX_EXAMPLES};
use crate::origin::Origin;
use crate::reading::Place;
use crate::{Error, Result, Source, field, sample};

/// Below this, reading on costs little and gives the exact share.
const HOPELESS_UNREADABLE: u64 = 1_000_000;

pub struct Intake<'s> {
    source: &'s Source,
    pub records: u64,
    pub unselected: u64,
    pub skipped: Skipped,
    /// For each field of the plan, whether any record had it.
    pub present: Vec<bool>,
}

impl<'s> Intake<'s> {
    pub fn new(source: &'s Source) -> Self {
        Self {
            source,
            records: 0,
            unselected: 0,
            skipped: Skipped::default(),
            present: vec![false; source.plan.fields.len()],
        }
    }

    pub fn count(&mut self, batch: &Batch, place: &Place<'_>, read: u64) -> Result<()> {
        self.records += batch.times[0].len() as u64;
        self.unselected += batch.unselected;
        self.skipped.lacking += batch.lacking;
        self.skipped.unreadable += batch.unreadable;
        self.present.iter_mut().zip(&batch.present).for_each(|(any, here)| *any |= here);
        let room = MAX_EXAMPLES - self.skipped.examples.len();
        self.skipped.examples.extend(batch.examples.iter().take(room).map(|example| place.describe(example)));

        // Stop once even a flawless remainder could not bring the share near the limit.
        let share_read = || self.source.origin.size().map_or(0.0, |size| read as f64 / size as f64);
        if self.skipped.unreadable >= HOPELESS_UNREADABLE && self.unreadable_share() * share_read() > 0.05 {
            return Err(self.too_many_unreadable());
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Skipped> {
        let name = self.source.name();
        if self.skipped.unreadable * 100 > self.taken() {
            return Err(self.too_many_unreadable());
        }
        if self.taken() + self.unselected == 0 {
            return Err(Error(match self.source.origin {
                Origin::Files(_) => format!("{name}: it is empty, with no records. Check that the export finished"),
                Origin::Frame(_) => format!("{name}: it is empty, with no records"),
                Origin::Topic(_) => {
                    format!("{name}: it is empty, or has no committed records between --since and --until")
                }
            }));
        }
        if let Some((wanted, _)) =
            self.source.plan.fields.iter().zip(&self.present).find(|(_, is_present)| !**is_present)
        {
            let fields = sample::everything(&self.source.origin, Some(&self.source.method.event_time))?;
            let fields: Vec<_> = fields.into_iter().map(|(name, _)| name).collect();
            return Err(Error(format!("{name}: {}", field::unknown(wanted.flag, &wanted.name, &fields))));
        }
        match self.records {
            0 if self.skipped.lacking == 0 => Err(Error(format!(
                "{name}: none of its {} was received between --since and --until",
                counted(self.unselected, "record")
            ))),
            0 => {
                let times = self.source.plan.fields.iter().filter(|wanted| wanted.time.is_some());
                let times: Vec<_> = times.map(|wanted| format!("`{}`", excerpt(&wanted.name))).collect();
                let records = counted(self.skipped.lacking, "record");
                Err(Error(format!(
                    "{name}: none of its {records} has a value for {}. Name fields that are filled",
                    times.join(" and ")
                )))
            }
            _ => Ok(self.skipped),
        }
    }

    fn taken(&self) -> u64 {
        self.records + self.skipped.total()
    }

    fn unreadable_share(&self) -> f64 {
        self.skipped.unreadable as f64 / self.taken() as f64
    }

    fn too_many_unreadable(&self) -> Error {
        Error(format!(
            "{} of {} ({}) cannot be read, and past 1% the figures could mislead. Repair or remove them. The first:\n  {}",
            count(self.skipped.unreadable),
            counted(self.taken(), "record"),
            percent(self.unreadable_share()),
            self.skipped.examples.join("\n  "),
        ))
    }
}
