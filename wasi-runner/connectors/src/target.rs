//! What `--to` names, and the table of the kinds of sink.
//!
//! To add a kind, write one file with a [`Destination`] and a [`Sink`], declare its module in `lib.rs`, and add a row
//! to [`KINDS`]. `mail/sink.rs` is a model for one message at a time, and `brokers/sink.rs` for batches.
//! `docs/architecture.md` has the other steps.

use std::any::Any;
use std::fmt;

use eddyline_lang::{Rules, StreamInfo};
use eddyline_types::names::{Name, near_miss, same};
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::brokers::{Address, BrokerTarget, HomeAssistant};
use crate::files::{listed, names};
use crate::mail::Mail;
use crate::sink::{Destination, Opening, Sink, SinkId};
use crate::sqlite::Database;
use crate::webhook::Webhook;

/// Parses a whole URL. No error may quote it, since it may hold a secret.
type Parse = fn(&str) -> Result<Box<dyn Destination>, Error>;

/// Each kind of sink: what its URLs start with, and their parser.
const KINDS: &[(&[&str], Parse)] = &[
    (&["mqtt://", "mqtts://", "amqp://", "amqps://", "zmq://"], |url| Ok(Box::new(BrokerTarget::parse(url)?))),
    (&["kafka://", "kafkas://"], |url| Ok(Box::new(BrokerTarget::parse(url)?))),
    (&["http://", "https://"], |url| Ok(Box::new(Webhook::parse(url)?))),
    (&["webhook:", "slack:", "discord:", "ntfy:", "alertmanager:"], |url| Ok(Box::new(Webhook::parse(url)?))),
    (&["homeassistant:"], |url| Ok(Box::new(HomeAssistant::parse(url)?))),
    (&["smtp://", "smtps://"], |url| Ok(Box::new(Mail::parse(url)?))),
    (&["sqlite:"], |url| Ok(Box::new(Database::parse_sink(url)?))),
];

/// One `STREAM=URL`, or a `URL` for every stream.
pub struct Target {
    pub stream: Option<String>,
    destination: Box<dyn Destination>,
}

/// Splits off `NAME=`. A URL's own `=` comes after its scheme's colon.
pub fn split_name(argument: &str) -> (Option<&str>, &str) {
    match argument.split_once('=') {
        Some((name, url)) if !name.contains(':') => (Some(name), url),
        _ => (None, argument),
    }
}

impl Target {
    /// Parses all the sinks of a run together, since a secret from a default variable must not go to several hosts.
    pub fn parse_all(arguments: &[String]) -> Result<Vec<Target>, Error> {
        let mut targets = arguments.iter().map(|argument| Target::parse(argument)).collect::<Result<Vec<_>, _>>()?;
        let webhooks =
            targets.iter_mut().filter_map(|target| (&mut *target.destination as &mut dyn Any).downcast_mut());
        Webhook::share_token(webhooks.collect())?.iter().for_each(|warning| log::warn!("{warning}"));
        Address::check_passwords(targets.iter().filter_map(Target::broker))?;
        Ok(targets)
    }

    pub fn broker(&self) -> Option<&Address> {
        self.destination.broker()
    }

    fn parse(argument: &str) -> Result<Target, Error> {
        let (stream, url) = split_name(argument);
        let is_prefix = |prefix: &&str| url.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        let (_, parse) = KINDS.iter().find(|(prefixes, _)| prefixes.iter().any(is_prefix)).ok_or_else(unknown_kind)?;
        Ok(Target { stream: stream.map(String::from), destination: parse(url)? })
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

    /// A hash of [`Destination::identity`].
    pub fn key(&self) -> u64 {
        xxh3_64(self.destination.identity().as_bytes())
    }

    /// Opens the sink for those of `streams` that it takes. See [`Destination::open`].
    pub fn open(&self, rules: &Rules, streams: &[StreamInfo], id: Option<SinkId>) -> Result<Box<dyn Sink>, Error> {
        let streams = streams.iter().filter(|stream| self.takes(&stream.name)).cloned().collect();
        self.destination.open(Opening { rules, streams, id })
    }
}

/// The destination, without its secrets.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.destination.fmt(f)
    }
}

fn unknown_kind() -> Error {
    let mut prefixes: Vec<&str> = KINDS.iter().flat_map(|(prefixes, _)| prefixes.iter().copied()).collect();
    let last = prefixes.pop().unwrap_or_default();
    Error::invalid(format!("--to takes STREAM=URL, where the URL starts with {} or {last}", prefixes.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(argument: &str) -> String {
        Target::parse(argument).map_or_else(|error| error.to_string(), |target| target.to_string())
    }

    #[test]
    fn a_url_finds_its_kind_of_sink() {
        assert_eq!(shown("hot=MQTT://localhost/a?qos=0"), "mqtt://localhost:1883/a");
        assert_eq!(shown("HTTP://localhost:1/secret"), "http://localhost:1/…");
        assert_eq!(shown("sqlite:a.db?table=b"), "sqlite:a.db?table=b");
        assert_eq!(shown("SQLITE:a.db"), "write `sqlite:` in lower case");
        assert_eq!(
            shown("éééé://secret"),
            "--to takes STREAM=URL, where the URL starts with mqtt://, mqtts://, amqp://, amqps://, zmq://, kafka://, \
             kafkas://, http://, https://, webhook:, slack:, discord:, ntfy:, alertmanager:, homeassistant:, smtp://, \
             smtps:// or sqlite:"
        );
    }

    #[test]
    fn webhooks_that_are_shown_alike_have_different_keys() {
        let [a, b] = ["http://localhost/a", "http://localhost/b"].map(|url| Target::parse(url).unwrap());
        assert!(a.to_string() == b.to_string() && a.key() != b.key());
    }
}
