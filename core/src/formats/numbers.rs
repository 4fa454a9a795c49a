//! Numbers as people write them: decimal commas, thousands marks, units, and the minus signs of typographers and
//! accountants. `1,234` alone could be either of two numbers, so the rest of its column or file decides, or the user.

use std::fmt::Write;

use smallvec::SmallVec;

use super::report::quoted;
use super::{Decimal, ReadError, Report, Settings, units};
use crate::value::{Text, Value};

/// Which mark a number's own digits show to be the decimal one.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Marks {
    /// It has neither point nor comma.
    Neither,
    Sure(Decimal),
    /// It has this one, before exactly three digits.
    Either(Decimal),
}

struct Written<'a> {
    negative: bool,
    /// ASCII digits, points, commas, and `_` for any other thousands mark.
    digits: SmallVec<[u8; 32]>,
    exponent: i32,
    marks: Marks,
    /// Whether it is in a form that is taken for a number only in a column of numbers: `(5)`, `5-`, `1 234`, `1.234.567`.
    doubtful: bool,
    unit: &'a str,
    /// Whether the unit touches the digits.
    tight: bool,
}

fn mark(decimal: Decimal) -> u8 {
    if decimal == Decimal::Point { b'.' } else { b',' }
}

fn other(decimal: Decimal) -> Decimal {
    if decimal == Decimal::Point { Decimal::Comma } else { Decimal::Point }
}

fn ascii_digit(c: char) -> Option<u8> {
    match c {
        '0'..='9' => Some(c as u8),
        '０'..='９' => Some(b'0' + (c as u32 - '０' as u32) as u8),
        _ => None,
    }
}

impl<'a> Written<'a> {
    fn parse(text: &'a str) -> Option<Written<'a>> {
        const MINUS: [char; 4] = ['-', '−', '–', '－'];
        let text = text.trim();
        let bracketed = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
        let accounting = bracketed.or_else(|| text.strip_suffix('-'));
        let mut rest = accounting.unwrap_or(text);
        let mut strip = |test: &dyn Fn(char) -> bool| {
            let (found, after) = rest.split_at(rest.chars().next().filter(|&c| test(c)).map_or(0, char::len_utf8));
            rest = if found.starts_with(units::is_currency) { after.trim_start() } else { after };
            found
        };
        let (sign, currency) = (strip(&|c| c == '+' || MINUS.contains(&c)), strip(&units::is_currency));
        let sign = if sign.is_empty() { strip(&|c| MINUS.contains(&c)) } else { sign };
        let mut digits = SmallVec::new();
        while let Some(c) = rest.chars().next() {
            let after = &rest[c.len_utf8()..];
            let before_digit = after.chars().next().and_then(ascii_digit).is_some();
            digits.push(match c {
                '.' | '．' if before_digit => b'.',
                ',' | '，' if before_digit => b',',
                ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}' | '\u{2009}' if before_digit && !digits.is_empty() => b'_',
                _ => match ascii_digit(c) {
                    Some(digit) => digit,
                    None => break,
                },
            });
            rest = after;
        }
        let mut exponent = 0;
        if let Some(after) = rest.strip_prefix(['e', 'E']) {
            let length = after
                .bytes()
                .enumerate()
                .take_while(|&(at, b)| b.is_ascii_digit() || (at == 0 && b"+-".contains(&b)))
                .count();
            if let Ok(power) = after[..length].parse::<i16>() {
                (exponent, rest) = (power.into(), &after[length..]);
            }
        }
        let (marks, grouped) = Written::marks(&digits)?;
        let contradictory = (accounting.is_some() && !sign.is_empty()) || (!currency.is_empty() && !rest.is_empty());
        let telephone = grouped && sign == "+";
        (!contradictory && !telephone).then(|| Written {
            negative: accounting.is_some() || sign.starts_with(MINUS),
            digits,
            exponent,
            marks,
            doubtful: grouped || accounting.is_some(),
            unit: if currency.is_empty() { rest.trim_start() } else { currency },
            tight: !rest.starts_with(char::is_whitespace),
        })
    }

    /// What the marks mean, and whether there are thousands marks but no fraction. `None` if they make no number.
    fn marks(digits: &[u8]) -> Option<(Marks, bool)> {
        let is_grouped = |whole: &[u8]| {
            let Some(&separator) = whole.iter().find(|byte| !byte.is_ascii_digit()) else { return false };
            let last = whole.iter().filter(|&&byte| byte == separator).count();
            whole.split(|&byte| byte == separator).enumerate().all(|(place, group)| {
                // In India, all groups but the last have two digits.
                let fits = match group.len() {
                    length if place == 0 => (1..=3).contains(&length) && group[0] != b'0',
                    length => length == 3 || (length == 2 && separator == b',' && place < last),
                };
                fits && group.iter().all(u8::is_ascii_digit)
            })
        };
        let Some(last) = digits.iter().rposition(|byte| !byte.is_ascii_digit()) else {
            return (!digits.is_empty()).then_some((Marks::Neither, false));
        };
        let (whole, decimal) = (&digits[..last], if digits[last] == b'.' { Decimal::Point } else { Decimal::Comma });
        if digits[last] == b'_' {
            is_grouped(digits).then_some((Marks::Neither, true))
        } else if whole.contains(&digits[last]) {
            let is_address = digits.iter().filter(|&&byte| byte == b'.').count() == 3;
            (is_grouped(digits) && !is_address).then_some((Marks::Sure(other(decimal)), true))
        } else if whole.iter().all(u8::is_ascii_digit) {
            Some((if is_grouped(digits) { Marks::Either(decimal) } else { Marks::Sure(decimal) }, false))
        } else {
            is_grouped(whole).then_some((Marks::Sure(decimal), false))
        }
    }

    /// Whether its unit, if it has one, is surely one. `2A` may be a room, but `2.5A` and `2 A` are currents.
    fn has_sure_unit(&self) -> bool {
        let one_letter = self.tight && self.unit.bytes().all(|byte| byte.is_ascii_alphabetic()) && self.unit.len() <= 2;
        self.unit.is_empty() || (units::is_unit(self.unit) && !(one_letter && self.marks == Marks::Neither))
    }

    fn value(&self, decimal: Decimal, power: i32, scratch: &mut String) -> Value {
        scratch.clear();
        scratch.push_str(if self.negative { "-" } else { "" });
        let zeros = self.digits.windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
        for &byte in &self.digits[zeros..] {
            if byte.is_ascii_digit() || byte == mark(decimal) {
                scratch.push(if byte.is_ascii_digit() { char::from(byte) } else { '.' });
            }
        }
        if self.exponent + power != 0 {
            let _ = write!(scratch, "e{}", self.exponent + power);
        }
        Value::infer(scratch)
    }
}

/// Whether a cell is a number in any of the ways that they are written.
pub(super) fn is_number(text: &str) -> bool {
    Written::parse(text).is_some_and(|written| written.has_sure_unit())
}

/// The decimal marks that some cells have shown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Evidence {
    point: bool,
    comma: bool,
    /// Whether a cell could be read either way.
    pub open: bool,
}

impl Evidence {
    pub fn observe(&mut self, cell: &str) {
        if !cell.contains(['.', ',']) {
            return;
        }
        match Written::parse(cell).filter(Written::has_sure_unit).map(|written| written.marks) {
            Some(Marks::Sure(Decimal::Point)) => self.point = true,
            Some(Marks::Sure(Decimal::Comma)) => self.comma = true,
            Some(Marks::Either(_)) => self.open = true,
            _ => {}
        }
    }

    pub fn add(&mut self, other: Evidence) {
        *self = Evidence {
            point: self.point || other.point,
            comma: self.comma || other.comma,
            open: self.open || other.open,
        };
    }

    pub fn is_silent(self) -> bool {
        !self.point && !self.comma
    }

    pub fn verdict(self) -> Option<Decimal> {
        (self.point != self.comma).then_some(if self.point { Decimal::Point } else { Decimal::Comma })
    }
}

/// What a column holds, going by the sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Holds {
    /// Numbers, perhaps among words such as `unavailable`; or nothing yet.
    Numbers,
    /// Words alone so far. Numbers may follow, as in a log that is grouped by sensor.
    #[default]
    Words,
    /// Names, addresses or the like, in which digits are no quantity.
    Codes,
}

/// How one column writes its numbers.
#[derive(Clone, Debug, Default)]
pub(super) struct Style {
    pub evidence: Evidence,
    /// The mark that decides a number such as `1,234`.
    pub decimal: Option<Decimal>,
    pub holds: Holds,
    /// What follows every number in the sample, which makes it a unit even if it is not a known one.
    suffix: Option<Text>,
    /// The units that have come off, in order of appearance.
    pub units: Vec<Text>,
    warned: bool,
}

/// What reading a number needs beside its column's style.
pub(super) struct Context<'a> {
    pub settings: &'a Settings,
    pub report: &'a mut Report,
    pub scratch: &'a mut String,
    pub line: u64,
}

impl Style {
    const MOST_UNITS: usize = 16;

    pub fn of(sample: &[String]) -> Style {
        let cells: Vec<&str> = sample.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect();
        let written: Vec<Written> = cells.iter().filter_map(|cell| Written::parse(cell)).collect();
        let suffix = written.first().filter(|first| {
            let is_word =
                first.unit.len() <= 12 && !first.unit.contains(|c: char| c.is_whitespace() || c.is_ascii_digit());
            let alike = written.iter().all(|number| number.unit == first.unit);
            let varied = written.iter().any(|number| number.digits != first.digits);
            alike
                && varied
                && written.len() * 2 > cells.len()
                && (units::is_unit(first.unit) || (is_word && !first.tight))
        });
        let suffix = suffix.map(|first| Text::from(first.unit));
        let numbers = written.iter().filter(|number| number.has_sure_unit() || suffix.is_some()).count();
        // Words such as `unavailable` do not count against a column: only text that has digits does.
        let with_digits = cells.iter().filter(|cell| cell.contains(|c: char| c.is_ascii_digit())).count();
        let holds = match numbers {
            _ if numbers * 2 < with_digits => Holds::Codes,
            0 if !cells.is_empty() => Holds::Words,
            _ => Holds::Numbers,
        };
        let mut evidence = Evidence::default();
        cells.iter().filter(|_| holds == Holds::Numbers).for_each(|cell| evidence.observe(cell));
        Style { evidence, holds, suffix, ..Style::default() }
    }

    /// Types a cell of the column `name`.
    #[inline]
    pub fn read(&mut self, name: &str, cell: &str, context: &mut Context<'_>) -> Result<Value, ReadError> {
        let value = Value::infer(cell);
        let plain = match value {
            Value::Text(_) => {
                self.holds == Holds::Codes || (self.holds == Holds::Words && cell.as_bytes()[0].is_ascii_alphabetic())
            }
            Value::Float(_) => self.decimal != Some(Decimal::Comma) || self.holds == Holds::Codes,
            _ => true,
        };
        if plain { Ok(value) } else { Ok(self.read_written(name, cell, &value, context)?.unwrap_or(value)) }
    }

    fn read_written(
        &mut self,
        name: &str,
        cell: &str,
        plain: &Value,
        context: &mut Context<'_>,
    ) -> Result<Option<Value>, ReadError> {
        let Some(written) = Written::parse(cell).filter(|written| self.accepts(written, context.settings)) else {
            if self.holds == Holds::Numbers
                && !self.warned
                && plain.as_f64().is_none()
                && cell.contains(|c: char| c.is_ascii_digit())
            {
                self.warned = true;
                let (line, name, cell) = (context.line, quoted(name), quoted(cell));
                context.report.warn(format!(
                    "line {line}: {cell} is read as text among the numbers of {name}, and is null as a number"
                ));
            }
            return Ok(None);
        };
        let bare = written.unit.is_empty() && !written.doubtful;
        let decimal = match (written.marks, self.decimal) {
            // `007` and `01.5` keep their zeros.
            (Marks::Neither | Marks::Sure(Decimal::Point), _)
                if bare && matches!(written.digits[..], [b'0', b'0'..=b'9', ..]) =>
            {
                return Ok(None);
            }
            (Marks::Neither, _) | (Marks::Either(Decimal::Point), None) => Decimal::Point,
            (Marks::Either(_), Some(decimal)) => decimal,
            (Marks::Either(Decimal::Comma), None) if self.holds != Holds::Numbers => return Ok(None),
            (Marks::Either(Decimal::Comma), None) => {
                let (name, cell) = (quoted(name), quoted(cell));
                let message = format!(
                    "the comma of {cell} in {name} may mark thousands or a fraction; say which with `--decimal point` or `--decimal comma`"
                );
                return Err(ReadError::settled_by("decimal", message));
            }
            (Marks::Sure(decimal), known) => {
                if known.is_none() && self.evidence.is_silent() {
                    self.adopt(decimal, name, context);
                }
                decimal
            }
        };
        let power = if written.unit.is_empty() { 0 } else { self.unit_power(name, written.unit, context.report) };
        Ok(Some(written.value(decimal, power, context.scratch)))
    }

    fn accepts(&self, written: &Written<'_>, settings: &Settings) -> bool {
        let has_unit = written.has_sure_unit() || self.suffix.as_deref() == Some(written.unit);
        let comma = written.marks == Marks::Sure(Decimal::Comma);
        let refused_comma = comma && settings.decimal == Some(Decimal::Point);
        (written.unit.is_empty() || (has_unit && !settings.keep_units))
            && !(written.doubtful && self.holds != Holds::Numbers)
            && !refused_comma
    }

    /// Takes the decimal mark from a cell past the sample.
    fn adopt(&mut self, decimal: Decimal, name: &str, context: &mut Context<'_>) {
        self.decimal = Some(decimal);
        if decimal == Decimal::Comma {
            let (line, name) = (context.line, quoted(name));
            context.report.warn(format!("line {line}: {name} has a decimal comma, and any point before it was read as a decimal point; `--decimal comma` says so from the start"));
        }
    }

    /// The power of ten that brings a number into the unit that the column first used for that quantity.
    fn unit_power(&mut self, name: &str, unit: &str, report: &mut Report) -> i32 {
        if self.units.first().is_some_and(|first| first == unit) {
            return 0;
        }
        let kin = units::scale(unit).and_then(|(base, power)| {
            let mut scaled = self.units.iter().filter_map(|known| Some((known, units::scale(known)?)));
            scaled.find(|(_, (other, _))| *other == base).map(|(known, (_, from))| (known.clone(), power - from))
        });
        if self.units.len() < Style::MOST_UNITS && !self.units.iter().any(|known| known == unit) {
            let (name, new) = (quoted(name), quoted(unit));
            match (&kin, self.units.first()) {
                (Some((known, _)), _) => report
                    .warn(format!("in {name}, numbers in {new} are converted to {}, which came first", quoted(known))),
                (None, Some(first)) => report.warn(format!(
                    "{name} mixes {} and {new}, and its numbers are not converted; `--keep-units` keeps them as text",
                    quoted(first)
                )),
                (None, None) => report.find("keep-units", false, "units taken off numbers", false),
            }
            self.units.push(unit.into());
        }
        kin.map_or(0, |(_, power)| power)
    }
}
