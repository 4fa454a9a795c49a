//! `--lines`: a plain log, such as syslog. Each line is an event with its whole text, and the first time that it has.

use eddyline_types::wording::counted;

use crate::error::ReadError;
use crate::record::{Buffer, Piece, Scanned, is_padding, line_end};
use crate::report::Report;
use crate::settings::{LINE_FIELD, Settings};
use crate::syntax::{Objects, Registration, RowDecoder};
use crate::times::{HourCache, TimeParser, shortenings, time_in_line};

pub(super) const FORMAT: Registration = Registration {
    is_named: |settings| settings.lines,
    is_detected: |_, _| false,
    open: |setup| Ok(Box::new(Lines::new(setup.settings)?)),
};

#[derive(Clone)]
struct Lines {
    clock: TimeParser,
    cache: HourCache,
    /// The time of the last line that had one.
    time: String,
    /// Lines that went on from that one, as those of a stack trace do.
    continued: u64,
    /// The fewest words that any time has had after its time of day. A word more is the start of a message, such as `PM`.
    fewest_suffixes: usize,
    shortened: u64,
}

impl Lines {
    fn new(settings: &Settings) -> Result<Lines, ReadError> {
        Ok(Lines {
            clock: TimeParser::new(settings)?,
            cache: HourCache::default(),
            time: String::new(),
            continued: 0,
            fewest_suffixes: usize::MAX,
            shortened: 0,
        })
    }
}

impl RowDecoder for Lines {
    fn decode(&mut self, buffer: Buffer<'_>, at: usize, rows: &mut Objects) -> Scanned {
        let end = line_end(buffer, at)?;
        let line = buffer.text[at..end].trim_end_matches(is_padding).trim_start_matches('\u{feff}');
        if line.is_empty() {
            return Some((Piece::Filler, end));
        }
        // A time in the middle of an indented line is part of what is said, and not when that was.
        let indent = line.len() - line.trim_start().len();
        match time_in_line(line, &self.clock, &mut self.cache).filter(|time| indent == 0 || time.start <= indent + 1) {
            Some(time) if self.clock.has_format() => line[time].clone_into(&mut self.time),
            Some(time) => {
                let suffixes = shortenings(&line[time.clone()]).count() - 1;
                self.fewest_suffixes = self.fewest_suffixes.min(suffixes);
                self.shortened += u64::from(suffixes > self.fewest_suffixes);
                let time = shortenings(&line[time]).nth(suffixes - self.fewest_suffixes);
                time.unwrap_or_default().clone_into(&mut self.time);
            }
            None => self.continued += u64::from(!self.time.is_empty()),
        }
        if !self.time.is_empty() {
            rows.string("time", &self.time);
        }
        rows.string(LINE_FIELD, line);
        rows.end_object();
        Some((Piece::Row, end))
    }

    fn describe(&self) -> [&'static str; 3] {
        ["lines", "true", "a plain log, with each line in `line`"]
    }

    fn conclude(&self, report: &mut Report) -> bool {
        if self.continued > 0 {
            let lines = counted(self.continued, "line");
            report.warn(format!("{lines} had no time, and got that of the line before; see `--time-format`"));
        }
        if self.shortened > 0 {
            let lines = counted(self.shortened, "line");
            report.warn(format!(
                "in {lines} a zone, a year or a half of the day follows the time, and is taken for text, since earlier lines have none"
            ));
        }
        false
    }

    fn advice(&self) -> Option<&'static str> {
        Some("`--time-format` says how a line's time is written")
    }

    fn fork(&self) -> Box<dyn RowDecoder> {
        Box::new(self.clone())
    }
}
