//! The HTTP server under the console and under an `http://` source: who may use it, and how much they may send.

mod guard;
mod server;
pub mod site;

pub use guard::{Guard, token};
pub use hyper::{HeaderMap, Method};
pub use server::{BodySender, Request, Response, refusal, reply, serve, stream};
