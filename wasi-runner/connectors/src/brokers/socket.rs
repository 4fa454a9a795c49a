//! A TCP or TLS connection to a broker: it moves bytes both ways, and keeps itself alive.

use std::time::Duration;

use bytes::BytesMut;
use rumqttc::tokio_rustls::TlsConnector;
use rustls::pki_types::ServerName;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::time::{self, Instant};

use super::address::Address;
use super::fault::Fault;
use super::timeouts::{CONNECT_TIMEOUT, DISCONNECT_TIMEOUT, HANDSHAKE_TIMEOUT, within};

const READ_BYTES: usize = 64 << 10;

/// Where packets may gather, two small reads within this time are followed by a pause of as long. Waking for each message
/// of a busy stream would cost more than all the rest that is done with it.
const GATHERING: Duration = Duration::from_micros(500);

/// A publisher queues no more for the socket while it has this much to send.
const OUTBOX_BYTES: usize = 256 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Socket {
    /// What [`Socket::turn`] has read, and what it is to send.
    pub inbox: BytesMut,
    pub outbox: BytesMut,
    incoming: ReadHalf<Box<dyn Stream>>,
    outgoing: WriteHalf<Box<dyn Stream>>,
    /// `None` if the broker can send much before it needs an answer, since packets are then fewer without.
    quick_ack: Option<QuickAck>,
    /// When the last small read was, and whether it came soon after another.
    trickle: Option<(Instant, bool)>,
    /// Whether TLS may still hold bytes that were written.
    unflushed: bool,
    /// `None` before the login and after the disconnect.
    keepalive: Option<Keepalive>,
}

struct Keepalive {
    ping: &'static [u8],
    /// A broker that is silent this long is gone. There are three pings in that time.
    silence: Duration,
    next: Instant,
    /// Pings since the broker was last heard, counted only while we listen.
    unanswered: u32,
}

/// Has TCP acknowledge what was read at once. Mosquitto sends no small packet while an earlier one is unacknowledged,
/// and Linux waits up to 40 ms for an answer to carry the acknowledgement. That is long enough for a burst to overflow.
struct QuickAck(#[cfg(target_os = "linux")] Option<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl QuickAck {
    fn of(stream: &TcpStream) -> QuickAck {
        QuickAck(std::os::fd::AsFd::as_fd(stream).try_clone_to_owned().ok())
    }

    fn send(&self) {
        self.0.iter().for_each(|socket| _ = rustix::net::sockopt::set_tcp_quickack(socket, true));
    }
}

#[cfg(not(target_os = "linux"))]
impl QuickAck {
    fn of(_: &TcpStream) -> QuickAck {
        QuickAck()
    }

    fn send(&self) {}
}

impl Socket {
    pub async fn dial(address: &Address) -> Result<Socket, Fault> {
        let stream = connect_tcp(address).await?;
        stream.set_nodelay(true).map_err(|error| Fault::io(&error))?;
        let quick_ack = Some(QuickAck::of(&stream));
        let stream: Box<dyn Stream> = match &address.tls {
            None => Box::new(stream),
            Some(tls) => {
                let name = ServerName::try_from(address.host.clone());
                let name = name.map_err(|error| Fault::Refused(error.to_string()))?;
                let handshake = TlsConnector::from(tls.config()?).connect(name, stream);
                let handshake = async { handshake.await.map_err(|error| Fault::io(&error)) };
                Box::new(within(HANDSHAKE_TIMEOUT, "TLS got no answer", handshake).await?)
            }
        };
        let ((incoming, outgoing), (inbox, outbox)) = (io::split(stream), Default::default());
        Ok(Socket { inbox, outbox, incoming, outgoing, quick_ack, trickle: None, unflushed: false, keepalive: None })
    }

    pub fn keep_alive(&mut self, ping: &'static [u8], silence: Duration) {
        self.keepalive = Some(Keepalive { ping, silence, next: Instant::now() + silence / 3, unanswered: 0 });
    }

    /// Only for a connection that has a thread to itself, which it may block for a moment.
    pub fn let_packets_gather(&mut self) {
        self.quick_ack = None;
    }

    pub fn has_sent_all(&self) -> bool {
        self.outbox.is_empty() && !self.unflushed
    }

    pub fn has_room(&self) -> bool {
        self.outbox.len() < OUTBOX_BYTES
    }

    /// Waits until it has read some bytes, written some, or queued a ping. It is safe to cancel.
    pub async fn turn(&mut self, listening: bool) -> Result<(), Fault> {
        // The runtime's own timer would leave the thread waiting on the socket, and so being woken by each packet.
        if let Some((read_at, true)) = self.trickle.filter(|_| self.has_sent_all()) {
            std::thread::sleep(GATHERING.saturating_sub(read_at.elapsed()));
            self.trickle = Some((Instant::now(), false));
        }
        self.inbox.reserve(READ_BYTES / 2);
        let (sending, mut incoming) = (!self.has_sent_all(), (&mut self.incoming).take(READ_BYTES as u64));
        let send = async {
            if self.outbox.is_empty() {
                self.outgoing.flush().await.map(|()| false)
            } else {
                self.outgoing.write_buf(&mut self.outbox).await.map(|_| true)
            }
        };
        let next_ping = self.keepalive.as_ref().map(|keepalive| keepalive.next);
        tokio::select! {
            read = incoming.read_buf(&mut self.inbox), if listening => match read {
                Ok(bytes @ 1..) => {
                    let is_soon = self.trickle.is_some_and(|(before, _)| before.elapsed() < GATHERING);
                    let may_gather = self.quick_ack.is_none() && bytes < READ_BYTES / 4;
                    self.trickle = may_gather.then(|| (Instant::now(), is_soon));
                    self.quick_ack.iter().for_each(QuickAck::send);
                    self.keepalive.iter_mut().for_each(|keepalive| keepalive.unanswered = 0);
                }
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(Fault::io(&error)),
                _ => return Err(Fault::down("the broker closed the connection")),
            },
            sent = send, if sending => self.unflushed = sent.map_err(|error| Fault::io(&error))?,
            () = time::sleep_until(next_ping.unwrap_or_else(Instant::now)), if next_ping.is_some() => self.ping(listening)?,
            else => std::future::pending().await,
        }
        Ok(())
    }

    fn ping(&mut self, listening: bool) -> Result<(), Fault> {
        let Some(Keepalive { ping, silence, next, unanswered }) = &mut self.keepalive else { return Ok(()) };
        if *unanswered == 3 {
            return Err(Fault::Down(format!("the broker has been silent for {} s", silence.as_secs())));
        }
        (*unanswered, *next) = (if listening { *unanswered + 1 } else { 0 }, Instant::now() + *silence / 3);
        self.outbox.extend_from_slice(ping);
        Ok(())
    }

    /// Sends what is left, and reads on until the broker hangs up. Closing with bytes unread would reset the
    /// connection, and the broker could then lose the last acknowledgements.
    pub async fn close(mut self) {
        self.keepalive = None;
        let drain = async {
            while self.turn(true).await.is_ok() {
                self.inbox.clear();
            }
        };
        let _ = time::timeout(DISCONNECT_TIMEOUT, drain).await;
    }
}

/// Connects to the first of the host's addresses that answers.
async fn connect_tcp(address: &Address) -> Result<TcpStream, Fault> {
    // Looking a name up can take longer than an attempt may.
    let lookup = tokio::net::lookup_host((address.host.as_str(), address.port)).await;
    let mut outcome = Err(Fault::down("the host has no address"));
    for place in lookup.map_err(|error| Fault::io(&error))? {
        let attempt = async { TcpStream::connect(place).await.map_err(|error| Fault::io(&error)) };
        outcome = within(CONNECT_TIMEOUT, "the host did not answer", attempt).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
