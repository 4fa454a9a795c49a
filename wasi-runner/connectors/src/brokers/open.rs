//! Opens a subscription or a publisher in the protocol that an address names.

use super::address::Address;
use super::listener::Listener;
use super::options::Protocol;
use super::player::Player;
use super::publisher::Publisher;
use super::session::Session;
use super::subscription::{Handler, Subscription};
use super::{amqp, kafka, mqtt, zeromq};
use crate::Error;

/// Refuses an address that cannot be a source, before a state remembers it.
pub fn check_source(address: &Address) -> Result<(), Error> {
    let checked = match &address.protocol {
        Protocol::Mqtt(_) => mqtt::check_filter(&address.topic),
        Protocol::Amqp(options) => options.check(&address.topic),
        Protocol::Zmq(options) => options.of_source(&address.host).map(drop),
        Protocol::Kafka(options) => options.check_source(&address.topic),
        Protocol::Http(options) => Listener::new(address, options).map(drop),
        Protocol::Play(options) => Player::open(&address.topic, *options, None).map(drop),
    };
    checked.map_err(|failure| failure.context(address))
}

/// Connects in the background, and connects and subscribes again whenever it must.
///
/// `other_sessions` are those of the other sources of the run, which may share a queue with this one.
pub fn subscribe(
    address: &Address,
    session: &Session,
    other_sessions: &[Session],
    handler: Handler,
) -> Result<Subscription, Error> {
    check_source(address)?;
    let subscribed = match &address.protocol {
        Protocol::Mqtt(options) => Subscription::of(mqtt::Subscriber::new(address, options, session), handler),
        Protocol::Amqp(options) => {
            Subscription::of(amqp::Consumer::new(address, options, session, other_sessions), handler)
        }
        Protocol::Zmq(options) => zeromq::subscribe(address, options, handler),
        Protocol::Kafka(options) => Subscription::of(kafka::TopicSource::new(address, options, session)?, handler),
        Protocol::Http(options) => Subscription::of(Listener::new(address, options)?, handler),
        Protocol::Play(options) => Subscription::of(Player::open(&address.topic, *options, session.bookmark)?, handler),
    };
    subscribed.map_err(|failure| failure.context(address))
}

/// It connects at the first message. A ZeroMQ socket opens at once, so that peers can join before then.
pub fn publisher(address: &Address) -> Result<Box<dyn Publisher>, Error> {
    publisher_of(address, None)
}

/// The same for a `sink` that is known across restarts, which lets Kafka take each of its rows exactly once.
pub(super) fn publisher_of(address: &Address, sink: Option<&str>) -> Result<Box<dyn Publisher>, Error> {
    let publisher = match &address.protocol {
        Protocol::Mqtt(options) => mqtt::publisher(address, options),
        Protocol::Amqp(options) => amqp::publisher(address, options),
        Protocol::Zmq(options) => zeromq::publisher(address, options),
        Protocol::Kafka(options) => kafka::publisher(address, options, sink),
        Protocol::Http(_) | Protocol::Play(_) => Err(Error::invalid("it is only a source, and takes no rows")),
    };
    publisher.map_err(|failure| failure.context(address))
}
