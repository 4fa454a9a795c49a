//! MQTT, AMQP, ZeroMQ and Kafka behind one interface: [`subscribe`] for messages in, and [`publisher()`] for messages out.
//!
//! Nothing here knows what a payload means. A source acknowledges a message only when told to, and reconnects by
//! itself. A publisher reports the outcome of each message, and leaves it to the caller to try again.
//!
//! Each protocol has a folder. The files beside them hold what the protocols share, and only `open` imports a protocol.

mod address;
mod amqp;
mod fault;
mod home_assistant;
mod idle;
mod ids;
mod kafka;
mod key;
mod listener;
mod message;
mod mqtt;
mod open;
mod options;
mod player;
mod publisher;
mod session;
mod sink;
mod socket;
mod subscription;
#[cfg(all(test, unix))]
mod tests;
mod timeouts;
mod topic;
mod zeromq;

pub use address::Address;
pub(crate) use address::host_and_port;
pub(crate) use home_assistant::HomeAssistant;
pub use kafka::{Cursor, ScratchTopic};
pub use message::{Bookmark, Delivery, MAX_PAYLOAD_BYTES, Message, Receipt, SkipReason};
pub use open::{check_source, publisher, subscribe};
pub use publisher::{Outgoing, Publisher};
pub use session::Session;
pub(crate) use sink::BrokerTarget;
pub use subscription::{Control, Handler, Subscription};
