//! Publishes persistent messages to an AMQP queue or exchange, and waits for the broker's answer to each.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use amq_protocol::protocol::basic::{self, AMQPMethod as Method, AMQPProperties};
use amq_protocol::protocol::{AMQPClass as Class, confirm};
use amq_protocol::types::ShortString;
use tokio::runtime::Runtime;
use tokio::time::{self, Instant};

use super::connection::{Connection, Error, PRECONDITION_FAILED};
use super::wire::{self, Incoming};
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::idle::{Idle, Poll};
use crate::brokers::options::AmqpOptions;
use crate::brokers::publisher::{Outgoing, Publisher, runtime};
use crate::brokers::timeouts::{HANDSHAKE_TIMEOUT, within};
use crate::sink::{Outcome, SendError};

const CONFIRM_TIMEOUT: Duration = Duration::from_secs(15);

const PERSISTENT: u8 = 2;

pub fn publisher(address: &Address, options: &AmqpOptions) -> Result<Box<dyn Publisher>, crate::Error> {
    options.check(&address.topic)?;
    Ok(Box::new(AmqpPublisher {
        address: address.clone(),
        options: options.clone(),
        runtime: runtime()?,
        idle: Idle::none(),
    }))
}

struct AmqpPublisher {
    address: Address,
    options: AmqpOptions,
    runtime: &'static Runtime,
    idle: Idle<Channel>,
}

/// A blocked broker answers only once it has room again, so answers outlive the call that sent their messages. Such a
/// message is then not sent twice.
struct Channel {
    connection: Connection,
    /// The broker numbers the messages of a channel from 1.
    published: u64,
    /// The ids of the messages that have no answer yet, by their numbers.
    unconfirmed: BTreeMap<u64, String>,
    /// By id, for each message that no call has reported on.
    answers: HashMap<String, Answer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Awaited,
    Accepted,
    Nacked,
    /// No queue took it. The broker confirms it all the same.
    Returned,
}

impl AmqpPublisher {
    async fn connect(&self) -> Result<Channel, Fault> {
        let mut connection = Connection::open(&self.address, &self.options).await?;
        within(HANDSHAKE_TIMEOUT, "the broker was not ready", self.prepare(&mut connection)).await?;
        Ok(Channel { connection, published: 0, unconfirmed: BTreeMap::new(), answers: HashMap::new() })
    }

    async fn prepare(&self, connection: &mut Connection) -> Result<(), Fault> {
        match &self.options.exchange {
            None => _ = connection.ensure_queue(&self.address.topic, self.options.transient).await?,
            Some(exchange) => {
                connection.ensure_exchange(exchange).await?;
                if let Some(queue) = &self.options.queue {
                    connection.ensure_queue(queue, false).await?;
                    connection.bind(queue, exchange, &self.address.topic).await?;
                }
            }
        }
        if !self.options.transient {
            connection.call(Class::Confirm(confirm::AMQPMethod::Select(confirm::Select { nowait: false }))).await?;
        }
        Ok(())
    }

    async fn send(&mut self, messages: &[Outgoing<'_>], outcomes: &mut [Outcome]) -> Result<(), SendError> {
        let mut channel = match self.idle.wake().await {
            Some(channel) => channel,
            None => self.connect().await?,
        };
        let (sent, mut worst) = (self.send_on(&mut channel, messages).await, Answer::Accepted);
        for (message, outcome) in messages.iter().zip(outcomes.iter_mut()) {
            let answer = match channel.answers.get(message.id) {
                _ if self.options.transient && sent.is_ok() && !channel.connection.is_blocked => Answer::Accepted,
                None | Some(Answer::Awaited) => Answer::Awaited,
                Some(_) => channel.answers.remove(message.id).unwrap_or(Answer::Awaited),
            };
            match answer {
                Answer::Accepted => *outcome = Outcome::Accepted,
                other if worst != Answer::Returned => worst = other,
                _ => {}
            }
        }
        let reason = match (sent, worst, outcomes) {
            // The broker does not say which message it means. One that is larger than those before it is sent alone.
            (Err(Error::Denied(denial)), _, [outcome])
                if denial.code == PRECONDITION_FAILED && denial.text.contains("message size") =>
            {
                *outcome = Outcome::Refused(Fault::from(denial).into_reason());
                return Ok(());
            }
            (Err(Error::Denied(denial)), ..) => return Err(Fault::from(denial).into()),
            (Err(Error::Broken(fault)), ..) => return Err(fault.into_suspect_error()),
            // The next connection makes it again.
            (_, Answer::Returned, _) => return Err(SendError::down("the queue has gone")),
            (_, Answer::Accepted, _) => None,
            (_, Answer::Nacked, _) => Some("the broker turned a message down; is the queue full?"),
            (_, Answer::Awaited, _) => Some("the broker takes no messages, for want of memory or disk"),
        };
        self.idle = Idle::park(channel);
        reason.map_or(Ok(()), |reason| Err(SendError::down(reason)))
    }

    /// Returns once every message has its answer, or the broker is blocked.
    async fn send_on(&self, channel: &mut Channel, messages: &[Outgoing<'_>]) -> Result<(), Error> {
        let (mut waiting, mut deadline) = (messages.iter().peekable(), Instant::now() + CONFIRM_TIMEOUT);
        while !channel.connection.is_blocked {
            while let Some(message) = waiting.next_if(|_| channel.connection.socket.has_room()) {
                if !channel.answers.contains_key(message.id) {
                    self.queue(channel, message);
                }
            }
            if waiting.peek().is_none() && channel.unconfirmed.is_empty() && channel.connection.socket.has_sent_all() {
                break;
            }
            let before = (channel.unconfirmed.len(), channel.connection.socket.outbox.len());
            let stalled = |_| Fault::Down(format!("the broker confirmed nothing in {} s", CONFIRM_TIMEOUT.as_secs()));
            time::timeout_at(deadline, channel.connection.socket.turn(true)).await.map_err(stalled)??;
            channel.read_answers()?;
            // Sending a heartbeat is no progress.
            if channel.unconfirmed.len() < before.0 || channel.connection.socket.outbox.len() + 1024 < before.1 {
                deadline = Instant::now() + CONFIRM_TIMEOUT;
            }
        }
        Ok(())
    }

    fn queue(&self, channel: &mut Channel, message: &Outgoing<'_>) {
        let AmqpOptions { exchange, queue, transient, .. } = &self.options;
        let mut properties = AMQPProperties::default();
        if !transient {
            properties = properties.with_message_id(ShortString::truncated(message.id)).with_delivery_mode(PERSISTENT);
            channel.published += 1;
            channel.unconfirmed.insert(channel.published, message.id.into());
            channel.answers.insert(message.id.into(), Answer::Awaited);
        }
        let connection = &mut channel.connection;
        connection.send_basic(Method::Publish(basic::Publish {
            exchange: exchange.as_deref().unwrap_or_default().into(),
            routing_key: message.topic.unwrap_or(&self.address.topic).into(),
            // A queue that was named must get the message. An exchange alone may have no one listening, as a topic may.
            mandatory: !transient && (exchange.is_none() || queue.is_some()),
            immediate: false,
        }));
        wire::put_content(properties, message.payload, connection.frame_bytes, &mut connection.socket.outbox);
    }
}

impl Channel {
    fn read_answers(&mut self) -> Result<(), Error> {
        while let Some(incoming) = self.connection.next()? {
            match incoming {
                Incoming::Method(Class::Basic(Method::Ack(ack))) => {
                    self.settle(ack.delivery_tag, ack.multiple, Answer::Accepted);
                }
                Incoming::Method(Class::Basic(Method::Nack(nack))) => {
                    self.settle(nack.delivery_tag, nack.multiple, Answer::Nacked);
                }
                Incoming::Returned(envelope) => {
                    let id = String::from_utf8_lossy(envelope.message.id.as_deref().unwrap_or_default());
                    self.answers.insert(id.into(), Answer::Returned);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn settle(&mut self, last: u64, with_all_before: bool, answer: Answer) {
        let first = if with_all_before { 0 } else { last };
        for (_, id) in self.unconfirmed.extract_if(first..=last, |_, _| true) {
            self.answers
                .get_mut(&id)
                .filter(|known| **known == Answer::Awaited)
                .into_iter()
                .for_each(|it| *it = answer);
        }
    }
}

impl Poll for Channel {
    async fn poll(&mut self) -> Result<(), Fault> {
        self.connection.socket.turn(true).await?;
        Ok(self.read_answers()?)
    }
}

impl Publisher for AmqpPublisher {
    fn publish(&mut self, messages: &[Outgoing<'_>], outcomes: &mut [Outcome]) -> Result<(), SendError> {
        self.runtime.block_on(self.send(messages, outcomes))
    }
}

impl Drop for AmqpPublisher {
    fn drop(&mut self) {
        self.runtime.block_on(async {
            if let Some(channel) = self.idle.wake().await {
                channel.connection.close(None).await;
            }
        });
    }
}
