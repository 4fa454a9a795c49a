//! `eddyline run` as a service, with real brokers and stock clients at the other end.
#![cfg(unix)]

mod amqp;
mod backups;
mod crashes;
mod database;
mod hook;
mod locks;
mod messages;
mod mixed;
mod mqtt;
mod payloads;
mod privacy;
mod restarts;
pub mod running;
mod security;
mod setups;
mod sinks;
mod threads;
mod webhook;
