//! A seeded cluster in virtual time, which knows what is really going on. It yields the same snapshots as a broker.

mod log;
mod script;
mod showcase;
mod world;

use rand::SeedableRng;
use rand::rngs::SmallRng;
pub use script::{Bursts, Fault, Incident, Readers, Script};
pub use showcase::{SHOWCASE_LENGTH, showcase};
use world::World;

use crate::lag::Snapshot;
use crate::time::{Micros, WEEK};

/// Groups that each read a topic of their own.
#[derive(Debug, Clone)]
pub struct Simulator {
    worlds: Vec<World>,
    began_at: Micros,
}

impl Simulator {
    /// A cluster whose scripts begin at the instant `began_at`. The same seed and polls give the same snapshots.
    pub fn new(seed: u64, began_at: Micros, mut scripts: Vec<Script>) -> Self {
        scripts.sort_by(|one, other| one.group.cmp(&other.group));
        let mut seeds = SmallRng::seed_from_u64(seed);
        let worlds = scripts.into_iter().map(|script| World::new(script, SmallRng::from_rng(&mut seeds)));
        Self { worlds: worlds.collect(), began_at }
    }

    /// Runs until `elapsed` after the beginning, and says what a broker would then.
    pub fn poll(&mut self, elapsed: Micros) -> Snapshot {
        self.worlds.iter_mut().for_each(|world| world.run_until(elapsed));
        Snapshot {
            taken_at: self.began_at + elapsed,
            groups: self.worlds.iter().filter_map(|world| world.observe(self.began_at)).collect(),
            blind_spots: Vec::new(),
            position_lifetime: Some(WEEK),
        }
    }

    /// How long a group's oldest unhandled record has really waited, whatever has been committed.
    pub fn true_age(&self, group: &str) -> Option<Micros> {
        self.worlds.iter().find(|world| world.script.group == group).map(World::true_age)
    }
}
