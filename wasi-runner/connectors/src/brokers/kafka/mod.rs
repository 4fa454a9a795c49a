//! Kafka, through librdkafka.
//!
//! A source joins no consumer group. It reads the partitions itself, merges them by event time, and its offsets are
//! saved with the state. A sink with a state sends its rows in transactions, each of which also records how far it got.
//!
//! | Module | Job |
//! |---|---|
//! | `options`, `client` | the URL; and the settings, errors and retries that all clients share |
//! | `source`, `consumer` | the loop that serves a subscription; and its requests to the cluster |
//! | `cursor`, `merge`, `record` | where each partition is resumed; their merge; and a record as a message |
//! | `publisher`, `progress` | sending; and which rows the cluster already has |
//! | `scratch` | a topic for one trial of a benchmark |

mod client;
mod consumer;
mod cursor;
mod merge;
mod options;
mod progress;
mod publisher;
mod record;
mod scratch;
mod source;

pub use cursor::Cursor;
pub use options::KafkaOptions;
pub use publisher::publisher;
pub use scratch::ScratchTopic;
pub use source::TopicSource;
