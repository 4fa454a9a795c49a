//! The one face of all kinds of sink, and the rows that they take.

use std::ops::RangeInclusive;
use std::time::Duration;

use eddyline_types::{Text, Value};
use serde::{Deserialize, Serialize};

pub trait Outlet: Send {
    /// Tries the first row, and as many after it as suit the sink. It pushes the fate of each that it has tried, even if
    /// there is trouble. Without trouble, at least one is settled.
    fn send(&mut self, rows: &[Row], fates: &mut Vec<Fate>) -> Result<(), Trouble>;

    /// The first and the longest pause between tries. Each is twice the last.
    fn pauses(&self) -> RangeInclusive<Duration> {
        Duration::from_millis(100)..=Duration::from_secs(1)
    }
}

/// What has become of one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// It is to be tried again.
    Pending,
    Taken,
    /// The sink had it already.
    Known,
    /// The sink will never take it, for this reason.
    Refused(String),
}

/// Why rows are still pending.
#[derive(Debug, PartialEq)]
pub struct Trouble {
    pub reason: String,
    /// How long the sink has asked to be left alone.
    pub retry_after: Option<Duration>,
    /// If the first row itself may be the cause, how long it must keep failing before that is looked into.
    pub suspect_after: Option<Duration>,
}

impl Trouble {
    /// Trouble that no row has caused.
    pub fn down(reason: impl ToString) -> Trouble {
        Trouble { reason: reason.to_string(), retry_after: None, suspect_after: None }
    }
}

/// A row on its way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// Its place among all the rows of the run, from 1.
    pub number: u64,
    /// A JSON object that starts with `_id`. JSON cannot tell a time from text, so a line follows for each member but
    /// `_time` that is a time, with its place.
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

    /// The places of the members other than `_time` that are times, counted from 0 for `_id`.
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
