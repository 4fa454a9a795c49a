//! AMQP 0-9-1, as RabbitMQ speaks it. The path is a queue, or with `exchange` a routing key.
//!
//! The frames are amq-protocol's, but not the client that is built on it, lapin. That one drops the connection at any
//! property that is not UTF-8, though the protocol allows any bytes, and the queue then brings the message again for ever.

mod binding;
mod connection;
mod sink;
mod source;
mod wire;

pub(super) use sink::publisher;
pub(super) use source::Consumer;

use super::address::Query;
use crate::Error;

const PREFETCH: u16 = 1000;

#[derive(Clone)]
pub(super) struct Options {
    pub vhost: String,
    pub exchange: Option<String>,
    /// The queue to bind to the exchange.
    pub queue: Option<String>,
    prefetch: u16,
    transient: bool,
}

impl Options {
    pub fn take(query: &mut Query) -> Result<Options, Error> {
        let options = Options {
            vhost: query.text("vhost")?.unwrap_or_else(|| "/".into()),
            exchange: query.text("exchange")?,
            queue: query.text("queue")?,
            prefetch: query.number("prefetch", 1..=u16::MAX)?.unwrap_or(PREFETCH),
            transient: false,
        };
        if options.queue.is_some() && options.exchange.is_none() {
            return Err(Error::invalid("write amqp://HOST/QUEUE; the option `queue` is one to bind to an `exchange`"));
        }
        Ok(options)
    }

    pub fn make_transient(&mut self) {
        (self.transient, self.exchange, self.queue) = (true, None, None);
    }

    /// The codec panics at a longer name.
    pub fn check(&self, path: &str) -> Result<(), Error> {
        let names = [Some(path), Some(&self.vhost), self.exchange.as_deref(), self.queue.as_deref()];
        if names.into_iter().flatten().any(|name| name.len() > 255) {
            return Err(Error::invalid("a name in AMQP has at most 255 bytes"));
        }
        if self.exchange.is_none() && matches!(path, "" | "/") {
            return Err(Error::invalid(
                "write a queue after the host, or a routing key and `exchange=NAME`; a virtual host is `vhost=NAME`",
            ));
        }
        Ok(())
    }
}
