//! Incidents as a user gives them: a table of times, or a column of the data.

use std::collections::BTreeSet;

use eddyline_formats::{Settings, parse_instant, read_table, write_csv_record};
use eddyline_types::names::same;
use eddyline_types::wording::{listed, quoted};
use eddyline_types::{Batch, Value};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::fields::{Field, key_text};

const START_NAMES: [&str; 7] = ["start", "start_time", "_start", "from", "begin", "time", "timestamp"];
const END_NAMES: [&str; 5] = ["end", "end_time", "to", "until", "stop"];

/// A stretch of time in which something was wrong, or in which an alarm was on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Label {
    /// Its first instant, in microseconds since 1970 UTC.
    pub start_us: i64,
    /// Its last instant, which may be the same.
    pub end_us: i64,
    /// The sensor, host or other key that it concerns, as that prints in a row. `None` means any.
    pub key: Option<String>,
}

impl Label {
    /// A label from `start_us` to `end_us`.
    pub fn new(start_us: i64, end_us: i64, key: Option<String>) -> Label {
        Label { start_us, end_us, key }
    }
}

/// Such as "`cellar` from 2026-01-13T10:00:00Z to 2026-01-13T10:20:00Z".
impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.key.iter().try_for_each(|key| write!(f, "{} ", quoted(key)))?;
        match (Value::Time(self.start_us), Value::Time(self.end_us)) {
            (start, end) if start == end => write!(f, "at {start}"),
            (start, end) => write!(f, "from {start} to {end}"),
        }
    }
}

/// When things went wrong. All other times count as normal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    pub(crate) incidents: Vec<Label>,
    pub(crate) column: Option<String>,
    pub(crate) key_field: Option<String>,
}

impl Labels {
    /// These incidents, in any order.
    pub fn new(incidents: Vec<Label>) -> Labels {
        Labels { incidents, ..Labels::default() }
    }

    /// The incidents that a field of the events marks: each run of events in which it is true or not zero.
    pub fn column(field: impl Into<String>) -> Labels {
        Labels { column: Some(field.into()), ..Labels::default() }
    }

    /// Names the field that has the keys. Without this, it is the field that has the labels' keys among its values.
    pub fn keyed_by(self, field: impl Into<String>) -> Labels {
        Labels { key_field: Some(field.into()), ..self }
    }

    /// The incidents that were listed. A column lists none.
    pub fn incidents(&self) -> &[Label] {
        &self.incidents
    }

    /// Reads a table in CSV or JSON with `start`, `end` and perhaps a key. Times without an offset are in `zone`.
    ///
    /// The key's column is named `key`, or has the name or the values of a field of the `events`. Other columns, such as
    /// notes, are ignored. A label without an `end` is one instant.
    pub fn parse(table: &[u8], zone: Option<&str>, events: &Batch) -> Result<Labels, Error> {
        Labels::read(table, &Settings { zone: zone.map(String::from), ..Settings::default() }, events)
    }

    /// [`Labels::parse`], with times read as `times` says.
    #[doc(hidden)]
    pub fn read(table: &[u8], times: &Settings, events: &Batch) -> Result<Labels, Error> {
        let settings = Settings { strict: true, keep_units: true, ..Settings::default() };
        let rows =
            read_table(table, &settings, None, "labels").map_err(|error| Error::Labels(error.to_string()))?.batch;
        if rows.is_empty() {
            return Ok(Labels::default());
        }
        let names: Vec<&str> = rows.columns().map(|(name, _)| name).collect();
        let find = |wanted: &[&str]| wanted.iter().find_map(|it| names.iter().copied().find(|name| same(name, it)));
        let Some(start) = find(&START_NAMES) else {
            let has = listed(names.iter().copied());
            return Err(Error::Labels(format!("labels need a header with `start` and `end`, and these have {has}")));
        };
        let end = find(&END_NAMES);
        let cell = |name: &str, row: usize| rows.column(name).map(|it| it.get(row)).filter(|value| !value.is_null());

        let fields = Field::all(events);
        let others = || names.iter().copied().filter(|&name| name != start && Some(name) != end);
        let of_data = others().find(|name| Field::named(&fields, name).is_ok());
        let has_known_values = |name: &&str| {
            let keys: BTreeSet<String> =
                (0..rows.len()).filter_map(|row| cell(name, row)).map(|it| it.to_string()).collect();
            // Any small number is among the values of some field, so only text is evidence.
            keys.iter().all(|key| key.parse::<f64>().is_err()) && field_with_keys(&fields, events, &keys).is_some()
        };
        let key = find(&["key"]).or(of_data).or_else(|| others().find(has_known_values));

        let label = |row: usize| {
            let wrong = |why: String| Error::Labels(format!("label {}: {why}", row + 1));
            let instant = |value: Value| parse_instant(&value.to_string(), times).map_err(|error| wrong(error.message));
            let start_us = instant(cell(start, row).ok_or_else(|| wrong("it has no start".into()))?)?;
            let end_us = end.and_then(|end| cell(end, row)).map_or(Ok(start_us), instant)?;
            Ok(Label { start_us, end_us, key: key.and_then(|key| cell(key, row)).map(|it| it.to_string()) })
        };
        let incidents = (0..rows.len()).map(label).collect::<Result<_, Error>>()?;
        let key_field = key.filter(|key| Field::named(&fields, key).is_ok()).map(String::from);
        Ok(Labels { incidents, column: None, key_field })
    }

    /// The incidents as CSV that [`Labels::parse`] reads.
    pub fn to_csv(&self) -> String {
        let has_keys = self.incidents.iter().any(|label| label.key.is_some());
        let (mut csv, width) = (String::new(), 2 + usize::from(has_keys));
        let header = ["start", "end", self.key_field.as_deref().unwrap_or("key")];
        write_csv_record(&mut csv, header.into_iter().map(Value::from).take(width));
        for Label { start_us, end_us, key } in &self.incidents {
            // A key is quoted here, since the printer would put an apostrophe before one such as `-1`.
            let key = key.as_ref().map(|key| format!("\"{}\"", key.replace('"', "\"\""))).unwrap_or_default();
            csv += &[Value::Time(*start_us).to_string(), Value::Time(*end_us).to_string(), key][..width].join(",");
            csv.push('\n');
        }
        csv
    }
}

/// The field that has the most of `keys` among its values. Of several, it is the one with the fewest other values.
pub(crate) fn field_with_keys(fields: &[Field], events: &Batch, keys: &BTreeSet<String>) -> Option<Field> {
    let rank = |field: &Field| {
        let values: BTreeSet<Value> = field.values(events).collect();
        let found = values.iter().filter(|value| keys.contains(&key_text(value))).count();
        (std::cmp::Reverse(found), values.len())
    };
    let ranked = fields.iter().map(|field| (rank(field), field));
    ranked.filter(|((found, _), _)| found.0 > 0).min_by_key(|(rank, _)| *rank).map(|(_, field)| field.clone())
}
