//! Two threads consume a generated stream and measure it, and the main thread prints what Prometheus would scrape.
//!
//!     cargo run --example consumer

use std::thread;

use arrears_recorder::{EventTime, Invalid, Metrics, scrape};

struct Message {
    stamp_ms: i64,
    network: &'static str,
}

/// Stands in for a broker's client: ten records a second, and every fiftieth has spent 20 s on a satellite link.
fn messages() -> impl Iterator<Item = Message> {
    (1..=10_000).map(|offset| {
        let (network, delay_ms) = if offset % 50 == 0 { ("satellite", 20_000) } else { ("wifi", 0) };
        Message { stamp_ms: 1_774_440_000_000 + offset * 100 - delay_ms, network }
    })
}

fn main() -> Result<(), Invalid> {
    let metrics = Metrics::new(&[("topic", "orders")], &["network"])?;
    thread::scope(|scope| {
        for partition in 0..2 {
            let mut recorder = metrics.recorder();
            scope.spawn(move || {
                for message in messages() {
                    recorder.record(partition, EventTime::from_millis(message.stamp_ms), &[message.network]);
                }
            });
        }
    });
    // A real job returns this from its /metrics handler, on any thread, while the recorders run.
    print!("{}", scrape([&metrics]));
    Ok(())
}
