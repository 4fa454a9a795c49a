//! The `_id` of a row, and the marks by which a correction names an earlier one. Sinks and printers spell them alike.

use std::fmt::{self, Write};

use eddyline_types::{Correction, Row, Text, Value};
use serde::{Deserialize, Serialize};

/// The names of the [`Marks`], in the order that they are written.
pub(super) const MARKS: [&str; 4] = ["_id", "_late", "_replaces", "_withdrawn"];

/// How many starts are remembered, of those that gave rows. A day of restarts, one every two seconds, fits.
const MOST_STARTS: usize = 1 << 16;

/// A row's `_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowId {
    /// New at each start of a live run, since a state that is restored from a backup gives old numbers to new rows.
    pub run: u64,
    /// Counted from 1 over all the rows, across restarts.
    pub number: u64,
}

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.run, self.number)
    }
}

/// Gives the id of a row from its number, whichever start of the run gave that row. It is part of the format of a
/// state folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunIds {
    /// The number of the last row of each earlier start, and its [`RowId::run`]. The oldest is first.
    earlier: Vec<(u64, u64)>,
    run: u64,
}

impl RunIds {
    pub fn new(run: u64) -> RunIds {
        RunIds { earlier: Vec::new(), run }
    }

    /// The rows after the first `rows` belong to `run`.
    pub fn restart(&mut self, run: u64, rows: u64) {
        if run != self.run && rows > self.earlier.last().map_or(0, |&(last, _)| last) {
            self.earlier.push((rows, self.run));
            self.earlier.drain(..self.earlier.len().saturating_sub(MOST_STARTS));
        }
        self.run = run;
    }

    /// A row of a start that has been forgotten gets an id that no row has had.
    pub fn id(&self, number: u64) -> RowId {
        let start = self.earlier.partition_point(|&(last, _)| last < number);
        RowId { run: self.earlier.get(start).map_or(self.run, |&(_, run)| run), number }
    }

    pub fn marks(&self, number: u64, correction: Option<Correction>) -> Marks {
        let replaces = match correction {
            Some(Correction::Replaces(old) | Correction::Withdraws(old)) => Some(self.id(old)),
            _ => None,
        };
        Marks {
            id: self.id(number),
            is_late: correction == Some(Correction::Late),
            replaces,
            is_withdrawn: matches!(correction, Some(Correction::Withdraws(_))),
        }
    }
}

/// What a receiver is told of a row, beside its fields.
#[derive(Clone, Copy, Debug)]
pub struct Marks {
    id: RowId,
    is_late: bool,
    replaces: Option<RowId>,
    is_withdrawn: bool,
}

impl Marks {
    /// The value of each of [`MARKS`], or null.
    pub(super) fn values(&self) -> [Value; 4] {
        let id = |id: RowId| Value::from(id.to_string().as_str());
        let flag = |is_set: bool| if is_set { Value::Bool(true) } else { Value::Null };
        [id(self.id), flag(self.is_late), self.replaces.map_or(Value::Null, id), flag(self.is_withdrawn)]
    }

    /// The marks that are set, and then a row's `fields`. A withdrawn row loses its nulls.
    pub fn with_fields(&self, fields: impl Iterator<Item = (Text, Value)>) -> Vec<(Text, Value)> {
        let (mut names, values): (Vec<_>, Vec<_>) = fields.unzip();
        rename_marks(&mut names);
        let marks = MARKS.into_iter().map(Text::from).zip(self.values()).filter(|(_, value)| !value.is_null());
        marks
            .chain(names.into_iter().zip(values).filter(|(_, value)| !(self.is_withdrawn && value.is_null())))
            .collect()
    }

    /// Appends [`Marks::with_fields`] of a row as a JSON object.
    pub fn write_json(&self, row: Row<'_>, out: &mut String) -> fmt::Result {
        // Most rows are no corrections and have no field to rename, so the id can go in front of their usual text.
        if !self.is_late && self.replaces.is_none() {
            let start = out.len();
            write!(out, "{{\"_id\":\"{}\"", self.id)?;
            let brace = out.len();
            write!(out, "{row}")?;
            out.replace_range(brace..=brace, ",");
            let is_mark = |rest: &str| MARKS.iter().any(|mark| rest.starts_with(mark));
            if !out[brace..]
                .match_indices('_')
                .any(|(at, _)| is_mark(&out[brace + at..]) && out[..brace + at].ends_with('"'))
            {
                return Ok(());
            }
            out.truncate(start);
        }
        write!(out, "{}", Value::Record(self.with_fields(row.columns()).into()))
    }
}

/// A field with the name of a mark would pass for that mark, so it gets `_` in front until its name is free.
pub(super) fn rename_marks(names: &mut [Text]) {
    for place in 0..names.len() {
        if MARKS.contains(&names[place].as_str()) {
            let mut free = format!("_{}", names[place]);
            while names.iter().any(|name| name.as_str() == free) {
                free.insert(0, '_');
            }
            names[place] = free.as_str().into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_keeps_the_run_of_the_start_that_gave_it() {
        let mut ids = RunIds::new(10);
        for (run, rows) in [(11, 0), (12, 2), (13, 2), (14, 3), (14, 4)] {
            ids.restart(run, rows);
        }
        assert_eq!([1, 2, 3, 4, 5].map(|number| ids.id(number).run), [11, 11, 13, 14, 14]);
        assert_eq!(ids.id(3).to_string(), "000000000000000d-3");
    }

    #[test]
    fn only_the_latest_starts_are_remembered() {
        let (mut ids, starts) = (RunIds::new(1), MOST_STARTS as u64 + 5);
        (1..=starts).for_each(|rows| ids.restart(rows + 1, rows));
        assert_eq!(ids.earlier.len(), MOST_STARTS);
        assert!((6..=starts + 1).all(|number| ids.id(number).run == number));
    }
}
