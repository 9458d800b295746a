//! Times recording and diagnosing 1,000 simulated groups of 20 partitions, all behind, with four hours of history.

use std::hint::black_box;
use std::time::Instant;

use arrears_core::lag::{Diagnosis, History};
use arrears_core::policy::Policy;
use arrears_core::sim::{Fault, Script, Simulator};
use arrears_core::time::{DAY, HOUR, MINUTE, SECOND};

fn main() {
    let script =
        Script { arrival: vec![10.0; 20], members: 4, member_rate: 40.0, backlog: HOUR, ..Script::new("g", "t") };
    println!("moving:");
    time(script.clone());
    println!("parked:");
    time(Script { faults: vec![(0..DAY, Fault::Stopped)], ..script });
}

fn time(script: Script) {
    let (mut simulator, mut history) = (Simulator::new(1, 1_800_000_000 * SECOND, vec![script]), History::default());
    let names: Vec<_> = (0..1_000).map(|group| format!("group-{group:03}")).collect();
    for minute in (0..=240).step_by(2) {
        let mut snapshot = simulator.poll(minute * MINUTE);
        let group = snapshot.groups.remove(0);
        snapshot.groups = vec![group; names.len()];
        snapshot.groups.iter_mut().zip(&names).for_each(|(group, name)| group.name = name.as_str().into());

        let started = Instant::now();
        history.record(&snapshot);
        let recording = started.elapsed();
        if minute > 230 {
            black_box(Diagnosis::new(&history, &snapshot, Policy::NONE));
            println!("recording {recording:.1?}, diagnosing {:.1?}", started.elapsed() - recording);
        }
    }
}
