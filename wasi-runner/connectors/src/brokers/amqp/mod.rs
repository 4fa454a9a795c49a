//! AMQP 0-9-1, as RabbitMQ speaks it. The path is a queue, or with `exchange` a routing key.
//!
//! The frames are amq-protocol's, but not the client that is built on it, lapin. That one drops the connection at any
//! property that is not UTF-8, though the protocol allows any bytes, and the queue then brings the message again for
//! ever.

mod binding;
mod connection;
mod publisher;
mod source;
mod wire;

pub(super) use publisher::publisher;
pub(super) use source::Consumer;
