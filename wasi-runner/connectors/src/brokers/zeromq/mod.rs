//! ZeroMQ over TCP. There is no broker and no acknowledgement, so a message arrives at most once.
//!
//! A message is two frames, the topic and the payload, or the payload alone.

mod publisher;
mod socket;
mod source;

pub(super) use publisher::publisher;
pub(super) use source::subscribe;
