//! Consumes from an AMQP queue of any of RabbitMQ's three kinds.
//!
//! - Any queue closes the channel if a message goes unacknowledged for too long, and sends them all again. So a pause
//!   cancels the consumer, and the handler acknowledges what it has.
//! - A **quorum queue** counts how often each message has come back, and drops it at a limit, 20 by default. A message
//!   that ends every run would take all those prefetched behind it along. So a connection starts with a prefetch of
//!   one, and widens it once a message is acknowledged that had not come back several times.
//! - A **stream** keeps no offset for a consumer, so each one says where to start: at the last message that it
//!   has had, which shows whether the stream is still the same.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use amq_protocol::protocol::AMQPClass as Class;
use amq_protocol::protocol::basic::{self, AMQPMethod as Method};
use amq_protocol::types::AMQPValue;
use eddyline_types::wording::counted;
use tokio::time::{self, Instant};
use xxhash_rust::xxh3::xxh3_64;

use super::binding::Bindings;
use super::connection::{Connection, PRECONDITION_FAILED, look_for_queue};
use super::wire::{Envelope, Incoming};
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::message::{Bookmark, Delivery, Message, SkipReason};
use crate::brokers::options::AmqpOptions;
use crate::brokers::session::Session;
use crate::brokers::subscription::{Instruction, Link, Source};
use crate::brokers::timeouts::{HANDSHAKE_TIMEOUT, within};

/// A message that has come back this often may be what ends the run.
const SUSPECT_RETURNS: u64 = 3;

/// One that has come back this often is warned of.
const ALARMING_RETURNS: u64 = 10;

/// How often the queue is looked for. That keeps it from expiring during a pause, and shows if it was deleted without
/// notice.
const RENEWAL: Duration = Duration::from_secs(10);

/// A stream that is shorter than the offset that a consumer asks for sends it nothing. So until that consumer has had a
/// message, a second consumer with this tag watches the stream's end.
const TAIL_CONSUMER: u32 = 0;

pub struct Consumer {
    address: Address,
    options: AmqpOptions,
    session: Session,
    bindings: Bindings,
    /// `None` until the broker has shown it.
    kind: Option<Kind>,
    /// Whether the last attempt to connect found the queue gone, and that is still to be reported.
    has_lost_queue: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Classic,
    Quorum,
    Stream,
}

/// A connection, and the state of its consumer.
pub struct Channel {
    connection: Connection,
    /// Consumers are numbered, and this is the latest one's tag.
    consumers: u32,
    is_consuming: bool,
    /// Consumers that the broker has yet to confirm, and whether each is then to be cancelled.
    starting: BTreeMap<u32, bool>,
    /// Consumers that are cancelled, and whose last messages may still come.
    cancelling: u32,
    /// Whether it takes one message at a time.
    is_cautious: bool,
    /// How often the last such message had gone back to the queue.
    returns: u64,
    /// Tags count from 1. Every one up to this has been acknowledged.
    settled: u64,
    /// Where the latest consumer of a stream asked to start, until its first message.
    asked: Option<Bookmark>,
    has_tail_consumer: bool,
}

impl Consumer {
    pub fn new(address: &Address, options: &AmqpOptions, session: &Session, other_sessions: &[Session]) -> Consumer {
        Consumer {
            address: address.clone(),
            options: options.clone(),
            session: session.clone(),
            bindings: Bindings::new(session, other_sessions),
            kind: options.transient.then_some(Kind::Classic),
            has_lost_queue: false,
        }
    }

    /// Whether the queue is ours alone, and ends with the subscription.
    fn is_temporary(&self) -> bool {
        self.options.transient || (self.session.is_generated && !self.session.is_persistent)
    }

    async fn start(&mut self, channel: &mut Channel) -> Result<(), Fault> {
        if channel.connection.ensure_queue(&self.session.name, self.is_temporary()).await? {
            self.has_lost_queue |= self.session.is_established;
            // The broker's settings decide a new queue's kind.
            self.kind.take_if(|_| !self.options.transient);
        }
        self.bindings.establish(&mut channel.connection).await?;
        // The only way to learn a queue's kind is to consume from an offset. A stream accepts that, and the refusal of
        // any other queue names its kind.
        if matches!(self.kind, None | Some(Kind::Stream)) {
            channel.connection.call(prefetch(self.options.prefetch)).await?;
            let since_s = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            let consume = self.consume(channel, true);
            self.kind = Some(match channel.connection.ask(consume).await? {
                None => Kind::Stream,
                Some(denial) if denial.code != PRECONDITION_FAILED => return Err(denial.into()),
                Some(denial) if denial.text.ends_with("quorum_queue") => Kind::Quorum,
                Some(_) => Kind::Classic,
            });
            if self.is_stream() {
                self.session.bookmark.get_or_insert(Bookmark::Since(since_s));
                channel.has_tail_consumer = matches!(channel.asked, Some(Bookmark::At { .. }));
                if channel.has_tail_consumer {
                    channel.start(TAIL_CONSUMER, self.request(TAIL_CONSUMER, None));
                }
                return Ok(());
            }
        }
        channel.is_cautious = self.kind == Some(Kind::Quorum) && self.options.prefetch > 1;
        channel.connection.call(prefetch(if channel.is_cautious { 1 } else { self.options.prefetch })).await?;
        let consume = self.consume(channel, false);
        channel.connection.call(consume).await.map(drop)
    }

    fn is_stream(&self) -> bool {
        self.kind == Some(Kind::Stream)
    }

    /// The request for a new consumer.
    fn consume(&self, channel: &mut Channel, is_stream: bool) -> Class {
        (channel.consumers, channel.is_consuming) = (channel.consumers + 1, true);
        channel.asked = self.session.bookmark.filter(|_| is_stream);
        let start = is_stream.then(|| match channel.asked {
            Some(Bookmark::Since(second)) => AMQPValue::Timestamp(second),
            Some(Bookmark::At { offset, .. }) => AMQPValue::LongLongInt(offset as i64),
            _ => AMQPValue::LongString("next".into()),
        });
        self.request(channel.consumers, start)
    }

    /// A stream's consumer without a `start` begins at its end.
    fn request(&self, consumer: u32, start: Option<AMQPValue>) -> Class {
        let (queue, consumer_tag) = (self.session.name.as_str().into(), consumer.to_string().into());
        let mut consume = basic::Consume { queue, consumer_tag, no_ack: self.options.transient, ..Default::default() };
        start.into_iter().for_each(|start| _ = consume.arguments.insert("x-stream-offset".into(), start));
        Class::Basic(Method::Consume(consume))
    }

    fn take(&mut self, envelope: Envelope, channel: &mut Channel, link: &mut Link) -> Result<(), Fault> {
        let Envelope { mut message, tag, consumer, exchange, returns, offset } = envelope;
        if !self.options.transient {
            message.receipt = link.receipt(tag);
        }
        if self.bindings.is_foreign(&exchange, &message.topic) {
            message.skip = Some(SkipReason::Foreign);
        }
        // A message that was copied from a stream may still have its header.
        if let Some(offset) = offset.filter(|_| self.is_stream()) {
            let is_before = matches!(channel.asked, Some(Bookmark::At { offset: last, .. }) if offset < last);
            if consumer == Some(TAIL_CONSUMER) && !is_before {
                message.skip = Some(SkipReason::Internal);
            } else {
                self.place(&mut message, offset, channel, link)?;
            }
        }
        if channel.is_cautious && returns > std::mem::replace(&mut channel.returns, returns).max(ALARMING_RETURNS - 1) {
            link.push(Delivery::Loss(format!(
                "a message has gone back to the queue {returns} times, and the broker drops it at the queue's delivery \
                 limit, which is 20 by default"
            )));
        }
        link.push(Delivery::Message(message));
        Ok(())
    }

    /// Compares a stream's message with where its consumer asked to start.
    fn place(
        &mut self,
        message: &mut Message,
        offset: u64,
        channel: &mut Channel,
        link: &mut Link,
    ) -> Result<(), Fault> {
        let here = Bookmark::At { offset, hash: xxh3_64(&message.payload) };
        match channel.asked.take_if(|asked| matches!(asked, Bookmark::At { .. })) {
            Some(asked) if asked == here => message.skip = Some(SkipReason::Internal),
            Some(Bookmark::At { offset: last, .. }) if offset <= last => {
                self.session.bookmark = Some(Bookmark::Since(0));
                link.push(Delivery::Loss(
                    "the stream has been made anew, and what the old one still held is lost".into(),
                ));
                return Err(Fault::down("the new stream is to be read from its start"));
            }
            Some(Bookmark::At { offset: last, .. }) if offset > last + 1 => {
                let messages = counted(offset - last - 1, "message");
                link.push(Delivery::Loss(format!(
                    "the stream's retention has dropped up to {messages} that we had not read"
                )));
            }
            // A time finds only the nearest second, so a message may come twice.
            _ => message.redelivered |= matches!(channel.asked, Some(Bookmark::Since(1..))),
        }
        if std::mem::take(&mut channel.has_tail_consumer) {
            channel.cancel(TAIL_CONSUMER);
        }
        (self.session.bookmark, message.bookmark) = (Some(here), Some(here));
        Ok(())
    }

    /// A prefetch holds only for later consumers.
    fn widen(&self, channel: &mut Channel) {
        channel.is_cautious = false;
        channel.connection.send(prefetch(self.options.prefetch));
        if channel.is_consuming {
            let (old, consume) = (channel.consumers, self.consume(channel, false));
            channel.start(channel.consumers, consume);
            channel.cancel(old);
        }
    }

    /// Cancels the consumer, or starts another. One of a stream must wait for the last messages of the old one.
    fn follow(&self, is_paused: bool, channel: &mut Channel) {
        if is_paused && channel.is_consuming {
            channel.is_consuming = false;
            channel.cancel(channel.consumers);
        } else if !is_paused && !channel.is_consuming && channel.cancelling == 0 {
            let consume = self.consume(channel, self.is_stream());
            channel.start(channel.consumers, consume);
        }
    }
}

fn prefetch(prefetch_count: u16) -> Class {
    Class::Basic(Method::Qos(basic::Qos { prefetch_count, global: false }))
}

impl Channel {
    fn start(&mut self, consumer: u32, consume: Class) {
        self.starting.insert(consumer, false);
        self.connection.send(consume);
    }

    fn on_confirmed(&mut self, consumer: u32) {
        if self.starting.remove(&consumer) == Some(true) {
            self.send_cancel(consumer);
        }
    }

    /// RabbitMQ may close the connection with an internal error if a consumer is cancelled before it is confirmed.
    fn cancel(&mut self, consumer: u32) {
        self.cancelling += 1;
        match self.starting.get_mut(&consumer) {
            Some(is_unwanted) => *is_unwanted = true,
            None => self.send_cancel(consumer),
        }
    }

    fn send_cancel(&mut self, consumer: u32) {
        let consumer_tag = consumer.to_string().into();
        self.connection.send_basic(Method::Cancel(basic::Cancel { consumer_tag, nowait: false }));
    }

    /// One frame settles an unbroken run of tags. After a gap each needs its own, or the gap would be settled too.
    fn acknowledge(&mut self, tags: &[u64]) {
        let unbroken = tags.iter().zip(self.settled + 1..).take_while(|&(&tag, next)| tag == next).count();
        if unbroken > 0 {
            self.settled += unbroken as u64;
            self.connection.send_basic(Method::Ack(basic::Ack { delivery_tag: self.settled, multiple: true }));
        }
        for &delivery_tag in tags[unbroken..].iter().filter(|&&tag| tag > self.settled) {
            self.connection.send_basic(Method::Ack(basic::Ack { delivery_tag, multiple: false }));
        }
    }
}

impl Source for Consumer {
    type Connection = Channel;

    const DROPS_WHEN_BEHIND: bool = false;

    async fn connect(&mut self) -> Result<Channel, Fault> {
        let connection = Connection::open(&self.address, &self.options).await?;
        let (consumers, is_consuming, cancelling, is_cautious, returns, settled, asked, has_tail_consumer) =
            Default::default();
        let mut channel = Channel {
            connection,
            consumers,
            is_consuming,
            starting: BTreeMap::new(),
            cancelling,
            is_cautious,
            returns,
            settled,
            asked,
            has_tail_consumer,
        };
        within(HANDSHAKE_TIMEOUT, "the queue was not ready", self.start(&mut channel)).await?;
        Ok(channel)
    }

    async fn serve(&mut self, mut channel: Channel, link: &mut Link) -> Result<(), Fault> {
        if std::mem::take(&mut self.has_lost_queue) {
            link.push(Delivery::Loss("the queue was gone, with any messages in it, and has been made anew".into()));
        }
        self.session.is_established = true;
        link.up();
        let mut renewal = Instant::now() + RENEWAL;
        loop {
            while let Some(incoming) = channel.connection.next()? {
                link.heard();
                match incoming {
                    Incoming::Delivered(envelope) => self.take(envelope, &mut channel, link)?,
                    Incoming::Method(Class::Basic(Method::ConsumeOk(confirmed))) => {
                        if let Ok(consumer) = confirmed.consumer_tag.as_str().parse() {
                            channel.on_confirmed(consumer);
                        }
                    }
                    Incoming::Method(Class::Basic(Method::CancelOk(_))) => {
                        channel.cancelling = channel.cancelling.saturating_sub(1);
                    }
                    Incoming::Method(Class::Basic(Method::Cancel(_))) => {
                        // The queue is gone or has moved, and the next may be of another kind.
                        self.kind.take_if(|_| !self.options.transient);
                        return Err(Fault::down("the broker ended the subscription"));
                    }
                    _ => {}
                }
            }
            self.follow(link.is_paused(), &mut channel);
            let listening = link.pass_on();
            tokio::select! {
                turned = channel.connection.socket.turn(listening) => turned?,
                instruction = link.next() => match instruction {
                    Instruction::Acknowledge(tags) => {
                        if channel.is_cautious && channel.returns < SUSPECT_RETURNS && !tags.is_empty() {
                            self.widen(&mut channel);
                        }
                        channel.acknowledge(&tags);
                    }
                    Instruction::Resume => {}
                    // A heartbeat gets no answer.
                    Instruction::Ask => channel.connection.send(look_for_queue(&self.session.name)),
                    Instruction::Close => break,
                },
                () = time::sleep_until(renewal) => {
                    channel.connection.send(look_for_queue(&self.session.name));
                    renewal = Instant::now() + RENEWAL;
                }
            }
        }
        channel.connection.close(self.is_temporary().then_some(&self.session.name)).await;
        Ok(())
    }
}
