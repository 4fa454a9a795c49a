//! A ZeroMQ socket that is bound or connected, with its password and a monitor of its peer.
//!
//! libzmq connects again by itself after most failures, but never after a refused login or a breach of the protocol. So
//! whoever holds a connected socket opens a new one when its peer has gone.

use std::net::ToSocketAddrs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use zmq::{Context, SocketEvent as Event, SocketType};

use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::timeouts::{CONNECT_TIMEOUT, HANDSHAKE_TIMEOUT};

/// libzmq holds a whole message before we see it. A peer that sends more than this is cut off.
const MAX_FRAME_BYTES: i64 = 64 << 20;

/// What a publisher holds for a slow subscriber, before it drops messages.
const PUBLISHER_BACKLOG: i32 = 100_000;

/// How long closing waits to send what is left.
const LINGER_MS: i32 = 2000;

pub struct Socket {
    pub inner: zmq::Socket,
    /// The events of a connected socket.
    pub monitor: Option<zmq::Socket>,
    _zap_handler: Option<ZapHandler>,
    login_refused: String,
}

impl Socket {
    pub fn open(address: &Address, kind: SocketType, binds: bool) -> Result<Socket, Fault> {
        let (context, receives) = (Context::new(), matches!(kind, zmq::SUB | zmq::PULL));
        let inner = context.socket(kind)?;
        inner.set_linger(if receives { 0 } else { LINGER_MS })?;
        inner.set_maxmsgsize(MAX_FRAME_BYTES)?;
        inner.set_connect_timeout(CONNECT_TIMEOUT.as_millis() as i32)?;
        inner.set_handshake_ivl(HANDSHAKE_TIMEOUT.as_millis() as i32)?;
        inner.set_reconnect_ivl(200)?;
        // ZeroMQ's own heartbeats wait behind unread messages, so pushing back would fail them. TCP's do not.
        let probe_s = (address.keepalive.as_secs() as i32 / 3).max(1);
        inner.set_tcp_keepalive(1)?;
        inner.set_tcp_keepalive_idle(probe_s)?;
        inner.set_tcp_keepalive_intvl(probe_s)?;
        inner.set_tcp_keepalive_cnt(3)?;
        match kind {
            zmq::SUB => inner.set_subscribe(address.topic.as_bytes())?,
            zmq::XPUB => inner.set_sndhwm(PUBLISHER_BACKLOG)?,
            // Otherwise it takes messages for a peer that has never answered.
            zmq::PUSH => inner.set_immediate(true)?,
            _ => {}
        }
        let login = address.login()?;
        if login
            .as_ref()
            .is_some_and(|(user, password)| user.len().max(password.len()) > 255 || password.contains('\0'))
        {
            return Err(Fault::Refused("ZeroMQ takes a user and a password of up to 255 bytes each".into()));
        }
        let mut socket = Socket { inner, monitor: None, _zap_handler: None, login_refused: address.login_refused() };
        if binds { socket.bind(&context, address, login) } else { socket.connect(&context, address, login, receives) }?;
        Ok(socket)
    }

    fn bind(&mut self, context: &Context, address: &Address, login: Option<(String, String)>) -> Result<(), Fault> {
        if let Some(login) = login {
            if login.1.is_empty() {
                return Err(Fault::Refused("a user needs a password here; set EDDYLINE_ZMQ_PASSWORD".into()));
            }
            self._zap_handler = Some(ZapHandler::open(context, login)?);
            self.inner.set_zap_domain("eddyline")?;
            self.inner.set_plain_server(true)?;
        }
        // libzmq binds to an interface or a number, but not to a host's name.
        let place = match (address.host.as_str(), address.port).to_socket_addrs() {
            Ok(found) => found.min_by_key(|place| place.is_ipv6()).map(|place| place.to_string()),
            Err(_) => None,
        };
        let place = place.unwrap_or_else(|| address.place());
        self.inner.set_ipv6(place.starts_with('['))?;
        let advice = "to reach a socket that is bound elsewhere, add `mode=connect`";
        let unbound = |error| Fault::Down(format!("cannot bind: {error}; {advice}"));
        self.inner.bind(&format!("tcp://{place}")).map_err(unbound)
    }

    fn connect(
        &mut self,
        context: &Context,
        address: &Address,
        login: Option<(String, String)>,
        receives: bool,
    ) -> Result<(), Fault> {
        if let Some((user, password)) = &login {
            self.inner.set_plain_username(Some(user))?;
            if !password.is_empty() {
                self.inner.set_plain_password(Some(password))?;
            }
        }
        let events = [Event::HANDSHAKE_SUCCEEDED, Event::HANDSHAKE_FAILED_AUTH, Event::HANDSHAKE_FAILED_PROTOCOL];
        // A sink reads its events only when it has something to send, so it must not get one at every attempt.
        let events = events.into_iter().chain([Event::DISCONNECTED]).chain(receives.then_some(Event::CONNECT_RETRIED));
        self.inner.monitor("inproc://events", events.map(|event| i32::from(event.to_raw())).sum())?;
        let monitor = context.socket(zmq::PAIR)?;
        // libzmq's thread would block on a full one.
        monitor.set_rcvhwm(0)?;
        monitor.connect("inproc://events")?;
        self.monitor = Some(monitor);
        self.inner.set_ipv6(address.host.contains(':'))?;
        Ok(self.inner.connect(&format!("tcp://{}", address.place()))?)
    }

    /// The monitor's next event, if there is one: `Ok` when the peer has connected.
    pub fn peer_event(&self) -> Option<Result<(), Fault>> {
        let frames = self.monitor.as_ref()?.recv_multipart(zmq::DONTWAIT).ok()?;
        Some(match Event::from_raw(u16::from_ne_bytes(*frames.first()?.first_chunk()?)) {
            Event::HANDSHAKE_SUCCEEDED => Ok(()),
            Event::HANDSHAKE_FAILED_AUTH => Err(Fault::Refused(self.login_refused.clone())),
            Event::HANDSHAKE_FAILED_PROTOCOL => {
                Err(Fault::Refused("the handshake failed; both ends need a password, or neither".into()))
            }
            Event::CONNECT_RETRIED => Err(Fault::down("nothing is bound there")),
            _ => Err(Fault::down("the peer closed the connection")),
        })
    }
}

impl Drop for Socket {
    /// Stops the events first. libzmq's thread would block for ever on one that has no reader.
    fn drop(&mut self) {
        if self.monitor.is_some() {
            let _ = self.inner.monitor("inproc://no-events", 0);
        }
    }
}

/// Checks the logins of a bound socket's peers, by the ZeroMQ Authentication Protocol.
struct ZapHandler {
    closed: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl ZapHandler {
    fn open(context: &Context, (user, password): (String, String)) -> Result<ZapHandler, Fault> {
        let requests = context.socket(zmq::REP)?;
        requests.set_linger(0)?;
        requests.set_rcvtimeo(100)?;
        requests.bind("inproc://zeromq.zap.01")?;
        let closed = Arc::<AtomicBool>::default();
        let is_closed = Arc::clone(&closed);
        let keep = move || {
            while !is_closed.load(Ordering::Relaxed) {
                let Ok(request) = requests.recv_multipart(0) else { continue };
                let frame = |index: usize| request.get(index).map_or(&[][..], Vec::as_slice);
                let admitted = (frame(5) == b"PLAIN") & same(frame(6), &user) & same(frame(7), &password);
                let status = if admitted { b"200" } else { b"400" };
                let _ = requests.send_multipart([b"1.0", frame(1), status, b"", b"", b""], 0);
            }
        };
        Ok(ZapHandler { closed, thread: Some(thread::Builder::new().spawn(keep).map_err(Fault::down)?) })
    }
}

impl Drop for ZapHandler {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Compares in constant time.
fn same(given: &[u8], wanted: &str) -> bool {
    let differences = given.iter().zip(wanted.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
    (given.len() == wanted.len()) & (differences == 0)
}
