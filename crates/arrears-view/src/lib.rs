//! Results as tables, plots, JSON and HTML. Nothing here decides anything.

pub mod chart;
pub mod dashboard;
pub mod disorder;
pub mod document;
pub mod html;
pub mod json;
pub mod lag;
pub mod metrics;
pub mod ops;
pub mod terminal;
