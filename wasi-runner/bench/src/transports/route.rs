//! The way from a feeder to its consumers: a queue for one routing key, which they take from in turn.
//!
//! ZeroMQ has no broker, so this module has the one that the paper describes: PULL to XPUB, then a SUB to PUSH queue
//! for the key. Its sockets keep their default limits, so when the consumers fall behind, XPUB drops messages.
//!
//! Kafka has no queue. Its topic has a partition for each consumer, and the feeder picks one at random for each message.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use eddyline_connectors::brokers::{Address, ScratchTopic};

use crate::Error;

/// How often the broker's threads look whether they are to stop.
const POLL_MS: i32 = 20;

const KEY: &str = "readings";

pub enum Transport {
    Zmq,
    Broker(Box<Address>),
}

pub struct Route {
    pub feeder: Address,
    pub consumers: Vec<Address>,
    _broker: Option<ZmqBroker>,
    _topic: Option<ScratchTopic>,
}

impl Transport {
    /// Each argument is `zmq` or the URL of a broker.
    pub fn parse_all(arguments: &[String]) -> Result<Vec<Transport>, Error> {
        let mut transports: Vec<Transport> = Vec::new();
        for argument in arguments {
            let transport = Transport::parse(argument)?;
            if transports.iter().any(|other| other.name() == transport.name()) {
                return Err(Error::invalid(format!("a run takes one broker for {}", transport.name())));
            }
            transports.push(transport);
        }
        Ok(transports)
    }

    fn parse(argument: &str) -> Result<Transport, Error> {
        if argument == "zmq" {
            return Ok(Transport::Zmq);
        }
        let address = Address::is_one(argument).then(|| Address::parse(argument)).transpose()?;
        match address.filter(|address| address.scheme() != "zmq") {
            Some(address) if address.topic().is_empty() => Ok(Transport::Broker(Box::new(address))),
            Some(address) => Err(Error::invalid(format!("{address}: leave the path out; each trial makes its own"))),
            None => Err(Error::invalid(
                "`--transport` is `zmq`, whose broker is built in, or a broker: amqp://HOST, mqtt://HOST or kafka://HOST",
            )),
        }
    }

    /// Its name in results, which never name a host.
    pub fn name(&self) -> &'static str {
        match self {
            Transport::Zmq => "zmq",
            Transport::Broker(address) => address.scheme(),
        }
    }

    pub(super) fn is_local(&self) -> bool {
        match self {
            Transport::Zmq => true,
            Transport::Broker(address) => address.is_loopback(),
        }
    }

    /// Makes a new route, so that nothing is left from an earlier trial.
    pub(super) fn route(&self, consumers: usize) -> Result<Route, Error> {
        if let Transport::Broker(address) = self {
            let (feeder, consumer) = address.work_queue();
            let topic = ScratchTopic::create(&feeder, consumers as i32)?;
            let consumer = |number| topic.as_ref().map_or_else(|| consumer.clone(), |topic| topic.partition(number));
            let consumers = (0..consumers as i32).map(consumer).collect();
            return Ok(Route { feeder, consumers, _broker: None, _topic: topic });
        }
        let (broker, [frontend, backend]) =
            ZmqBroker::start().map_err(|error| Error::io("cannot start the ZeroMQ broker", error))?;
        Ok(Route {
            feeder: Address::parse(&format!("zmq://{frontend}/{KEY}?socket=push&mode=connect"))?,
            consumers: vec![Address::parse(&format!("zmq://{backend}/{KEY}?socket=pull"))?; consumers],
            _broker: Some(broker),
            _topic: None,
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
    /// Also returns `HOST:PORT` for the feeder and for the consumers.
    fn start() -> io::Result<(ZmqBroker, [String; 2])> {
        let context = zmq::Context::new();
        let socket = |kind| {
            let socket = context.socket(kind)?;
            socket.set_linger(0).and(socket.set_rcvtimeo(POLL_MS)).and(socket.set_sndtimeo(POLL_MS)).map(|()| socket)
        };
        let (frontend, exchange) = (socket(zmq::PULL)?, socket(zmq::XPUB)?);
        let (queue, backend) = (socket(zmq::SUB)?, socket(zmq::PUSH)?);
        exchange.bind("inproc://exchange")?;
        queue.connect("inproc://exchange")?;
        queue.set_subscribe(KEY.as_bytes())?;
        let listen = |socket: &zmq::Socket| -> io::Result<String> {
            socket.bind("tcp://127.0.0.1:*")?;
            Ok(socket.get_last_endpoint()?.unwrap_or_default().replace("tcp://", ""))
        };
        let addresses = [listen(&frontend)?, listen(&backend)?];
        let mut broker = ZmqBroker { stopped: Arc::default(), threads: Vec::new() };
        for (from, to) in [(frontend, exchange), (queue, backend)] {
            let stopped = Arc::clone(&broker.stopped);
            broker.threads.push(thread::Builder::new().spawn(move || forward(&from, &to, &stopped))?);
        }
        Ok((broker, addresses))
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
