//! The packets that a client needs, the same in both versions, and a reader that skips one that is too large.

use bytes::{Buf, Bytes, BytesMut};
use rumqttc::mqttbytes::{self as three_bytes, v4 as three};
use rumqttc::v5::mqttbytes::{self as five_bytes, v5 as five};

use crate::brokers::fault::Fault;
use crate::brokers::message::{MAX_PAYLOAD_BYTES, Message, SkipReason};
use crate::brokers::options::{MqttVersion, Will};
use crate::brokers::publisher::Outgoing;

/// The largest payload, with room for its topic and properties.
const MAX_PACKET_BYTES: usize = MAX_PAYLOAD_BYTES + (256 << 10);

/// The user property that holds a message's id.
const ID: &str = "id";

const CONNACK: u8 = 2;
const PUBLISH: u8 = 3;
const PUBACK: u8 = 4;
const SUBACK: u8 = 9;
const UNSUBACK: u8 = 11;
const DISCONNECT: u8 = 14;

/// The packet id of the subscription whose answer counts. Other requests have higher ones.
pub const SUBSCRIPTION: u16 = 1;

/// When the broker forgets the session, once the connection has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Expiry {
    AtOnce,
    /// After some seconds, where the version can say so, and otherwise at once.
    Temporary {
        seconds: u32,
        resume: bool,
    },
    Never,
}

pub struct Connect<'a> {
    pub client_id: &'a str,
    pub expiry: Expiry,
    pub prefetch: u16,
    pub will: Option<&'a Will>,
}

/// What the broker's CONNACK packet says.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConnAck {
    pub has_session: bool,
    pub unconfirmed: Option<u16>,
    pub packet_bytes: Option<u32>,
    pub keepalive_s: Option<u16>,
}

#[derive(Debug)]
pub enum Packet {
    Connected(ConnAck),
    WrongVersion,
    WrongLogin,
    /// Whether at QoS 1.
    Subscribed(bool),
    /// With the packet id, which is 0 at QoS 0. The receipt is still to be filled in.
    Message(Message, u16),
    /// The answer to a message of ours, with its packet id.
    Answer(u16, Answer),
    /// An answer that needs no action: to a ping, or to a request that may fail without harm.
    Ignored,
}

#[derive(Debug)]
pub enum Answer {
    Accepted,
    /// The message is at fault.
    Refused(String),
    /// The broker's settings or its load are at fault.
    RetryLater(String),
}

impl Answer {
    /// From the reason code of a PUBACK. rumqttc fails on 0x95, which the standard omits there and Mosquitto sends.
    fn of(code: u8) -> Answer {
        let refusal = |name: &str| format!("the broker refused a message: {name}");
        match code {
            ..0x80 => Answer::Accepted,
            0x95 => Answer::Refused("it is larger than the broker takes".into()),
            0x99 => Answer::Refused(refusal("PayloadFormatInvalid")),
            0x87 => Answer::RetryLater(refusal("NotAuthorized")),
            0x90 => Answer::RetryLater(refusal("TopicNameInvalid")),
            0x97 => Answer::RetryLater(refusal("QuotaExceeded")),
            _ => Answer::RetryLater(refusal(&format!("reason {code:#x}"))),
        }
    }
}

impl MqttVersion {
    pub fn connect(self, request: &Connect<'_>, keepalive_s: u16, login: Option<(String, String)>, out: &mut BytesMut) {
        let client_id = request.client_id.to_owned();
        match self {
            MqttVersion::Three => {
                let mut connect = three::Connect::new(client_id);
                (connect.keep_alive, connect.clean_session) = (keepalive_s, request.expiry != Expiry::Never);
                connect.login = login.map(|(user, password)| three::Login::new(user, password));
                connect.last_will =
                    request.will.map(|it| three::LastWill::new(&it.topic, it.payload, qos_three(true), true));
                put_three(three::Packet::Connect(connect), out);
            }
            MqttVersion::Five => {
                let (session_expiry_interval, clean_start) = match request.expiry {
                    Expiry::AtOnce => (None, true),
                    Expiry::Temporary { seconds, resume } => (Some(seconds), !resume),
                    Expiry::Never => (Some(u32::MAX), false),
                };
                let properties = Some(five::ConnectProperties {
                    session_expiry_interval,
                    receive_maximum: Some(request.prefetch),
                    ..five::ConnectProperties::new()
                });
                let connect = five::Connect { keep_alive: keepalive_s, client_id, clean_start, properties };
                let login = login.map(|(user, password)| five::Login::new(user, password));
                let will =
                    request.will.map(|it| five::LastWill::new(&it.topic, it.payload, qos_five(true), true, None));
                put_five(five::Packet::Connect(connect, will, login), out);
            }
        }
    }

    pub fn subscribe(self, filter: &str, acknowledged: bool, pkid: u16, out: &mut BytesMut) {
        match self {
            MqttVersion::Three => {
                let subscribe = three::Subscribe { pkid, ..three::Subscribe::new(filter, qos_three(acknowledged)) };
                put_three(three::Packet::Subscribe(subscribe), out);
            }
            MqttVersion::Five => {
                let retain_forward_rule = five::RetainForwardRule::OnNewSubscribe;
                let filter = five::Filter { retain_forward_rule, ..five::Filter::new(filter, qos_five(acknowledged)) };
                let subscribe = five::Subscribe { pkid, filters: vec![filter], properties: None };
                put_five(five::Packet::Subscribe(subscribe), out);
            }
        }
    }

    pub fn unsubscribe(self, filter: &str, pkid: u16, out: &mut BytesMut) {
        match self {
            MqttVersion::Three => {
                put_three(three::Packet::Unsubscribe(three::Unsubscribe { pkid, topics: vec![filter.into()] }), out);
            }
            MqttVersion::Five => {
                let unsubscribe = five::Unsubscribe { pkid, filters: vec![filter.into()], properties: None };
                put_five(five::Packet::Unsubscribe(unsubscribe), out);
            }
        }
    }

    /// At QoS 1, unless `packet_id` is 0.
    pub fn publish(self, topic: &str, message: &Outgoing<'_>, packet_id: u16, out: &mut BytesMut) {
        let (topic, retain) = (message.topic.unwrap_or(topic), message.retain);
        match self {
            MqttVersion::Three => {
                let publish = three::Publish::new(topic, qos_three(packet_id > 0), message.payload);
                put_three(three::Packet::Publish(three::Publish { pkid: packet_id, retain, ..publish }), out);
            }
            MqttVersion::Five => {
                let properties = (!message.id.is_empty()).then(|| five::PublishProperties {
                    user_properties: vec![(ID.into(), message.id.into())],
                    ..Default::default()
                });
                let payload = Bytes::copy_from_slice(message.payload);
                let publish = five::Publish::new(topic, qos_five(packet_id > 0), payload, properties);
                put_five(five::Packet::Publish(five::Publish { pkid: packet_id, retain, ..publish }), out);
            }
        }
    }

    /// `forget` ends a temporary session now.
    pub fn disconnect(self, forget: bool, out: &mut BytesMut) {
        if self == MqttVersion::Three || !forget {
            return put_three(three::Packet::Disconnect, out);
        }
        let properties = Some(five::DisconnectProperties {
            session_expiry_interval: Some(0),
            reason_string: None,
            user_properties: Vec::new(),
            server_reference: None,
        });
        let reason_code = five::DisconnectReasonCode::NormalDisconnection;
        put_five(five::Packet::Disconnect(five::Disconnect { reason_code, properties }), out);
    }
}

/// The same bytes in both versions.
pub fn acknowledge(packet_id: u16, out: &mut BytesMut) {
    put_three(three::Packet::PubAck(three::PubAck::new(packet_id)), out);
}

/// PINGREQ, in both versions.
pub const PING: &[u8] = &[0xc0, 0];

/// Writing fails only at 256 MiB, and no caller comes near that.
fn put_three(packet: three::Packet, out: &mut BytesMut) {
    packet.write(out, usize::MAX).expect("the packet is small enough");
}

fn put_five(packet: five::Packet, out: &mut BytesMut) {
    packet.write(out, None).expect("the packet is small enough");
}

fn qos_three(acknowledged: bool) -> three_bytes::QoS {
    if acknowledged { three_bytes::QoS::AtLeastOnce } else { three_bytes::QoS::AtMostOnce }
}

fn qos_five(acknowledged: bool) -> five_bytes::QoS {
    if acknowledged { five_bytes::QoS::AtLeastOnce } else { five_bytes::QoS::AtMostOnce }
}

pub struct Reader {
    version: MqttVersion,
    /// The bytes still to skip, and what to report after them.
    skipping: Option<(usize, Packet)>,
}

impl Reader {
    pub fn new(version: MqttVersion) -> Reader {
        Reader { version, skipping: None }
    }

    /// Takes the next packet from `bytes`, if it is whole. A refusal or a DISCONNECT from the broker is a fault.
    pub fn next(&mut self, bytes: &mut BytesMut) -> Result<Option<Packet>, Fault> {
        if let Some((left, _)) = &mut self.skipping {
            let passed = bytes.len().min(*left);
            bytes.advance(passed);
            *left -= passed;
            return Ok(self.skipping.take_if(|(left, _)| *left == 0).map(|(_, packet)| packet));
        }
        let Some((start, length)) = body_of(bytes)? else { return Ok(None) };
        let (kind, size) = (bytes[0] >> 4, start + length);
        if bytes.len() < size.min(MAX_PACKET_BYTES) {
            return Ok(None);
        }
        if size > MAX_PACKET_BYTES {
            if kind != PUBLISH {
                return Err(not_mqtt("a packet of absurd size"));
            }
            self.skipping = Some((size, self.too_large(bytes, start, size)?));
            return self.next(bytes);
        }
        match (kind, &bytes[start..size]) {
            (DISCONNECT, body) => Err(farewell(body.first().copied().unwrap_or(0))),
            (PUBACK, &[high, low, ref rest @ ..]) => {
                let answer = Answer::of(rest.first().copied().unwrap_or(0));
                bytes.advance(size);
                Ok(Some(Packet::Answer(u16::from_be_bytes([high, low]), answer)))
            }
            (SUBACK | UNSUBACK, body) if !body.starts_with(&SUBSCRIPTION.to_be_bytes()) => {
                bytes.advance(size);
                Ok(Some(Packet::Ignored))
            }
            // A broker without version 5 answers in its own version.
            (CONNACK, [_, _]) => read_three(bytes).map(Some),
            _ if self.version == MqttVersion::Three => read_three(bytes).map(Some),
            _ => read_five(bytes).map(Some),
        }
    }

    /// Reads the topic and the packet id of a packet of `size` bytes, from as much of it as may be held.
    fn too_large(&self, bytes: &[u8], start: usize, size: usize) -> Result<Packet, Fault> {
        let word = |at: usize| u16::from_be_bytes([bytes[at], bytes[at + 1]]);
        let mut at = start + 2 + usize::from(word(start));
        let topic = String::from_utf8_lossy(&bytes[start + 2..at]).into_owned();
        let mut packet_id = 0;
        if bytes[0] & 0b110 != 0 {
            (packet_id, at) = (word(at), at + 2);
        }
        if self.version == MqttVersion::Five {
            at += variable_integer(&bytes[at..])?.map_or(0, |(width, properties)| width + properties);
        }
        // It can be the properties that are too large.
        let bytes = Some(size.saturating_sub(at)).filter(|&payload| payload > MAX_PAYLOAD_BYTES).unwrap_or(size);
        Ok(too_large(topic, bytes, packet_id))
    }
}

/// Where the first packet's body starts, and its length.
fn body_of(bytes: &[u8]) -> Result<Option<(usize, usize)>, Fault> {
    Ok(variable_integer(bytes.get(1..).unwrap_or_default())?.map(|(width, length)| (1 + width, length)))
}

/// Its width in bytes, and its value.
fn variable_integer(bytes: &[u8]) -> Result<Option<(usize, usize)>, Fault> {
    let Some(last) = bytes.iter().take(4).position(|byte| byte & 0x80 == 0) else {
        return if bytes.len() < 4 { Ok(None) } else { Err(not_mqtt("a length of more than four bytes")) };
    };
    Ok(Some((last + 1, bytes[..=last].iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)))))
}

fn read_three(bytes: &mut BytesMut) -> Result<Packet, Fault> {
    use three::ConnectReturnCode as Code;
    match three::Packet::read(bytes, MAX_PACKET_BYTES).map_err(not_mqtt)? {
        three::Packet::ConnAck(answer) => match answer.code {
            Code::Success => {
                Ok(Packet::Connected(ConnAck { has_session: answer.session_present, ..ConnAck::default() }))
            }
            Code::RefusedProtocolVersion => Ok(Packet::WrongVersion),
            Code::BadUserNamePassword | Code::NotAuthorized => Ok(Packet::WrongLogin),
            Code::ServiceUnavailable => Err(Fault::down("the broker is not ready")),
            Code::BadClientId => Err(refused("the connection", answer.code)),
        },
        three::Packet::SubAck(answer) => match answer.return_codes.first() {
            Some(three::SubscribeReasonCode::Success(qos)) => Ok(Packet::Subscribed(*qos != qos_three(false))),
            _ => Err(Fault::Refused("the broker refused the subscription".into())),
        },
        three::Packet::Publish(three::Publish { topic, payload, pkid, retain, dup, .. }) => {
            Ok(message(topic, &payload, pkid, (retain, dup), None))
        }
        three::Packet::PingResp => Ok(Packet::Ignored),
        _ => Err(not_mqtt("a packet that nothing asked for")),
    }
}

fn read_five(bytes: &mut BytesMut) -> Result<Packet, Fault> {
    use five::ConnectReturnCode as Code;
    match five::Packet::read(bytes, None).map_err(not_mqtt)? {
        five::Packet::ConnAck(answer) => match answer.code {
            Code::Success => {
                let conn_ack = answer.properties.as_ref();
                Ok(Packet::Connected(ConnAck {
                    has_session: answer.session_present,
                    unconfirmed: conn_ack.and_then(|conn_ack| conn_ack.receive_max),
                    packet_bytes: conn_ack.and_then(|conn_ack| conn_ack.max_packet_size),
                    keepalive_s: conn_ack.and_then(|conn_ack| conn_ack.server_keep_alive),
                }))
            }
            Code::UnsupportedProtocolVersion => Ok(Packet::WrongVersion),
            Code::BadUserNamePassword | Code::NotAuthorized => Ok(Packet::WrongLogin),
            Code::ClientIdentifierNotValid | Code::Banned => Err(refused("the connection", answer.code)),
            code => Err(Fault::Down(refused("the connection", code).into_reason())),
        },
        five::Packet::SubAck(answer) => {
            match answer.return_codes.first().unwrap_or(&five::SubscribeReasonCode::Failure) {
                five::SubscribeReasonCode::Success(qos) => Ok(Packet::Subscribed(*qos != qos_five(false))),
                code => Err(refused("the subscription", code)),
            }
        }
        five::Packet::Publish(five::Publish { topic, payload, pkid, retain, dup, properties, .. }) => {
            let id = properties.and_then(|all| all.user_properties.into_iter().find(|(name, _)| name == ID));
            let topic = String::from_utf8_lossy(&topic).into_owned();
            Ok(message(topic, &payload, pkid, (retain, dup), id.map(|(_, id)| id.into())))
        }
        five::Packet::PingResp(_) => Ok(Packet::Ignored),
        _ => Err(not_mqtt("a packet that nothing asked for")),
    }
}

fn message(topic: String, payload: &[u8], packet_id: u16, marks: (bool, bool), id: Option<Vec<u8>>) -> Packet {
    if payload.len() > MAX_PAYLOAD_BYTES {
        return too_large(topic, payload.len(), packet_id);
    }
    let ((retained, redelivered), payload) = (marks, payload.to_vec());
    Packet::Message(Message { topic, payload, retained, redelivered, id, ..Message::default() }, packet_id)
}

fn too_large(topic: String, bytes: usize, packet_id: u16) -> Packet {
    Packet::Message(Message { topic, skip: Some(SkipReason::TooLarge(bytes as u64)), ..Message::default() }, packet_id)
}

fn farewell(code: u8) -> Fault {
    match five::DisconnectReasonCode::try_from(code) {
        Ok(five::DisconnectReasonCode::SessionTakenOver) => {
            Fault::down("another client has connected with the same id")
        }
        Ok(reason) => Fault::Down(format!("the broker closed the connection: {reason:?}")),
        Err(_) => Fault::down("the broker closed the connection"),
    }
}

fn refused(what: &str, code: impl std::fmt::Debug) -> Fault {
    Fault::Refused(format!("the broker refused {what}: {code:?}"))
}

pub fn not_mqtt(detail: impl std::fmt::Display) -> Fault {
    Fault::Down(format!("the answer is not MQTT ({detail})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_packet_is_passed_over_in_bounded_memory_however_the_bytes_are_cut() {
        let sizes = [3, MAX_PAYLOAD_BYTES, MAX_PAYLOAD_BYTES + 1, 0, 5 * MAX_PAYLOAD_BYTES, 200];
        for version in [MqttVersion::Three, MqttVersion::Five] {
            let mut stream = BytesMut::new();
            for (packet_id, size) in (0..).zip(sizes) {
                version.publish(
                    "a/b",
                    &Outgoing { id: "7", payload: &vec![0x30; size], ..Outgoing::default() },
                    packet_id,
                    &mut stream,
                );
            }
            for cut in [3, 4099, 65_536] {
                let (mut reader, mut held, mut seen) = (Reader::new(version), BytesMut::new(), Vec::new());
                for piece in stream.chunks(cut) {
                    held.extend_from_slice(piece);
                    assert!(held.len() <= MAX_PACKET_BYTES + cut);
                    while let Some(packet) = reader.next(&mut held).unwrap() {
                        seen.push(match packet {
                            Packet::Message(Message { topic, skip: Some(SkipReason::TooLarge(bytes)), .. }, id) => {
                                (topic, id, bytes as usize, true)
                            }
                            Packet::Message(message, id) => (message.topic, id, message.payload.len(), false),
                            other => panic!("{other:?}"),
                        });
                    }
                }
                let want = (0..).zip(sizes).map(|(id, size)| ("a/b".to_owned(), id, size, size > MAX_PAYLOAD_BYTES));
                assert_eq!(seen, want.collect::<Vec<_>>(), "{version:?}, cut at {cut}");
            }
        }
    }

    #[test]
    fn a_broker_without_version_five_is_understood() {
        let answer = Reader::new(MqttVersion::Five).next(&mut BytesMut::from(&[0x20, 2, 0, 1][..]));
        assert!(matches!(answer, Ok(Some(Packet::WrongVersion))), "{answer:?}");
    }
}
