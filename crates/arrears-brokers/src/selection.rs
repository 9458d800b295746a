//! Which groups and topics to read.

use wildmatch::WildMatch;

/// A name in which `*` stands for any text and `?` for one character.
#[derive(Debug, Clone)]
pub struct Pattern {
    typed: String,
    glob: WildMatch,
}

impl From<&str> for Pattern {
    fn from(typed: &str) -> Self {
        Self { typed: typed.to_owned(), glob: WildMatch::new(typed) }
    }
}

impl Pattern {
    /// Whether it covers the whole of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.glob.matches(name)
    }

    /// The pattern as it was typed.
    pub fn as_str(&self) -> &str {
        &self.typed
    }

    /// The one name that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<&str> {
        Some(self.as_str()).filter(|typed| !typed.contains(['*', '?']))
    }
}

/// The groups and topics to read. An empty list selects all.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Groups that match any of these.
    pub groups: Vec<Pattern>,
    /// Topics that match any of these.
    pub topics: Vec<Pattern>,
}

impl Selection {
    /// Whether a group is selected.
    pub fn has_group(&self, name: &str) -> bool {
        selects(&self.groups, name)
    }

    /// Whether a topic is selected.
    pub fn has_topic(&self, name: &str) -> bool {
        selects(&self.topics, name)
    }
}

fn selects(patterns: &[Pattern], name: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name))
}
