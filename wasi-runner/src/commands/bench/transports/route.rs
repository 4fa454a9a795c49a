//! The way from a feeder to its consumers: a queue for one routing key, which they take from in turn.
//!
//! ZeroMQ has no broker, so this holds the paper's: PULL to XPUB, then a SUB to PUSH queue for the key. Its sockets keep
//! their default limits, so when the consumers fall behind, XPUB drops messages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use eddyline_connectors::brokers::Address;

use crate::failure::Failure;

/// How often the broker's threads look whether they are to stop.
const POLL_MS: i32 = 20;

const KEY: &str = "readings";

pub enum Transport {
    Zmq,
    Broker(Box<Address>),
}

pub struct Route {
    pub feeder: Address,
    pub consumer: Address,
    _broker: Option<ZmqBroker>,
}

impl Transport {
    pub fn parse_all(arguments: &[String]) -> Result<Vec<Transport>, Failure> {
        let mut transports: Vec<Transport> = Vec::new();
        for argument in arguments {
            let transport = Transport::parse(argument)?;
            if transports.iter().any(|other| other.name() == transport.name()) {
                return Err(Failure::usage(format!("a run takes one broker for {}", transport.name())));
            }
            transports.push(transport);
        }
        Ok(transports)
    }

    fn parse(argument: &str) -> Result<Transport, Failure> {
        if argument == "zmq" {
            return Ok(Transport::Zmq);
        }
        let address = Address::is_one(argument).then(|| Address::parse(argument)).transpose()?;
        match address.filter(|address| address.scheme() != "zmq") {
            Some(address) if address.topic().is_empty() => Ok(Transport::Broker(Box::new(address))),
            Some(address) => Err(Failure::usage(format!("{address}: leave the path out; each trial makes its own"))),
            None => Err(Failure::usage(
                "`--transport` is `zmq`, whose broker is built in, or a broker: amqp://HOST[:PORT] or mqtt://HOST[:PORT]",
            )),
        }
    }

    /// What results call it. They name no host.
    pub fn name(&self) -> &'static str {
        match self {
            Transport::Zmq => "zmq",
            Transport::Broker(address) => address.scheme(),
        }
    }

    pub fn is_local(&self) -> bool {
        match self {
            Transport::Zmq => true,
            Transport::Broker(address) => address.is_loopback(),
        }
    }

    /// A new one, so that nothing is left from an earlier trial.
    pub fn route(&self) -> Result<Route, Failure> {
        if let Transport::Broker(address) = self {
            let (feeder, consumer) = address.work_queue();
            return Ok(Route { feeder, consumer, _broker: None });
        }
        let (broker, [inlet, outlet]) =
            ZmqBroker::start().map_err(|error| Failure::io("cannot start the ZeroMQ broker", error))?;
        Ok(Route {
            feeder: Address::parse(&format!("zmq://{inlet}/{KEY}?socket=push&mode=connect"))?,
            consumer: Address::parse(&format!("zmq://{outlet}/{KEY}?socket=pull"))?,
            _broker: Some(broker),
        })
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Transport::Zmq => f.write_str("zmq"),
            Transport::Broker(address) => address.fmt(f),
        }
    }
}

struct ZmqBroker {
    stopped: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl ZmqBroker {
    /// Also gives `HOST:PORT` for the feeder and for the consumers.
    fn start() -> io::Result<(ZmqBroker, [String; 2])> {
        let context = zmq::Context::new();
        let socket = |kind| {
            let socket = context.socket(kind)?;
            socket.set_linger(0).and(socket.set_rcvtimeo(POLL_MS)).and(socket.set_sndtimeo(POLL_MS)).map(|()| socket)
        };
        let (inlet, exchange) = (socket(zmq::PULL)?, socket(zmq::XPUB)?);
        let (queue, outlet) = (socket(zmq::SUB)?, socket(zmq::PUSH)?);
        exchange.bind("inproc://exchange")?;
        queue.connect("inproc://exchange")?;
        queue.set_subscribe(KEY.as_bytes())?;
        let listen = |socket: &zmq::Socket| -> io::Result<String> {
            socket.bind("tcp://127.0.0.1:*")?;
            Ok(socket.get_last_endpoint()?.unwrap_or_default().replace("tcp://", ""))
        };
        let places = [listen(&inlet)?, listen(&outlet)?];
        let mut broker = ZmqBroker { stopped: Arc::default(), threads: Vec::new() };
        for (from, to) in [(inlet, exchange), (queue, outlet)] {
            let stopped = Arc::clone(&broker.stopped);
            broker.threads.push(thread::Builder::new().spawn(move || forward(&from, &to, &stopped))?);
        }
        Ok((broker, places))
    }
}

fn forward(from: &zmq::Socket, to: &zmq::Socket, stopped: &AtomicBool) {
    let running = || !stopped.load(Ordering::Relaxed);
    let mut frame = zmq::Message::new();
    while running() {
        if from.recv(&mut frame, 0).is_ok() {
            let more = if frame.get_more() { zmq::SNDMORE } else { 0 };
            while to.send(&frame[..], more).is_err() && running() {}
        }
    }
}

impl Drop for ZmqBroker {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
