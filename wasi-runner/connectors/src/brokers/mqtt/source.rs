//! Subscribes to an MQTT topic filter, and to nothing else, and reports when the broker has lost messages.

use std::collections::HashSet;
use std::time::Duration;

use eddyline_types::wording::counted;
use tokio::time::{self, Instant};

use super::connection::Connection;
use super::filter;
use super::losses::Losses;
use super::wire::{self, Connect, Expiry, Packet};
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::message::{Bookmark, Delivery, Message, SkipReason};
use crate::brokers::options::{MqttOptions, MqttVersion};
use crate::brokers::session::Session;
use crate::brokers::subscription::{Instruction, Link, Source};
use crate::brokers::timeouts::TEMPORARY_SESSION;

/// What Mosquitto lets go unacknowledged under 3.1.1, where a client cannot choose.
const WINDOW_OF_THREE: u16 = 20;

/// Mosquitto retains a message on this topic, so a short subscription brings a [fence](super::losses).
const FENCE: &str = "$SYS/broker/version";

/// A window over this can have enough packets wait at the broker for it to discard some.
const DEEP_WINDOW: u16 = 500;

/// The subscription is asked for again after this much silence, since its answer may be such a packet.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

/// The most filters that one process guesses at, to be rid of a subscription that it does not know.
const MAX_GUESSES: usize = 2000;

pub struct Subscriber {
    address: Address,
    options: MqttOptions,
    session: Session,
    expiry: Expiry,
    /// Whether a connection that has ended had subscribed.
    has_been_up: bool,
    /// The packet id of the last request.
    request: u16,
    guesses: HashSet<String>,
    losses: Losses,
}

/// One connection, and the state of its subscription.
struct ConnectionState {
    connection: Connection,
    is_subscribed: bool,
    unacknowledged: usize,
    /// Whether it has met a gap that a new connection may fill. It reads no further, and ends once all is acknowledged.
    must_reconnect: bool,
}

impl Subscriber {
    pub fn new(address: &Address, options: &MqttOptions, session: &Session) -> Subscriber {
        let expiry = match () {
            () if !options.acknowledged => Expiry::AtOnce,
            () if session.is_persistent => Expiry::Never,
            // A session that outlived a crash would go on getting its share, and no later process would know its id.
            () if filter::is_shared(&address.topic) => Expiry::AtOnce,
            // A generated id has nothing to resume, but Mosquitto saves only the sessions of clients that ask to.
            () => Expiry::Temporary { seconds: TEMPORARY_SESSION.as_secs() as u32, resume: session.is_generated },
        };
        Subscriber {
            address: address.clone(),
            options: options.clone(),
            session: session.clone(),
            expiry,
            has_been_up: false,
            request: wire::SUBSCRIPTION,
            guesses: HashSet::new(),
            losses: Losses::after(if let Some(Bookmark::Packet(id)) = session.bookmark { Some(id) } else { None }),
        }
    }

    fn subscribe(&mut self, connection: &mut Connection, link: &mut Link) {
        let (version, has_session) = (connection.version, connection.conn_ack.has_session);
        if self.options.acknowledged {
            link.set_window(if version == MqttVersion::Five { self.options.prefetch } else { WINDOW_OF_THREE });
        }
        if let Some(loss) = self.missed(version).filter(|_| !has_session) {
            link.push(Delivery::Loss(loss.into()));
        }
        if self.is_deep(version) {
            connection.socket.let_packets_gather();
        }
        self.losses.connect(has_session);
        // A session that the broker knows may still lack the subscription, if we were killed just before it. The new
        // one comes before the old ones go, so that no message falls between them.
        let (topic, outbox) = (self.address.topic.clone(), &mut connection.socket.outbox);
        version.subscribe(&topic, self.options.acknowledged, wire::SUBSCRIPTION, outbox);
        if has_session {
            self.session.former.clone().iter().for_each(|subject| self.unsubscribe(&subject.topic, connection));
            if !self.session.is_generated && !self.has_been_up {
                self.unsubscribe_around(filter::split_group(&topic).1, connection);
            }
        }
    }

    fn is_deep(&self, version: MqttVersion) -> bool {
        version == MqttVersion::Five && self.options.prefetch > DEEP_WINDOW
    }

    /// What it means if the broker has no session for us.
    fn missed(&self, version: MqttVersion) -> Option<&'static str> {
        match self.expiry {
            Expiry::Never if self.session.is_established || self.has_been_up => Some(
                "the broker has lost our session, and with it the messages that came while we were away; Mosquitto \
                 keeps sessions through its own restart only with `persistence true`",
            ),
            _ if !self.has_been_up => None,
            Expiry::Temporary { .. } if version == MqttVersion::Five => {
                Some("the broker has lost our session, and with it the messages that came while we were away")
            }
            _ if !self.options.acknowledged => Some("what was published meanwhile is lost, as it is at QoS 0"),
            _ => Some("no session kept what was published meanwhile; with `--state` one would"),
        }
    }

    fn next_request(&mut self) -> u16 {
        self.request = self.request.checked_add(1).unwrap_or(wire::SUBSCRIPTION + 1);
        self.request
    }

    fn unsubscribe(&mut self, filter: &str, connection: &mut Connection) {
        connection.version.unsubscribe(filter, self.next_request(), &mut connection.socket.outbox);
    }

    /// A session with the user's own id may have subscriptions that no state knows of. This ends any that covers
    /// `topic`.
    fn unsubscribe_around(&mut self, topic: &str, connection: &mut Connection) {
        if self.guesses.len() >= MAX_GUESSES {
            return;
        }
        let group = filter::split_group(&self.address.topic).0.to_owned();
        for guess in filter::covering(topic).into_iter().flat_map(|guess| [format!("{group}{guess}"), guess]) {
            if guess != self.address.topic && guess.len() <= u16::MAX.into() && self.guesses.insert(guess.clone()) {
                self.unsubscribe(&guess, connection);
            }
        }
    }

    fn take(&mut self, packet: Packet, state: &mut ConnectionState, link: &mut Link) -> Result<(), Fault> {
        match packet {
            Packet::Message(message, packet_id) => self.take_message(message, packet_id, state, link),
            Packet::Subscribed(false) if self.options.acknowledged => {
                return Err(Fault::Refused(
                    "the broker grants only QoS 0, which can lose messages; add `qos=0`".into(),
                ));
            }
            Packet::Subscribed(_) if !state.is_subscribed => {
                (self.has_been_up, state.is_subscribed) = (true, true);
                link.up();
            }
            Packet::Subscribed(_) | Packet::Ignored => {}
            _ => return Err(wire::not_mqtt("a packet that nothing asked for")),
        }
        Ok(())
    }

    fn take_message(&mut self, mut message: Message, packet_id: u16, state: &mut ConnectionState, link: &mut Link) {
        let connection = &mut state.connection;
        if packet_id > 0 {
            if !self.losses.note(packet_id, self.is_deep(connection.version) && self.expiry != Expiry::AtOnce) {
                state.must_reconnect = true;
                return;
            }
            state.unacknowledged += 1;
            (message.receipt, message.bookmark) =
                (link.receipt(packet_id.into()), self.losses.bookmark().map(Bookmark::Packet));
        }
        // Some brokers rewrite topics, so they are checked only where another subscription may exist.
        let may_have_others =
            connection.conn_ack.has_session && !(self.session.is_generated && self.session.former.is_empty());
        let is_wanted = || filter::matches(&self.address.topic, &message.topic);
        if message.topic == FENCE && !is_wanted() {
            message.skip = Some(SkipReason::Internal);
            self.losses.await_fence(false);
        } else if may_have_others && !is_wanted() {
            message.skip = Some(SkipReason::Foreign);
            self.unsubscribe_around(&message.topic, connection);
        }
        link.push(Delivery::Message(message));
    }

    /// When to ask for the subscription again, or else for a fence. The broker's queue may be full until all is
    /// acknowledged, and would drop the fence too.
    fn request_due(&self, state: &ConnectionState) -> Option<Instant> {
        match state {
            ConnectionState { must_reconnect: true, .. } | ConnectionState { unacknowledged: 1.., .. } => None,
            ConnectionState { is_subscribed: false, .. } => Some(self.losses.heard + ANSWER_TIMEOUT),
            // A subscription under `$SYS` may be to that very topic, and would end with the fence's.
            _ => self.losses.fence_due().filter(|_| !self.address.topic.contains("$SYS")),
        }
    }

    fn request(&mut self, ConnectionState { connection, is_subscribed, .. }: &mut ConnectionState) {
        let (version, outbox) = (connection.version, &mut connection.socket.outbox);
        self.losses.heard = Instant::now();
        if !*is_subscribed {
            return version.subscribe(&self.address.topic, self.options.acknowledged, wire::SUBSCRIPTION, outbox);
        }
        version.subscribe(FENCE, true, self.next_request(), outbox);
        self.unsubscribe(FENCE, connection);
        self.losses.await_fence(true);
    }

    /// Passes messages on until the subscription is closed, which is `true`, or it must reconnect.
    async fn listen(&mut self, state: &mut ConnectionState, link: &mut Link) -> Result<bool, Fault> {
        loop {
            let before = state.unacknowledged;
            while !state.must_reconnect
                && let Some(packet) = state.connection.packet()?
            {
                link.heard();
                self.take(packet, state, link)?;
            }
            if state.unacknowledged > before {
                self.losses.heard = Instant::now();
            }
            if let Some(count) = self.losses.tally() {
                link.push(Delivery::Loss(format!(
                    "the broker has dropped {} or more, for want of room; in Mosquitto, raise `max_queued_messages`",
                    counted(count, "message")
                )));
            }
            let listening = link.pass_on() && !state.must_reconnect;
            if state.must_reconnect && state.unacknowledged == 0 {
                return Ok(false);
            }
            let (request_due, tally_due) = (self.request_due(state), self.losses.tally_due());
            let until = |due: Option<Instant>| time::sleep_until(due.unwrap_or(self.losses.heard));
            tokio::select! {
                turned = state.connection.socket.turn(listening) => turned?,
                instruction = link.next() => match instruction {
                    Instruction::Acknowledge(tags) => {
                        state.unacknowledged = state.unacknowledged.saturating_sub(tags.len());
                        let outbox = &mut state.connection.socket.outbox;
                        tags.into_iter().for_each(|tag| wire::acknowledge(tag as u16, outbox));
                    }
                    Instruction::Resume => {}
                    Instruction::Ask => state.connection.socket.outbox.extend_from_slice(wire::PING),
                    Instruction::Close => return Ok(true),
                },
                () = until(request_due), if request_due.is_some() => self.request(state),
                () = until(tally_due), if tally_due.is_some() => {}
            }
        }
    }
}

impl Source for Subscriber {
    type Connection = Connection;

    const DROPS_WHEN_BEHIND: bool = true;

    async fn connect(&mut self) -> Result<Connection, Fault> {
        let request =
            Connect { client_id: &self.session.name, expiry: self.expiry, prefetch: self.options.prefetch, will: None };
        let connection = Connection::open(&self.address, self.options.version, &request).await?;
        if let Expiry::Temporary { resume, .. } = &mut self.expiry {
            *resume = true;
        }
        Ok(connection)
    }

    async fn serve(&mut self, mut connection: Connection, link: &mut Link) -> Result<(), Fault> {
        if self.has_been_up && connection.conn_ack.has_session && filter::is_shared(&self.address.topic) {
            link.push(Delivery::Loss(
                "if Mosquitto has restarted, it forgot the shared subscription, and what was published meanwhile is lost".into(),
            ));
        }
        let mut is_subscribed = false;
        loop {
            self.subscribe(&mut connection, link);
            let mut state = ConnectionState { connection, is_subscribed, unacknowledged: 0, must_reconnect: false };
            let is_closed = self.listen(&mut state, link).await?;
            state.connection.close(is_closed && matches!(self.expiry, Expiry::Temporary { .. })).await;
            if is_closed {
                return Ok(());
            }
            (connection, is_subscribed) = (self.connect().await?, state.is_subscribed);
        }
    }
}
