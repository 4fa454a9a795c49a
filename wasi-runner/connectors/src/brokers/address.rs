//! A broker's URL: `SCHEME://[USER@]HOST[:PORT]/TOPIC[?OPTION=VALUE&…]`.
//!
//! It is not a web address, since `#` and `+` are wildcards and stand for themselves. No error quotes the text, which
//! may hold a password by mistake.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use eddyline_formats::{Settings, Timing};
use eddyline_types::wording::printable;

use super::ids;
use super::kafka::KafkaOptions;
use super::listener::HttpOptions;
use super::options::{AmqpOptions, MqttOptions, Protocol, ZmqOptions};
use super::player::PlayOptions;
use crate::Error;
use crate::query::{Query, decode};
use crate::secret::Secret;
use crate::tls::Tls;

/// Each with its usual port.
const SCHEMES: [(&str, Option<u16>); 7] = [
    ("mqtt", Some(1883)),
    ("mqtts", Some(8883)),
    ("amqp", Some(5672)),
    ("amqps", Some(5671)),
    ("zmq", None),
    ("kafka", Some(KafkaOptions::PORT)),
    ("kafkas", Some(KafkaOptions::PORT)),
];

/// The options that say which messages are meant, and so are shown.
const SHOWN: [&str; 5] = ["vhost", "exchange", "queue", "socket", "partitions"];

const PLAY: &str = "play:";

const KEEPALIVE_S: u16 = 10;

/// `Display` and `Debug` never show a secret, or where one is kept.
#[derive(Clone)]
pub struct Address {
    scheme: &'static str,
    pub(super) user: Option<String>,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) topic: String,
    shown_options: String,
    password: Option<Secret>,
    /// Whether the password is from the variable that serves any URL without one of its own.
    has_default_password: bool,
    pub(super) tls: Option<Tls>,
    /// A broker that is silent for this long is taken to be gone.
    pub(super) keepalive: Duration,
    pub(super) protocol: Protocol,
}

impl Address {
    pub fn is_one(text: &str) -> bool {
        split_scheme(text).is_some()
    }

    /// Also reads the password and the certificates, so that a mistake in them shows at once.
    pub fn parse(text: &str) -> Result<Address, Error> {
        Address::parse_with(text, |_, _, _| Ok(())).map(|(address, ())| address)
    }

    /// `more` takes further options. It is also given the path as it was written, before `%XX` is decoded.
    pub(super) fn parse_with<T>(
        text: &str,
        more: impl FnOnce(&Protocol, &str, &mut Query) -> Result<T, Error>,
    ) -> Result<(Address, T), Error> {
        let (scheme, usual_port, rest) = split_scheme(text).ok_or_else(|| {
            Error::invalid(
                "a broker's URL starts with mqtt://, mqtts://, amqp://, amqps://, zmq://, kafka:// or kafkas://",
            )
        })?;
        let read = Address::read(scheme, usual_port, rest).and_then(|(address, path, mut query)| {
            let more = more(&address.protocol, path, &mut query)?;
            query.finish().map(|()| (address, more))
        });
        let (address, more) = read.map_err(|failure| failure.context(format!("in the {scheme}:// URL")))?;
        let files = address.login().and_then(|_| address.tls.as_ref().map(Tls::config).transpose());
        files.map_err(|failure| failure.context(&address))?;
        Ok((address, more))
    }

    /// A source may also be an `http://` address to listen on, or a file to play.
    pub fn is_source(text: &str) -> bool {
        Address::is_one(text) || after_http(text).is_some() || text.starts_with(PLAY)
    }

    pub fn parse_source(text: &str) -> Result<Address, Error> {
        if let Some(rest) = text.strip_prefix(PLAY) {
            return Address::of_file(rest).map_err(|failure| failure.context("in play:FILE"));
        }
        let Some(rest) = after_http(text) else { return Address::parse(text) };
        let read = Address::read("http", None, rest).and_then(|(address, _, query)| query.finish().map(|()| address));
        read.map_err(|failure| failure.context("in the http:// address to listen on"))
    }

    /// The path is its topic, and it has no host.
    fn of_file(text: &str) -> Result<Address, Error> {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let mut query = Query::parse(query)?;
        let protocol = Protocol::Play(PlayOptions::take(&mut query)?);
        query.finish()?;
        Ok(Address {
            scheme: "play",
            user: None,
            host: String::new(),
            port: 0,
            topic: decode(path)?,
            shown_options: String::new(),
            password: None,
            has_default_password: false,
            tls: None,
            keepalive: Duration::ZERO,
            protocol,
        })
    }

    /// Set if it plays a file: how many times as fast as real time.
    pub fn play_speed(&self) -> Option<f64> {
        if let Protocol::Play(options) = &self.protocol { Some(options.speed) } else { None }
    }

    /// Also gives the path, and the options that are left.
    fn read<'a>(
        scheme: &'static str,
        usual_port: Option<u16>,
        rest: &'a str,
    ) -> Result<(Address, &'a str, Query), Error> {
        let family = scheme.trim_end_matches('s');
        let variable = format!("EDDYLINE_{}_PASSWORD", family.to_uppercase());
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, place) = authority.rsplit_once('@').map_or((None, authority), |(user, place)| (Some(user), place));
        if user.is_some_and(|user| user.contains(':')) {
            return Err(exposed_password(&variable));
        }
        // A password with `/` or `?` in it would pass for a port and a topic.
        if rest.contains('@') {
            return Err(Error::invalid(format!(
                "write `@` after the host as %40; a password belongs in {variable}, and never in the URL"
            )));
        }
        let (place, other_servers) = match place.split_once(',') {
            Some((first, others)) if family == "kafka" => (first, Some(others)),
            _ => (place, None),
        };
        let (host, port) = host_and_port(place, usual_port)?;
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (path, mut query) = (path.strip_prefix('/').unwrap_or(path), Query::parse(query)?);
        if query.pairs.iter().any(|(name, _)| name == "password") {
            return Err(exposed_password(&variable));
        }
        let shown = SHOWN.iter().filter_map(|&shown| query.pairs.iter().find(|(name, _)| name == shown));
        let shown_options = shown.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&");
        let user = user.filter(|user| !user.is_empty()).map(decode).transpose()?;
        let has_user = user.is_some();
        let address = Address {
            scheme,
            host,
            port,
            topic: decode(path)?,
            shown_options,
            has_default_password: !query.pairs.iter().any(|(name, _)| name.starts_with("password-")),
            password: password(&mut query, has_user, &variable)?,
            user,
            tls: (family != scheme).then(|| tls(&mut query)).transpose()?,
            keepalive: Duration::from_secs(query.number("keepalive", 2..=3600)?.unwrap_or(KEEPALIVE_S).into()),
            protocol: match family {
                "mqtt" => Protocol::Mqtt(MqttOptions::take(&mut query)?),
                "amqp" => Protocol::Amqp(AmqpOptions::take(&mut query)?),
                "kafka" => Protocol::Kafka(KafkaOptions::take(&mut query, other_servers, has_user)?),
                "http" => Protocol::Http(HttpOptions::take(&mut query)?),
                _ => Protocol::Zmq(ZmqOptions::take(&mut query)?),
            },
        };
        Ok((address, path, query))
    }

    /// The path: a topic, a filter, a queue or a routing key. It may be empty.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    pub fn with_topic(&self, topic: &str) -> Address {
        Address { topic: topic.into(), ..self.clone() }
    }

    /// Whether the broker keeps a source's messages while its connection is broken. One that then loses some says so.
    pub fn keeps_messages(&self) -> bool {
        match &self.protocol {
            Protocol::Mqtt(options) => options.acknowledged,
            Protocol::Amqp(_) | Protocol::Kafka(_) | Protocol::Play(_) => true,
            Protocol::Zmq(_) | Protocol::Http(_) => false,
        }
    }

    /// Whether a source can [ask](super::Control::ask) its broker for a sign of life.
    pub fn answers(&self) -> bool {
        matches!(self.protocol, Protocol::Mqtt(_) | Protocol::Amqp(_) | Protocol::Kafka(_))
    }

    pub fn is_kafka(&self) -> bool {
        matches!(self.protocol, Protocol::Kafka(_))
    }

    /// Whether its messages end, with [`Bookmark::CaughtUp`](super::Bookmark::CaughtUp).
    pub fn ends(&self) -> bool {
        matches!(&self.protocol, Protocol::Kafka(options) if options.until.is_some())
    }

    /// Says how the run finds a message's time, for a source that merges partitions by it.
    pub fn reading(mut self, settings: &Settings, timing: Timing) -> Address {
        if let Protocol::Kafka(options) = &mut self.protocol {
            options.reading = Some(Box::new((settings.clone(), timing)));
        }
        self
    }

    pub fn scheme(&self) -> &'static str {
        self.scheme
    }

    /// The scheme, without the `s` of TLS.
    pub(super) fn family(&self) -> &'static str {
        self.scheme.trim_end_matches('s')
    }

    /// Refuses to send one variable's password to two hosts, since nothing says which of them it is for.
    pub fn check_passwords<'a>(addresses: impl Iterator<Item = &'a Address>) -> Result<(), Error> {
        let users: Vec<_> = addresses.filter(|it| it.has_default_password && it.password.is_some()).collect();
        let is_elsewhere = |one: &Address, other: &Address| {
            one.family() == other.family()
                && !one.host.eq_ignore_ascii_case(&other.host)
                && !(one.is_loopback() && other.is_loopback())
        };
        match users.iter().find_map(|one| Some((one, users.iter().find(|other| is_elsewhere(one, other))?))) {
            None => Ok(()),
            Some((one, other)) => Err(Error::invalid(format!(
                "EDDYLINE_{}_PASSWORD would go to both {} and {}; give each URL its own `password-env=NAME` or \
                 `password-file=FILE`",
                one.family().to_uppercase(),
                one.host,
                other.host
            ))),
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.host.parse().map_or(self.host == "localhost", |address: IpAddr| address.is_loopback())
    }

    /// The two ends of a new queue at this broker, whose subscribers take its messages in turn.
    ///
    /// Nothing is stored, confirmed or acknowledged. An AMQP source then cannot push back, so this is only for
    /// measuring. At Kafka it is a topic, which [`ScratchTopic`](super::ScratchTopic) must make.
    pub fn work_queue(&self) -> (Address, Address) {
        let mut producer = self.with_topic(&format!("eddyline-bench-{}", ids::hex_digits(None, &[])));
        let mut filter = producer.topic.clone();
        match &mut producer.protocol {
            Protocol::Mqtt(options) => {
                options.make_transient();
                filter.insert_str(0, "$share/eddyline/");
            }
            Protocol::Amqp(options) => options.make_transient(),
            Protocol::Kafka(options) => options.transient = true,
            Protocol::Zmq(_) | Protocol::Http(_) | Protocol::Play(_) => {}
        }
        let consumer = producer.with_topic(&filter);
        (producer, consumer)
    }

    /// The user and the password, which is empty if there is none.
    pub(super) fn login(&self) -> Result<Option<(String, String)>, Error> {
        let password = self.password.as_ref().map(Secret::read).transpose()?;
        Ok(self.user.clone().map(|user| (user, password.unwrap_or_default())))
    }

    /// What to say when the broker turns the login down.
    pub(super) fn login_refused(&self) -> String {
        let variable = format!("EDDYLINE_{}_PASSWORD", self.family().to_uppercase());
        match (&self.user, &self.password) {
            (None, _) => format!("the login was refused; write USER@ before the host, and set {variable}"),
            (Some(_), None) => format!("the login was refused without a password; set {variable}"),
            (Some(_), Some(secret)) => format!("the login was refused, with the password from {secret}"),
        }
    }

    /// `HOST:PORT`, with brackets around an IPv6 address.
    pub(super) fn place(&self) -> String {
        let Address { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.play_speed().is_some() {
            return write!(f, "{PLAY}{}", printable(&self.topic));
        }
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let mark = if self.shown_options.is_empty() { "" } else { "?" };
        let text = format!("{}://{user}{}/{}{mark}{}", self.scheme, self.place(), self.topic, self.shown_options);
        f.write_str(&printable(&text))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn split_scheme(text: &str) -> Option<(&'static str, Option<u16>, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let (scheme, port) = SCHEMES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(scheme))?;
    Some((scheme, port, rest))
}

fn after_http(text: &str) -> Option<&str> {
    text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http")).map(|(_, rest)| rest)
}

pub fn host_and_port(place: &str, usual_port: Option<u16>) -> Result<(String, u16), Error> {
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !place.ends_with(']') => (host, port.parse().ok().filter(|&port| port > 0)),
        _ => (place, usual_port),
    };
    let is_name =
        |host: &&str| !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(host) => host.parse::<Ipv6Addr>().is_ok().then_some(host),
        None if host == "*" && usual_port.is_none() => Some(host),
        None => Some(host).filter(is_name),
    };
    let host = host.ok_or_else(|| Error::invalid("write a host after `//`, such as localhost, 192.0.2.7 or [::1]"))?;
    let port = port.ok_or_else(|| Error::invalid("write a port from 1 to 65535 after the host and a colon"))?;
    Ok((host.into(), port))
}

fn exposed_password(variable: &str) -> Error {
    Error::invalid(format!(
        "other users of a machine can read a command line, so it may hold no password; write only USER@, and put the \
         password in {variable}, or add `password-env=NAME` or `password-file=FILE`"
    ))
}

fn password(query: &mut Query, has_user: bool, variable: &str) -> Result<Option<Secret>, Error> {
    match Secret::take(query, "password-env", "password-file")? {
        None => Ok(Secret::if_set(variable).filter(|_| has_user)),
        _ if !has_user => Err(Error::invalid("a password needs a user; write USER@ before the host")),
        secret => Ok(secret),
    }
}

fn tls(query: &mut Query) -> Result<Tls, Error> {
    let ca = query.text("ca")?.map(Into::into);
    match (query.text("cert")?, query.text("key")?) {
        (None, None) => Ok(Tls { ca, identity: None }),
        (Some(chain), Some(key)) => Ok(Tls { ca, identity: Some((chain.into(), key.into())) }),
        _ => Err(Error::invalid("`cert` and `key` go together")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_shows_what_it_means() {
        for (text, shown) in [
            ("mqtt://host/sensors/+", "mqtt://host:1883/sensors/+"),
            ("MQTT://ann%40lab@host:1/a/#?qos=0&client_id=x", "mqtt://ann@lab@host:1/a/#"),
            ("mqtt://[::1]//a%20b", "mqtt://[::1]:1883//a b"),
            ("amqp://[::1]:9/a.*?prefetch=5&exchange=e&vhost=v", "amqp://[::1]:9/a.*?vhost=v&exchange=e"),
            ("zmq://*:5556?socket=pull", "zmq://*:5556/?socket=pull"),
            ("kafka://one,[::1]:9/a?from=start&partitions=0,2", "kafka://one:9092/a?partitions=0,2"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), shown);
        }
        assert!(!Address::is_one("http://host") && !Address::is_one("mqtt.csv"));
    }

    #[test]
    fn a_slip_is_explained_and_no_password_is_quoted() {
        for (text, want) in [
            ("mqtt://ann:hunter2@host/a", "EDDYLINE_MQTT_PASSWORD"),
            ("amqps://ann:hunter2@x@host/a", "EDDYLINE_AMQP_PASSWORD"),
            ("mqtt://ann:12/hunter2@host/a", "%40"),
            ("mqtt://ann:12?hunter2@host/a", "%40"),
            ("mqtt://ann:hunter2/a", "write a port"),
            ("zmq://ann@host:1/?password=hunter2", "EDDYLINE_ZMQ_PASSWORD"),
            ("mqtt://ann@host/a?pass=hunter2", "no option `pass`; there are password-env, "),
            ("mqtt://ann@host/a?password-env=hunter2", "it is not set"),
            ("mqtt://host/a?password-env=A_B", "needs a user"),
            ("mqtt://host/a?ca=ca.pem", "without TLS"),
            ("mqtts://host/a?ca=missing.pem", "cannot read missing.pem"),
            ("mqtts://host/a?cert=a.pem", "go together"),
            ("mqtt:///a", "write a host"),
            ("kafka://ann:hunter2@one,two/a", "EDDYLINE_KAFKA_PASSWORD"),
            ("kafka://one,/a", "write a host"),
            ("mqtt://one,two/a", "write a host"),
            ("mqtt://*/a", "write a host"),
            ("mqtt://host:0/a", "write a port"),
            ("zmq://host/a", "write a port"),
            ("mqtt://host/a%00", "%00"),
            ("mqtt://host/a?qos=2", "`qos` is 0 or 1"),
            ("mqtt://host/a?qos=1&qos=1", "twice"),
            ("amqp://host/a?prefetch=0", "from 1 to 65535"),
            ("amqp://host/?queue=a", "amqp://HOST/QUEUE"),
        ] {
            let error = Address::parse(text).unwrap_err().to_string();
            assert!(error.contains(want) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}
