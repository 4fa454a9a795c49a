//! Rows as a table, and how two tables differ. Only the columns that the expected one names are compared.

use eddyline_formats::{Decimal, InputFormat, Settings, parse_instant, read_table, write_csv_record};
use eddyline_lang::Rules;
use eddyline_types::names::{Name, near_miss};
use eddyline_types::time::TimeWriter;
use eddyline_types::value::{write_json, write_json_string};
use eddyline_types::wording::{counted, printable, quoted};
use eddyline_types::{Text, Value};
use unicode_width::UnicodeWidthStr;

use crate::experiment::Error;

/// Pairs of rows that are compared to align two tables, at most. Beyond that, all from the first difference to the last differ.
const MOST_PAIRS: usize = 4_000_000;
/// Equal rows that are shown around a difference.
const CONTEXT: usize = 2;
const MOST_LINES: usize = 60;

#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    columns: Vec<String>,
    /// A row may end before the columns do. The rest of it is null.
    rows: Vec<Vec<Value>>,
    is_json: bool,
    /// Whether `_stream` is the same in every row, and so not worth writing.
    has_one_stream: bool,
    /// How times are read.
    times: Settings,
}

/// A cell, with the instant that it spells if it stands in a column of times.
type Cell = (Value, Option<i64>);

impl Table {
    pub fn for_rules(rules: &Rules) -> Table {
        let mut table = Table { has_one_stream: rules.outputs().len() == 1, ..Table::default() };
        let fields = rules.outputs().iter().flat_map(|stream| &stream.fields).map(|field| field.name.as_str());
        ["_stream", "_time", "_start", "_alert"].into_iter().chain(fields).for_each(|name| _ = table.column(name));
        table
    }

    pub fn parse(text: &str, zone: Option<&str>) -> Result<Table, Error> {
        let times = Settings { zone: zone.map(String::from), ..Settings::default() };
        let mut table = Table { is_json: text.trim_start().starts_with('{'), times, ..Table::default() };
        if text.trim().is_empty() {
            return Ok(table);
        }
        let mut settings =
            Settings { keep_units: true, strict: true, decimal: Some(Decimal::Point), ..Settings::default() };
        if !table.is_json {
            (settings.input_format, settings.delimiter) = (Some(InputFormat::Csv), Some(','));
            (settings.header_line, settings.row_names) = (Some(1), Some(false));
        }
        // The reader keeps `_stream` and `_time` from a row's fields, so they pass through it under other names.
        let text = match text.trim_start().split_once('\n').unwrap_or((text.trim(), "")) {
            _ if table.is_json => {
                text.replace("\"_stream\":", "\"\u{e000}stream\":").replace("\"_time\":", "\"\u{e000}time\":")
            }
            (header, rows) => format!("{}\n{rows}", header.replace('_', "\u{e000}")),
        };
        let data = read_table(text.as_bytes(), &settings, None, "expect")
            .map_err(|error| Error::invalid(format!("`expect`: {error}")))?;
        let restored = |name: &str| name.replace('\u{e000}', "_");
        data.header.fields.iter().for_each(|name| _ = table.column(&restored(name)));
        for row in 0..data.batch.len() {
            table.push(data.batch.fields(row).map(|(name, value)| (Text::from(restored(name).as_str()), value)));
        }
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    fn column(&mut self, name: &str) -> usize {
        self.columns.iter().position(|known| known == name).unwrap_or_else(|| {
            self.columns.push(name.into());
            self.columns.len() - 1
        })
    }

    pub fn push(&mut self, fields: impl Iterator<Item = (Text, Value)>) {
        let mut row = Vec::new();
        for (name, value) in fields {
            let column = self.column(&name);
            row.resize(row.len().max(column + 1), Value::Null);
            row[column] = value;
        }
        self.rows.push(row);
    }

    fn find(&self, name: &str) -> Option<usize> {
        Name::plain(name).find(self.columns.iter().map(String::as_str))
    }

    fn select(&self, names: &[String]) -> Vec<Vec<Value>> {
        let places: Vec<_> = names.iter().map(|name| self.find(name)).collect();
        self.rows
            .iter()
            .map(|row| places.iter().map(|&place| row.get(place?).cloned()).map(Value::from).collect())
            .collect()
    }

    /// The columns to compare and to write: those of its own that the rules give, or else all that say anything.
    fn columns_for(&self, actual: &Table) -> Vec<String> {
        let own: Vec<String> = self.columns.iter().filter(|name| actual.find(name).is_some()).cloned().collect();
        if !own.is_empty() && own.len() == self.columns.len() {
            return own;
        }
        let says_something = |(place, name): &(usize, &String)| match name.as_str() {
            "_stream" => !actual.has_one_stream,
            "_start" | "_alert" => actual.rows.iter().any(|row| row.get(*place).is_some_and(|value| !value.is_null())),
            _ => true,
        };
        actual.columns.iter().enumerate().filter(says_something).map(|(_, name)| name.clone()).collect()
    }

    /// The actual rows under `names`, with their times in seconds if that is how this table writes them.
    fn in_own_style(&self, actual: &Table, names: &[String]) -> Vec<Vec<Value>> {
        let (mut rows, own) = (actual.select(names), self.select(names));
        for column in (0..names.len()).filter(|&column| own.iter().any(|row| matches!(row[column], Value::Float(_)))) {
            for cell in rows.iter_mut().map(|row| &mut row[column]).filter(|cell| matches!(cell, Value::Time(_))) {
                *cell = cell.as_f64().into();
            }
        }
        rows
    }

    /// `None` if the actual rows are these.
    pub fn difference(&self, actual: &Table, tolerance: f64) -> Option<String> {
        if let Some(name) = self.columns.iter().find(|name| actual.find(name).is_none()).filter(|_| actual.len() > 0) {
            let meant = near_miss(name, actual.columns.iter().map(String::as_str));
            let help = meant.map(|meant| format!("; did you mean {}?", quoted(meant))).unwrap_or_default();
            return Some(format!("`expect` has the column {}, which the rules do not give{help}", quoted(name)));
        }
        let names = if self.columns.is_empty() { self.columns_for(actual) } else { self.columns.clone() };
        let (want, got) = (self.select(&names), actual.select(&names));
        let has_times: Vec<bool> =
            (0..names.len()).map(|it| got.iter().any(|row| matches!(row[it], Value::Time(_)))).collect();
        let cell = |(value, has_times): (&Value, &bool)| -> Cell {
            (value.clone(), has_times.then(|| parse_instant(&value.to_string(), &self.times).ok()).flatten())
        };
        let cells: Vec<Vec<Cell>> = want.iter().map(|row| row.iter().zip(&has_times).map(cell).collect()).collect();
        let is_same =
            |a: usize, b: usize| cells[a].iter().zip(&got[b]).all(|(want, got)| matches(want, got, tolerance));
        let steps = align(want.len(), got.len(), is_same);
        let count = |sign: char| steps.iter().filter(|step| step.0 == sign).count() as u64;
        if count(' ') as usize == steps.len() {
            return None;
        }
        let got = self.in_own_style(actual, &names);
        let lines: Vec<_> =
            steps.iter().map(|&(sign, row)| (sign, if sign == '+' { &got[row][..] } else { &want[row][..] })).collect();
        let (missing, extra) = (counted(count('-'), "expected row"), counted(count('+'), "other row"));
        Some(format!("{missing} did not come (-), and {extra} came (+)\n{}", shown(&names, &lines)))
    }

    /// The text of a table like this one that has the actual rows.
    pub fn rewritten(&self, actual: &Table) -> String {
        let names = self.columns_for(actual);
        let (rows, mut csv, mut json) = (self.in_own_style(actual, &names), String::new(), String::new());
        if rows.is_empty() && self.columns.is_empty() {
            return csv;
        }
        write_csv_record(&mut csv, names.iter().map(|name| name.as_str().into()));
        for row in rows {
            for (place, (name, value)) in names.iter().zip(&row).enumerate() {
                json.push(if place == 0 { '{' } else { ',' });
                _ = write_json_string(&mut json, name);
                json.push(':');
                _ = write_json(&mut json, value, &mut TimeWriter::default());
            }
            json += "}\n";
            write_csv_record(&mut csv, row);
        }
        // CSV cannot spell every value: not a row of nulls, say, nor text that reads as another number.
        let reads_back = Table::parse(&csv, None).is_ok_and(|table| table.difference(actual, 0.0).is_none());
        if reads_back && !self.is_json { csv } else { json }
    }
}

fn matches((want, want_us): &Cell, got: &Value, tolerance: f64) -> bool {
    match (want, got) {
        _ if want == got => true,
        (Value::Null, _) | (_, Value::Null) => false,
        (_, Value::Time(us)) => *want_us == Some(*us),
        (Value::Float(_), Value::Float(_) | Value::Interval(_)) | (Value::Float(_), Value::Int(_))
            if tolerance > 0.0 =>
        {
            want.as_f64().zip(got.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= tolerance)
        }
        (Value::Float(_), Value::Interval(_)) => want.as_f64() == got.as_f64(),
        (Value::Float(_), Value::Float(_)) => false,
        _ => want.to_string() == got.to_string(),
    }
}

/// The shortest edit from the expected rows to the actual ones. ` ` and `-` come with an expected row, `+` with an actual one.
fn align(expected: usize, actual: usize, is_same: impl Fn(usize, usize) -> bool) -> Vec<(char, usize)> {
    let head = (0..expected.min(actual)).take_while(|&row| is_same(row, row)).count();
    let tail = (1..=expected.min(actual) - head).take_while(|back| is_same(expected - back, actual - back)).count();
    let (height, width) = (expected - head - tail, actual - head - tail);
    let mut steps: Vec<_> = (0..head).map(|row| (' ', row)).collect();
    let (mut a, mut b) = (0, 0);
    if height.saturating_mul(width) <= MOST_PAIRS {
        // The length of the longest common subsequence of what follows each pair of rows.
        let mut common = vec![vec![0_u32; width + 1]; height + 1];
        for (a, b) in (0..height).rev().flat_map(|a| (0..width).rev().map(move |b| (a, b))) {
            common[a][b] = if is_same(head + a, head + b) {
                common[a + 1][b + 1] + 1
            } else {
                common[a + 1][b].max(common[a][b + 1])
            };
        }
        while a < height && b < width {
            let sign = if is_same(head + a, head + b) {
                ' '
            } else if common[a + 1][b] >= common[a][b + 1] {
                '-'
            } else {
                '+'
            };
            steps.push((sign, head + if sign == '+' { b } else { a }));
            (a, b) = (a + usize::from(sign != '+'), b + usize::from(sign != '-'));
        }
    }
    steps.extend((a..height).map(|row| ('-', head + row)).chain((b..width).map(|row| ('+', head + row))));
    steps.extend((expected - tail..expected).map(|row| (' ', row)));
    steps
}

/// The rows that differ and a few around them, in aligned columns.
fn shown(names: &[String], rows: &[(char, &[Value])]) -> String {
    let text = |value: &Value| if value.is_null() { String::new() } else { printable(&value.to_string()).into_owned() };
    let mut lines = vec![(' ', names.iter().map(|name| printable(name).into_owned()).collect::<Vec<_>>())];
    for (place, (sign, row)) in rows.iter().enumerate() {
        let is_near =
            rows[place.saturating_sub(CONTEXT)..rows.len().min(place + CONTEXT + 1)].iter().any(|row| row.0 != ' ');
        if is_near && lines.len() <= MOST_LINES {
            lines.push((*sign, row.iter().map(text).collect()));
        } else if lines.last().is_some_and(|line| line.0 != '…') {
            lines.push(('…', Vec::new()));
        }
    }
    let width =
        |column: usize| lines.iter().filter_map(|line| line.1.get(column)).map(|cell| cell.width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..names.len()).map(width).collect();
    let line = |(sign, cells): &(char, Vec<String>)| {
        let padded =
            cells.iter().zip(&widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())));
        format!("{sign} {}", padded.collect::<Vec<_>>().join("  ")).trim_end().to_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}
