//! Sinks that POST: a row's JSON or a template of it, a message for a chat, or alerts for Alertmanager.

mod alertmanager;
mod chat;
mod client;
mod endpoint;
mod response;
mod sink;

pub use sink::Webhook;
