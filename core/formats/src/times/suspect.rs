//! Refuses a choice of the time that would silently give wrong rows: a measurement taken for the clock, or a date
//! taken without its time of day.

use eddyline_types::time::Count;
use eddyline_types::wording::{excerpt, quoted};

use super::heading::{NameRank, is_in, words};
use super::sampled::{Content, Sampled};
use crate::error::ReadError;
use crate::numbers::is_number;
use crate::report::Report;
use crate::units;

/// Names of the time that as often mean something else: a temperature, a difference, a payload.
const VAGUE: &str = "t dt data";

/// Words for what grows into the billions, as a count since 1970 does.
const COUNTERS: &str = "bytes octets packets total count counter sum energy wh kwh pulses meter reading value id serial \
    seq sequence freq frequency hz size memory volume amount price population";

const HOURS: &str = "hour hr hh hhmm stunde";

/// Words for what is written as a time of day is, and is not when the row happened.
const NOT_CLOCKS: &str = "duration elapsed pace length lap runtime uptime downtime sunrise sunset moonrise moonset daylight dauer \
    laufzeit durée duree duración duracion durata duração";

impl Sampled {
    fn is_vague(&self) -> bool {
        words(self.own_name()).first().is_some_and(|word| self.rank() == NameRank::Likely && is_in(VAGUE, word))
    }

    /// Whether its name and its cells say that it is a time, although it cannot be read as one.
    pub(super) fn is_unread_time(&self) -> bool {
        let groups = |cell: &str| cell.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).count();
        let is_named = self.rank() >= NameRank::Likely && !self.is_vague();
        match self.content() {
            Content::Clock => is_named,
            Content::Other if is_named => self.mostly(|cell| groups(cell) >= 2 && !is_number(cell)),
            Content::Other => self.mostly(|cell| {
                cell.len() < 40 && groups(cell) >= 4 && cell.split([' ', 'T']).skip(1).any(starts_as_clock)
            }),
            _ => false,
        }
    }

    /// Whether its name says that it is a length of time, or some other time than the row's.
    pub(super) fn is_no_clock(&self) -> bool {
        words(self.own_name()).iter().any(|word| is_in(NOT_CLOCKS, word))
    }

    /// Whether its name gives no reason to take it for the time of day, though it has one.
    pub(super) fn is_oddly_named(&self) -> bool {
        let words = words(self.own_name()).concat();
        self.rank() == NameRank::None && !is_in(HOURS, &words) && !words.starts_with("column")
    }

    /// Whether it may be the time of day of a date in another column.
    fn is_time_of_day(&self) -> bool {
        let is_named =
            (self.rank() >= NameRank::Likely && !self.is_vague()) || is_in(HOURS, &words(self.own_name()).concat());
        match self.content() {
            _ if self.is_no_clock() => false,
            Content::Clock => true,
            Content::Number => is_named,
            Content::Other if is_named => self.mostly(|cell| cell.contains(|c: char| c.is_ascii_digit())),
            Content::Other => self.mostly(starts_as_clock),
            _ => false,
        }
    }

    /// How often its numbers go up, and how often down.
    fn steps(&self) -> (usize, usize) {
        let numbers: Vec<i128> = self.filled().filter_map(|cell| Count::parse(cell)?.times(1_000_000)).collect();
        let count =
            |is_step: fn(&i128, &i128) -> bool| numbers.windows(2).filter(|pair| is_step(&pair[0], &pair[1])).count();
        (count(i128::lt), count(i128::gt))
    }

    /// Whether its numbers go up and down, as those of a clock seldom do even in a file that is not in order.
    fn wanders(&self) -> bool {
        let (up, down) = self.steps();
        up.min(down) * 3 > up + down
    }

    /// Files that run newest first have dates, and not bare numbers under a vague name.
    fn falls(&self) -> bool {
        let (up, down) = self.steps();
        down > up
    }

    fn example(&self) -> String {
        format!("{} in {}", quoted(self.filled().next().unwrap_or_default()), quoted(&self.name))
    }

    /// Why it cannot be the time.
    pub(super) fn refusal(&self) -> ReadError {
        if self.content() == Content::Clock {
            let message = format!("{} has no date; name the fields that hold the time with `--time`", self.example());
            return ReadError::settled_by("time", message);
        }
        let message = format!(
            "{} is not a time such as 2026-01-13 10:00:00; say how it is written with `--time-format`, or name another field with `--time`",
            self.example()
        );
        ReadError::settled_by("time-format", message)
    }
}

/// Such as `11:45 xy` and `9h30`, and unlike a hardware address.
fn starts_as_clock(cell: &str) -> bool {
    let rest = cell.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_hour = cell[..cell.len() - rest.len()].parse::<u8>().is_ok_and(|hour| hour <= 24);
    is_hour && matches!(rest.as_bytes(), [b':' | b'h', b'0'..=b'5', b'0'..=b'9', ..]) && cell.matches(':').count() < 5
}

/// Checks the column that fits best as the time, if its name or its content leaves any doubt.
pub(super) fn check_clock(columns: &[Sampled], best: &Sampled, report: &mut Report) -> Result<(), ReadError> {
    let (content, rank) = (best.content(), best.rank());
    if let Some(unread) = columns.iter().find(|own| best.is_inherited && !own.is_inherited && own.is_unread_time()) {
        return Err(unread.refusal());
    }
    if rank == NameRank::Reserved || (rank >= NameRank::Likely && !matches!(content, Content::Number | Content::Empty))
    {
        return Ok(());
    }
    let is_count = matches!(content, Content::Number | Content::Epoch);
    let is_better = |other: &&Sampled| {
        let is_due = if is_count {
            rank < NameRank::Usual || other.rank() > NameRank::None
        } else {
            other.rank() >= NameRank::Likely
        };
        // A date is yet to be joined with its time of day.
        is_due && other.is_unread_time() && (is_count || content == Content::Empty || !other.mostly(starts_as_clock))
    };
    if let Some(unread) = columns.iter().filter(is_better).max_by_key(|other| other.rank()) {
        return Err(unread.refusal());
    }
    let unit = best.own_name().split(['(', '[', ',']).nth(1).map(|unit| unit.trim_end_matches([')', ']']).trim());
    let is_measured = match content {
        Content::Number if best.is_vague() => {
            let has_other_unit = unit.is_some_and(|unit| units::is_unit(unit) && !units::is_of_time(unit));
            has_other_unit || (best.own_name() == "T" && unit.is_none()) || best.wanders() || best.falls()
        }
        Content::Epoch if rank == NameRank::None => words(best.own_name()).iter().any(|word| is_in(COUNTERS, word)),
        _ => false,
    };
    let (name, flag) = (quoted(&best.name), excerpt(&best.name));
    if is_measured {
        let message =
            format!("no time was found, since {name} looks like a measurement; if it is the time, say `--time {flag}`");
        return Err(ReadError::settled_by("time", message));
    }
    if content == Content::Number && best.wanders() {
        report.warn(format!(
            "{name} is read as the time, though its numbers go up and down; `--time` names another field"
        ));
    }
    Ok(())
}

/// Checks that no other column has the time of day of a date that is taken alone.
pub(super) fn check_date(columns: &[Sampled], date: &[usize]) -> Result<(), ReadError> {
    let others = columns.iter().enumerate().filter(|(place, _)| !date.contains(place)).map(|(_, other)| other);
    let Some(unread) = others.filter(|other| other.is_time_of_day()).max_by_key(|other| other.rank()) else {
        return Ok(());
    };
    let names: Vec<&str> = date.iter().map(|&part| columns[part].name.as_str()).collect();
    let (date, clock) = (excerpt(&names.join(",")), excerpt(&unread.name));
    let message = format!(
        "{} may be the time of day, and is not read; say `--time '{date},{clock}'`, with a `--time-format` for the two with a space between, or `--time '{date}'` for the date alone",
        unread.example()
    );
    Err(ReadError::settled_by("time-format", message))
}
