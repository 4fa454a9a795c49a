//! Where a run's rounds come from: brokers, or input that ends.

mod backlog;
mod brokers;
mod decoder;
mod files;
mod history;
mod pipe;
mod prefetch;
mod records;
mod repeats;
mod source;
mod spool;
mod topic;

pub use brokers::Brokers;
pub use decoder::Policy;
pub use files::Files;
pub use history::History;
pub use pipe::Pipe;
pub use source::bytes_of;
pub use source::{PATIENCE, Position, Received, Skipped, Source, SourceStatus, Turn, Wake};
pub use topic::Topic;
