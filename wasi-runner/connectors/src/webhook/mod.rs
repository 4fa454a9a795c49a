//! A sink that POSTs each row as JSON.

mod response;
mod sink;

pub use sink::Webhook;
