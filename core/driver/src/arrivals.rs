//! What a live run is given at one go: events in any order, and how time has passed.

use std::borrow::Cow;

use eddyline_formats::Event;
use eddyline_types::Batch;
use eddyline_types::time::DAY;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The source of events that come from no broker. It is out only while every broker is.
pub const NO_SOURCE: u32 = u32::MAX;

/// An event from a broker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub event: Event,
    /// Which subscription it came by.
    pub source: u32,
    /// A hash of its topic. Each sender has a clock of its own.
    pub sender: u64,
}

impl Message {
    pub fn new(event: Event, source: u32, topic: &str) -> Message {
        Message { event, source, sender: xxh3_64(topic.as_bytes()) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arrivals<'a> {
    /// Events from files or a pipe. At one instant they go before the messages.
    pub events: Cow<'a, Batch>,
    pub messages: Cow<'a, [Message]>,
    pub tick: Tick,
}

impl Arrivals<'_> {
    pub fn borrowed(&self) -> Arrivals<'_> {
        Arrivals {
            events: Cow::Borrowed(&self.events),
            messages: Cow::Borrowed(&self.messages),
            tick: self.tick.clone(),
        }
    }

    pub fn into_owned(self) -> Arrivals<'static> {
        let Arrivals { events, messages, tick } = self;
        Arrivals { events: Cow::Owned(events.into_owned()), messages: messages.into_owned().into(), tick }
    }
}

/// How time has passed since the last tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tick {
    /// With `None`, time passes only as far as the newest event has moved on.
    pub real: Option<RealTime>,
    /// Whether more input is at hand, so that a replay may as well wait for it.
    pub has_more: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RealTime {
    pub elapsed_us: i64,
    pub wall_us: i64,
    /// Whether a key's clock may pass the newest event of all. It may on a broker, and not on a pipe.
    pub runs_on: bool,
    /// The sources that were not being listened to in that time.
    pub outages: Vec<Outage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub source: u32,
    /// Whether the messages of that time may never come.
    pub is_lossy: bool,
}

/// How far back events are kept, for late ones to be put among them and for changed rules to be rebuilt from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    pub age_us: i64,
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Retention {
        Retention { age_us: DAY, bytes: 128 << 20 }
    }
}
