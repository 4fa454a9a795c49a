//! What `--to` names. It opens as an [`Outlet`].

use std::fmt;

use eddyline_lang::StreamInfo;
use eddyline_types::names::{Name, near_miss, same};
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::brokers::Broker;
use crate::brokers::{self, Address};
use crate::files::{listed, names};
use crate::sink::Outlet;
use crate::sqlite::{self, Database};
use crate::webhook::Webhook;

/// One `STREAM=URL`, or a `URL` for every stream.
pub struct Target {
    pub stream: Option<String>,
    place: Place,
}

enum Place {
    Broker(Box<Address>),
    Webhook(Webhook),
    Sqlite(Database),
}

/// Splits off `NAME=`. A URL's own `=` comes after its scheme's colon.
pub fn split_name(argument: &str) -> (Option<&str>, &str) {
    match argument.split_once('=') {
        Some((name, url)) if !name.contains(':') => (Some(name), url),
        _ => (None, argument),
    }
}

impl Target {
    /// All the sinks of one run, since a secret that no URL names must not go to several hosts.
    pub fn parse_all(arguments: &[String]) -> Result<Vec<Target>, Error> {
        let mut targets = arguments.iter().map(|argument| Target::parse(argument)).collect::<Result<Vec<_>, _>>()?;
        let webhooks = targets.iter_mut().filter_map(|target| match &mut target.place {
            Place::Webhook(webhook) => Some(webhook),
            _ => None,
        });
        Webhook::share_token(webhooks.collect())?.iter().for_each(|warning| log::warn!("{warning}"));
        Address::check_passwords(targets.iter().filter_map(Target::broker))?;
        Ok(targets)
    }

    pub fn broker(&self) -> Option<&Address> {
        if let Place::Broker(address) = &self.place { Some(address) } else { None }
    }

    /// No error quotes the URL, which may hold a secret.
    fn parse(argument: &str) -> Result<Target, Error> {
        let (stream, url) = split_name(argument);
        let place = if Address::is_one(url) {
            Place::Broker(Box::new(Address::parse(url)?))
        } else if let Some(webhook) = Webhook::parse(url)? {
            Place::Webhook(webhook)
        } else if let Some(database) = Database::parse(url)? {
            Place::Sqlite(database)
        } else {
            return Err(Error::invalid(
                "--to takes STREAM=URL, where the URL starts with mqtt://, mqtts://, amqp://, amqps://, zmq://, \
                 http://, https:// or sqlite:",
            ));
        };
        Ok(Target { stream: stream.map(String::from), place })
    }

    pub fn takes(&self, stream: &str) -> bool {
        self.stream.as_deref().is_none_or(|own| same(own, stream))
    }

    /// Checks that the stream is among `streams`, which are the rules' `role`s.
    pub fn check(&self, streams: &[StreamInfo], role: &str) -> Result<(), Error> {
        let Some(name) = self.stream.as_deref().filter(|name| Name::plain(name).find(names(streams)).is_none()) else {
            return Ok(());
        };
        let help = match near_miss(name, names(streams)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("they have {}", if streams.is_empty() { "none".into() } else { listed(names(streams)) }),
        };
        Err(Error::invalid(format!("--to names `{name}`, and the rules have no such {role}; {help}")))
    }

    /// Tells this place from others that are shown alike.
    pub fn key(&self) -> u64 {
        match &self.place {
            Place::Webhook(webhook) => xxh3_64(webhook.url().as_bytes()),
            _ => xxh3_64(self.to_string().as_bytes()),
        }
    }

    /// `origin` names the sink, if its rows can come again.
    pub fn open(&self, streams: &[StreamInfo], origin: Option<sqlite::Origin>) -> Result<Box<dyn Outlet>, Error> {
        Ok(match &self.place {
            Place::Broker(address) => Box::new(Broker::new(brokers::publisher(address)?)),
            Place::Webhook(webhook) => Box::new(webhook.open()?),
            Place::Sqlite(database) => {
                let streams = streams.iter().filter(|stream| self.takes(&stream.name)).cloned().collect();
                Box::new(sqlite::Writer::open(database, streams, origin)?)
            }
        })
    }
}

/// The place, without its secrets.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Broker(address) => address.fmt(f),
            Place::Webhook(webhook) => webhook.fmt(f),
            Place::Sqlite(database) => database.fmt(f),
        }
    }
}
