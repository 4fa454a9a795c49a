//! The formats other than CSV and JSON. Each turns its records into JSON objects, so that times, values and types are
//! then read in one way, whatever the format and whether it came in a file or in a message.
//!
//! To add one, implement [`RowDecoder`] in a file of its own, and name it in [`choose`].

mod line_protocol;
mod lines;
mod mosquitto_sub;
mod senml;

use std::fmt::{Display, Write};

use line_protocol::LineProtocol;
use lines::Lines;
pub(super) use lines::TEXT_FIELD;
use mosquitto_sub::MosquittoSub;
use senml::Senml;

use super::columns::Columns;
use super::json::{Json, is_remark};
use super::record::{Cell, Piece, Scanned, Window, is_padding, line_end};
use super::{InputFormat, ReadError, Report, Settings, payload};
use eddyline_types::value::write_json_string;

pub(super) trait RowDecoder: Send {
    /// Decodes the record that starts at `at`, or gives `None` if the window ends first. A [`Piece::Row`] has added any
    /// number of `rows`.
    fn decode(&mut self, window: Window<'_>, at: usize, rows: &mut Objects) -> Scanned;

    /// The flag and the value that choose it, and its name in words.
    fn describe(&self) -> [&'static str; 3];

    /// The way out, for a file in which no time is found.
    fn advice(&self) -> Option<&'static str> {
        None
    }

    /// Says what can be known only at the end of the file. Gives whether it was cut short.
    fn conclude(&self, _: &mut Report) -> bool {
        false
    }

    /// A copy that reads on from the same place.
    fn fork(&self) -> Box<dyn RowDecoder>;
}

/// Where some text comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    File,
    /// With when it came, if that is known.
    Message(Option<i64>),
}

/// The decoder that the settings name or that the text calls for. `None` leaves it to CSV and JSON.
pub(super) fn choose(text: &str, source: Source, settings: &Settings) -> Result<Option<Decoded>, ReadError> {
    let Settings { delimiter, header_line, row_names, records, .. } = settings;
    let may_detect = source != Source::File || (delimiter.is_none() && header_line.is_none() && row_names.is_none());
    let format = match settings.input_format {
        _ if settings.lines => return Ok(Some(Decoded::new(Box::new(Lines::new(settings)?)))),
        Some(format) => format,
        None if !may_detect => return Ok(None),
        None if records.is_none() && senml::is_senml(text) => InputFormat::Senml,
        None if line_protocol::is_line_protocol(text) => InputFormat::LineProtocol,
        None if source == Source::File && mosquitto_sub::is_capture(text) => InputFormat::MosquittoSub,
        None => return Ok(None),
    };
    Ok(Some(Decoded::new(match format {
        InputFormat::Csv | InputFormat::Json => return Ok(None),
        InputFormat::Senml => Box::new(Senml::new(source, settings)),
        InputFormat::LineProtocol => Box::new(LineProtocol),
        InputFormat::MosquittoSub => Box::new(MosquittoSub::new(settings)),
    })))
}

/// The line at `at` without its padding, and where it ends.
fn line_at(window: Window<'_>, at: usize) -> Option<(&str, usize)> {
    let end = line_end(window, at)?;
    Some((window.text[at..end].trim_matches(is_padding), end))
}

/// The first lines of a text that are neither empty nor remarks.
fn first_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.trim_matches(is_padding));
    lines.filter(|line| !line.is_empty() && !is_remark(line)).take(20)
}

/// JSON objects, one after another.
#[derive(Clone, Default)]
pub(super) struct Objects {
    text: String,
    ends: Vec<usize>,
}

impl Objects {
    /// Rows repeat their topic or their base name, so one small record could otherwise fill memory.
    fn is_overfull(&self) -> bool {
        self.text.len() > payload::MOST_MADE_BYTES
    }

    // Here and below, writing to a string cannot fail.
    fn key(&mut self, key: &str) {
        self.text.push(if self.is_open() { ',' } else { '{' });
        let _ = write_json_string(&mut self.text, key);
        self.text.push(':');
    }

    fn is_open(&self) -> bool {
        self.text.len() > self.ends.last().copied().unwrap_or_default()
    }

    /// Adds a field whose value is JSON to the object that is being written.
    fn json(&mut self, key: &str, value: impl Display) {
        self.key(key);
        let _ = write!(self.text, "{value}");
    }

    fn string(&mut self, key: &str, value: &str) {
        self.key(key);
        let _ = write_json_string(&mut self.text, value);
    }

    fn end_object(&mut self) {
        self.text.push_str(if self.is_open() { "}" } else { "{}" });
        self.ends.push(self.text.len());
    }

    fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    fn get(&self, place: usize) -> &str {
        &self.text[place.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[place]]
    }
}

/// A decoder's rows, one at a time, as cells.
pub(super) struct Decoded {
    decoder: Box<dyn RowDecoder>,
    json: Json,
    /// The rows of the last record, how many of them have been given, and its length.
    rows: Objects,
    given: usize,
    length: usize,
}

impl Clone for Decoded {
    fn clone(&self) -> Decoded {
        Decoded { decoder: self.decoder.fork(), json: self.json.clone(), rows: self.rows.clone(), ..*self }
    }
}

impl Decoded {
    fn new(decoder: Box<dyn RowDecoder>) -> Decoded {
        Decoded { decoder, json: Json::default(), rows: Objects::default(), given: 0, length: 0 }
    }

    /// The text moves on only with the last row of a record.
    pub fn next(
        &mut self,
        window: Window<'_>,
        at: usize,
        columns: &mut Columns,
        cells: &mut Vec<Cell>,
        made: &mut String,
    ) -> Result<Scanned, ReadError> {
        if self.given == self.rows.ends.len() {
            self.rows.clear();
            self.given = 0;
            match self.decoder.decode(window, at, &mut self.rows) {
                Some((Piece::Row, end)) if self.rows.ends.is_empty() => return Ok(Some((Piece::Gap, end))),
                Some((Piece::Row, end)) => self.length = end - at,
                other => {
                    self.rows.clear();
                    return Ok(other);
                }
            }
        }
        made.push_str(self.rows.get(self.given));
        self.given += 1;
        let end = if self.given == self.rows.ends.len() { at + self.length } else { at };
        Ok(Some((self.json.made_row(made, columns, cells)?, end)))
    }

    pub fn put_back(&mut self) {
        self.given = self.given.saturating_sub(1);
    }

    pub fn describe(&self, report: &mut Report) {
        let [flag, value, text] = self.decoder.describe();
        report.find(flag, value, text, false);
    }

    pub fn advice(&self) -> Option<&'static str> {
        self.decoder.advice()
    }

    pub fn conclude(&self, report: &mut Report) -> bool {
        self.decoder.conclude(report)
    }
}
