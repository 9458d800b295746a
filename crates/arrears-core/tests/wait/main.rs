//! Wait models, populations and drift, on seeded streams.

mod compare;
mod models;
mod populations;
mod stream;
