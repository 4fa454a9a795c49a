//! The sensor network as the load, and its rules as the consumer.
//!
//! The closed loop is played once beforehand, and its inputs are sent as JSON. The rows that the consumer gets from
//! them must then have that run's digest, unless messages were lost.

use std::fmt;

use eddyline_engine::{Engine, Strategy};
use eddyline_lab::experiment::{Digest, Digester};
use eddyline_lab::sim::{Player, Setup};
use eddyline_types::{Batch, Value};
use serde::{Deserialize, Serialize};

use super::results::Trial;
use super::route::Transport;
use super::trial::{self, Load, Work};
use crate::Error;

/// The events are all held in memory.
const MAX_EVENTS: usize = 5_000_000;

pub struct Network {
    setup: Setup,
    bodies: Vec<Vec<u8>>,
    digest: Digest,
}

#[derive(Serialize, Deserialize)]
struct Body<'a> {
    stream: &'a str,
    time_us: i64,
    #[serde(flatten)]
    fields: serde_json::Map<String, serde_json::Value>,
}

impl Network {
    pub fn record(setup: Setup) -> Result<Network, Error> {
        let (mut player, mut bodies) = (Player::start(&setup, Strategy::Reactive)?, Vec::new());
        while !player.status().done {
            let events = player.step(4096)?.events;
            for (row, &time_us) in events.times().iter().enumerate() {
                let fields = events.fields(row).map(|(name, value)| (name.to_string(), to_json(&value))).collect();
                let body = Body { stream: events.stream(row), time_us, fields };
                bodies.push(serde_json::to_vec(&body).map_err(Error::failed)?);
            }
            if bodies.len() > MAX_EVENTS {
                return Err(Error::invalid(format!("the network may send up to {MAX_EVENTS} events; make it smaller")));
            }
        }
        Ok(Network { setup, bodies, digest: player.status().digest })
    }

    pub fn trial(&self, transport: &Transport, offered: Option<u32>) -> Result<Trial, Error> {
        let engine = self.setup.engine(Strategy::Reactive)?;
        let rules = Rules { engine, event: Batch::new(), digester: Digester::default() };
        let (mut trial, consumers) = trial::run(transport, &Load::Bodies(&self.bodies), offered, vec![rules])?;
        for Rules { mut engine, mut digester, .. } in consumers {
            let end_us = self.setup.span().1;
            if engine.clock().is_some_and(|clock_us| clock_us < end_us) {
                digester.add(engine.advance(end_us)?);
            }
            digester.add(engine.finish()?);
            trial.rows_agree = Some(digester.digest() == self.digest);
        }
        Ok(trial)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} events, digest {}", self.bodies.len(), self.digest)
    }
}

/// Takes each event as it comes, and prints each row, which is what a digest is made of.
struct Rules {
    engine: Engine,
    event: Batch,
    digester: Digester,
}

impl Work for Rules {
    fn take(&mut self, _: &[u8], body: &[u8]) -> Result<(), Error> {
        let Body { stream, time_us, fields } = serde_json::from_slice(body).map_err(Error::failed)?;
        self.event.clear();
        self.event.event_in(stream, time_us);
        fields.iter().for_each(|(name, value)| _ = self.event.set(name, from_json(value)));
        self.digester.add(self.engine.push(&self.event)?);
        Ok(())
    }
}

/// The network sends only numbers and names.
fn to_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Int(n) => (*n).into(),
        Value::Float(x) => (*x).into(),
        other => other.to_string().into(),
    }
}

fn from_json(value: &serde_json::Value) -> Value {
    let number = value.as_i64().map(Value::Int).or(value.as_f64().map(Value::Float));
    number.unwrap_or_else(|| value.as_str().into())
}
