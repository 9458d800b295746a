//! A source that is measured in parts on several machines. Each part has whole partitions, with their rows in no order.

use arrears_core::disorder::{Measure, Names, Order, Profile, Profiler};
use arrears_core::time::Micros;
use arrears_core::words::excerpt;
use serde::{Deserialize, Serialize};

use crate::arrival::Keyed;
use crate::columns::MAX_EXAMPLES;
use crate::intake::Intake;
use crate::{Error, Result, Source};

/// What one part found. Whether enough was readable is judged on all parts together.
#[derive(Serialize, Deserialize)]
pub struct Part {
    profile: Profile,
    unselected: u64,
    present: Vec<bool>,
    examples: Vec<String>,
}

impl Part {
    /// For the way to the machine that joins the parts, which runs the same release. It is never stored.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(self).map_err(unsent)?;
        zstd::encode_all(json.as_slice(), 1).map_err(unsent)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(&zstd::decode_all(bytes).map_err(unsent)?).map_err(unsent)
    }
}

fn unsent(cause: impl std::fmt::Display) -> Error {
    Error(format!("cannot pass on a part's result ({cause}). Install the same release of arrears on every machine"))
}

impl Source {
    /// Refuses a source whose order would be that of its rows.
    pub fn check_has_order(&self) -> Result<()> {
        if self.method.order != Order::File {
            return Ok(());
        }
        Err(Error(
            "a DataFrame has no row order, and arrival order decides every figure. Name the offset with --order, or \
             give --receipt-time"
                .to_owned(),
        ))
    }

    /// Measures this source as one part of a larger one.
    pub fn measure_part(&self) -> Result<Part> {
        self.check_has_order()?;
        let (mut profiler, mut ties) = (Profiler::new(self.zone.clone()), Ties::default());
        let measure = |keyed: &Keyed, names: &Names| {
            profiler.push(&keyed.records);
            ties.first_in(keyed).map_or(Ok(()), |partition| Err(self.unbroken_tie(names, partition)))
        };
        let (Intake { unselected, skipped, present, .. }, names) = self.sorted(&|_| (), Ok, measure)?;
        let examples = skipped.examples.clone();
        let profile = profiler.finish(self.method.clone(), &names, skipped, self.method.partition.is_none());
        Ok(Part { profile, unselected, present, examples })
    }

    /// The profile of the whole source, of which this is a sample.
    pub fn join(&self, parts: impl IntoIterator<Item = Result<Part>>) -> Result<Profile> {
        let (mut intake, mut whole) = (Intake::new(self), None::<Profile>);
        for part in parts {
            let Part { profile, unselected, present, examples } = part?;
            intake.records += profile.records();
            intake.unselected += unselected;
            intake.skipped.lacking += profile.skipped.lacking;
            intake.skipped.unreadable += profile.skipped.unreadable;
            intake.skipped.examples.extend(examples);
            intake.present.iter_mut().zip(present).for_each(|(any, here)| *any |= here);
            match &mut whole {
                _ if profile.records() == 0 => {}
                Some(whole) => whole.merge(profile).map_err(unsent)?,
                None => whole = Some(profile),
            }
        }
        intake.skipped.examples.truncate(MAX_EXAMPLES);
        let skipped = intake.finish()?;
        let mut whole = whole
            .filter(|whole| whole.seams == 0)
            .ok_or_else(|| Error("the records of one partition were split between tasks".to_owned()))?;
        if self.method.partition.is_some() {
            whole.drop_figures_across_partitions();
        }
        Ok(Profile { skipped, ..whole })
    }

    fn unbroken_tie(&self, names: &Names, partition: u32) -> Error {
        let (field, way_out) = match (&self.method.order, &self.method.receipt_time) {
            (Order::Receipt, Some(field)) => (field.clone(), "Name an offset or a sequence number with --order"),
            (order, _) => (order.to_string(), "Give --order a field that never repeats on a partition"),
        };
        let (within, partitions) = match self.method.partition {
            Some(_) => (format!(" on partition `{}`", excerpt(&names.partitions.name(partition))), ""),
            None => (String::new(), ", or name the partition with --partition"),
        };
        Error(format!(
            "records{within} have the same `{}` and different event times, and nothing says which arrived first. \
             {way_out}{partitions}",
            excerpt(&field)
        ))
    }
}

/// The last key and event time of each partition. Records that share both give the same figures in any order.
#[derive(Default)]
struct Ties(Vec<Option<(Micros, Micros)>>);

impl Ties {
    /// The partition of the first tie whose order matters.
    fn first_in(&mut self, keyed: &Keyed) -> Option<u32> {
        let partitions = *keyed.records.partition.iter().max()? as usize + 1;
        self.0.resize(self.0.len().max(partitions), None);
        let mut records = keyed.records.partition.iter().zip(keyed.keys()).zip(&keyed.records.event);
        records.find_map(|((&partition, &key), &event)| {
            let (last_key, last_event) = self.0[partition as usize].replace((key, event))?;
            (key == last_key && event != last_event).then_some(partition)
        })
    }
}
