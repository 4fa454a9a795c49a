//! MQTT, AMQP and ZeroMQ behind one interface: [`subscribe`] for messages in, and [`publisher`] for messages out.
//!
//! Nothing here knows what a payload means. A source acknowledges a message only when told to, and mends its own
//! connection. A publisher reports the fate of each message, and leaves it to the caller to try again.

mod address;
mod amqp;
mod idle;
mod mqtt;
pub mod secret;
mod session;
mod sink;
mod socket;
mod subscription;
#[cfg(all(test, unix))]
mod tests;
pub mod tls;
mod zeromq;

use std::sync::OnceLock;
use std::time::Duration;
use std::{io, thread};

pub use address::Address;
use address::Protocol;
use serde::{Deserialize, Serialize};
pub use session::{Bookmark, Session};
pub(crate) use sink::Broker;
pub use subscription::{Control, Subscription};
use tokio::runtime::{Builder, Runtime};

use crate::Error;
use crate::sink::{Fate, Trouble};

pub const MOST_PAYLOAD_BYTES: usize = 1 << 20;

/// A host that drops packets costs this much an attempt, which leaves time to be back within 5 s of its return.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// For TLS and logging in, once the host has answered.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// For the last acknowledgements, when a connection is closed.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a broker keeps messages for a source without a session, which is to bridge a broken connection.
const BRIEF_SESSION: Duration = Duration::from_secs(300);

/// How long a broker must keep hanging up on one message before the message itself is suspected.
const SUSPECT_AFTER: Duration = Duration::from_secs(3);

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
    /// Where a later subscription goes on, once this message is taken.
    pub bookmark: Option<Bookmark>,
    pub flaw: Option<Flaw>,
    #[serde(skip)]
    pub receipt: Receipt,
}

/// Why a message is not to be read. It comes again all the same, until it is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    /// Its payload has this many bytes, which is over [`MOST_PAYLOAD_BYTES`], and was passed over.
    TooLarge(u64),
    /// It came by a subscription or a binding other than the URL's.
    Foreign,
    /// The connection asked for it, for its own ends.
    Ours,
}

/// What acknowledges one message. The default acknowledges nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    /// A tag means nothing on any connection but its own.
    connection: u64,
    tag: u64,
}

#[derive(Debug)]
pub enum Delivery {
    Message(Message),
    /// Subscribed. What a session had kept may come first.
    Up,
    /// Not connected, for this reason. It is not repeated until the reason changes.
    Down(String),
    /// As `Down`, but time alone will not mend it: a password, a certificate or a permission.
    Refused(String),
    /// The broker has lost messages, or is about to.
    Loss(String),
}

/// Takes deliveries as they come. No keep-alive is sent meanwhile, so to push back it must [hold
/// back](Control::hold_back) and not wait. False ends the deliveries.
pub type Deliver = Box<dyn FnMut(Vec<Delivery>, &Control) -> bool + Send>;

/// Refuses an address that cannot be a source, before a state remembers it.
pub fn check_source(address: &Address) -> Result<(), Error> {
    let checked = match &address.protocol {
        Protocol::Mqtt(_) => mqtt::check_filter(&address.topic),
        Protocol::Amqp(options) => options.check(&address.topic),
        Protocol::Zmq(options) => options.of_source(address).map(drop),
    };
    checked.map_err(|failure| failure.context(address))
}

/// Connects in the background, and connects and subscribes again whenever it must.
///
/// `fellows` are the other sources of the run, which may share a queue with this one.
pub fn subscribe(
    address: &Address,
    session: &Session,
    fellows: &[Session],
    deliver: Deliver,
) -> Result<Subscription, Error> {
    check_source(address)?;
    let subscribed = match &address.protocol {
        Protocol::Mqtt(options) => Subscription::of(mqtt::Subscriber::new(address, options, session), deliver),
        Protocol::Amqp(options) => Subscription::of(amqp::Consumer::new(address, options, session, fellows), deliver),
        Protocol::Zmq(options) => zeromq::subscribe(address, options, deliver),
    };
    subscribed.map_err(|failure| failure.context(address))
}

pub struct Outgoing<'a> {
    /// Goes where [`Message::id`] comes from, unless it is empty.
    pub id: &'a str,
    pub payload: &'a [u8],
}

/// Drop it before the process ends, since ZeroMQ sends what it still holds then.
pub trait Publisher: Send {
    /// Fills in the fate of each message, as far as the protocol tells it, in a bounded time. `fates` start as pending,
    /// and some stay so only if there is trouble. Any of those may have arrived.
    fn publish(&mut self, messages: &[Outgoing<'_>], fates: &mut [Fate]) -> Result<(), Trouble>;
}

/// It connects at the first message. A ZeroMQ socket opens at once, so that peers can join before then.
pub fn publisher(address: &Address) -> Result<Box<dyn Publisher>, Error> {
    let publisher = match &address.protocol {
        Protocol::Mqtt(options) => mqtt::publisher(address, options),
        Protocol::Amqp(options) => amqp::publisher(address, options),
        Protocol::Zmq(options) => zeromq::publisher(address, options),
    };
    publisher.map_err(|failure| failure.context(address))
}

/// Why a connection ended, or never began.
#[derive(Clone, Debug, PartialEq)]
enum Fault {
    Down(String),
    Refused(String),
}

impl Fault {
    fn down(reason: impl ToString) -> Fault {
        Fault::Down(reason.to_string())
    }

    fn io(error: &io::Error) -> Fault {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => Fault::Refused(tls::explain(error)),
            None => Fault::down(error),
        }
    }

    /// For a connection that broke while a message was on its way, which is how some brokers refuse one.
    fn into_suspicion(self) -> Trouble {
        Trouble { suspect_after: Some(SUSPECT_AFTER), ..self.into() }
    }

    fn into_reason(self) -> String {
        let (Fault::Down(reason) | Fault::Refused(reason)) = self;
        reason
    }
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Trouble {
        Trouble::down(fault.into_reason())
    }
}

/// A secret or a certificate that could be read at the start, and now cannot.
impl From<Error> for Fault {
    fn from(failure: Error) -> Fault {
        Fault::Refused(failure.to_string())
    }
}

/// Fails, for `reason`, if `work` takes longer than `limit`.
async fn within<T>(limit: Duration, reason: &str, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let late = |_| Err(Fault::Down(format!("{reason} in {} s", limit.as_secs())));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}

/// The threads that serve the publishers' connections. They never block, so keep-alives go out whatever the callers do.
fn runtime() -> Result<&'static Runtime, Error> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let build = || {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(4);
        Builder::new_multi_thread().worker_threads(threads).thread_name("transport").enable_all().build()
    };
    RUNTIME.get_or_init(build).as_ref().map_err(|error| Error::failed(format!("cannot start a thread: {error}")))
}
