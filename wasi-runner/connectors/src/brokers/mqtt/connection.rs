//! One connection to an MQTT broker: logging in, and its packets.

use std::time::Duration;

use tokio::time;

use super::wire::{self, ConnAck, Connect, Packet, Reader};
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::idle::Poll;
use crate::brokers::options::MqttVersion;
use crate::brokers::socket::Socket;
use crate::brokers::timeouts::HANDSHAKE_TIMEOUT;

pub struct Connection {
    pub version: MqttVersion,
    pub conn_ack: ConnAck,
    pub socket: Socket,
    reader: Reader,
}

impl Connection {
    /// Tries version 5 and then 3.1.1, unless `only` names one.
    pub async fn open(
        address: &Address,
        only: Option<MqttVersion>,
        request: &Connect<'_>,
    ) -> Result<Connection, Fault> {
        let mut fault = Fault::down("no version was tried");
        for version in
            [MqttVersion::Five, MqttVersion::Three].into_iter().filter(|&one| only.is_none_or(|only| only == one))
        {
            let mut socket = Socket::dial(address).await?;
            version.connect(request, address.keepalive.as_secs() as u16, address.login()?, &mut socket.outbox);
            let mut connection =
                Connection { version, conn_ack: ConnAck::default(), socket, reader: Reader::new(version) };
            let answer = time::timeout(HANDSHAKE_TIMEOUT, connection.first_packet()).await;
            fault = match answer.map_err(|_| Fault::down("the port is open, but no MQTT broker answers"))? {
                Ok(Packet::Connected(conn_ack)) => return Ok(connection.with_conn_ack(conn_ack, address.keepalive)),
                Ok(Packet::WrongLogin) => return Err(Fault::Refused(address.login_refused())),
                Ok(Packet::WrongVersion) => Fault::Refused("the broker does not speak this version of MQTT".into()),
                Ok(_) => wire::not_mqtt("a packet that nothing asked for"),
                // Some brokers hang up on a version that they do not know.
                Err(Fault::Down(reason)) if address.tls.is_none() => {
                    Fault::Down(format!("{reason}, before the login; if this port needs TLS, write mqtts://"))
                }
                Err(Fault::Down(reason)) => Fault::Down(reason),
                Err(refusal) => return Err(refusal),
            };
        }
        Err(fault)
    }

    fn with_conn_ack(mut self, conn_ack: ConnAck, keepalive: Duration) -> Connection {
        let its_own =
            conn_ack.keepalive_s.filter(|&seconds| seconds > 0).map(|seconds| Duration::from_secs(seconds.into()));
        self.socket.keep_alive(wire::PING, keepalive.min(its_own.unwrap_or(keepalive)));
        Connection { conn_ack, ..self }
    }

    async fn first_packet(&mut self) -> Result<Packet, Fault> {
        loop {
            if let Some(packet) = self.packet()? {
                return Ok(packet);
            }
            self.socket.turn(true).await?;
        }
    }

    /// The next packet among the bytes that have been read.
    pub fn packet(&mut self) -> Result<Option<Packet>, Fault> {
        self.reader.next(&mut self.socket.inbox)
    }

    /// `forget` ends a temporary session now.
    pub async fn close(mut self, forget: bool) {
        self.version.disconnect(forget, &mut self.socket.outbox);
        self.socket.close().await;
    }
}

impl Poll for Connection {
    async fn poll(&mut self) -> Result<(), Fault> {
        self.socket.turn(true).await?;
        while self.packet()?.is_some() {}
        Ok(())
    }
}
