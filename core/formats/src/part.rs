//! One JSON text that is at hand whole, such as a message or a line of a recording, taken apart on demand.

use std::borrow::Cow;

use eddyline_types::scan::json::{JsonError, Scanner, items, members, value};
use eddyline_types::scan::{Cell, Kind};
use eddyline_types::value::Value;
use eddyline_types::wording::quoted;

/// A value within a text that has been checked.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub(crate) text: &'a str,
    pub(crate) cell: Cell,
}

/// A key and its value.
pub(crate) type Member<'a> = (Cow<'a, str>, Part<'a>);

/// The fields of one row.
pub(crate) type Members<'a> = [Member<'a>];

impl<'a> Part<'a> {
    /// Checks that `text` is one object, array or string, which nests at most `depth` deep.
    pub fn parse(text: &'a str, depth: u64) -> Result<Part<'a>, String> {
        let mut scanner = Scanner::new(text, 0);
        let found = |at: usize| quoted(text.get(at..).unwrap_or_default());
        match scanner.value(depth) {
            Ok(cell) if scanner.peek().is_err() => Ok(Part { text, cell }),
            Ok(_) => Err(format!("the JSON is followed by {}", found(scanner.at))),
            Err(JsonError::Partial) => Err("the JSON is cut short".into()),
            Err(JsonError::TooDeep) => Err(format!("it nests more than {depth} deep")),
            Err(JsonError::Expected(what, at)) => Err(format!("the JSON needs {what} at {}", found(at))),
        }
    }

    /// The members of an object, in one scan where [`Part::parse`] and [`Part::members`] take two. `None` unless the
    /// whole of `text` is one.
    pub(crate) fn parse_members(text: &'a str, depth: u64) -> Option<Vec<Member<'a>>> {
        let (mut scanner, mut all) = (Scanner::new(text, 0), Vec::with_capacity(8));
        scanner.peek().ok().filter(|&first| first == b'{')?;
        scanner.object(depth, |key, cell| all.push((key.text(text), Part { text, cell }))).ok()?;
        scanner.peek().is_err().then_some(all)
    }

    pub fn is_nested(self) -> bool {
        self.cell.kind == Kind::Nested
    }

    pub fn is_literal(self) -> bool {
        self.cell.kind == Kind::Literal
    }

    pub fn is_object(self) -> bool {
        self.is_nested() && self.text.as_bytes()[self.cell.start] == b'{'
    }

    /// The keys and values, if this is an object.
    pub fn members(self) -> Vec<(Cow<'a, str>, Part<'a>)> {
        let mut all = Vec::new();
        members(self.text, self.cell, |key, cell| all.push((key.text(self.text), Part { cell, ..self })));
        all
    }

    /// The items, if this is an array.
    pub fn items(self) -> Vec<Part<'a>> {
        let mut all = Vec::new();
        items(self.text, self.cell, |cell| all.push(Part { cell, ..self }));
        all
    }

    /// A string's content, or anything else as it is written.
    pub fn text(self) -> Cow<'a, str> {
        self.cell.text(self.text)
    }

    /// It as it is written, with its quotes if it is a string.
    pub fn json(self) -> &'a str {
        let quotes = usize::from(self.is_string());
        &self.text[self.cell.start - quotes..self.cell.end + quotes]
    }

    pub fn is_string(self) -> bool {
        matches!(self.cell.kind, Kind::String | Kind::Escaped)
    }

    /// Its text, unless it is empty, null or nested.
    pub fn filled(self) -> Option<Cow<'a, str>> {
        Some(self.text()).filter(|text| !self.is_nested() && !text.is_empty() && text != "null")
    }

    /// A number as it is written.
    pub fn digits(self) -> Option<&'a str> {
        self.digits_of(&self.value())
    }

    /// Its text, if that is `value` as a JSON number.
    pub fn digits_of(self, value: &Value) -> Option<&'a str> {
        let written = &self.text[self.cell.start..self.cell.end];
        let spells = |x: f64| serde_json::from_str::<f64>(written).is_ok_and(|written| written == x);
        match (self.cell.kind, value) {
            (Kind::Literal, Value::Float(_) | Value::Int(_)) => Some(written),
            (Kind::Plain, &Value::Float(x)) if spells(x) => Some(written),
            _ => None,
        }
    }

    pub fn value(self) -> Value {
        value(self.text, self.cell)
    }
}
