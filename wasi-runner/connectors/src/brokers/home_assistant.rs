//! Alerts as Home Assistant's binary sensors, by its MQTT discovery. All that it publishes is retained:
//!
//! | Topic | Holds |
//! |---|---|
//! | `homeassistant/binary_sensor/DEVICE/ALERT/config` | what makes the sensor |
//! | `BASE/ALERT` | the alert's last row |
//! | `BASE/status` | `online`, or `offline`, which is also the connection's will |
//!
//! The connection stays open, so that the broker notices the service's end. After each new one, all is published again.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::address::Address;
use super::ids::mqtt_client_id;
use super::message::MAX_PAYLOAD_BYTES;
use super::open;
use super::options::{Protocol, Will};
use super::publisher::{Outgoing, Publisher};
use crate::Error;
use crate::alerts::{Alert, Told};
use crate::message::{Fields, Groups, Limit, Place, subject, take_names};
use crate::sink::{Destination, Opening, Outcome, Row, SendError, Sink};

const PREFIX: &str = "homeassistant:";
const ONLINE: &str = "online";
const OFFLINE: &str = "offline";

/// How often it looks whether the connection has broken.
const CHECK_EVERY: Duration = Duration::from_secs(1);

const BATCH_ALERTS: usize = 256;
const NAME: Limit = Limit::Characters(200);
const SLUG_BYTES: usize = 48;

/// The longest base topic and discovery prefix, which leaves every topic far below MQTT's limit.
const MAX_PREFIX_BYTES: usize = 1000;

#[derive(Clone)]
pub struct HomeAssistant {
    address: Address,
    discovery: String,
    key: Option<Vec<String>>,
}

impl HomeAssistant {
    pub fn parse(text: &str) -> Result<HomeAssistant, Error> {
        let usage = || Error::invalid("write homeassistant:mqtt://HOST/TOPIC, with a topic such as eddyline/fridges");
        let url = Some(&text[PREFIX.len()..]).filter(|url| Address::is_one(url)).ok_or_else(usage)?;
        let (address, (discovery, key)) = Address::parse_with(url, |_, _, query| {
            Ok((query.text("discovery")?.unwrap_or_else(|| "homeassistant".into()), take_names(query, "key-fields")?))
        })?;
        let is_topic = |it: &str| (1..=MAX_PREFIX_BYTES).contains(&it.len()) && !it.contains(['+', '#', '{', '}']);
        if address.family() != "mqtt" || !is_topic(&address.topic) || !is_topic(&discovery) {
            return Err(usage());
        }
        Ok(HomeAssistant { address, discovery, key })
    }

    fn topic(&self, name: &str) -> String {
        format!("{}/{name}", self.address.topic.trim_end_matches('/'))
    }

    /// The message that makes a sensor. `config` has what is its own.
    fn announcement(&self, sensor: &str, mut config: Value) -> (String, String) {
        let (base, version) = (&self.address.topic, env!("CARGO_PKG_VERSION"));
        let device = id(base, base);
        config["unique_id"] = format!("{device}_{sensor}").into();
        config["qos"] = 1.into();
        config["device"] = json!({"identifiers": [device], "name": base, "model": "Eddyline", "sw_version": version});
        config["origin"] = json!({"name": "Eddyline", "sw_version": version});
        (format!("{}/binary_sensor/{device}/{sensor}/config", self.discovery), config.to_string())
    }

    fn service_messages(&self) -> [(String, String); 2] {
        let config = json!({
            "name": "Service",
            "device_class": "connectivity",
            "entity_category": "diagnostic",
            "state_topic": self.topic("status"),
            "payload_on": ONLINE,
            "payload_off": OFFLINE,
        });
        [self.announcement("status", config), (self.topic("status"), ONLINE.into())]
    }

    /// `row` is the one that fired, which has all of the key.
    fn alert_messages(&self, row: &Fields<'_>, last: &Row) -> [(String, String); 2] {
        let name = subject(row).within(Place::Header, NAME);
        let sensor = id(&name, &row.alert_id());
        let config = json!({
            "name": name,
            "device_class": "problem",
            "state_topic": self.topic(&sensor),
            "value_template": "{{ value_json['_alert'] }}",
            "payload_on": "firing",
            "payload_off": "resolved",
            "json_attributes_topic": self.topic(&sensor),
            "availability_topic": self.topic("status"),
        });
        [self.announcement(&sensor, config), (self.topic(&sensor), last.json().into())]
    }
}

/// Discovery allows only `[a-zA-Z0-9_-]` in an id. It starts as `name` does, and a hash of `identity` makes it unique.
fn id(name: &str, identity: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    slug.truncate(SLUG_BYTES);
    format!("{slug}_{:012x}", xxh3_64(identity.as_bytes()) >> 16)
}

impl fmt::Display for HomeAssistant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.address)
    }
}

impl Destination for HomeAssistant {
    fn open(&self, opening: Opening<'_>) -> Result<Box<dyn Sink>, Error> {
        let told = Told::open(&opening, self.key.clone()).map_err(|failure| failure.context(self))?;
        let mut address = self.address.clone();
        if let Protocol::Mqtt(options) = &mut address.protocol {
            // After a power cut the broker may still hold the old connection. Under the same id, the new one ends it, so
            // its will cannot come after our `online`.
            let streams: Vec<_> = opening.streams.iter().map(|stream| stream.name.as_str()).collect();
            options.client_id.get_or_insert_with(|| mqtt_client_id(Some(&streams.join(" ")), &self.address.topic));
            options.will = Some(Will { topic: self.topic("status"), payload: OFFLINE });
        }
        let device = Device { home: self.clone(), publisher: open::publisher(&address)?, told, announced: None };
        Ok(Box::new(HomeAssistantSink { device, groups: Groups::new(Some(Duration::ZERO)) }))
    }

    fn broker(&self) -> Option<&Address> {
        Some(&self.address)
    }
}

struct Device {
    home: HomeAssistant,
    publisher: Box<dyn Publisher>,
    told: Told,
    /// The count of connections when `online` was published, unless something has failed since.
    announced: Option<u64>,
}

impl Device {
    fn messages<'a>(&self, alerts: impl Iterator<Item = &'a Alert>) -> Vec<(String, String)> {
        alerts.flat_map(|alert| self.home.alert_messages(&self.told.fields(&alert.fired), &alert.last)).collect()
    }

    /// With no messages, it only makes sure of a connection.
    fn publish(&mut self, messages: &[(String, String)]) -> Result<Outcome, SendError> {
        let outgoing = messages.iter().map(|(topic, payload)| Outgoing {
            id: "",
            payload: payload.as_bytes(),
            topic: Some(topic),
            retain: true,
            key: None,
        });
        let mut outcomes = vec![Outcome::Pending; messages.len()];
        self.publisher.publish(&outgoing.collect::<Vec<_>>(), &mut outcomes).inspect_err(|_| self.announced = None)?;
        Ok(outcomes.into_iter().find(|outcome| *outcome != Outcome::Accepted).unwrap_or(Outcome::Accepted))
    }

    fn deliver(&mut self, rows: &[Row]) -> Result<Outcome, SendError> {
        if rows.iter().any(|row| row.json().len() > MAX_PAYLOAD_BYTES) {
            return Ok(Outcome::Refused("it is larger than 1 MiB".into()));
        }
        let Some(changes) = self.told.changes(rows) else { return Ok(Outcome::Refused(Told::NO_ALERT.into())) };
        let outcome = self.publish(&self.messages(changes.values()))?;
        if outcome == Outcome::Accepted {
            self.told.commit(changes)?;
        }
        Ok(outcome)
    }
}

struct HomeAssistantSink {
    device: Device,
    groups: Groups,
}

impl Sink for HomeAssistantSink {
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
        // An automation may wait for each change, so two rows of one alert do not go as one.
        let mut seen = std::collections::HashSet::new();
        let is_new = |row: &&Row| seen.insert(self.device.told.fields(row).alert_id());
        let count = rows.iter().take(BATCH_ALERTS).take_while(is_new).count();
        self.groups.send(&rows[..count], outcomes, |rows| self.device.deliver(rows))
    }

    fn refresh_every(&self) -> Option<Duration> {
        Some(CHECK_EVERY)
    }

    fn refresh(&mut self) -> Result<(), SendError> {
        let device = &mut self.device;
        device.publish(&[])?;
        let connections = device.publisher.connections();
        if device.announced != Some(connections) {
            // The states go first, so that no sensor becomes available with an old one.
            let mut messages = device.messages(device.told.all());
            messages.extend(device.home.service_messages());
            if let Outcome::Refused(reason) = device.publish(&messages)? {
                return Err(SendError::down(reason));
            }
            device.announced = Some(connections);
        }
        device.told.forget_resolved()
    }
}

/// A broker drops the will of a client that leaves in good order.
impl Drop for Device {
    fn drop(&mut self) {
        if self.publisher.connections() > 0 {
            let _ = self.publish(&[(self.home.topic("status"), OFFLINE.into())]);
        }
    }
}
