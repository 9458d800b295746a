//! Diagnosis, held against the simulator.

mod approvals;
mod proof;
mod scenario;
mod stories;
