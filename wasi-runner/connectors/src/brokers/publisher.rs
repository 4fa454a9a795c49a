//! The interface through which each protocol sends messages.

use std::sync::OnceLock;
use std::{io, thread};

use tokio::runtime::{Builder, Runtime};

use crate::Error;
use crate::sink::{Outcome, SendError};

#[derive(Default)]
pub struct Outgoing<'a> {
    /// Sent as AMQP's `message_id`, MQTT 5's user property `id` or Kafka's header `id`, unless it is empty.
    pub id: &'a str,
    pub payload: &'a [u8],
    /// MQTT's topic or AMQP's routing key, in place of the address's.
    pub topic: Option<&'a str>,
    /// Whether an MQTT broker is to keep it for later subscribers.
    pub retain: bool,
    /// Kafka keeps the messages of one key in one partition, and so in order.
    pub key: Option<&'a str>,
}

/// Drop it before the process ends, since ZeroMQ sends what it still holds then.
pub trait Publisher: Send {
    /// Fills in the outcome of each message, as far as the protocol tells it, in a bounded time. `outcomes` start as
    /// pending, and some stay so only if it fails. Any of those may have arrived.
    fn publish(&mut self, messages: &[Outgoing<'_>], outcomes: &mut [Outcome]) -> Result<(), SendError>;

    /// The most that it is to be given at once.
    fn max_messages(&self) -> usize {
        1000
    }

    /// How many connections it has made. Only MQTT counts them, since a broker may have lost what it retained, or have
    /// published a will, between two.
    fn connections(&self) -> u64 {
        0
    }
}

/// The threads that serve the publishers' connections. They never block, so keep-alives go out whatever the callers do.
pub fn runtime() -> Result<&'static Runtime, Error> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let build = || {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(4);
        Builder::new_multi_thread().worker_threads(threads).thread_name("transport").enable_all().build()
    };
    RUNTIME.get_or_init(build).as_ref().map_err(|error| Error::failed(format!("cannot start a thread: {error}")))
}
