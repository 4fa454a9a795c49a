//! What a broker keeps for one source: an MQTT session, or an AMQP queue with its bindings. For Kafka, it is the offsets
//! that we keep ourselves.
//!
//! Neither protocol can list subscriptions or bindings, and both keep an old one beside a new one. So a state remembers
//! each session and all that it was ever subscribed to, and a changed URL resumes the session of the old one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::ids;
use super::kafka::Cursor;
use super::message::Bookmark;
use super::options::Protocol;

/// It is stored in a state, so its fields are part of that format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// `mqtt`, `amqp`, `zmq`, `kafka`, `http` or `play`.
    family: String,
    /// The host, the port and any virtual host.
    broker: String,
    /// MQTT's client id, AMQP's queue, Kafka's topic with any partitions that are chosen, or the file that is played.
    pub(super) name: String,
    /// Whether we chose the name, so that no other program knows it.
    pub(super) is_generated: bool,
    /// Whether the broker is to keep it while we are away.
    pub(super) is_persistent: bool,
    pub(super) subject: Subject,
    /// What earlier URLs subscribed to.
    pub(super) former: Vec<Subject>,
    /// Whether the broker has ever had this session. If so, finding it gone means that messages were lost.
    pub is_established: bool,
    /// `None` is the end of an AMQP stream.
    pub bookmark: Option<Bookmark>,
    /// By Kafka partition.
    pub(super) cursors: BTreeMap<i32, Cursor>,
    /// Whether a Kafka topic's first backlog has been read.
    has_caught_up: bool,
}

/// An MQTT topic filter, or an AMQP binding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Subject {
    pub exchange: Option<String>,
    pub topic: String,
}

impl Session {
    /// With a `seed` the session is persistent, and the same seed and subject give the same name. Without one the name
    /// is random.
    pub fn new(address: &Address, seed: Option<&str>) -> Session {
        let (topic, mut broker) = (&address.topic, address.place());
        let (given, exchange) = match &address.protocol {
            Protocol::Mqtt(options) => (options.client_id.clone(), None),
            Protocol::Amqp(options) => {
                broker += &options.vhost;
                (
                    options.exchange.as_ref().map_or(Some(topic.clone()), |_| options.queue.clone()),
                    options.exchange.clone(),
                )
            }
            Protocol::Zmq(_) | Protocol::Http(_) => (Some(String::new()), None),
            Protocol::Kafka(options) => {
                let partitions = options.partitions.iter().flatten().map(|number| format!(" {number}"));
                (Some(topic.clone() + &partitions.collect::<String>()), None)
            }
            Protocol::Play(_) => (Some(topic.clone()), None),
        };
        let generated = || match &exchange {
            Some(exchange) => format!("eddyline.{}", ids::hex_digits(seed, &[exchange, topic])),
            None => ids::mqtt_client_id(seed, topic),
        };
        Session {
            family: address.family().into(),
            broker,
            is_generated: given.is_none(),
            name: given.unwrap_or_else(generated),
            is_persistent: seed.is_some()
                && !matches!(&address.protocol, Protocol::Mqtt(options) if !options.acknowledged),
            subject: Subject { exchange, topic: topic.clone() },
            former: Vec::new(),
            is_established: false,
            bookmark: None,
            cursors: BTreeMap::new(),
            has_caught_up: false,
        }
    }

    /// Notes a message's bookmark.
    pub fn advance(&mut self, bookmark: Bookmark) {
        match bookmark {
            Bookmark::Offset { partition, cursor } => _ = self.cursors.insert(partition, cursor),
            Bookmark::Behind => {}
            Bookmark::CaughtUp => self.has_caught_up = true,
            _ => self.bookmark = Some(bookmark),
        }
    }

    /// Goes to where a copy of it has [advanced](Session::advance) to.
    pub fn catch_up(&mut self, copy: &Session) {
        (self.bookmark, self.cursors) = (copy.bookmark.or(self.bookmark), copy.cursors.clone());
        self.has_caught_up = copy.has_caught_up;
    }

    /// Whether the source at this address starts in the past, and has yet to reach the present.
    pub fn replays(&self, address: &Address) -> bool {
        !self.has_caught_up && matches!(&address.protocol, Protocol::Kafka(options) if options.replays())
    }

    /// Whether the broker has kept its messages since the last run.
    pub fn has_kept(&self) -> bool {
        self.leftover().is_some() || !self.cursors.is_empty()
    }

    /// How well an `earlier` session matches this new one, or `None` if it cannot be resumed. The same subject counts
    /// for more than the same broker, since a host has many names.
    pub fn similarity(&self, earlier: &Session) -> Option<u8> {
        let has_its_name = if self.is_generated {
            earlier.is_generated && self.is_persistent == earlier.is_persistent
        } else {
            self.name == earlier.name
        };
        let similarity = 2 * u8::from(self.subject == earlier.subject) + u8::from(self.broker == earlier.broker);
        (self.family == earlier.family && has_its_name && (similarity > 0 || !self.is_generated)).then_some(similarity)
    }

    /// Resumes an earlier session, under this one's subject.
    pub fn resume(self, earlier: &Session) -> Session {
        let mut former = earlier.former.clone();
        former.push(earlier.subject.clone());
        former.retain(|subject| *subject != self.subject);
        let is_established = earlier.is_established && earlier.is_persistent;
        let Session { broker, subject, is_persistent, .. } = self;
        Session { broker, subject, is_persistent, former, is_established, ..earlier.clone() }
    }

    /// Whether resuming `earlier` clears it at the broker, as QoS 0 does.
    pub fn clears(&self, earlier: &Session) -> bool {
        earlier.leftover().is_some() && !self.is_persistent
    }

    /// Whether a broker would see two sources as the same client or queue. Only a queue can be shared.
    pub fn is_same(&self, other: &Session) -> bool {
        (&self.family, &self.broker, &self.name) == (&other.family, &other.broker, &other.name)
    }

    /// What goes on filling up at the broker if the source is dropped, and the option that resumes it.
    pub fn leftover(&self) -> Option<String> {
        match (self.family.as_str(), &self.name) {
            _ if !(self.is_established && self.is_persistent) => None,
            ("mqtt", id) => Some(format!("its session, `client-id={id}`")),
            (_, queue) => self.subject.exchange.as_ref().map(|_| format!("its queue, `queue={queue}`")),
        }
    }
}
