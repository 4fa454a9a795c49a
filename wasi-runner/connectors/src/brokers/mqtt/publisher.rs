//! Publishes to an MQTT topic.

use std::collections::HashMap;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::{self, Instant};

use super::connection::Connection;
use super::wire::{Answer, Connect, Expiry, Packet};
use crate::Error;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::idle::Idle;
use crate::brokers::ids::mqtt_client_id;
use crate::brokers::options::MqttOptions;
use crate::brokers::publisher::{Outgoing, Publisher, runtime};
use crate::sink::{Outcome, SendError};

/// The most messages that await confirmation, unless the broker allows fewer.
const UNCONFIRMED: u16 = 100;

/// What a packet can hold, less room for its topic and id.
const PROTOCOL_PAYLOAD_BYTES: usize = 255 << 20;

pub fn publisher(address: &Address, options: &MqttOptions) -> Result<Box<dyn Publisher>, Error> {
    if address.topic.is_empty() || !rumqttc::valid_topic(&address.topic) {
        return Err(Error::invalid("write a topic after the host, without `+` or `#`, such as /alerts/hot"));
    }
    let client_id = options.client_id.clone().unwrap_or_else(|| mqtt_client_id(None, &address.topic));
    let (address, options) = (address.clone(), options.clone());
    Ok(Box::new(MqttPublisher { address, options, client_id, runtime: runtime()?, idle: Idle::none(), connections: 0 }))
}

struct MqttPublisher {
    address: Address,
    options: MqttOptions,
    client_id: String,
    runtime: &'static Runtime,
    idle: Idle<Connection>,
    connections: u64,
}

impl MqttPublisher {
    async fn send(&mut self, messages: &[Outgoing<'_>], outcomes: &mut [Outcome]) -> Result<(), SendError> {
        let mut connection = match self.idle.wake().await {
            Some(connection) => connection,
            None => {
                let request = Connect {
                    client_id: &self.client_id,
                    expiry: Expiry::AtOnce,
                    prefetch: 1,
                    will: self.options.will.as_ref(),
                };
                let connection = Connection::open(&self.address, self.options.version, &request).await?;
                self.connections += 1;
                connection
            }
        };
        let retry_later = self.send_on(&mut connection, messages, outcomes).await.map_err(Fault::into_suspect_error)?;
        self.idle = Idle::park(connection);
        // An access list may forbid the topic of one message, and that must not hold up the others for ever.
        let has_own_topics = messages.iter().any(|message| message.topic.is_some());
        match retry_later.map(Fault::Down) {
            None => Ok(()),
            Some(fault) if has_own_topics => Err(fault.into_suspect_error()),
            Some(fault) => Err(fault.into()),
        }
    }

    /// Returns the reason if the broker refuses a message for now. No more are then sent, so that they keep their
    /// order.
    async fn send_on(
        &self,
        connection: &mut Connection,
        messages: &[Outgoing<'_>],
        outcomes: &mut [Outcome],
    ) -> Result<Option<String>, Fault> {
        let window = usize::from(connection.conn_ack.unconfirmed.unwrap_or(UNCONFIRMED).clamp(1, UNCONFIRMED));
        let packet_ids = (1..=u16::MAX).cycle().map(|id| if self.options.acknowledged { id } else { 0 });
        let (mut waiting, mut unconfirmed) = ((0..messages.len()).zip(packet_ids).peekable(), HashMap::new());
        let timeout = self.address.keepalive.max(Duration::from_secs(10));
        let (mut deadline, mut retry_later) = (Instant::now() + timeout, None);
        loop {
            while let Some(packet) = connection.packet()? {
                let Packet::Answer(packet_id, answer) = packet else { continue };
                let Some(place) = unconfirmed.remove(&packet_id) else { continue };
                deadline = Instant::now() + timeout;
                match answer {
                    Answer::Accepted => outcomes[place] = Outcome::Accepted,
                    Answer::Refused(reason) => outcomes[place] = Outcome::Refused(reason),
                    Answer::RetryLater(reason) => retry_later = Some(reason),
                }
            }
            while retry_later.is_none()
                && unconfirmed.len() < window
                && connection.socket.has_room()
                && let Some((place, packet_id)) = waiting.next()
            {
                match self.queue(connection, &messages[place], packet_id) {
                    Err(reason) => outcomes[place] = Outcome::Refused(reason),
                    // At most once, so it is never sent again.
                    Ok(()) if packet_id == 0 => outcomes[place] = Outcome::Accepted,
                    Ok(()) => _ = unconfirmed.insert(packet_id, place),
                }
                deadline = Instant::now() + timeout;
            }
            let has_queued_all = retry_later.is_some() || waiting.peek().is_none();
            if has_queued_all && unconfirmed.is_empty() && connection.socket.has_sent_all() {
                return Ok(retry_later);
            }
            let stalled = |_| Fault::Down(format!("the broker took no message for {} s", timeout.as_secs()));
            time::timeout_at(deadline, connection.socket.turn(true)).await.map_err(stalled)??;
        }
    }

    fn queue(&self, connection: &mut Connection, message: &Outgoing<'_>, packet_id: u16) -> Result<(), String> {
        let too_large = |most| Err(format!("it is larger than the {most} bytes that the broker takes"));
        if message.payload.len() > PROTOCOL_PAYLOAD_BYTES {
            return too_large(PROTOCOL_PAYLOAD_BYTES);
        }
        let outbox = &mut connection.socket.outbox;
        let before = outbox.len();
        connection.version.publish(&self.address.topic, message, packet_id, outbox);
        let most = connection.conn_ack.packet_bytes.map_or(usize::MAX, |most| most as usize);
        if outbox.len() - before > most {
            outbox.truncate(before);
            return too_large(most);
        }
        Ok(())
    }
}

impl Publisher for MqttPublisher {
    fn publish(&mut self, messages: &[Outgoing<'_>], outcomes: &mut [Outcome]) -> Result<(), SendError> {
        self.runtime.block_on(self.send(messages, outcomes))
    }

    fn connections(&self) -> u64 {
        self.connections
    }
}

impl Drop for MqttPublisher {
    fn drop(&mut self) {
        self.runtime.block_on(async {
            if let Some(connection) = self.idle.wake().await {
                connection.close(false).await;
            }
        });
    }
}
