//! The HTTP server under the console and under an `http://` source: who may use it, and how much they may send.

mod guard;
mod server;

pub use guard::{Guard, token};
pub use server::{BodySender, Request, Response, refusal, reply, serve, stream};
