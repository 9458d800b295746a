//! RabbitMQ.

pub mod amqp;
pub mod client;
pub mod lag;
pub(crate) mod ops;
mod settings;
