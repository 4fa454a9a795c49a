//! A recording: all that an engine was given, in order, so that a replay gives the same rows. It is JSON Lines.
//!
//! ```text
//! {"_recording":1,"rules":"SELECT …","parameters":{"limit_c":8},"zone":"Europe/Berlin"}
//! {"_table":"unit","rows":[{"sensor":"s1","limit_c":7}]}
//! {"_stream":"reading","_time":"2026-03-02T09:00:00Z","topic":"sensors/s1","temp":6}
//! {"_clock":"2026-03-02T09:10:00Z"}
//! {"_reload":1,"rules":"SELECT …"}
//! {"_end":true}
//! ```
//!
//! A line's first key says what it is. A table's line replaces its rows. Only an input that came to its end has the last
//! line: a run that was stopped leaves its windows open, and so does its replay.

mod read;
#[cfg(test)]
mod tests;

use std::fmt::Write;

pub use read::{Change, Entry, Reader, Recording};

use eddyline_formats::{DEEPEST, OWN_KEYS, Part};
pub use eddyline_formats::{Event, TIME_FIELD};
use eddyline_lang::{Header, Options, Rules};
use eddyline_types::Batch;
use eddyline_types::value::{EXACT_INTEGERS, Json, Value};
use eddyline_types::version::RECORDING;

/// How every recording starts.
pub const SIGNATURE: &str = "{\"_recording\":";

/// Whether a text is a recording.
pub fn is_one(text: &str) -> bool {
    text.starts_with(SIGNATURE)
}

/// Rules, and the options that decide their rows. Limits belong to whoever runs them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub rules: String,
    pub parameters: Vec<(String, Value)>,
    pub zone: Option<String>,
    pub members: bool,
    pub headers: Vec<Header>,
}

impl Program {
    pub fn of(rules: &Rules) -> Program {
        let Options { parameters, zone, members, headers, .. } = rules.options().clone();
        Program { rules: rules.text().into(), parameters, zone, members, headers }
    }

    /// What a recording began with. Only its first line is read.
    pub fn of_recording(text: &str) -> Result<Program, String> {
        let line = text.lines().next().filter(|line| is_one(line)).ok_or("it is not a recording")?;
        Program::parse(Part::parse(line, DEEPEST).map_err(|why| format!("line 1: {why}"))?)
    }

    fn parse(line: Part<'_>) -> Result<Program, String> {
        let mut program = Program::default();
        for (key, part) in line.members() {
            match &*key {
                "_recording" | "_reload" => RECORDING.check(part.text())?,
                "rules" => program.rules = part.text().into(),
                "parameters" => {
                    program.parameters =
                        part.members().into_iter().map(|(name, value)| (name.into(), value.value())).collect();
                }
                "zone" => program.zone = part.value().as_str().map(String::from),
                "members" => program.members = part.value().as_bool() == Some(true),
                "headers" => {
                    program.headers = serde_json::from_str(&part.text()).map_err(|_| "its `headers` are damaged")?;
                }
                _ => {}
            }
        }
        Ok(program)
    }

    /// The options that it ran with, under the default limits.
    pub fn options(&self) -> Options {
        let Program { parameters, zone, members, headers, .. } = self.clone();
        let mut options = Options::default();
        (options.parameters, options.zone, options.members, options.headers) = (parameters, zone, members, headers);
        options
    }

    // Here and below, writing to a string cannot fail.
    fn write(&self, out: &mut String, key: &str) {
        let _ = write!(out, "{{\"{key}\":{},\"rules\":{}", RECORDING.version, Json(&self.rules.as_str().into()));
        if !self.parameters.is_empty() {
            let values = self.parameters.iter().map(|(name, value)| (name.as_str().into(), value.clone()));
            let _ = write!(out, ",\"parameters\":{}", Value::Record(values.collect()));
        }
        if let Some(zone) = &self.zone {
            let _ = write!(out, ",\"zone\":{}", Json(&zone.as_str().into()));
        }
        if self.members {
            out.push_str(",\"members\":true");
        }
        if let (false, Ok(headers)) = (self.headers.is_empty(), serde_json::to_string(&self.headers)) {
            let _ = write!(out, ",\"headers\":{headers}");
        }
        out.push_str("}\n");
    }
}

/// Appends the first line.
pub fn write_start(out: &mut String, program: &Program) {
    program.write(out, "_recording");
}

pub fn write_reload(out: &mut String, program: &Program) {
    program.write(out, "_reload");
}

pub fn write_event(out: &mut String, event: &Event) {
    write_head(out, &event.stream, event.time_us);
    let _ = writeln!(out, ",{}", event.fields.strip_prefix('{').unwrap_or("}"));
}

/// Appends events that were read from a file.
pub fn write_batch(out: &mut String, events: &Batch) {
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

/// Appends a step of the clock. Rows do not depend on how the clock gets somewhere, so one that gave none may be left
/// out, unless a table or a reload follows it.
pub fn write_clock(out: &mut String, time_us: i64) {
    let _ = writeln!(out, "{{\"_clock\":\"{}\"}}", Value::Time(time_us));
}

pub fn write_table(out: &mut String, name: &str, rows: &Batch) {
    let _ = write!(out, "{{\"_table\":{},\"rows\":[", Json(&name.into()));
    for row in 0..rows.len() {
        out.push_str(if row == 0 { "{" } else { ",{" });
        write_fields(out, rows, row, "");
        out.push('}');
    }
    out.push_str("]}\n");
}

/// Appends the end of the input.
pub fn write_end(out: &mut String) {
    out.push_str("{\"_end\":true}\n");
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
