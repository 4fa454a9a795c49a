//! A Kafka record as a message, with the time by which it is merged.

use eddyline_formats::Messages;
use eddyline_types::Text;
use eddyline_types::time::{DAY, MINUTE, SECOND};
use rdkafka::Message as _;
use rdkafka::message::BorrowedMessage;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::cursor::Cursor;
use super::merge::Entry;
use super::options::KafkaOptions;
use crate::Error;
use crate::brokers::message::{Bookmark, MAX_PAYLOAD_BYTES, Message, SkipReason};

/// 2001-01-01. A timestamp before it is from a clock that has not been set.
const EARLIEST_US: i64 = 978_307_200 * SECOND;

pub struct Record {
    pub message: Message,
    /// Whether its time is only its timestamp.
    is_untimed: bool,
}

pub struct Records {
    topic: String,
    times: Option<Messages>,
    /// The newest time that a payload has had, and the timestamp of its record.
    newest_us: Option<(i64, i64)>,
}

/// What tells a record from another at the same offset.
pub fn hash(record: &BorrowedMessage<'_>) -> u64 {
    hash_of(record.payload(), record.timestamp().to_millis())
}

fn hash_of(value: Option<&[u8]>, timestamp_ms: Option<i64>) -> u64 {
    xxh3_64_with_seed(value.unwrap_or_default(), timestamp_ms.unwrap_or(0).cast_unsigned())
}

impl Records {
    pub fn new(topic: &str, options: &KafkaOptions) -> Result<Records, Error> {
        let times = options.reading.as_deref().map(|(settings, timing)| Messages::new(settings, *timing));
        Ok(Records { topic: topic.into(), times: times.transpose().map_err(Error::invalid)?, newest_us: None })
    }

    pub fn read(&mut self, record: &BorrowedMessage<'_>, now_us: i64) -> Entry<Record> {
        let (offset, timestamp_ms) = (record.offset(), record.timestamp().to_millis());
        let timestamp_us = timestamp_ms.map(|ms| ms.saturating_mul(1000));
        let written_us = timestamp_us.filter(|us| (EARLIEST_US..now_us + MINUTE).contains(us)).unwrap_or(now_us);
        let last = Some((offset, hash_of(record.payload(), timestamp_ms)));
        let cursor = Cursor { next: offset + 1, last, since_ms: written_us / 1000 + 1 };
        let (payload, skip) = payload(record.payload(), record.key_len());
        let message = Message {
            topic: self.topic.clone(),
            payload: payload.into(),
            key: record.key().filter(|_| skip.is_none()).map(key_text),
            written_us: Some(written_us),
            bookmark: Some(Bookmark::Offset { partition: record.partition(), cursor }),
            skip,
            ..Message::default()
        };
        let time = match &mut self.times {
            _ if skip.is_some() => None,
            Some(times) => times.time_of(message.envelope(), payload, now_us),
            None => Some((written_us, true)),
        };
        if let Some((time_us, true)) = time {
            self.newest_us = self.newest_us.max(Some((time_us, written_us)));
        }
        let is_untimed = matches!(time, Some((_, false)));
        Entry { offset, time_us: time.map(|(time_us, _)| time_us), record: Record { message, is_untimed } }
    }

    /// Whether a record has no time of its own, in a topic that was filled from an archive. Its timestamp would then
    /// take a replay to the present, and make the rest of the archive too old to be taken.
    pub fn is_out_of_place(&self, record: &Record) -> bool {
        let is_archive = |(time_us, written_us): (i64, i64)| {
            Some(written_us).min(record.message.written_us).is_some_and(|written_us| written_us - time_us > DAY)
        };
        record.is_untimed && self.newest_us.is_some_and(is_archive)
    }
}

/// What there is to decode in a record's value, or else why it is skipped.
fn payload(value: Option<&[u8]>, key_bytes: usize) -> (&[u8], Option<SkipReason>) {
    match value {
        None => (&[], Some(SkipReason::Tombstone)),
        Some(value) if value.len().max(key_bytes) > MAX_PAYLOAD_BYTES => {
            (&[], Some(SkipReason::TooLarge(value.len().max(key_bytes) as u64)))
        }
        // A schema registry's serializers write a zero byte and the schema's id, in four bytes, before the data.
        Some([0, 0, _, _, _, json @ ..]) if json.starts_with(b"{\"") || json.starts_with(b"[{") => (json, None),
        Some(value @ [0, 0, _, _, _, _, ..]) => (value, Some(SkipReason::Binary)),
        Some(value) => (value, None),
    }
}

/// A key that is not text, such as a number in eight bytes, is written in hex.
fn key_text(key: &[u8]) -> Text {
    match str::from_utf8(key) {
        Ok(text) if !text.contains('\0') => text.into(),
        _ => key.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_taken_from_behind_a_schema_id_and_other_data_there_is_not() {
        assert_eq!(payload(Some(b"\0\0\0\0\x07{\"a\":1}"), 0), (&b"{\"a\":1}"[..], None));
        assert_eq!(payload(Some(b"\0\0\0\0\x07\x06abc"), 0).1, Some(SkipReason::Binary));
        assert_eq!([payload(Some(b""), 0).1, payload(None, 0).1], [None, Some(SkipReason::Tombstone)]);
        assert_eq!(payload(Some(b"1"), 2 << 20), (&[][..], Some(SkipReason::TooLarge(2 << 20))));
    }

    #[test]
    fn a_key_is_text_or_else_hex() {
        assert_eq!(
            [&b"caf\xc3\xa9"[..], b"\0\0\0\x07", b"\xff"].map(|key| key_text(key).to_string()),
            ["café", "00000007", "ff"]
        );
    }
}
