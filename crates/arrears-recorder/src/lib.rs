//! Measures disorder inside a consumer, and exports it for Prometheus.
//!
//! [`Metrics`] holds the histograms of one stream and is shared between threads. Each consuming thread takes a
//! [`Recorder`] from it, and calls that for every record. [`scrape`] gives the body of a `/metrics` response.
//!
//! ```
//! use arrears_recorder::{EventTime, Metrics, scrape};
//!
//! let metrics = Metrics::new(&[("topic", "orders")], &["network"])?;
//! let mut recorder = metrics.recorder();
//! recorder.record(0, EventTime::from_millis(1_774_440_005_000), &["wifi"]);
//! let behind = recorder.record(0, EventTime::from_millis(1_774_440_002_000), &["satellite"]);
//!
//! assert_eq!(behind, Some(std::time::Duration::from_secs(3)));
//! assert!(scrape([&metrics]).contains(r#"arrears_disorder_seconds_bucket{topic="orders",le="2"} 1"#));
//! # Ok::<(), arrears_recorder::Invalid>(())
//! ```
#![warn(missing_docs)]

mod counters;
mod event_time;
mod metrics;
mod recorder;

pub use arrears_view::metrics::CONTENT_TYPE;
pub use event_time::EventTime;
pub use metrics::{Invalid, Metrics, scrape};
pub use recorder::Recorder;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/recorder.md")]
struct Manual;
