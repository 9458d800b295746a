//! Views of a disorder profile.
