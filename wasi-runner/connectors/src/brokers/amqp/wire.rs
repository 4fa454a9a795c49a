//! Frames to methods and whole messages, and back. What a sender wrote in a message is read as bytes, and never fails.

use amq_protocol::frame::{
    AMQPContentHeader, AMQPFrame, FRAME_HEADER_SIZE, FRAME_OVERHEAD, WriteContext, frame_len, gen_frame, parse_frame,
};
use amq_protocol::protocol::constants::{FRAME_BODY, FRAME_HEADER, FRAME_HEARTBEAT, FRAME_METHOD};
use amq_protocol::protocol::{AMQPClass, basic};
use amq_protocol::types::AMQPValue;
use amq_protocol::types::parsing::parse_value;
use bytes::{Buf, BytesMut};

use crate::brokers::fault::Fault;
use crate::brokers::message::{MAX_PAYLOAD_BYTES, Message, SkipReason};

pub const GREETING: &[u8] = b"AMQP\0\0\x09\x01";
pub const HEARTBEAT: &[u8] = &[FRAME_HEARTBEAT, 0, 0, 0, 0, 0, 0, 0xce];

/// A connection has one channel.
const CHANNEL: u16 = 1;

/// The largest frame that we offer to take.
pub const FRAME_BYTES: u32 = 128 << 10;

/// A message's properties cannot be split, and RabbitMQ sends them in one frame whatever size was agreed.
const MAX_FRAME_BYTES: u64 = 16 << 20;

/// The class and the method that start a frame.
const DELIVER: [u8; 4] = [0, 60, 0, 60];
const RETURN: [u8; 4] = [0, 60, 0, 50];

pub enum Incoming {
    Method(AMQPClass),
    Delivered(Envelope),
    /// A message of ours that no queue took.
    Returned(Envelope),
}

#[derive(Default)]
pub struct Envelope {
    pub message: Message,
    pub tag: u64,
    /// Our consumers are named by numbers.
    pub consumer: Option<u32>,
    pub exchange: String,
    /// How often a quorum queue has had it back, unacknowledged.
    pub returns: u64,
    /// Its place in a stream.
    pub offset: Option<u64>,
}

#[derive(Default)]
pub struct Reader {
    /// The message whose frames are coming, and whether it is one that is returned.
    partial: Option<(Envelope, bool)>,
    /// The bytes of its body that are still to come.
    left: u64,
}

impl Reader {
    /// Takes frames from `bytes` until they make something whole.
    pub fn next(&mut self, bytes: &mut BytesMut) -> Result<Option<Incoming>, Fault> {
        while let Ok(length) = frame_len(&bytes[..]) {
            if length > MAX_FRAME_BYTES
                || ![FRAME_METHOD, FRAME_HEADER, FRAME_BODY, FRAME_HEARTBEAT].contains(&bytes[0])
            {
                return Err(not_amqp());
            }
            let Some(frame) = bytes.get(..length as usize) else { break };
            let incoming = self.take(frame).ok_or_else(not_amqp)?;
            bytes.advance(length as usize);
            if incoming.is_some() {
                return Ok(incoming);
            }
        }
        Ok(None)
    }

    /// `None` if the frame is malformed.
    fn take(&mut self, frame: &[u8]) -> Option<Option<Incoming>> {
        let payload = &frame[FRAME_HEADER_SIZE..frame.len() - 1];
        match frame[0] {
            FRAME_HEARTBEAT => return Some(None),
            FRAME_METHOD if payload.starts_with(&DELIVER) => {
                self.partial = Some((delivery(&payload[DELIVER.len()..])?, false));
                return Some(None);
            }
            FRAME_METHOD if payload.starts_with(&RETURN) => {
                self.partial = Some((Envelope::default(), true));
                return Some(None);
            }
            FRAME_METHOD => {
                let (_, AMQPFrame::Method(_, method)) = parse_frame(frame).ok()? else { return None };
                return Some(Some(Incoming::Method(method)));
            }
            FRAME_HEADER => self.left = read_header(payload, &mut self.partial.as_mut()?.0)?,
            _ => {
                let message = &mut self.partial.as_mut()?.0.message;
                self.left = self.left.checked_sub(payload.len() as u64)?;
                if message.skip.is_none() {
                    message.payload.extend_from_slice(payload);
                }
            }
        }
        Some(self.partial.take_if(|_| self.left == 0).map(|(envelope, is_returned)| match is_returned {
            true => Incoming::Returned(envelope),
            false => Incoming::Delivered(envelope),
        }))
    }
}

fn short<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = bytes.try_get_u8().ok()?;
    bytes.split_off(..usize::from(length))
}

fn long<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = bytes.try_get_u32().ok()?;
    bytes.split_off(..length as usize)
}

/// The arguments of `basic.deliver`.
fn delivery(mut bytes: &[u8]) -> Option<Envelope> {
    let consumer = str::from_utf8(short(&mut bytes)?).ok().and_then(|name| name.parse().ok());
    let (tag, redelivered) = (bytes.try_get_u64().ok()?, bytes.try_get_u8().ok()? & 1 == 1);
    let mut name = || Some(String::from_utf8_lossy(short(&mut bytes)?).into_owned());
    let (exchange, topic) = (name()?, name()?);
    Some(Envelope {
        message: Message { topic, redelivered, ..Message::default() },
        tag,
        consumer,
        exchange,
        ..Envelope::default()
    })
}

/// Reads the properties up to `message_id`, and gives the size of the body.
fn read_header(mut bytes: &[u8], envelope: &mut Envelope) -> Option<u64> {
    let _class_and_weight = bytes.try_get_u32().ok()?;
    let (size, present) = (bytes.try_get_u64().ok()?, bytes.try_get_u16().ok()?);
    if size > MAX_PAYLOAD_BYTES as u64 {
        envelope.message.skip = Some(SkipReason::TooLarge(size));
    }
    // In order: content type and encoding, headers, delivery mode, priority, correlation id, reply-to, expiry, id.
    for property in (0..9).filter(|property| present & (0x8000 >> property) != 0) {
        match property {
            2 => _ = read_headers(long(&mut bytes)?, envelope),
            3 | 4 => _ = bytes.try_get_u8().ok()?,
            8 => envelope.message.id = Some(short(&mut bytes)?.into()),
            _ => _ = short(&mut bytes)?,
        }
    }
    Some(size)
}

/// Finds the headers that RabbitMQ adds. It stops at a value of a type that it does not know.
fn read_headers(mut table: &[u8], envelope: &mut Envelope) -> Option<()> {
    loop {
        let name = short(&mut table)?;
        // Tables, arrays and strings start with their length, so what is in them does not matter.
        if let [b'F' | b'A' | b'S' | b'x', rest @ ..] = table {
            table = rest;
            long(&mut table)?;
            continue;
        }
        let value;
        (table, value) = parse_value(table).ok()?;
        let number = match value {
            AMQPValue::LongLongInt(number) => u64::try_from(number).ok(),
            AMQPValue::LongInt(number) => u64::try_from(number).ok(),
            AMQPValue::LongUInt(number) => Some(number.into()),
            _ => None,
        };
        match name {
            b"x-stream-offset" => envelope.offset = number,
            b"x-delivery-count" => envelope.returns = number.unwrap_or(0),
            _ => {}
        }
    }
}

fn put(frame: &AMQPFrame, out: &mut BytesMut) {
    let written = gen_frame(frame)(WriteContext::from(Vec::new())).expect("names are checked with the URL");
    out.extend_from_slice(&written.write);
}

pub fn put_method(method: AMQPClass, out: &mut BytesMut) {
    put(&AMQPFrame::Method(if method.is_channel0_only() { 0 } else { CHANNEL }, method), out);
}

/// What follows `basic.publish`, in frames of at most `frame_bytes`.
pub fn put_content(properties: basic::AMQPProperties, body: &[u8], frame_bytes: usize, out: &mut BytesMut) {
    let header = AMQPContentHeader { class_id: basic::CLASS_ID, body_size: body.len() as u64, properties };
    put(&AMQPFrame::Header(CHANNEL, header), out);
    body.chunks(frame_bytes - FRAME_OVERHEAD).for_each(|part| put(&AMQPFrame::Body(CHANNEL, part.into()), out));
}

pub fn not_amqp() -> Fault {
    Fault::down("the answer is not AMQP 0-9-1")
}

#[cfg(test)]
mod tests {
    use amq_protocol::types::FieldTable;

    use super::*;

    #[test]
    fn a_message_is_read_however_the_bytes_are_cut_and_whatever_bytes_its_names_have() {
        let (mut headers, mut nested, mut stream) = (FieldTable::default(), FieldTable::default(), BytesMut::new());
        nested.insert("~".into(), AMQPValue::Void);
        headers.insert("a~".into(), AMQPValue::FieldTable(nested));
        headers.insert("x-stream-offset".into(), AMQPValue::LongLongInt(41));
        let properties = basic::AMQPProperties::default().with_headers(headers).with_correlation_id("~".into());
        let sizes = [0, 10_000, MAX_PAYLOAD_BYTES + 1, 3];
        for size in sizes {
            let deliver = basic::Deliver { delivery_tag: 7, routing_key: "k~".into(), ..Default::default() };
            put_method(AMQPClass::Basic(basic::AMQPMethod::Deliver(deliver)), &mut stream);
            put_content(properties.clone().with_message_id("i~".into()), &vec![b'0'; size], 4096, &mut stream);
            stream.extend_from_slice(HEARTBEAT);
        }
        stream.iter_mut().filter(|byte| **byte == b'~').for_each(|byte| *byte = 0xff);
        for cut in [1, 4099] {
            let (mut reader, mut held, mut seen) = (Reader::default(), BytesMut::new(), Vec::new());
            for piece in stream.chunks(cut) {
                held.extend_from_slice(piece);
                while let Some(Incoming::Delivered(Envelope { message, tag, offset, .. })) =
                    reader.next(&mut held).unwrap()
                {
                    assert_eq!((tag, &*message.topic, offset), (7, "k\u{fffd}", Some(41)));
                    assert_eq!(message.id.as_deref(), Some(&b"i\xff"[..]));
                    seen.push((message.payload.len(), message.skip));
                }
            }
            assert_eq!(seen, [(0, None), (10_000, None), (0, Some(SkipReason::TooLarge(sizes[2] as u64))), (3, None)]);
        }
    }
}
