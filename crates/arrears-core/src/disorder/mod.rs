//! How far out of order a source delivers. Nothing here takes a "now".
