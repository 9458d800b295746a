//! Results as tables, plots, JSON and HTML. Nothing here decides anything.

pub mod disorder;
pub mod json;
pub mod lag;
pub mod terminal;
