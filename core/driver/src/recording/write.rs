//! Writing a recording, into text that the caller stores. Writing to a string cannot fail, so results are ignored.

use std::borrow::Cow;
use std::fmt::Write;

use eddyline_formats::{Event, OWN_KEYS, TIME_FIELD};
use eddyline_types::Batch;
use eddyline_types::value::{EXACT_INTEGERS, Json, Value};
use eddyline_types::version::RECORDING;
use serde::Serialize;

use super::program::Program;
use super::rejected::RejectedLine;
use super::tick::{HistoryLine, TickLine};
use crate::arrivals::Arrivals;
use crate::command::Command;
use crate::corrector::Rejected;

#[derive(Default)]
pub struct Writer {
    /// The lines that the caller is yet to take.
    pub lines: String,
    /// A step of the clock that is not written yet. Rows do not depend on how the clock gets somewhere, so a later
    /// event or step takes its place.
    clock_us: Option<i64>,
    is_live: bool,
}

impl Writer {
    pub(crate) fn at(clock_us: Option<i64>) -> Writer {
        Writer { lines: String::new(), clock_us, is_live: false }
    }

    /// Whether its events are in the order of their arrival.
    pub(crate) fn is_live(&self) -> bool {
        self.is_live
    }

    /// Writes the first line.
    pub fn start(&mut self, program: &Program) {
        program.write(&mut self.lines, "_recording", 1);
    }

    /// The same for a run whose events come in any order.
    pub fn start_live(&mut self, program: &Program) {
        program.write(&mut self.lines, "_recording", RECORDING.version);
    }

    fn write_line(&mut self, line: &impl Serialize) {
        let _ = writeln!(self.lines, "{}", serde_json::to_string(line).unwrap_or_default());
    }

    pub fn message(&mut self, event: &Event) {
        self.clock_us = None;
        write_event(&mut self.lines, event);
    }

    pub fn rejected(&mut self, rejected: &Rejected) {
        self.write_line(&RejectedLine::of(rejected));
    }

    pub fn command(&mut self, command: &Command<'_>) {
        match command {
            Command::Events(events) if self.is_live => {
                self.command(&Command::Arrive(Arrivals { events: Cow::Borrowed(events), ..Arrivals::default() }));
            }
            Command::Arrive(arrivals) => {
                write_batch(self.catch_up(), &arrivals.events);
                arrivals.messages.iter().for_each(|message| write_event(&mut self.lines, &message.event));
                self.write_line(&TickLine::of(arrivals));
            }
            Command::Correct { retention, .. } => {
                // Each key has a clock of its own from here on, and the one of an earlier process is not to move them.
                (self.clock_us, self.is_live) = (None, true);
                self.write_line(&HistoryLine::from(*retention));
            }
            Command::Settle => self.catch_up().push_str("{\"_settle\":true}\n"),
            Command::Events(events) => {
                self.clock_us = None;
                write_batch(&mut self.lines, events);
            }
            Command::Clock(time_us) => self.clock_us = Some(*time_us),
            Command::Table(name, rows) => write_table(self.catch_up(), name, rows),
            Command::Reload(text, options) => Program::new(text, options).write(self.catch_up(), "_reload", 1),
            Command::End => self.catch_up().push_str("{\"_end\":true}\n"),
        }
    }

    /// Writes where the clock stands, if the lines so far leave it elsewhere.
    pub fn catch_up(&mut self) -> &mut String {
        if let Some(time_us) = self.clock_us.take() {
            let _ = writeln!(self.lines, "{{\"_clock\":\"{}\"}}", Value::Time(time_us));
        }
        &mut self.lines
    }
}

fn write_event(out: &mut String, event: &Event) {
    write_head(out, &event.stream, event.time_us);
    let _ = writeln!(out, ",{}", event.fields.strip_prefix('{').unwrap_or("}"));
}

/// Appends events that were read from a file.
fn write_batch(out: &mut String, events: &Batch) {
    for (row, &time_us) in events.times().iter().enumerate() {
        write_head(out, events.stream(row), time_us);
        if let Some((name, _)) =
            events.fields(row).find(|(_, value)| matches!(value, Value::Time(us) if *us == time_us))
        {
            let _ = write!(out, ",\"{TIME_FIELD}\":{}", Json(&Value::Text(name.clone())));
        }
        write_fields(out, events, row, ",");
        out.push_str("}\n");
    }
}

fn write_table(out: &mut String, name: &str, rows: &Batch) {
    let _ = write!(out, "{{\"_table\":{},\"rows\":[", Json(&name.into()));
    for row in 0..rows.len() {
        out.push_str(if row == 0 { "{" } else { ",{" });
        write_fields(out, rows, row, "");
        out.push('}');
    }
    out.push_str("]}\n");
}

fn write_head(out: &mut String, stream: &str, time_us: i64) {
    let _ = write!(out, "{{\"_stream\":{},\"_time\":\"{}\"", Json(&stream.into()), Value::Time(time_us));
}

fn write_fields(out: &mut String, batch: &Batch, row: usize, mut comma: &str) {
    for (name, value) in batch.fields(row).filter(|(name, _)| !OWN_KEYS.contains(&name.as_str())) {
        let _ = write!(out, "{comma}{}:", Json(&Value::Text(name.clone())));
        let _ = match value {
            // In plain digits it would come back as an INTEGER.
            Value::Float(x) if x.abs() > EXACT_INTEGERS as f64 => write!(out, "{x:e}"),
            value => write!(out, "{}", Json(&value)),
        };
        comma = ",";
    }
}
