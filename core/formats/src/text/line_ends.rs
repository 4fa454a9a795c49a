//! The reader's text has `\n` for every line end. This remembers how they were written, for the cells that hold one.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use crate::record::count_lines;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Lf,
    CrLf,
    Cr,
}

impl Ending {
    fn text(self) -> &'static str {
        match self {
            Ending::Lf => "\n",
            Ending::CrLf => "\r\n",
            Ending::Cr => "\r",
        }
    }
}

#[derive(Default)]
pub(crate) struct LineEnds {
    /// Each place in the file's text from which line ends are written another way. Before the first, they are `\n`.
    changes: VecDeque<(u64, Ending)>,
    /// How much of that text the reader has let go of.
    dropped: u64,
    /// Whether the last piece ended in a `\r`, which the next may go on from with a `\n`.
    after_cr: bool,
    piece: String,
}

/// Text with `\n` for every line end.
pub(crate) fn unified(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

impl LineEnds {
    /// Rewrites the line ends of what has been added to `text` from `start` on.
    pub fn unify(&mut self, text: &mut String, start: usize) {
        if start == text.len() {
            return;
        }
        let ends_crlf = std::mem::take(&mut self.after_cr) && text.as_bytes()[start] == b'\n';
        if ends_crlf {
            self.note(self.dropped + start as u64 - 1, Ending::CrLf);
        } else if memchr::memchr(b'\r', &text.as_bytes()[start..]).is_none() {
            return self.note(self.dropped + start as u64, Ending::Lf);
        }
        let mut piece = std::mem::take(&mut self.piece);
        text[start + usize::from(ends_crlf)..].clone_into(&mut piece);
        text.truncate(start);
        // Seeking one byte is quicker than seeking two, and few files have a bare `\n` among their `\r\n`.
        let (bytes, changes) = (piece.as_bytes(), self.changes.len());
        let pairs = self.rewrite(&piece, memchr::memchr_iter(b'\r', bytes), text);
        if pairs < count_lines(&piece) {
            text.truncate(start);
            self.changes.truncate(changes);
            self.rewrite(&piece, memchr::memchr2_iter(b'\r', b'\n', bytes), text);
        }
        (self.after_cr, self.piece) = (piece.ends_with('\r'), piece);
    }

    /// Appends a piece with `\n` for the line ends that start at `ends`. Gives how many of them were `\r\n`.
    fn rewrite(&mut self, piece: &str, ends: impl Iterator<Item = usize>, text: &mut String) -> u64 {
        let (mut copied, mut pairs, mut last) = (0, 0, None);
        for end in ends {
            let Some(line) = piece.get(copied..end) else { continue };
            let written = match piece.as_bytes()[end..] {
                [b'\r', b'\n', ..] => Ending::CrLf,
                [b'\r', ..] => Ending::Cr,
                _ => Ending::Lf,
            };
            text.push_str(line);
            if last.replace(written) != Some(written) {
                self.note(self.dropped + text.len() as u64, written);
            }
            text.push('\n');
            (copied, pairs) = (end + written.text().len(), pairs + u64::from(written == Ending::CrLf));
        }
        text.push_str(&piece[copied..]);
        pairs
    }

    #[inline]
    fn note(&mut self, place: u64, written: Ending) {
        if self.changes.back().map_or(Ending::Lf, |&(_, last)| last) != written {
            self.changes.push_back((place, written));
        }
    }

    /// Says that the reader has let go of the start of its text.
    pub fn drop_start(&mut self, length: usize) {
        self.dropped += length as u64;
        while self.changes.get(1).is_some_and(|&(place, _)| place <= self.dropped) {
            self.changes.pop_front();
        }
    }

    pub fn are_plain(&self) -> bool {
        self.changes.is_empty()
    }

    /// Appends a part of the reader's text as it was written.
    pub fn restore(&self, text: &str, part: Range<usize>, out: &mut String) {
        let mut place = self.dropped + part.start as u64;
        for line in text[part].split_inclusive('\n') {
            place += line.len() as u64;
            out.push_str(line.trim_end_matches('\n'));
            if line.ends_with('\n') {
                let change = self.changes.partition_point(|&(from, _)| from < place).checked_sub(1);
                out.push_str(change.map_or(Ending::Lf, |change| self.changes[change].1).text());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn what_is_unified_in_any_pieces_is_restored(pieces in proptest::collection::vec("[a\r\n]{0,4}", 0..8)) {
            let (mut ends, mut text, mut restored) = (LineEnds::default(), String::new(), String::new());
            for piece in &pieces {
                let start = text.len();
                text += piece;
                ends.unify(&mut text, start);
            }
            ends.restore(&text, 0..text.len(), &mut restored);
            assert_eq!((&*text, &restored), (&*unified(&pieces.concat()), &pieces.concat()));
        }
    }
}
