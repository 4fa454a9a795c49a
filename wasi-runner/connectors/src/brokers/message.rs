//! What a source delivers: messages, and changes in the state of its connection.

use eddyline_formats::Envelope;
use eddyline_types::Text;
use serde::{Deserialize, Serialize};

use super::kafka::Cursor;

pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// It is stored in a state's spool, so its fields are part of that format.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Message {
    pub topic: String,
    pub payload: Vec<u8>,
    /// An MQTT broker kept it from before the subscription.
    pub retained: bool,
    /// The broker may have sent it before, and had no acknowledgement.
    pub redelivered: bool,
    /// The sender's id for it: AMQP's `message_id`, or MQTT 5's user property `id`.
    pub id: Option<Vec<u8>>,
    /// A Kafka record's key and its timestamp.
    pub key: Option<Text>,
    pub written_us: Option<i64>,
    /// Where a later subscription resumes, once this message is committed.
    pub bookmark: Option<Bookmark>,
    pub skip: Option<SkipReason>,
    #[serde(skip)]
    pub receipt: Receipt,
}

impl Message {
    pub fn envelope(&self) -> Envelope<'_> {
        Envelope { topic: &self.topic, key: self.key.as_deref(), written_us: self.written_us }
    }

    /// A Kafka record's partition and offset.
    pub fn position(&self) -> Option<(i32, i64)> {
        let Some(Bookmark::Offset { partition, cursor }) = self.bookmark else { return None };
        Some((partition, cursor.offset()?))
    }
}

/// How far a source has got, where its broker does not keep that for it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bookmark {
    /// No message has come from the stream since this second, counted from 1970.
    Since(u64),
    /// The stream's last message, and a hash of it, by which a stream that has been made anew shows.
    At {
        offset: u64,
        hash: u64,
    },
    /// The last packet id of an MQTT broker that counts them up.
    Packet(u16),
    /// How many events of a file have been played, since a start at this time.
    Played {
        hash: u64,
        started_us: i64,
        events: u64,
    },
    /// How far one partition of a Kafka topic has been read.
    Offset {
        partition: i32,
        cursor: Cursor,
    },
    /// The messages between these two are those that a Kafka topic had when the source connected.
    Behind,
    CaughtUp,
}

/// Why a message is not to be decoded. It must still be acknowledged, or it comes again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SkipReason {
    /// Its payload has this many bytes, which is over [`MAX_PAYLOAD_BYTES`], and was discarded.
    TooLarge(u64),
    /// It came by a subscription or a binding other than the URL's.
    Foreign,
    /// The connector requested it for its own use, such as to detect lost messages.
    Internal,
    /// It is a Kafka record without a value.
    Tombstone,
    /// It is a schema's id, followed by something other than JSON.
    Binary,
    /// It has no time, and the messages round it were written long after theirs.
    Untimed,
}

/// What acknowledges one message. The default acknowledges nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    /// A tag means nothing on any connection but its own.
    pub(super) connection: u64,
    pub(super) tag: u64,
}

#[derive(Debug)]
pub enum Delivery {
    Message(Message),
    /// The subscription is in place. Messages that the session had kept may arrive before this.
    Up,
    /// Not connected, for this reason. It is not repeated until the reason changes.
    Down(String),
    /// As `Down`, but waiting will not help. The cause is such as a password, a certificate or a permission.
    Refused(String),
    /// The broker has been heard since it was [asked](super::Control::ask).
    Alive,
    /// The broker has lost messages, or is about to.
    Loss(String),
}
