//! One number as people write it: decimal commas, thousands marks, a unit, and the minus signs of typographers and
//! accountants. A locale library would have to be told the locale, which is what is being found out.

use std::fmt::Write;

use eddyline_types::value::Value;
use smallvec::SmallVec;

use crate::settings::Decimal;
use crate::units::{self, Scale};

/// Which mark a number's own digits show to be the decimal one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Marks {
    /// It has neither point nor comma.
    Neither,
    Sure(Decimal),
    /// It has this one, before exactly three digits.
    Either(Decimal),
}

pub(super) struct Written<'a> {
    negative: bool,
    /// ASCII digits, points, commas, and `_` for any other thousands mark.
    pub digits: SmallVec<[u8; 32]>,
    exponent: i32,
    pub marks: Marks,
    /// Whether it is in a form that is taken for a number only in a column of numbers: `(5)`, `5-`, `1 234`, `1.234.567`.
    pub doubtful: bool,
    pub unit: &'a str,
    /// Whether the unit touches the digits.
    pub tight: bool,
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
    pub fn parse(text: &'a str) -> Option<Written<'a>> {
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
    pub fn has_sure_unit(&self) -> bool {
        let one_letter = self.tight && self.unit.bytes().all(|byte| byte.is_ascii_alphabetic()) && self.unit.len() <= 2;
        self.unit.is_empty() || (units::is_unit(self.unit) && !(one_letter && self.marks == Marks::Neither))
    }

    pub fn value(&self, decimal: Decimal, scale: Scale, scratch: &mut String) -> Value {
        let Scale { power, factor: (times, over) } = scale;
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
        let value = Value::infer(scratch);
        if times == over { value } else { value.as_f64().map(|x| x * times as f64 / over as f64).into() }
    }
}

/// Whether a cell is a number in any of the ways that they are written.
pub(crate) fn is_number(text: &str) -> bool {
    Written::parse(text).is_some_and(|written| written.has_sure_unit())
}
