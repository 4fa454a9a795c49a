//! The options in a URL that belong to one protocol.

use zmq::SocketType;

use super::kafka::KafkaOptions;
use super::listener::HttpOptions;
use super::player::PlayOptions;
use crate::Error;
use crate::query::Query;

#[derive(Clone)]
pub enum Protocol {
    Mqtt(MqttOptions),
    Amqp(AmqpOptions),
    Zmq(ZmqOptions),
    Kafka(KafkaOptions),
    Http(HttpOptions),
    Play(PlayOptions),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MqttVersion {
    Three,
    Five,
}

/// Well short of the 65,535 packet ids, so that a broker does not come round to one that is still in use.
const MQTT_PREFETCH: u16 = 30_000;

#[derive(Clone)]
pub struct MqttOptions {
    /// QoS 1 rather than 0.
    pub acknowledged: bool,
    pub client_id: Option<String>,
    /// The only version to try.
    pub version: Option<MqttVersion>,
    pub prefetch: u16,
    /// For a publisher.
    pub will: Option<Will>,
}

/// What the broker publishes and retains if the connection breaks.
#[derive(Clone)]
pub struct Will {
    pub topic: String,
    pub payload: &'static str,
}

impl MqttOptions {
    pub fn take(query: &mut Query) -> Result<MqttOptions, Error> {
        Ok(MqttOptions {
            acknowledged: query.choice("qos", &[("0", false), ("1", true)])?.unwrap_or(true),
            client_id: query.text("client-id")?,
            version: query.choice("version", &[("5", MqttVersion::Five), ("3.1.1", MqttVersion::Three)])?,
            prefetch: query.number("prefetch", 1..=u16::MAX)?.unwrap_or(MQTT_PREFETCH),
            will: None,
        })
    }

    pub fn make_transient(&mut self) {
        (self.acknowledged, self.client_id) = (false, None);
    }
}

const AMQP_PREFETCH: u16 = 1000;

#[derive(Clone)]
pub struct AmqpOptions {
    pub vhost: String,
    pub exchange: Option<String>,
    /// The queue to bind to the exchange.
    pub queue: Option<String>,
    pub prefetch: u16,
    pub transient: bool,
}

impl AmqpOptions {
    pub fn take(query: &mut Query) -> Result<AmqpOptions, Error> {
        let options = AmqpOptions {
            vhost: query.text("vhost")?.unwrap_or_else(|| "/".into()),
            exchange: query.text("exchange")?,
            queue: query.text("queue")?,
            prefetch: query.number("prefetch", 1..=u16::MAX)?.unwrap_or(AMQP_PREFETCH),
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

#[derive(Clone)]
pub struct ZmqOptions {
    pub socket: Option<SocketType>,
    pub binds: Option<bool>,
}

impl ZmqOptions {
    pub fn take(query: &mut Query) -> Result<ZmqOptions, Error> {
        let sockets = [("sub", zmq::SUB), ("pull", zmq::PULL), ("pub", zmq::PUB), ("push", zmq::PUSH)];
        let socket = query.choice("socket", &sockets)?;
        Ok(ZmqOptions { socket, binds: query.choice("mode", &[("bind", true), ("connect", false)])? })
    }

    /// A source's kind of socket, and whether it binds.
    pub fn of_source(&self, host: &str) -> Result<(SocketType, bool), Error> {
        match self.socket.unwrap_or(zmq::SUB) {
            kind @ (zmq::SUB | zmq::PULL) => Ok((kind, self.binds(host, false)?)),
            _ => Err(Error::invalid("a source's `socket` is sub or pull")),
        }
    }

    /// Whether the socket binds, rather than connects. `usually` is the default, unless the host is `*`.
    pub fn binds(&self, host: &str, usually: bool) -> Result<bool, Error> {
        match (self.binds, host == "*") {
            (Some(false), true) => Err(Error::invalid("`*` is every interface, which only `mode=bind` can use")),
            (chosen, everywhere) => Ok(chosen.unwrap_or(usually || everywhere)),
        }
    }
}
