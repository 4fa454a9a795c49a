//! MQTT 5, or 3.1.1 with a broker that has no 5.
//!
//! Version 5 lets a client say how many messages it may hold unacknowledged. In 3.1.1 the broker decides, Mosquitto
//! allows 20, and a source that is slow to acknowledge soon overflows the broker's queue.
//!
//! The packets are rumqttc's, but not the event loop. That loop drops the connection at a packet over its limit, which a
//! session then brings again for ever, and it cannot send a keep-alive without also reading.

mod connection;
mod filter;
mod losses;
mod sink;
mod source;
mod wire;

pub(super) use sink::publisher;
pub(super) use source::Subscriber;
use wire::Version;

use super::address::Query;
use crate::Error;

/// Well short of the 65,535 packet ids, so that a broker does not come round to one that is still in use.
const PREFETCH: u16 = 30_000;

#[derive(Clone)]
pub(super) struct Options {
    /// QoS 1 rather than 0.
    pub acknowledged: bool,
    pub client_id: Option<String>,
    /// The only version to try.
    version: Option<Version>,
    prefetch: u16,
}

impl Options {
    pub fn take(query: &mut Query) -> Result<Options, Error> {
        Ok(Options {
            acknowledged: query.choice("qos", &[("0", false), ("1", true)])?.unwrap_or(true),
            client_id: query.text("client-id")?,
            version: query.choice("version", &[("5", Version::Five), ("3.1.1", Version::Three)])?,
            prefetch: query.number("prefetch", 1..=u16::MAX)?.unwrap_or(PREFETCH),
        })
    }

    pub fn make_transient(&mut self) {
        (self.acknowledged, self.client_id) = (false, None);
    }
}

/// Every broker takes up to 23 letters and digits.
pub(super) fn made_up_id(seed: Option<&str>, topic: &str) -> String {
    format!("eddyline{}", super::session::digits(seed, &[topic]))
}

pub(super) fn check_filter(text: &str) -> Result<(), Error> {
    let advice =
        "write a topic filter after the host, such as /sensors/+; `+` is one whole level, and `#` all the rest";
    if filter::is_valid(text) { Ok(()) } else { Err(Error::invalid(advice)) }
}
