//! From a source to timed records in arrival order, and profile files.
