//! What a kind of sink implements, and the rows that it takes.
//!
//! A [`Destination`] is a parsed `--to` URL, and a [`Sink`] is an open one. A sink only sends: the service queues its
//! rows, gives it a thread, and tries again after a failure. `target.rs` says how to add a kind.

use std::any::Any;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use eddyline_lang::StreamInfo;
use eddyline_types::{Text, Value};
use serde::{Deserialize, Serialize};

use crate::Error;

/// Where rows go. Its `Display` appears in messages, metrics and the state folder, so it must leave secrets out.
pub trait Destination: Any + Display + Send + Sync {
    /// Opens the sink for the rows of `streams`. An error ends the run, so a peer that is merely down is no error here:
    /// [`Sink::send`] reports that.
    ///
    /// `id` is given if the run has a state, since rows may then come again after a restart.
    fn open(&self, streams: Vec<StreamInfo>, id: Option<SinkId>) -> Result<Box<dyn Sink>, Error>;

    /// What tells this destination from all others. A state stores its hash, to match queues to sinks after a restart.
    fn identity(&self) -> String {
        self.to_string()
    }
}

pub trait Sink: Send {
    /// Tries to send the first of `rows`, which is never empty, and as many after it as suit the sink.
    ///
    /// It pushes an outcome for each row that it has tried, in order, even if it then fails. If it returns `Ok`, at
    /// least one outcome is not pending. It must return in a bounded time.
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError>;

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
    /// A JSON object that starts with `_id`. JSON cannot tell a time from text, so the positions of the members that
    /// are times, other than `_time`, follow it, one to a line.
    text: String,
}

impl Row {
    const BEFORE_ID: &str = "{\"_id\":\"";

    pub fn new(run: u64, number: u64, row: eddyline_types::Row<'_>) -> Row {
        match row.to_string() {
            object if object.contains("\"_id\":") => Row::of_fields(run, number, row.columns().collect()),
            // Every time ends in `Z`, and most rows have only `_time`.
            object if object.matches('Z').nth(1).is_none() => Row::of_object(run, number, &object),
            object => Row::of_object(run, number, &object).with_times(row.columns()),
        }
    }

    /// `fields` is not empty. An `_id` among them would pass for the row's, so it gets another `_` in front.
    pub fn of_fields(run: u64, number: u64, mut fields: Vec<(Text, Value)>) -> Row {
        if let Some(place) = fields.iter().position(|(name, _)| name.as_str() == "_id") {
            let mut free = String::from("__id");
            while fields.iter().any(|(name, _)| name.as_str() == free) {
                free.insert(0, '_');
            }
            fields[place].0 = free.as_str().into();
        }
        Row::of_object(run, number, &Value::Record(fields.clone().into()).to_string()).with_times(fields.into_iter())
    }

    fn of_object(run: u64, number: u64, object: &str) -> Row {
        Row { number, text: format!("{}{run:016x}-{number}\",{}", Row::BEFORE_ID, &object[1..]) }
    }

    fn with_times(mut self, fields: impl Iterator<Item = (Text, Value)>) -> Row {
        let times =
            (1..).zip(fields).filter(|(_, (name, value))| matches!(value, Value::Time(_)) && &**name != "_time");
        self.text.extend(times.map(|(place, _): (usize, _)| format!("\n{place}")));
        self
    }

    pub fn json(&self) -> &str {
        self.text.trim_end_matches(|c| c != '}')
    }

    /// The positions of the members other than `_time` that are times, counted from 0 for `_id`.
    pub fn times(&self) -> impl Iterator<Item = usize> {
        self.text[self.json().len()..].lines().filter_map(|place| place.parse().ok())
    }

    pub fn id(&self) -> &str {
        self.text[Row::BEFORE_ID.len()..].split('"').next().unwrap_or_default()
    }

    /// What its id starts with.
    pub fn run(&self) -> &str {
        self.id().split('-').next().unwrap_or_default()
    }
}
