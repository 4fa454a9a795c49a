//! What every syntax cuts text into: rows of cells, as places in the text, so that a cell costs nothing until it is read.

use std::borrow::Cow;

use super::{ReadError, ReadLimits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A CSV cell, without its quotes.
    Plain,
    /// The same, holding doubled quotes.
    Doubled,
    /// A JSON string, without its quotes.
    String,
    /// The same, holding escapes.
    Escaped,
    /// A JSON number, `true`, `false`, `null`, `NaN` or an infinity.
    Literal,
    /// A JSON array or object.
    Nested,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub start: usize,
    pub end: usize,
    /// A position among the file's columns.
    pub column: u32,
    pub kind: Kind,
}

impl Cell {
    #[inline]
    pub fn new(start: usize, end: usize, kind: Kind) -> Cell {
        Cell { start, end, column: 0, kind }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    /// Copies its text to the end of `made`, and gives its place there.
    pub fn copy(self, text: &str, made: &mut String) -> Cell {
        let start = made.len();
        made.push_str(&text[self.start..self.end]);
        Cell { start, end: made.len(), ..self }
    }

    /// Its text, unless that has quotes or escapes to undo.
    #[inline(always)]
    pub fn verbatim<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.get(self.start..self.end).filter(|_| !matches!(self.kind, Kind::Doubled | Kind::Escaped))
    }

    #[inline]
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let written = &text[self.start..self.end];
        match self.kind {
            Kind::Doubled => written.replace("\"\"", "\"").into(),
            Kind::Escaped => unescape(written).into(),
            _ => written.into(),
        }
    }
}

/// The text of a JSON string whose escapes the scanner has checked. Half a surrogate pair is U+FFFD.
fn unescape(written: &str) -> String {
    let (mut text, mut rest) = (String::with_capacity(written.len()), written);
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        rest = &rest[plain.len()..];
        let units = std::iter::from_fn(|| {
            let unit = u16::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
            rest = &rest[6..];
            Some(unit)
        });
        text.extend(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
        if rest.len() > escape.len() {
            let mut chars = escape.chars();
            text.extend(chars.next().map(|c| match c {
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            }));
            rest = chars.as_str();
        }
    }
    text + rest
}

/// Decoded text, and whether the file ends with it.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub text: &'a str,
    pub last: bool,
}

impl<'a> Window<'a> {
    /// The text that the last row's cells are places in.
    #[inline]
    pub fn or_made(self, made: &'a str) -> &'a str {
        if made.is_empty() { self.text } else { made }
    }
}

/// What the text holds at some place.
#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    /// A row, whose cells are in the scanner's buffer.
    Row,
    /// Blank space or punctuation.
    Gap,
    /// A comment.
    Remark,
    /// A row that cannot be read, and why.
    Bad(String),
}

/// A piece, and where it ends.
pub(super) type Scanned = Option<(Piece, usize)>;

pub(super) fn too_long(limits: &ReadLimits) -> ReadError {
    ReadLimits::passed(&format!("the row is longer than {} bytes", limits.line_bytes), "line-bytes")
}

/// Where the line that holds `at` ends, past its line end.
pub(super) fn line_end(window: Window<'_>, at: usize) -> Option<usize> {
    let found = memchr::memchr(b'\n', &window.text.as_bytes()[at..]).map(|length| at + length + 1);
    found.or(window.last.then_some(window.text.len()))
}

#[inline]
pub(super) fn count_lines(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}

/// The first of some bytes from `at` on, sought a word at a time. Cells are too short for a call to `memchr` to pay.
#[inline(always)]
pub(super) fn find_any<const N: usize>(wanted: [u8; N], bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    // The top bit of each zero byte. A borrow can set others too, but only after the first.
    let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    while let Some(chunk) = bytes.get(at..)?.first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        match wanted.iter().fold(0, |hits, &one| hits | zeros(word ^ (ONES * u64::from(one)))) {
            0 => at += 8,
            hits => return Some(at + hits.trailing_zeros() as usize / 8),
        }
    }
    bytes[at..].iter().position(|byte| wanted.contains(byte)).map(|length| at + length)
}

/// How many line ends the text starts with.
#[inline]
pub(super) fn empty_lines(text: &str) -> usize {
    text.bytes().take_while(|&byte| byte == b'\n').count()
}

/// Spaces, and what editors, loggers and DOS leave in their place.
#[inline]
pub(super) fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\0' | '\x1a' | '\u{feff}' | '\u{200b}')
}

#[cfg(test)]
mod tests {
    use super::find_any;

    #[test]
    fn the_first_wanted_byte_is_found_among_any_others() {
        for (other, first) in (0..=u8::MAX).flat_map(|other| (0..20).map(move |first| (other, first))) {
            let mut bytes = [other; 20];
            bytes[first] = b',';
            for at in [0, 1, 9] {
                let expected = (at..bytes.len()).find(|&place| matches!(bytes[place], b',' | b'\n'));
                assert_eq!(find_any([b',', b'\n'], &bytes, at), expected, "{bytes:?} from {at}");
            }
        }
    }
}
