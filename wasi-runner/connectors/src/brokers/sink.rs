//! A broker as a sink. It chooses how many rows go at once, so that one row's failure neither repeats nor reorders
//! others.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

use super::address::Address;
use super::key::KeyFields;
use super::message::MAX_PAYLOAD_BYTES;
use super::open;
use super::options::Protocol;
use super::publisher::{Outgoing, Publisher};
use super::topic::{self, Topic};
use crate::Error;
use crate::message::{Body, BodyOptions, Fields};
use crate::sink::{Destination, Opening, Outcome, Row, SendError, Sink};

/// The most topics whose newest time is remembered. Past that, all are forgotten.
const MAX_RETAINED_TOPICS: usize = 1 << 20;

/// A broker's URL with the options that only a sink has.
pub struct BrokerTarget {
    address: Address,
    topic: Option<Topic>,
    retain: bool,
    key: Option<KeyFields>,
    body: BodyOptions,
}

impl BrokerTarget {
    pub fn parse(url: &str) -> Result<BrokerTarget, Error> {
        let (address, (topic, retain, key, body)) = Address::parse_with(url, |protocol, path, query| {
            let (topic, retain) = match protocol {
                Protocol::Mqtt(_) => {
                    (Topic::parse(path, topic::MQTT)?, query.choice("retain", &[("true", true), ("false", false)])?)
                }
                Protocol::Amqp(options) => match Topic::parse(path, topic::AMQP)? {
                    Some(_) if options.exchange.is_none() => {
                        return Err(Error::invalid("a routing key from fields needs `exchange=NAME`"));
                    }
                    topic => (topic, None),
                },
                Protocol::Zmq(_) | Protocol::Kafka(_) | Protocol::Http(_) | Protocol::Play(_) => (None, None),
            };
            let key = matches!(protocol, Protocol::Kafka(_)).then(|| KeyFields::take(query));
            Ok((topic, retain.unwrap_or(false), key, BodyOptions::take(query)?))
        })?;
        Ok(BrokerTarget { address, topic, retain, key, body })
    }
}

impl fmt::Display for BrokerTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl Destination for BrokerTarget {
    fn open(&self, opening: Opening<'_>) -> Result<Box<dyn Sink>, Error> {
        let mut fields = self.topic.iter().flat_map(Topic::fields);
        let checked = fields.try_for_each(|name| opening.check_field(name, "the topic"));
        let checked = checked.and_then(|()| self.key.iter().try_for_each(|key| key.check(&opening)));
        let body = checked.and_then(|()| self.body.compile(&opening)).map_err(|failure| failure.context(self))?;
        // The address's own routing key is what the option `queue` is bound with.
        let address = match (&self.topic, &self.address.protocol) {
            (Some(topic), Protocol::Amqp(_)) => self.address.with_topic(&topic.filter("*")),
            _ => self.address.clone(),
        };
        let publisher = open::publisher_of(&address, opening.id.as_ref().map(|id| id.sink.as_str()))?;
        Ok(Box::new(BrokerSink {
            batch_size: publisher.max_messages(),
            publisher,
            topic: self.topic.clone(),
            key: self.key.clone(),
            body,
            retained_us: self.retain.then(HashMap::new),
            largest_bytes: 0,
        }))
    }

    fn identity(&self) -> String {
        format!("{self}{}", if self.retain { " retained" } else { "" })
    }

    fn broker(&self) -> Option<&Address> {
        Some(&self.address)
    }
}

struct BrokerSink {
    publisher: Box<dyn Publisher>,
    topic: Option<Topic>,
    key: Option<KeyFields>,
    body: Body,
    /// Set under `retain`: the time of the newest row on each topic, by the topic's hash.
    retained_us: Option<HashMap<u64, i64>>,
    /// It drops to one after a failure, and doubles after each success. Otherwise a queue that is nearly full could
    /// turn a row down and take the next.
    batch_size: usize,
    /// The size of the largest payload that it has taken. A broker may hang up on one that is too large, before it has
    /// confirmed those ahead of it, so any larger one goes alone.
    largest_bytes: usize,
}

struct Message<'a> {
    id: &'a str,
    payload: Cow<'a, str>,
    topic: Option<String>,
    key: Option<String>,
    retain: bool,
}

impl BrokerSink {
    /// The error is why the row is refused.
    fn message<'a>(&mut self, row: &'a Row) -> Result<Message<'a>, String> {
        let payload = self.body.render(std::slice::from_ref(row), false)?;
        if payload.len() > MAX_PAYLOAD_BYTES {
            return Err("it is larger than 1 MiB".into());
        }
        let key = self.key.as_ref().map(|key| key.of(&Fields::of(row, None)));
        let mut message = Message { id: row.id(), payload, topic: None, key, retain: false };
        if self.topic.is_some() || self.retained_us.is_some() {
            let fields = Fields::of(row, None);
            message.topic = self.topic.as_ref().map(|topic| topic.of(&fields)).transpose()?;
            message.retain = self.retains(&fields, message.topic.as_deref().unwrap_or_default());
        }
        Ok(message)
    }

    /// The correction of an old row must not take the place of a newer one. An alert's last row always holds, whatever
    /// its time.
    fn retains(&mut self, row: &Fields<'_>, topic: &str) -> bool {
        let Some(retained_us) = &mut self.retained_us else { return false };
        let Some(time_us) = row.time_us().filter(|_| row.is_firing().is_none()) else { return true };
        if retained_us.len() >= MAX_RETAINED_TOPICS {
            retained_us.clear();
        }
        let newest_us = retained_us.entry(xxh3_64(topic.as_bytes())).or_insert(time_us);
        *newest_us = time_us.max(*newest_us);
        row.row.marks() == 0 || time_us == *newest_us
    }
}

impl Sink for BrokerSink {
    fn keeps_alerts(&self) -> bool {
        self.retained_us.is_some()
    }

    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
        let mut messages = match self.message(&rows[0]) {
            Ok(first) => vec![first],
            Err(reason) => {
                outcomes.push(Outcome::Refused(reason));
                return Ok(());
            }
        };
        let (first_bytes, largest_bytes) = (messages[0].payload.len(), self.largest_bytes);
        if first_bytes <= largest_bytes {
            let more = rows.iter().take(self.batch_size).skip(1);
            messages
                .extend(more.map_while(|row| self.message(row).ok().filter(|it| it.payload.len() <= largest_bytes)));
        }
        let outgoing = messages.iter().map(|Message { id, payload, topic, key, retain }| Outgoing {
            id,
            payload: payload.as_bytes(),
            topic: topic.as_deref(),
            retain: *retain,
            key: key.as_deref(),
        });
        outcomes.resize(messages.len(), Outcome::Pending);
        let published = self.publisher.publish(&outgoing.collect::<Vec<_>>(), outcomes);
        if outcomes[0] == Outcome::Accepted {
            self.largest_bytes = largest_bytes.max(first_bytes);
        }
        self.batch_size = if published.is_ok() { self.publisher.max_messages().min(2 * self.batch_size) } else { 1 };
        let may_be_at_fault = first_bytes > largest_bytes || (self.topic.is_some() && messages.len() == 1);
        published.map_err(|error| SendError { suspect_after: error.suspect_after.filter(|_| may_be_at_fault), ..error })
    }
}
