//! The tokens of another dialect, and the ways to cut a run of them at the top level of its brackets.
//!
//! The language's own lexer stops at `#` and at a backtick. This one takes any text.

use eddyline_types::time::{DAY, HOUR, LONGEST, MILLISECOND, MINUTE, SECOND};

use super::{Translated, UNKNOWN};

#[derive(Clone)]
pub(super) struct Token {
    pub text: String,
    /// Its first byte in the rules.
    pub at: usize,
    /// Whether a space or a comment comes before it.
    pub spaced: bool,
}

pub(super) type Tokens<'a> = &'a [Token];

impl Token {
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    /// Whether it is one of these words, which have spaces between them.
    pub fn is_any(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.is(word))
    }

    pub fn is_name(&self) -> bool {
        self.text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '"')
    }

    pub fn requote(&mut self, from: char, to: char) {
        if let Some(inside) = self.text.strip_prefix(from).and_then(|rest| rest.strip_suffix(from)) {
            self.text = format!("{to}{}{to}", inside.replace(to, &format!("{to}{to}")));
        }
    }
}

pub(super) fn read(text: &str) -> Vec<Token> {
    let (mut tokens, mut at, mut spaced) = (Vec::new(), 0, false);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let through = |skip: usize, end: &str| rest[skip..].find(end).map_or(rest.len(), |it| skip + it + end.len());
        let run = |is_in: fn(char) -> bool| rest.find(|c| !is_in(c)).unwrap_or(rest.len());
        let (length, is_token) = match (first, rest.get(..2)) {
            (_, Some("--" | "//")) => (through(2, "\n"), false),
            (_, Some("/*")) => (through(2, "*/"), false),
            (_, Some("->" | "=>" | "<<" | ">>" | "||" | "&&")) => (2, true),
            ('\'' | '"' | '`', _) => (through(1, &rest[..1]), true),
            ('0'..='9', _) => (run(|c| c.is_ascii_digit() || c == '.'), true),
            _ if first.is_alphabetic() || first == '_' => (run(|c| c.is_alphanumeric() || c == '_'), true),
            _ => (first.len_utf8(), !first.is_whitespace() && first != '\u{feff}'),
        };
        tokens.extend(is_token.then(|| Token { text: rest[..length].into(), at, spaced }));
        (at, spaced) = (at + length, !is_token);
    }
    tokens
}

/// The tokens as they were written, on one line.
pub(super) fn text(tokens: Tokens<'_>) -> String {
    let parts = tokens.iter().flat_map(|token| [if token.spaced { " " } else { "" }, &token.text]);
    parts.collect::<String>().trim_start().into()
}

/// The position of the first token outside all brackets that passes the test. An outermost bracket counts as outside.
fn outside(tokens: Tokens<'_>, test: impl Fn(usize) -> bool) -> Option<usize> {
    let mut depth = 0;
    (0..tokens.len()).find(|&at| {
        depth -= i32::from(tokens[at].is_any(") ]"));
        let is_found = depth == 0 && test(at);
        depth += i32::from(tokens[at].is_any("( ["));
        is_found
    })
}

/// Cuts before the first of these words, or else at the end. A word after a dot is a field's name.
pub(super) fn cut<'a>(tokens: Tokens<'a>, words: &str) -> (Tokens<'a>, Tokens<'a>) {
    let is_word = |at: usize| tokens[at].is_any(words) && !tokens[..at].last().is_some_and(|before| before.is("."));
    tokens.split_at(outside(tokens, is_word).unwrap_or(tokens.len()))
}

/// The parts between the separators. No tokens make no parts.
pub(super) fn split<'a>(mut tokens: Tokens<'a>, separator: &str) -> Vec<Tokens<'a>> {
    let mut parts = Vec::new();
    while !tokens.is_empty() {
        let (part, rest) = cut(tokens, separator);
        parts.push(part);
        tokens = rest.get(1..).unwrap_or_default();
    }
    parts
}

/// What follows these words, if the tokens start with them.
pub(super) fn after<'a>(tokens: Tokens<'a>, words: &str) -> Option<Tokens<'a>> {
    words.split(' ').try_fold(tokens, |rest, word| rest.split_first().filter(|it| it.0.is(word)).map(|it| it.1))
}

/// If the tokens start with a bracket, what is inside it and what follows it.
pub(super) fn bracket(tokens: Tokens<'_>) -> Option<(Tokens<'_>, Tokens<'_>)> {
    tokens.first().filter(|first| first.is_any("( ["))?;
    let close = outside(tokens, |at| tokens[at].is_any(") ]"))?;
    Some((&tokens[1..close], &tokens[close + 1..]))
}

/// Without the parentheses that enclose the whole.
pub(super) fn bare(mut tokens: Tokens<'_>) -> Tokens<'_> {
    while let Some((inside, [])) = bracket(tokens).filter(|_| tokens[0].is("(")) {
        tokens = inside;
    }
    tokens
}

/// Each unit in microseconds, with its name here and its other names.
const UNITS: [(i64, &str, &str); 7] = [
    (7 * DAY, "WEEK", "week weeks"),
    (DAY, "DAY", "day days"),
    (HOUR, "HOUR", "hour hours"),
    (MINUTE, "MINUTE", "min minute minutes"),
    (SECOND, "SECOND", "sec second seconds"),
    (MILLISECOND, "MILLISECOND", "msec millisecond milliseconds"),
    (1, "MICROSECOND", "usec microsecond microseconds"),
];

/// The microseconds in `INTERVAL '5' MINUTE`, in `1 min 30 sec`, or in a bare number of seconds.
pub(super) fn micros(tokens: Tokens<'_>) -> Translated<i64> {
    let tokens = after(tokens, "interval").unwrap_or(tokens);
    let part = |part: Tokens<'_>| {
        let unit_us = match part.get(1) {
            Some(unit) => UNITS.iter().find(|(.., names)| unit.is_any(names))?.0,
            None => (tokens.len() == 1).then_some(SECOND)?,
        };
        Some(part[0].text.trim_matches('\'').parse::<f64>().ok()? * unit_us as f64)
    };
    let us = tokens.chunks(2).map(part).sum::<Option<f64>>();
    us.filter(|us| !tokens.is_empty() && us.abs() <= LONGEST as f64).map(|us| us.round() as i64).ok_or(UNKNOWN)
}

/// A duration as rules write it, in the largest unit that divides it.
pub(super) fn duration(us: i64) -> String {
    let (unit_us, name, _) = UNITS.iter().find(|(unit_us, ..)| us % unit_us == 0).unwrap_or(&UNITS[6]);
    format!("{} {name}{}", us / unit_us, if us == *unit_us { "" } else { "S" })
}
