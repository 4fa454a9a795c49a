//! One connection to an AMQP broker, with one channel: logging in, requests, and declaring queues and exchanges.

use amq_protocol::protocol::{AMQPClass as Class, basic, channel, connection, exchange, queue};
use amq_protocol::types::{AMQPValue, FieldTable};

use super::wire::{self, Incoming, Reader};
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::options::AmqpOptions;
use crate::brokers::socket::Socket;
use crate::brokers::timeouts::{DISCONNECT_TIMEOUT, HANDSHAKE_TIMEOUT, TEMPORARY_SESSION, within};

const ACCESS_REFUSED: u16 = 403;
const NOT_FOUND: u16 = 404;
pub const PRECONDITION_FAILED: u16 = 406;
const NOT_ALLOWED: u16 = 530;

/// The frame size that every peer must accept.
const MIN_FRAME_BYTES: u32 = 4096;

pub struct Connection {
    pub socket: Socket,
    reader: Reader,
    pub frame_bytes: usize,
    /// Whether the broker has stopped taking messages, for want of memory or disk.
    pub is_blocked: bool,
}

/// A refused request. The broker refuses by closing the channel, or the connection.
#[derive(Debug)]
pub struct Denial {
    pub code: u16,
    pub text: String,
}

pub enum Error {
    /// The channel is closed, and another can be opened.
    Denied(Denial),
    Broken(Fault),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::Broken(fault)
    }
}

impl From<Denial> for Fault {
    fn from(Denial { code, text }: Denial) -> Fault {
        let reason = format!("the broker says {text}");
        if matches!(code, ACCESS_REFUSED | NOT_ALLOWED) { Fault::Refused(reason) } else { Fault::Down(reason) }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        match error {
            Error::Denied(denial) => denial.into(),
            Error::Broken(fault) => fault,
        }
    }
}

impl Connection {
    pub async fn open(address: &Address, options: &AmqpOptions) -> Result<Connection, Fault> {
        let (socket, reader) = (Socket::dial(address).await?, Reader::default());
        let mut connection = Connection { socket, reader, frame_bytes: 0, is_blocked: false };
        let login = async {
            connection.log_in(address, options).await.map_err(|fault| match fault {
                Fault::Down(reason) if address.tls.is_none() => {
                    Fault::Down(format!("{reason}, before the login; if this port needs TLS, write amqps://"))
                }
                fault => fault,
            })?;
            connection.open_channel().await
        };
        within(HANDSHAKE_TIMEOUT, "no AMQP broker answered", login).await?;
        Ok(connection)
    }

    async fn log_in(&mut self, address: &Address, options: &AmqpOptions) -> Result<(), Fault> {
        use connection::AMQPMethod as Method;
        let (user, password) = address.login()?.unwrap_or_else(|| ("guest".into(), "guest".into()));
        self.socket.outbox.extend_from_slice(wire::GREETING);
        let Class::Connection(Method::Start(_)) = self.answer().await? else { return Err(wire::not_amqp()) };
        let login = connection::StartOk {
            client_properties: client_properties(),
            mechanism: "PLAIN".into(),
            response: format!("\0{user}\0{password}").into(),
            locale: "en_US".into(),
        };
        let offer = match self.call(Class::Connection(Method::StartOk(login))).await {
            Ok(Class::Connection(Method::Tune(offer))) => offer,
            Ok(_) => return Err(wire::not_amqp()),
            Err(Fault::Refused(reason)) if reason.contains("ACCESS_REFUSED") => {
                return Err(Fault::Refused(address.login_refused()));
            }
            Err(fault) => return Err(fault),
        };
        let frame_max = Some(offer.frame_max).filter(|&most| most > 0).unwrap_or(u32::MAX);
        let frame_max = frame_max.clamp(MIN_FRAME_BYTES, wire::FRAME_BYTES);
        // The broker gives up after two heartbeats' silence.
        let heartbeat = address.keepalive.as_secs() as u16 / 2;
        self.send(Class::Connection(Method::TuneOk(connection::TuneOk { channel_max: 1, frame_max, heartbeat })));
        self.frame_bytes = frame_max as usize;
        self.socket.keep_alive(wire::HEARTBEAT, address.keepalive);
        let open = connection::Open { virtual_host: options.vhost.as_str().into() };
        self.call(Class::Connection(Method::Open(open))).await.map(drop)
    }

    async fn open_channel(&mut self) -> Result<(), Fault> {
        self.call(Class::Channel(channel::AMQPMethod::Open(channel::Open {}))).await.map(drop)
    }

    /// Queues a method. Any answer comes from [`Connection::next`].
    pub fn send(&mut self, method: Class) {
        wire::put_method(method, &mut self.socket.outbox);
    }

    pub fn send_basic(&mut self, method: basic::AMQPMethod) {
        self.send(Class::Basic(method));
    }

    /// The next method or message among the bytes that have been read.
    pub fn next(&mut self) -> Result<Option<Incoming>, Error> {
        use connection::AMQPMethod::{Blocked, Close, Unblocked};
        loop {
            match self.reader.next(&mut self.socket.inbox)? {
                Some(Incoming::Method(Class::Connection(Blocked(_)))) => self.is_blocked = true,
                Some(Incoming::Method(Class::Connection(Unblocked(_)))) => self.is_blocked = false,
                Some(Incoming::Method(Class::Connection(Close(close)))) => {
                    return Err(Error::Broken(Denial { code: close.reply_code, text: close.reply_text.into() }.into()));
                }
                Some(Incoming::Method(Class::Channel(channel::AMQPMethod::Close(close)))) => {
                    self.send(Class::Channel(channel::AMQPMethod::CloseOk(channel::CloseOk {})));
                    return Err(Error::Denied(Denial { code: close.reply_code, text: close.reply_text.into() }));
                }
                other => return Ok(other),
            }
        }
    }

    /// The next method. Messages before it are left unacknowledged.
    async fn answer(&mut self) -> Result<Class, Error> {
        loop {
            match self.next()? {
                Some(Incoming::Method(method)) => return Ok(method),
                Some(_) => {}
                None => self.socket.turn(true).await?,
            }
        }
    }

    pub async fn call(&mut self, method: Class) -> Result<Class, Fault> {
        self.send(method);
        Ok(self.answer().await?)
    }

    /// For a request that the broker may deny, after which there is a new channel.
    pub async fn ask(&mut self, method: Class) -> Result<Option<Denial>, Fault> {
        self.send(method);
        match self.answer().await {
            Ok(_) => Ok(None),
            Err(Error::Denied(denial)) => self.open_channel().await.map(|()| Some(denial)),
            Err(Error::Broken(fault)) => Err(fault),
        }
    }

    async fn is_missing(&mut self, look: Class) -> Result<bool, Fault> {
        match self.ask(look).await? {
            Some(denial) if denial.code != NOT_FOUND => Err(denial.into()),
            denial => Ok(denial.is_some()),
        }
    }

    /// Uses an existing queue of any kind, or else declares one, and returns whether it did. A temporary one expires
    /// when it has long been unused. Even that one is durable, since RabbitMQ 4.3 denies any other that is not
    /// exclusive.
    pub async fn ensure_queue(&mut self, name: &str, is_temporary: bool) -> Result<bool, Fault> {
        if !self.is_missing(look_for_queue(name)).await? {
            return Ok(false);
        }
        let mut declare = queue::Declare { queue: name.into(), durable: true, ..Default::default() };
        if is_temporary {
            declare.arguments.insert("x-expires".into(), AMQPValue::LongInt(TEMPORARY_SESSION.as_millis() as i32));
        }
        self.call(Class::Queue(queue::AMQPMethod::Declare(declare))).await.map(|_| true)
    }

    /// Uses an existing exchange of any type, or else declares a topic exchange.
    pub async fn ensure_exchange(&mut self, name: &str) -> Result<(), Fault> {
        if self.is_missing(declare_exchange(name, true)).await? {
            self.call(declare_exchange(name, false)).await?;
        }
        Ok(())
    }

    pub async fn bind(&mut self, queue: &str, exchange: &str, key: &str) -> Result<(), Fault> {
        let (queue, exchange, routing_key) = (queue.into(), exchange.into(), key.into());
        let bind = queue::Bind { queue, exchange, routing_key, ..Default::default() };
        self.call(Class::Queue(queue::AMQPMethod::Bind(bind))).await.map(drop)
    }

    /// Closes the channel first: once that is answered, the broker has seen every acknowledgement.
    pub async fn close(mut self, queue_to_delete: Option<&str>) {
        if let Some(name) = queue_to_delete {
            let delete = queue::Delete { queue: name.into(), ..Default::default() };
            self.send(Class::Queue(queue::AMQPMethod::Delete(delete)));
        }
        self.send(Class::Channel(channel::AMQPMethod::Close(channel::Close { reply_code: 200, ..Default::default() })));
        let goodbye = async {
            while !matches!(self.answer().await?, Class::Channel(channel::AMQPMethod::CloseOk(_))) {}
            let close = connection::Close { reply_code: 200, ..Default::default() };
            self.call(Class::Connection(connection::AMQPMethod::Close(close))).await
        };
        let _ = tokio::time::timeout(DISCONNECT_TIMEOUT, goodbye).await;
    }
}

/// It also counts as a use of the queue.
pub fn look_for_queue(name: &str) -> Class {
    Class::Queue(queue::AMQPMethod::Declare(queue::Declare { queue: name.into(), passive: true, ..Default::default() }))
}

/// A durable topic exchange.
pub fn declare_exchange(name: &str, passive: bool) -> Class {
    let (exchange, kind) = (name.into(), "topic".into());
    let declare = exchange::Declare { exchange, kind, passive, durable: true, ..Default::default() };
    Class::Exchange(exchange::AMQPMethod::Declare(declare))
}

/// RabbitMQ tells of a refused login, a deleted queue and an alarm only to a client that asks.
fn client_properties() -> FieldTable {
    let (mut properties, mut capabilities) = (FieldTable::default(), FieldTable::default());
    for name in ["authentication_failure_close", "consumer_cancel_notify", "connection.blocked", "basic.nack"] {
        capabilities.insert(name.into(), AMQPValue::Boolean(true));
    }
    properties.insert("capabilities".into(), AMQPValue::FieldTable(capabilities));
    properties.insert("connection_name".into(), AMQPValue::LongString("eddyline".into()));
    properties
}
