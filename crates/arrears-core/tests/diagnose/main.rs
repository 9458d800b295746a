//! Diagnosis, held against the simulator.

mod approvals;
mod proof;
mod sampled;
mod scenario;
mod stories;
