//! Views of lag readings.

pub mod diagnosis;
mod json;
mod layout;
mod text;

use arrears_core::lag::{Basis, Figure, GroupState};
pub use json::LagJson;
pub(crate) use layout::Layout;
pub use text::{Detail, text};
pub(crate) use text::{Margin, owner_name};

pub(crate) fn basis_name<T>(figure: &Figure<T>) -> &'static str {
    match figure {
        Figure::Known(_, Basis::Exact) => "exact",
        Figure::Known(_, Basis::Estimated) => "estimated",
        Figure::Known(_, Basis::AtLeast) => "at_least",
        Figure::Known(_, Basis::AtMost) => "at_most",
        Figure::Unknown(_) => "unknown",
    }
}

fn group_state_name(state: GroupState) -> &'static str {
    match state {
        GroupState::Empty => "empty",
        GroupState::Rebalancing => "rebalancing",
        GroupState::Stable => "stable",
    }
}
