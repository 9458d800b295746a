//! RabbitMQ.

pub mod amqp;
pub mod client;
