//! InfluxDB's line protocol: `climate,room=hall temp=20.5,hum=40i 1767225600000000000`.
//!
//! A point is an event with `measurement`, its tags and its fields. The precision of its time is not in the text, so it
//! follows from the number's size, as for any other count since 1970.

use eddyline_types::value::Value;
use eddyline_types::wording::printable;
use influxdb_line_protocol::{FieldValue, ParsedLine, parse_lines};
use smallvec::SmallVec;

use crate::columns::TIME;
use crate::json::is_comment;
use crate::record::{Buffer, Piece, Scanned};
use crate::settings::InputFormat;
use crate::syntax::{Objects, Registration, RowDecoder, first_lines, line_at};
use crate::times::is_date;

pub(super) const FORMAT: Registration = Registration {
    is_named: |settings| settings.input_format == Some(InputFormat::LineProtocol),
    is_detected: |text, _| is_line_protocol(text),
    open: |_| Ok(Box::new(LineProtocol)),
};

#[derive(Clone)]
struct LineProtocol;

/// `influx_inspect export` starts with such a statement.
fn is_statement(line: &str) -> bool {
    line.starts_with("CREATE DATABASE ")
}

fn is_line_protocol(text: &str) -> bool {
    // `level=info msg="up"` and `2026-01-13T10:00 x=1` would parse too.
    let is_point = |line: &&str| {
        let has_name = |point: ParsedLine<'_>| {
            let name = point.series.measurement.as_str();
            !name.contains(['=', '"', ';']) && !is_date(name)
        };
        line.contains('=') && parse_lines(line).next().is_some_and(|point| point.is_ok_and(has_name))
    };
    let lines = || first_lines(text).filter(|line| !is_statement(line));
    !text.starts_with(['{', '['])
        && text.contains('=')
        && lines().filter(is_point).count() * 2 >= lines().count().max(1)
}

impl RowDecoder for LineProtocol {
    fn decode(&mut self, buffer: Buffer<'_>, at: usize, rows: &mut Objects) -> Scanned {
        let (line, end) = line_at(buffer, at)?;
        let piece = match parse_lines(line).next() {
            _ if is_comment(line) || is_statement(line) => Piece::Comment,
            None => Piece::Filler,
            Some(Ok(point)) => {
                write(&point, rows);
                Piece::Row
            }
            Some(Err(error)) => {
                let why: String = error.to_string().chars().take(120).collect();
                Piece::Bad(format!("it is not line protocol: {}", printable(&why)))
            }
        };
        Some((piece, end))
    }

    fn describe(&self) -> [&'static str; 3] {
        ["input-format", "line-protocol", "InfluxDB's line protocol"]
    }

    fn fork(&self) -> Box<dyn RowDecoder> {
        Box::new(LineProtocol)
    }
}

fn write(point: &ParsedLine<'_>, rows: &mut Objects) {
    if let Some(timestamp) = point.timestamp {
        rows.value(TIME, &Value::Int(timestamp));
    }
    let mut fields: SmallVec<[&str; 8]> = point.field_set.iter().map(|(key, _)| key.as_str()).collect();
    fields.sort_unstable();
    let is_field = |key: &str| fields.binary_search(&key).is_ok();
    let is_taken = is_field("measurement") || point.tag_value("measurement").is_some();
    rows.string(if is_taken { "_measurement" } else { "measurement" }, &point.series.measurement);
    for (key, value) in point.series.tag_set.iter().flatten() {
        if is_field(key) { rows.string(&format!("{}_tag", key.as_str()), value) } else { rows.string(key, value) }
    }
    for (key, value) in &point.field_set {
        match value {
            FieldValue::I64(n) => rows.value(key, &Value::Int(*n)),
            FieldValue::U64(n) => rows.json(key, &n.to_string()),
            FieldValue::F64(x) => rows.value(key, &Value::from(*x)),
            FieldValue::Boolean(truth) => rows.value(key, &Value::Bool(*truth)),
            FieldValue::String(text) => rows.string(key, text),
        }
    }
    rows.end_object();
}
