//! Everything that events come from and rows go to: files and pipes, SQLite, brokers and webhooks.
//!
//! A connector knows its protocol and nothing of the run around it. Warnings go to the [`log`] crate.

pub mod brokers;
mod error;
pub mod files;
pub mod http;
pub mod output;
pub mod overwrite;
mod secret;
pub mod sink;
pub mod sqlite;
mod target;
mod tls;
mod webhook;

pub use error::Error;
pub use target::{Target, split_name};
