//! Event time: puts events in order and feeds them to the engine. It does no I/O and reads no clock.

pub mod recording;
