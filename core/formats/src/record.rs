//! The terms that every syntax shares: the buffer of text that it is given, and the pieces that it cuts from it.

/// Decoded text, and whether the file ends with it.
#[derive(Clone, Copy)]
pub(super) struct Buffer<'a> {
    pub text: &'a str,
    pub last: bool,
}

impl<'a> Buffer<'a> {
    /// The text that the last row's cells are places in: `assembled` if the row had to be put together, and else this.
    #[inline]
    pub fn or_assembled(self, assembled: &'a str) -> &'a str {
        if assembled.is_empty() { self.text } else { assembled }
    }
}

/// What the text holds at some place.
#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    /// A row, whose cells are in the scanner's buffer.
    Row,
    /// Blank space or punctuation.
    Filler,
    /// A comment.
    Comment,
    /// A row that cannot be read, and why.
    Bad(String),
}

/// A piece, and where it ends.
pub(super) type Scanned = Option<(Piece, usize)>;

/// Where the line that holds `at` ends, past its line end.
pub(super) fn line_end(buffer: Buffer<'_>, at: usize) -> Option<usize> {
    let found = memchr::memchr(b'\n', &buffer.text.as_bytes()[at..]).map(|length| at + length + 1);
    found.or(buffer.last.then_some(buffer.text.len()))
}

#[inline]
pub(super) fn count_lines(text: &str) -> u64 {
    // Counting with `memchr` has a long tail of single bytes, which is most of one row.
    let count = |chunk: &[u8]| u64::from(chunk.iter().map(|&byte| u8::from(byte == b'\n')).sum::<u8>());
    text.as_bytes().chunks(224).map(count).sum()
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
