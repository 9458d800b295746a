//! RabbitMQ.

pub mod amqp;
pub mod client;
pub(crate) mod ops;
