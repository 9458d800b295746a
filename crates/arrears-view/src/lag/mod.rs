//! Views of lag readings.
