//! Cuts one row of delimited text into cells, without copying.
//!
//! `csv-core` takes 1.3 to 2.3 times as long on rows that fit the fast path, which would add 10 to 30% to a whole read.
//! It is level where cells hold line ends, and takes 0.6 times as long where every row has doubled quotes. The figures
//! are from `cargo bench -p eddyline-formats --bench scanners` on an AMD EPYC. `csv-core` would also take one stray quote
//! as the start of a cell that runs to the end of the file. Here it costs its own line only.

use eddyline_types::scan::{Cell, Kind, find_any};

use crate::record::{Buffer, is_padding, line_end};

/// The bytes that are surely a cell's own when they start or end it.
const BARE: [bool; 256] = {
    let (mut bare, mut byte) = ([false; 256], b'#');
    while byte.is_ascii_graphic() {
        bare[byte as usize] = byte != b'=';
        byte += 1;
    }
    bare
};

#[derive(Debug, PartialEq)]
pub(super) enum Split {
    /// The row ends here, past its line end.
    Row(usize),
    /// A quote is never closed. The line that it is on ends here.
    Unclosed(usize),
    /// The buffer ends before the row does.
    Partial,
}

#[derive(Clone, Copy)]
pub(super) struct Splitter {
    /// An ASCII character. A space stands for any run of spaces and tabs.
    pub delimiter: u8,
    /// Cells past this many are dropped, so that a line of commas takes no memory.
    pub most_cells: usize,
    /// How far a closing quote is looked for.
    pub longest: usize,
}

impl Splitter {
    /// The fast path for a row that is one whole line with a cell for each of `columns`, and has nothing to trim or
    /// undo. Gives where it ends, or `None` if it takes [`Splitter::split`].
    #[inline(always)]
    pub fn split_plain(&self, bytes: &[u8], row: usize, columns: &[u32], cells: &mut Vec<Cell>) -> Option<usize> {
        if self.delimiter == b' ' || *bytes.get(row)? == b'#' {
            return None;
        }
        if cells.len() != columns.len() {
            cells.resize(columns.len(), Cell::new(0, 0, Kind::Plain));
        }
        let (mut at, mut filled, mut ending) = (row, 0, self.delimiter);
        for (cell, &column) in cells.iter_mut().zip(columns) {
            if ending != self.delimiter {
                return None;
            }
            let first = *bytes.get(at)?;
            let (start, end, after) = if BARE[usize::from(first)] {
                let end = find_any([self.delimiter, b'\n'], bytes, at)?;
                BARE[usize::from(bytes[end.max(at + 1) - 1])].then_some((at, end, end))?
            } else if first == b'"' {
                let close = find_any([b'"', b'\n'], bytes, at + 1).filter(|&close| bytes[close] == b'"')?;
                (at + 1, close, close + 1)
            } else {
                (at, at, at)
            };
            *cell = Cell { start, end, column, kind: Kind::Plain };
            (at, filled, ending) = (after + 1, filled | (end - start), *bytes.get(after)?);
        }
        (ending == b'\n' && filled != 0 && at - row <= self.longest).then_some(at)
    }

    #[inline]
    pub fn split(&self, buffer: Buffer<'_>, row: usize, cells: &mut Vec<Cell>) -> Split {
        let bytes = buffer.text.as_bytes();
        let mut at = row;
        loop {
            let mut start = at;
            let mut quoted = None;
            if bytes.get(at).is_some_and(|&first| first <= b'"' || first == b'=' || first == 0xef) {
                start = self.skip_blanks(bytes, at);
                if bytes.get(start) == Some(&b'"') {
                    match self.quoted(buffer, row, start) {
                        Ok(found) => quoted = found,
                        Err(split) => return split,
                    }
                } else if bytes[start..].starts_with(b"=\"") {
                    quoted = self.formula(bytes, start);
                }
            }
            let (cell, end) = quoted.unwrap_or_else(|| {
                let end = self.find_end(bytes, start);
                (trimmed(buffer.text, start, end), end)
            });
            let trailing_spaces = self.delimiter == b' ' && start == end && !cells.is_empty();
            if cells.len() < self.most_cells && !trailing_spaces {
                cells.push(cell);
            }
            match bytes.get(end) {
                Some(b'\n') => return Split::Row(end + 1),
                Some(_) => at = end + 1,
                None if buffer.last => return Split::Row(end),
                None => return Split::Partial,
            }
        }
    }

    fn skip_blanks(&self, bytes: &[u8], mut at: usize) -> usize {
        loop {
            match bytes[at..] {
                [b' ', ..] => at += 1,
                [b'\t', ..] if self.delimiter != b'\t' => at += 1,
                // Files that were joined end to end have a byte order mark before each header.
                [0xef, 0xbb, 0xbf, ..] => at += 3,
                _ => return at,
            }
        }
    }

    /// The next delimiter or line end.
    #[inline]
    fn find_end(&self, bytes: &[u8], at: usize) -> usize {
        let other = if self.delimiter == b' ' { b'\t' } else { self.delimiter };
        find_any([self.delimiter, other, b'\n'], bytes, at).unwrap_or(bytes.len())
    }

    /// The text of `="007"`, which is how exports keep a spreadsheet from taking it for a number, and where it ends.
    fn formula(&self, bytes: &[u8], start: usize) -> Option<(Cell, usize)> {
        let close = start + 2 + memchr::memchr2(b'"', b'\n', &bytes[start + 2..])?;
        let end = if self.delimiter == b' ' { close + 1 } else { self.skip_blanks(bytes, close + 1) };
        (bytes[close] == b'"' && self.find_end(bytes, end) == end)
            .then(|| (Cell::new(start + 2, close, Kind::Plain), end))
    }

    /// The cell whose quote opens at `open`, and where it ends. `None` if the quotes are part of its text.
    fn quoted(&self, buffer: Buffer<'_>, row: usize, open: usize) -> Result<Option<(Cell, usize)>, Split> {
        let bytes = buffer.text.as_bytes();
        let unclosed = || line_end(buffer, open).map_or(Split::Partial, Split::Unclosed);
        let reach = bytes.len().min(row.saturating_add(self.longest));
        let (mut at, mut kind) = (open + 1, Kind::Plain);
        let close = loop {
            let Some(length) = memchr::memchr(b'"', &bytes[at.min(reach)..reach]) else {
                return Err(if buffer.last || reach < bytes.len() { unclosed() } else { Split::Partial });
            };
            if bytes.get(at + length + 1) != Some(&b'"') {
                break at + length;
            }
            (at, kind) = (at + length + 2, Kind::Doubled);
        };
        let end = if self.delimiter == b' ' { close + 1 } else { self.skip_blanks(bytes, close + 1) };
        if self.find_end(bytes, end) == end {
            let cell = match &bytes[open + 1..close] {
                [b'=', b'"', b'"', text @ .., b'"', b'"'] if !text.contains(&b'"') => {
                    Cell::new(open + 4, close - 2, Kind::Plain)
                }
                _ => Cell::new(open + 1, close, kind),
            };
            Ok(Some((cell, end)))
        } else if bytes[open..close].contains(&b'\n') {
            Err(unclosed())
        } else {
            Ok(None)
        }
    }
}

#[inline(always)]
pub(super) fn trimmed(text: &str, start: usize, end: usize) -> Cell {
    let bytes = text.as_bytes();
    if start == end || (bytes[start].is_ascii_graphic() && bytes[end - 1].is_ascii_graphic()) {
        return Cell::new(start, end, Kind::Plain);
    }
    trim_padding(text, start, end)
}

fn trim_padding(text: &str, start: usize, end: usize) -> Cell {
    let rest = text[start..end].trim_start_matches(is_padding);
    let start = end - rest.len();
    Cell::new(start, start + rest.trim_end_matches(is_padding).len(), Kind::Plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, delimiter: u8, last: bool) -> (Split, Vec<String>) {
        let mut cells = Vec::new();
        let split = Splitter { delimiter, most_cells: 9, longest: 99 }.split(Buffer { text, last }, 0, &mut cells);
        (split, cells.iter().map(|cell| cell.text(text).into_owned()).collect())
    }

    #[test]
    fn quotes_and_padding_come_off() {
        assert_eq!(split("a, \"b,\"\"c\"\"\" ,, d\0\nx", b',', false).1, ["a", "b,\"c\"", "", "d"]);
        assert_eq!(split("\"a\nb\"\t\t5\" pipe\t\"x\" y", b'\t', true).1, ["a\nb", "", "5\" pipe", "\"x\" y"]);
        assert_eq!(split("  1 \t \"a b\"   2  \n", b' ', false).1, ["1", "a b", "2"]);
    }

    #[test]
    fn a_formula_that_only_guards_text_comes_off() {
        let cells = split(r#"="007", ="a,b" ,"=""0""",="",="a"&"b",="open"#, b',', true).1;
        assert_eq!(cells, ["007", "a,b", "0", "", r#"="a"&"b""#, r#"="open"#]);
    }

    proptest::proptest! {
        #[test]
        fn the_fast_path_gives_the_same_cells(text in "([a1= \"é\n]{0,3}|\"[a,\n ]{0,9}\")(,([a1= \"é]{0,3}|\"[a, ]{0,9}\")){1,2}\n") {
            let (splitter, mut cells) = (Splitter { delimiter: b',', most_cells: 9, longest: 99 }, Vec::new());
            if let Some(end) = splitter.split_plain(text.as_bytes(), 0, &[0, 1], &mut cells) {
                let texts = cells.iter().map(|cell| cell.text(&text).into_owned()).collect();
                assert_eq!((Split::Row(end), texts), split(&text, b',', false));
            }
        }
    }

    #[test]
    fn a_stray_quote_costs_one_line() {
        assert_eq!(split("1,\"a\n2,b\n", b',', false).0, Split::Partial);
        assert_eq!(split("1,\"a\n2,b\n", b',', true).0, Split::Unclosed(5));
        assert_eq!(split("1,\"a\n2,\"b\"\n", b',', false).0, Split::Unclosed(5));
    }
}
