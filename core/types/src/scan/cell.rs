//! A value as a place in CSV or JSON text, so that it costs nothing until it is read.

use std::borrow::Cow;

/// How a cell is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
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

/// A range of bytes in some text, which the cell does not hold.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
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

    /// Copies its text to the end of `target`, and gives its place there.
    #[inline]
    pub fn copy(self, text: &str, target: &mut String) -> Cell {
        let start = target.len();
        target.push_str(&text[self.start..self.end]);
        Cell { start, end: target.len(), ..self }
    }

    /// Its text, unless that has quotes or escapes to undo.
    #[inline(always)]
    pub fn verbatim<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.get(self.start..self.end).filter(|_| !matches!(self.kind, Kind::Doubled | Kind::Escaped))
    }

    /// Its text, with any quotes and escapes undone.
    #[inline(always)]
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let written = &text[self.start..self.end];
        match self.kind {
            Kind::Doubled => undouble(written).into(),
            Kind::Escaped => unescape(written).into(),
            _ => written.into(),
        }
    }
}

/// The text of a CSV cell whose quotes are doubled. `str::replace` would spend longer setting up its search.
fn undouble(written: &str) -> String {
    let (mut text, mut at) = (String::with_capacity(written.len()), 0);
    while let Some(quote) = find_any([b'"'], written.as_bytes(), at) {
        text.push_str(&written[at..=quote]);
        at = quote + 1 + usize::from(written.as_bytes().get(quote + 1) == Some(&b'"'));
    }
    text + &written[at..]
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

/// A bit for each item that passes, the first one lowest. The tests have no branches, and compile to SIMD.
#[inline(always)]
pub fn bits_of<T: Copy>(items: &[T; 64], passes: impl Fn(T) -> bool) -> u64 {
    /// Moves the lowest bit of each of a word's bytes to its highest byte.
    const PACK: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; 64];
    flags.iter_mut().zip(items).for_each(|(flag, &item)| *flag = u8::from(passes(item)));
    let mut packed = [0; 8];
    for (bits, &word) in packed.iter_mut().zip(flags.as_chunks().0) {
        *bits = (u64::from_le_bytes(word).wrapping_mul(PACK) >> 56) as u8;
    }
    u64::from_le_bytes(packed)
}

/// The first of some bytes from `at` on, sought a word at a time. Cells are too short for a call to `memchr` to pay.
#[inline(always)]
pub fn find_any<const N: usize>(wanted: [u8; N], bytes: &[u8], mut at: usize) -> Option<usize> {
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
