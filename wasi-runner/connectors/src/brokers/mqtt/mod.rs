//! MQTT 5, or 3.1.1 with a broker that has no 5.
//!
//! Version 5 lets a client say how many messages it may hold unacknowledged. In 3.1.1 the broker decides, Mosquitto
//! allows 20, and a source that is slow to acknowledge soon overflows the broker's queue.
//!
//! The packets are rumqttc's, but not the event loop. That loop drops the connection at a packet over its limit, which
//! a session then brings again for ever, and it cannot send a keep-alive without also reading.

mod connection;
mod filter;
mod losses;
mod publisher;
mod source;
mod wire;

pub(super) use filter::check as check_filter;
pub(super) use publisher::publisher;
pub(super) use source::Subscriber;
