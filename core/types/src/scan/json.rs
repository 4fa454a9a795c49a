//! Checks JSON and finds its parts without building them, so that a field which no rule reads costs only its scan.
//!
//! `serde_json`, doing the same through `RawValue`, takes 2.1 to 3.4 times as long on rows that repeat their keys, and 1.4
//! to 1.7 times on changing keys or indented text. That would add 10 to 75% to a whole read. The figures are from
//! `cargo bench -p eddyline-formats --bench scanners` on an AMD EPYC, and include the reader's row template.
//!
//! It also takes what `serde_json` refuses and real logs hold: `NaN` and `Infinity` from Python, a comma before a closing
//! bracket, comments, and integers of any length.

use std::sync::Arc;

use super::cell::{Cell, Kind, find_any};
use crate::value::{Text, Value};

/// Why text is not a JSON value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JsonError {
    /// The text ends before the value does.
    Partial,
    /// Something else was expected here.
    Expected(&'static str, usize),
    TooDeep,
}

/// A position in JSON text. Each method reads what stands there, and moves past it.
pub struct Scanner<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(text: &'a str, at: usize) -> Scanner<'a> {
        Scanner { bytes: text.as_bytes(), at }
    }

    /// The next byte that is not blank or in a comment.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, JsonError> {
        match self.bytes.get(self.at) {
            Some(&byte) if byte > b' ' && byte != b'/' => Ok(byte),
            _ => self.peek_past_blanks(),
        }
    }

    #[inline(never)]
    fn peek_past_blanks(&mut self) -> Result<u8, JsonError> {
        loop {
            match *self.bytes.get(self.at).ok_or(JsonError::Partial)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                b'/' => {
                    let rest = &self.bytes[self.at + 1..];
                    let length = match rest.first().ok_or(JsonError::Partial)? {
                        b'/' => memchr::memchr(b'\n', rest).map(|at| at + 2),
                        b'*' => memchr::memmem::find(&rest[1..], b"*/").map(|at| at + 4),
                        _ => return Ok(b'/'),
                    };
                    self.at += length.ok_or(JsonError::Partial)?;
                }
                byte => return Ok(byte),
            }
        }
    }

    /// A key and its colon.
    #[inline]
    pub fn key(&mut self) -> Result<Cell, JsonError> {
        if self.peek()? != b'"' {
            return Err(JsonError::Expected("a key in double quotes", self.at));
        }
        let key = self.string()?;
        if self.peek()? != b':' {
            return Err(JsonError::Expected("`:`", self.at));
        }
        self.at += 1;
        Ok(key)
    }

    /// Visits the keys and values of the object that opens here. `depth` more levels may open, this one included.
    #[inline]
    pub fn object(&mut self, depth: u64, mut visit: impl FnMut(Cell, Cell)) -> Result<(), JsonError> {
        self.items(depth, b'}', |scanner, depth| {
            let key = scanner.key()?;
            visit(key, scanner.value(depth)?);
            Ok(())
        })
    }

    pub fn array(&mut self, depth: u64, mut visit: impl FnMut(Cell)) -> Result<(), JsonError> {
        self.items(depth, b']', |scanner, depth| scanner.value(depth).map(&mut visit))
    }

    #[inline]
    pub fn items(
        &mut self,
        depth: u64,
        close: u8,
        mut item: impl FnMut(&mut Self, u64) -> Result<(), JsonError>,
    ) -> Result<(), JsonError> {
        let depth = depth.checked_sub(1).ok_or(JsonError::TooDeep)?;
        self.at += 1;
        while self.peek()? != close {
            item(self, depth)?;
            match self.peek()? {
                b',' => self.at += 1,
                byte if byte == close => {}
                _ => return Err(JsonError::Expected(if close == b'}' { "`,` or `}`" } else { "`,` or `]`" }, self.at)),
            }
        }
        self.at += 1;
        Ok(())
    }

    pub fn value(&mut self, depth: u64) -> Result<Cell, JsonError> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => return self.string(),
            b'{' => self.object(depth, |_, _| {})?,
            b'[' => self.array(depth, |_| {})?,
            _ => return self.literal(),
        }
        Ok(Cell::new(start, self.at, Kind::Nested))
    }

    /// The string or literal that starts right here.
    #[inline(always)]
    pub fn scalar(&mut self) -> Option<Cell> {
        if *self.bytes.get(self.at)? == b'"' { self.string() } else { self.literal() }.ok()
    }

    /// Steps over this text, if it comes right here.
    #[inline(always)]
    pub fn skip(&mut self, text: &[u8]) -> Option<()> {
        self.bytes.get(self.at..)?.starts_with(text).then(|| self.at += text.len())
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Cell, JsonError> {
        let (start, mut kind) = (self.at + 1, Kind::String);
        let mut at = start;
        loop {
            at = find_any([b'"', b'\\', b'\n'], self.bytes, at).ok_or(JsonError::Partial)?;
            match self.bytes[at..] {
                [b'"', ..] => break,
                [b'\n', ..] => return Err(JsonError::Expected("a closing quote", at)),
                [_, b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => at += 6,
                [_, escaped, ..] if b"\"\\/bfnrt".contains(&escaped) => at += 2,
                ref rest if rest.len() < 6 && !rest.contains(&b'\n') => return Err(JsonError::Partial),
                _ => return Err(JsonError::Expected("an escape such as `\\\\` or `\\n`", at)),
            }
            kind = Kind::Escaped;
        }
        self.at = at + 1;
        Ok(Cell::new(start, at, kind))
    }

    #[inline(always)]
    fn literal(&mut self) -> Result<Cell, JsonError> {
        let (start, rest) = (self.at, &self.bytes[self.at..]);
        let Some(after @ [b',' | b'}' | b']', ..]) = past_decimal(rest.strip_prefix(b"-").unwrap_or(rest)) else {
            return self.any_literal();
        };
        self.at = self.bytes.len() - after.len();
        Ok(Cell::new(start, self.at, Kind::Literal))
    }

    fn any_literal(&mut self) -> Result<Cell, JsonError> {
        let (start, rest) = (self.at, &self.bytes[self.at..]);
        let length = rest.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte));
        let word = &rest[..length.ok_or(JsonError::Partial)?];
        let unsigned = word.strip_prefix(b"-").unwrap_or(word);
        let is_word = |known: &&str| unsigned.eq_ignore_ascii_case(known.as_bytes());
        let sound = matches!(word, b"true" | b"false" | b"null")
            || is_number(unsigned)
            || ["nan", "inf", "infinity"].iter().any(is_word);
        if !sound {
            return Err(JsonError::Expected("a value", start));
        }
        self.at += word.len();
        Ok(Cell::new(start, self.at, Kind::Literal))
    }
}

#[inline(always)]
fn past_digits(bytes: &[u8]) -> Option<&[u8]> {
    let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &bytes[count..])
}

/// What follows some digits and their fraction, if they have one.
#[inline(always)]
fn past_decimal(bytes: &[u8]) -> Option<&[u8]> {
    past_digits(bytes).and_then(|rest| rest.strip_prefix(b".").map_or(Some(rest), past_digits))
}

fn is_number(unsigned: &[u8]) -> bool {
    match past_decimal(unsigned) {
        Some([b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..]) => past_digits(digits) == Some(&[]),
        rest => rest == Some(&[]),
    }
}

/// Visits the keys and values of a cell, if it is an object.
pub fn members(text: &str, cell: Cell, visit: impl FnMut(Cell, Cell)) {
    if cell.kind == Kind::Nested && text.as_bytes()[cell.start] == b'{' {
        // The cell was checked when it was found.
        let _ = Scanner::new(text, cell.start).object(u64::MAX, visit);
    }
}

/// Visits the items of a cell, if it is an array.
pub fn items(text: &str, cell: Cell, visit: impl FnMut(Cell)) {
    if cell.kind == Kind::Nested && text.as_bytes()[cell.start] == b'[' {
        let _ = Scanner::new(text, cell.start).array(u64::MAX, visit);
    }
}

/// The value of a JSON cell.
#[inline]
pub fn value(text: &str, cell: Cell) -> Value {
    match cell.kind {
        Kind::Literal => Value::infer(&text[cell.start..cell.end]),
        Kind::Nested if text.as_bytes()[cell.start] == b'{' => {
            let mut fields: Vec<(Text, Value)> = Vec::new();
            members(text, cell, |key, member| fields.push((key.text(text).as_ref().into(), value(text, member))));
            Value::Record(Arc::from(fields))
        }
        Kind::Nested => {
            let mut values = Vec::new();
            items(text, cell, |item| values.push(value(text, item)));
            Value::List(Arc::from(values))
        }
        _ => cell.text(text).as_ref().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Json;

    fn read(text: &str) -> Result<String, JsonError> {
        Scanner::new(text, 0).value(3).map(|cell| Json(&value(text, cell)).to_string())
    }

    #[test]
    fn what_python_and_people_write_is_read() {
        let text = "{\"a\": [NaN, -Infinity, 1E2,], // why\n \"b\\u00e9\": \"\\ud83d\\ude00\\n\\ud83d\\\\\", \"n\": 9007199254740993,}";
        assert_eq!(read(text).unwrap(), r#"{"a":[null,null,100],"bé":"😀\n�\\","n":9007199254740993}"#);
    }

    #[test]
    fn errors_are_told_apart() {
        assert_eq!(read("{\"a\": 1"), Err(JsonError::Partial));
        assert_eq!(read("{\"a\": 1.}"), Err(JsonError::Expected("a value", 6)));
        assert_eq!(read("[[[[]]]]"), Err(JsonError::TooDeep));
    }
}
