//! Everything that events come from and rows go to: files and pipes, SQLite, brokers, webhooks and e-mail.
//!
//! A connector knows its protocol and nothing of the run around it. Warnings go to the [`log`] crate.

mod alerts;
pub mod brokers;
mod error;
pub mod files;
pub mod http;
mod mail;
mod message;
pub mod output;
pub mod overwrite;
mod query;
mod secret;
pub mod sink;
pub mod sqlite;
mod target;
mod tls;
mod webhook;

pub use alerts::AlertKeys;
pub use eddyline_lang::row_groups::Groups;
pub use error::Error;
pub use target::{Target, split_name};
