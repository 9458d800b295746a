//! The native half of the `arrears` Python package. `python/arrears/_native.pyi` has its types.

mod answer;
mod data;
mod measure;
mod messages;
mod options;
mod recorder;
mod worker;

#[pyo3::pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::answer::{Answer, compare, load, merge};
    #[pymodule_export]
    use crate::measure::{disorder, join_parts, locate, measure_part, settle, wait};
    #[pymodule_export]
    use crate::recorder::{Recorder, scrape};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init() {
        // Readers turn a library's panic on a damaged file into an error, and any other becomes an exception.
        std::panic::set_hook(Box::new(|_| ()));
    }
}
