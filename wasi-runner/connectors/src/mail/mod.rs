//! A sink that sends e-mail over SMTP.

mod server;
mod sink;

pub use sink::Mail;
