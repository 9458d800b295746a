//! The demo's topic: readings from a fleet of devices, one release of whose app starts to upload in batches.

use arrears_core::disorder::{Measure, Method, Names, Order, Profile, Profiler, Records, Skipped};
use arrears_core::time::{MILLISECOND, MINUTE, Micros, SECOND};
use jiff::tz::TimeZone;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

use super::feed::Feed;

const GAP: Micros = 20 * MILLISECOND;
const PARTITIONS: u32 = 4;
const VERSIONS: [&str; 2] = ["4.1", "4.2"];

/// Each network's name, share of the records, and median transit.
const NETWORKS: [(&str, f64, Micros); 3] =
    [("wifi", 0.6, 40 * MILLISECOND), ("cellular", 0.395, 300 * MILLISECOND), ("satellite", 0.005, 20 * MINUTE)];

pub struct Fleet {
    random: SmallRng,
    received_until: Micros,
    /// From when the newer release holds its readings back.
    batches_from: Micros,
    profiler: Profiler,
    names: Names,
}

impl Fleet {
    pub fn new(seed: u64, began_at: Micros, batches_from: Micros) -> Self {
        let mut names = Names::new(2);
        (0..PARTITIONS).for_each(|partition| _ = names.partitions.intern(partition.to_string().as_bytes()));
        NETWORKS.iter().for_each(|(network, ..)| _ = names.by[0].intern(network.as_bytes()));
        VERSIONS.iter().for_each(|version| _ = names.by[1].intern(version.as_bytes()));
        let (random, profiler) = (SmallRng::seed_from_u64(seed), Profiler::new(TimeZone::UTC));
        Self { random, received_until: began_at, batches_from, profiler, names }
    }

    fn receive(&mut self, records: &mut Records) {
        self.received_until += GAP;
        let mut draw: f64 = self.random.random();
        let network = NETWORKS.iter().position(|(_, share, _)| {
            draw -= share;
            draw < 0.0
        });
        let (network, is_newer) = (network.unwrap_or(0), self.random.random_bool(0.2));
        let transit = NETWORKS[network].2 as f64 * (0.8 * self.random.sample::<f64, _>(StandardNormal)).exp();
        let is_held = is_newer && self.received_until > self.batches_from;
        let held = if is_held { self.random.random_range(0..30 * SECOND) } else { 0 };
        records.event.push(self.received_until - transit as Micros - held);
        records.receipt.push(self.received_until);
        records.partition.push(self.random.random_range(0..PARTITIONS));
        records.by[0].push(network as u32);
        records.by[1].push(is_newer.into());
    }
}

impl Feed for Fleet {
    fn catch_up(&mut self, now: Micros) -> anyhow::Result<Option<Profile>> {
        let mut records = Records { by: vec![Vec::new(); 2], ..Records::default() };
        // After the machine has slept, the fleet does not make up for it.
        self.received_until = self.received_until.max(now - 30 * MINUTE);
        while self.received_until + GAP <= now {
            self.receive(&mut records);
        }
        self.profiler.push(&records);
        let method = Method {
            event_time: "event_time".to_owned(),
            receipt_time: Some("received_at".to_owned()),
            partition: Some("partition".to_owned()),
            by: vec!["network".to_owned(), "app_version".to_owned()],
            order: Order::Receipt,
            zone: "UTC".to_owned(),
        };
        let profile = self.profiler.clone().finish(method, &self.names, Skipped::default(), false);
        Ok(Some(profile).filter(|profile| profile.records() > 0))
    }

    fn restart(&mut self) {
        self.profiler.restart(TimeZone::UTC);
    }
}
