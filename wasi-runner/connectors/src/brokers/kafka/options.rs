//! The options of a `kafka://` URL.

use eddyline_formats::{Settings, Timing};
use eddyline_types::time::{Zone, parse_duration};

use crate::Error;
use crate::alerts::now_us;
use crate::brokers::host_and_port;
use crate::query::Query;

/// Kafka's own limit.
const MAX_TOPIC_BYTES: usize = 249;

/// A place in every partition of a topic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Start,
    /// The first record whose timestamp is at least this, in milliseconds since 1970.
    Time(i64),
    End,
}

#[derive(Clone)]
pub struct KafkaOptions {
    /// `HOST:PORT` of the bootstrap servers after the first.
    pub other_servers: Vec<String>,
    pub mechanism: &'static str,
    pub from: Place,
    pub until: Option<Place>,
    /// Sorted. `None` is all of them.
    pub partitions: Option<Vec<i32>>,
    pub compression: Option<&'static str>,
    /// How to find a payload's time. Without it, partitions are merged by the records' timestamps.
    pub reading: Option<Box<(Settings, Timing)>>,
    /// Whether messages are only sent to be measured, and so need neither keys nor copies.
    pub transient: bool,
}

impl KafkaOptions {
    pub const PORT: u16 = 9092;

    /// `other_servers` is what follows the first host and its comma.
    pub fn take(query: &mut Query, other_servers: Option<&str>, has_user: bool) -> Result<KafkaOptions, Error> {
        let server = |server: &str| {
            let (host, port) = host_and_port(server, Some(KafkaOptions::PORT))?;
            Ok(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
        };
        let mechanisms = [("plain", "PLAIN"), ("scram-sha-256", "SCRAM-SHA-256"), ("scram-sha-512", "SCRAM-SHA-512")];
        let mechanism = query.choice("sasl", &mechanisms)?;
        if mechanism.is_some() && !has_user {
            return Err(Error::invalid("`sasl` needs a user; write USER@ before the host"));
        }
        let (from, until) = (place(query, "from")?, place(query, "until")?);
        let from = from.unwrap_or(if until.is_some() { Place::Start } else { Place::End });
        match (from, until) {
            (Place::End, Some(_)) | (_, Some(Place::Start)) => return Err(nothing_between()),
            (Place::Time(from), Some(Place::Time(until))) if until <= from => return Err(nothing_between()),
            _ => {}
        }
        let codecs = ["gzip", "snappy", "lz4", "zstd"].map(|codec| (codec, codec));
        Ok(KafkaOptions {
            other_servers: other_servers
                .iter()
                .flat_map(|it| it.split(','))
                .map(server)
                .collect::<Result<_, Error>>()?,
            mechanism: mechanism.unwrap_or("PLAIN"),
            from,
            until,
            partitions: query.text("partitions")?.map(|text| partitions(&text)).transpose()?,
            compression: query.choice("compression", &codecs)?,
            reading: None,
            transient: false,
        })
    }

    pub fn check_source(&self, topic: &str) -> Result<(), Error> {
        match self.compression {
            Some(_) => Err(Error::invalid("`compression` is for a sink; a source reads every kind by itself")),
            None => check_topic(topic),
        }
    }

    pub fn check_sink(&self, topic: &str) -> Result<(), Error> {
        match (self.from, &self.partitions) {
            (Place::End, None) => check_topic(topic),
            _ => Err(Error::invalid("`from`, `until` and `partitions` are for a source")),
        }
    }

    /// Whether a first run starts in the past.
    pub fn replays(&self) -> bool {
        self.from != Place::End
    }
}

fn nothing_between() -> Error {
    Error::invalid("`from` must be before `until`")
}

fn check_topic(topic: &str) -> Result<(), Error> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if matches!(topic, "" | "." | "..") || topic.len() > MAX_TOPIC_BYTES || !topic.chars().all(is_legal) {
        return Err(Error::invalid("write one topic after the host, in up to 249 letters, digits, `.`, `_` and `-`"));
    }
    Ok(())
}

fn place(query: &mut Query, name: &'static str) -> Result<Option<Place>, Error> {
    let Some(text) = query.text(name)? else { return Ok(None) };
    // A bare number may be meant as an offset, so it is not taken for seconds.
    let ago_us = || parse_duration(&text).ok().filter(|_| text.ends_with(char::is_alphabetic));
    match (text.as_str(), Zone::default().parse(&text).or_else(|| now_us().checked_sub(ago_us()?))) {
        ("start", _) => Ok(Some(Place::Start)),
        ("end", _) => Ok(Some(Place::End)),
        (_, Some(time_us)) if time_us > now_us() => Err(Error::invalid(format!("`{name}` lies in the future"))),
        // A request takes negative timestamps to mean the start or the end.
        (_, Some(time_us)) => Ok(Some(Place::Time((time_us / 1000).max(0)))),
        (_, None) => Err(Error::invalid(format!(
            "`{name}` is start, end, a time such as 2026-03-02T09:00:00Z, or a duration before now such as 6h"
        ))),
    }
}

fn partitions(text: &str) -> Result<Vec<i32>, Error> {
    let numbers: Option<Vec<i32>> = text.split(',').map(|it| it.parse().ok().filter(|number| *number >= 0)).collect();
    let mut numbers = numbers.ok_or_else(|| Error::invalid("`partitions` lists their numbers, such as 0,2,4"))?;
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(query: &str) -> Result<KafkaOptions, String> {
        KafkaOptions::take(&mut Query::parse(query).unwrap(), None, false).map_err(|error| error.to_string())
    }

    #[test]
    fn a_place_is_an_end_of_the_topic_a_time_or_an_age() {
        let places = |query: &str| options(query).map(|options| (options.from, options.until)).unwrap();
        assert_eq!(places(""), (Place::End, None));
        assert_eq!(places("until=end"), (Place::Start, Some(Place::End)));
        assert_eq!(places("from=2026-01-13T11:00:00+01:00").0, Place::Time(1_768_298_400_000));
        assert_eq!(places("from=1960-01-01").0, Place::Time(0));
        let (before_ms, (from, _), after_ms) = (now_us() / 1000, places("from=1h"), now_us() / 1000);
        assert!(matches!(from, Place::Time(ms) if (before_ms..=after_ms).contains(&(ms + 3_600_000))));
    }

    #[test]
    fn a_slip_is_explained() {
        for (query, want) in [
            ("from=1500", "is start, end, a time"),
            ("from=earliest", "is start, end, a time"),
            ("until=2999-01-01", "in the future"),
            ("from=1h&until=2h", "before `until`"),
            ("from=end&until=end", "before `until`"),
            ("partitions=0-3", "such as 0,2,4"),
            ("partitions=-1", "such as 0,2,4"),
            ("sasl=plain", "needs a user"),
            ("sasl=gssapi", "plain or scram-sha-256 or scram-sha-512"),
        ] {
            assert!(options(query).err().is_some_and(|error| error.contains(want)), "{query}");
        }
        assert!(["", "..", "a/b", "a,b", "^a.*", &"a".repeat(250)].iter().all(|topic| check_topic(topic).is_err()));
    }
}
