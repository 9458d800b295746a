//! Any result about a source's disorder, in each of its forms.

use arrears_core::disorder::wait::{MaxLoss, Pricing};
use arrears_core::disorder::{Comparison, Profile};
use serde::{Serialize, Serializer};

use super::{compare, json, page, text, wait};
use crate::document::Document;

/// A result. It serializes as the JSON of `--json`.
#[derive(Clone, Copy)]
pub enum Answer<'a> {
    /// That of `disorder` and `merge`.
    Profile(&'a Profile),
    /// That of `wait`, with the profile of the same records.
    Pricing(&'a Pricing, &'a Profile),
    /// That of `compare`, with the old profile and the new.
    Comparison(&'a Comparison, &'a Profile, &'a Profile),
}

impl Answer<'_> {
    /// How many values of each breakdown are shown, unless the user says.
    pub const TOP: usize = 5;

    /// The heading of its page.
    pub fn title(self) -> &'static str {
        match self {
            Self::Profile(_) => "Disorder",
            Self::Pricing(..) => "The price of every wait",
            Self::Comparison(..) => "Has the curve moved?",
        }
    }

    /// For a terminal, with the `top` worst values of each breakdown.
    pub fn text(self, top: usize) -> String {
        match self {
            Self::Profile(profile) => text::report(profile, top),
            Self::Pricing(pricing, profile) => wait::Report { pricing, profile, top }.document().text(),
            Self::Comparison(..) => self.document(top).text(),
        }
    }

    /// For a page.
    pub fn document(self, top: usize) -> Document {
        match self {
            Self::Profile(profile) => page::report(profile),
            Self::Pricing(pricing, profile) => {
                let mut document = wait::Report { pricing, profile, top }.document();
                page::describe(profile, &mut document);
                document
            }
            Self::Comparison(comparison, old, new) => compare::Report { comparison, old, new, top }.document(),
        }
    }

    /// Why a part of the question has no answer, if one has none.
    pub fn refusal(self) -> Option<String> {
        match self {
            Self::Pricing(pricing, _) if pricing.max_loss == Some(MaxLoss::Held) => {
                wait::why_no_wait(pricing).map(|reason| format!("no answer to --max-loss. {reason}"))
            }
            _ => None,
        }
    }
}

impl Serialize for Answer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Profile(profile) => json::Report::from(profile).serialize(serializer),
            Self::Pricing(pricing, profile) => wait::json::Report::new(pricing, profile).serialize(serializer),
            Self::Comparison(comparison, old, new) => {
                compare::json::Report::new(comparison, old, new).serialize(serializer)
            }
        }
    }
}
