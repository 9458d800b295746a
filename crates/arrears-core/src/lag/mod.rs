//! How far behind a group is, and why.
