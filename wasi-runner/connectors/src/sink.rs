//! What a kind of sink implements, and the rows that it takes.
//!
//! A [`Destination`] is a parsed `--to` URL, and a [`Sink`] is an open one. A sink only sends: the service queues its
//! rows, gives it a thread, and tries again after a failure. `target.rs` says how to add a kind.

use std::any::Any;
use std::fmt::{Display, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use eddyline_driver::FiringAlert;
use eddyline_formats::RunIds;
use eddyline_lang::{Rules, StreamInfo};
use eddyline_types::names::{near_miss, same};
use eddyline_types::wording::{listed, quoted};
use eddyline_types::{Alert, Text, Value};
use serde::{Deserialize, Serialize};

use crate::brokers::Address;
use crate::{AlertKeys, Error, Groups};

/// The most JSON of rows that goes into one message.
pub const GROUP_BYTES: usize = 1 << 20;

/// What a row may have beside the fields of its stream.
const BUILT_IN_FIELDS: [&str; 8] = ["_id", "_late", "_replaces", "_withdrawn", "_stream", "_time", "_start", "_alert"];

/// Where rows go. Its `Display` appears in messages, metrics and the state folder, so it must leave secrets out.
pub trait Destination: Any + Display + Send + Sync {
    /// An error ends the run, so a peer that is merely down is no error here: [`Sink::send`] reports that.
    fn open(&self, opening: Opening<'_>) -> Result<Box<dyn Sink>, Error>;

    /// What tells this destination from all others. A state stores its hash, to match queues to sinks after a restart.
    fn identity(&self) -> String {
        self.to_string()
    }

    /// The broker that it logs in to, if any.
    fn broker(&self) -> Option<&Address> {
        None
    }
}

/// What a sink is opened for.
pub struct Opening<'a> {
    pub rules: &'a Rules,
    /// Those whose rows it gets.
    pub streams: Vec<StreamInfo>,
    /// It is given if the run has a state, since rows may then come again after a restart.
    pub id: Option<SinkId>,
}

impl Opening<'_> {
    /// Refuses a name that no row can have, in any case. `reader` is what names it.
    pub(crate) fn check_field(&self, name: &str, reader: &str) -> Result<(), Error> {
        self.check(name, reader, same)
    }

    pub(crate) fn check_exact_field(&self, name: &str, reader: &str) -> Result<(), Error> {
        self.check(name, reader, |a, b| a == b)
    }

    fn check(&self, name: &str, reader: &str, is_same: fn(&str, &str) -> bool) -> Result<(), Error> {
        let own = || self.streams.iter().flat_map(|stream| &stream.fields).map(|field| field.name.as_str());
        if self.streams.iter().any(|stream| stream.open) || own().chain(BUILT_IN_FIELDS).any(|it| is_same(it, name)) {
            return Ok(());
        }
        let help = match own().find(|it| same(it, name)).or_else(|| near_miss(name, own().chain(BUILT_IN_FIELDS))) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("they have {}", listed(own())),
        };
        Err(Error::invalid(format!("{reader} names {}, and the rows have no such field; {help}", quoted(name))))
    }
}

pub trait Sink: Send {
    /// Tries to send the first of `rows`, which is never empty, and as many after it as suit the sink.
    ///
    /// It pushes an outcome for each row that it has tried, in order, even if it then fails. If it returns `Ok`, at
    /// least one outcome is not pending. It must return in a bounded time.
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError>;

    /// Says that no row will be a correction, as in a run on files, so nothing needs to be kept for them.
    fn rule_out_corrections(&mut self) {}

    /// Set if it puts several rows into one message: how long the first is to wait for others. It is then given all
    /// that wait, up to about [`GROUP_BYTES`].
    fn group_wait(&self) -> Option<Duration> {
        None
    }

    /// Set if the receiver must hear again which alerts are firing, even while no rows come. Only such a sink has a use
    /// for [`SinkId::alerts_file`].
    fn refresh_every(&self) -> Option<Duration> {
        None
    }

    /// Whether the receiver keeps each alert's state, and so is to be sent those that were firing before it was a sink.
    fn keeps_alerts(&self) -> bool {
        self.refresh_every().is_some()
    }

    /// Tells the receiver again. It is called at the start too, and must return in a bounded time.
    fn refresh(&mut self) -> Result<(), SendError> {
        Ok(())
    }

    /// The first and the longest pause between failed tries. Each pause is twice the last.
    fn backoff(&self) -> RangeInclusive<Duration> {
        Duration::from_millis(100)..=Duration::from_secs(1)
    }
}

/// Identifies a sink across restarts, for one that records how far it has got.
pub struct SinkId {
    /// Unique to the state and the sink.
    pub sink: String,
    /// What the ids of the state's first rows start with.
    pub first_run: String,
    /// Where in the state it may keep the alerts that it has sent.
    pub alerts_file: PathBuf,
}

/// What has become of one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It is to be tried again.
    Pending,
    Accepted,
    /// The sink had it already.
    Duplicate,
    /// The sink will never take it, for this reason. It goes to the rejects.
    Refused(String),
}

/// A failure that may pass. The rows that are still pending will be tried again.
#[derive(Debug, PartialEq)]
pub struct SendError {
    pub reason: String,
    /// The least pause before the next try, if the peer has asked for one.
    pub retry_after: Option<Duration>,
    /// Set if the first row itself may be the cause. Once it has kept failing for this long, later rows are tried to
    /// find out.
    pub suspect_after: Option<Duration>,
}

impl SendError {
    /// A failure that no row has caused, such as a refused connection.
    pub fn down(reason: impl ToString) -> SendError {
        SendError { reason: reason.to_string(), retry_after: None, suspect_after: None }
    }
}

/// A row as it is queued and sent. It is part of the format of a state folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// Its position among all the rows of the run, from 1.
    pub number: u64,
    /// A JSON object that starts with `_id`, and then the marks of a correction. JSON cannot tell a time from text, so
    /// the positions of the members that are times, other than `_time`, follow it, one to a line. So do
    /// those of an alert's key, each after a `k`, and those of its group, each after a `g`.
    text: String,
}

impl Row {
    const BEFORE_ID: &str = "{\"_id\":\"";

    pub fn new(ids: &RunIds, number: u64, row: eddyline_types::Row<'_>) -> Row {
        let (marks, mut text) = (ids.marks(number, row.correction()), String::with_capacity(160));
        // Writing to a string cannot fail.
        let _ = marks.write_json(row, &mut text);
        match (text.matches('Z').nth(1), row.correction()) {
            // Every time ends in `Z`, and most rows have only `_time`.
            (None, _) => Row { number, text },
            (_, None) => Row { number, text }.with_times((1..).zip(row.columns())),
            _ => Row { number, text }.with_times(marks.with_fields(row.columns()).into_iter().enumerate()),
        }
    }

    /// Notes which members are the key of its alert, and which are its group. `row` is what it was made from.
    pub fn with_key(self, ids: &RunIds, row: eddyline_types::Row<'_>, keys: &AlertKeys, groups: &Groups) -> Row {
        let key = row.alert().map_or(&[][..], |_| keys.fields(row.stream(), |name| row.get(name)));
        let group = groups.fields(row.stream(), |name| row.get(name));
        if key.is_empty() && group.is_empty() {
            return self;
        }
        let members = ids.marks(self.number, row.correction()).with_fields(row.columns());
        self.with_places('k', &members, key).with_places('g', &members, group)
    }

    fn with_places(mut self, mark: char, members: &[(Text, Value)], names: &[Text]) -> Row {
        let places = members.iter().enumerate().filter(|(_, (name, _))| names.contains(name));
        // Writing to a string cannot fail.
        places.for_each(|(place, _)| _ = write!(self.text, "\n{mark}{place}"));
        self
    }

    /// The row that says that an alert is firing.
    pub fn of_alert(run: u64, number: u64, alert: &FiringAlert, keys: &AlertKeys) -> Row {
        let own = [
            ("_stream", alert.stream.as_str().into()),
            ("_time", Value::Time(alert.since_us)),
            ("_alert", Alert::Firing.as_str().into()),
        ];
        let fields: Vec<_> =
            own.into_iter().map(|(name, value)| (name.into(), value)).chain(alert.values.clone()).collect();
        let value = |name: &str| {
            alert.values.iter().find(|(it, _)| it.as_str() == name).map_or(Value::Null, |(_, it)| it.clone())
        };
        let members = RunIds::new(run).marks(number, None).with_fields(fields.iter().cloned());
        Row::of_fields(run, number, fields).with_places('k', &members, keys.fields(&alert.stream, value))
    }

    /// A row that is no correction.
    pub fn of_fields(run: u64, number: u64, fields: Vec<(Text, Value)>) -> Row {
        let fields = RunIds::new(run).marks(number, None).with_fields(fields.into_iter());
        Row { number, text: Value::Record(fields.clone().into()).to_string() }
            .with_times(fields.into_iter().enumerate())
    }

    fn with_times(mut self, members: impl Iterator<Item = (usize, (Text, Value))>) -> Row {
        let times = members.filter(|(_, (name, value))| matches!(value, Value::Time(_)) && &**name != "_time");
        self.text.extend(times.map(|(place, _)| format!("\n{place}")));
        self
    }

    pub fn json(&self) -> &str {
        self.text.trim_end_matches(|c| c != '}')
    }

    /// The positions of the members other than `_time` that are times, counted from 0 for `_id`.
    pub fn times(&self) -> impl Iterator<Item = usize> {
        self.text[self.json().len()..].lines().filter_map(|place| place.parse().ok())
    }

    /// The positions of the members that are the key of its alert, counted in the same way.
    pub fn key(&self) -> impl Iterator<Item = usize> {
        self.places('k')
    }

    /// The positions of the members that show its [group](Groups).
    pub fn group(&self) -> impl Iterator<Item = usize> {
        self.places('g')
    }

    fn places(&self, mark: char) -> impl Iterator<Item = usize> {
        self.text[self.json().len()..].lines().filter_map(move |line| line.strip_prefix(mark)?.parse().ok())
    }

    pub fn id(&self) -> &str {
        self.text.get(Row::BEFORE_ID.len()..).unwrap_or_default().split('"').next().unwrap_or_default()
    }

    /// The text from the member after `_id` on. Marks are known by standing here, before `_stream`, since a row that
    /// version 1 has queued may have a field of the same name.
    fn after_id(&self) -> &str {
        self.text.split_once(',').map_or("", |(_, rest)| rest)
    }

    /// How many members after `_id` are the marks of a correction.
    pub fn marks(&self) -> usize {
        let is_correction = self.after_id().starts_with("\"_late\":") || self.replaces().is_some();
        usize::from(is_correction) + usize::from(self.is_withdrawn())
    }

    /// The id of the row that this one replaces or withdraws.
    pub fn replaces(&self) -> Option<&str> {
        self.after_id().strip_prefix("\"_replaces\":\"")?.split('"').next()
    }

    pub fn is_withdrawn(&self) -> bool {
        self.replaces()
            .and(self.after_id().split_once(','))
            .is_some_and(|(_, rest)| rest.starts_with("\"_withdrawn\":"))
    }

    /// What its id starts with.
    pub fn run(&self) -> &str {
        self.id().split('-').next().unwrap_or_default()
    }
}
