//! Diagnosis, held against the simulator.

mod proof;
mod scenario;
mod stories;
