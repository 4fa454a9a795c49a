//! Takes off the Markdown code fence that comes with text copied from a README or a chat.
//!
//! The text counts as fenced only if its first line that is not blank is a fence, so a fence inside a quoted cell or a
//! string of an ordinary file stays. Each line of the fence is emptied and not removed, so that lines keep their numbers.

/// A longer line is no fence, which bounds what is held back.
const LONGEST_FENCE: usize = 200;

/// The run of backticks or tildes with which a line opens or closes a code block, if it does.
pub fn fence_of(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    Some(&line[..line.len() - line.trim_start_matches(mark).len()]).filter(|run| run.len() >= 3)
}

#[derive(Default, PartialEq)]
enum State {
    /// There have been only blank lines.
    #[default]
    Start,
    /// The text opened with this fence.
    Fenced(String),
    Unfenced,
}

/// Takes the fence off text that comes in pieces.
#[derive(Default)]
pub(crate) struct FenceFilter {
    state: State,
    /// The start of a line that may yet turn out to be a fence.
    held: String,
    /// Whether the start of the current line has been passed on.
    is_mid_line: bool,
}

impl FenceFilter {
    /// Filters what has been added to `text` from `start` on. `last` says that no more will come.
    pub fn apply(&mut self, text: &mut String, start: usize, last: bool) {
        if self.state == State::Unfenced {
            return;
        }
        let added = std::mem::take(&mut self.held) + &text[start..];
        text.truncate(start);
        let mut rest = added.as_str();
        while !rest.is_empty() && self.state != State::Unfenced {
            let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes());
            let (line, after) = rest.split_at(length.unwrap_or(rest.len()));
            let may_be_fence = !self.is_mid_line
                && line.len() <= LONGEST_FENCE
                && line.trim_start().chars().next().is_none_or(|first| matches!(first, '`' | '~'));
            if may_be_fence && after.is_empty() && !last {
                return self.held.push_str(line);
            }
            match (&self.state, fence_of(line).filter(|_| may_be_fence)) {
                (State::Start, Some(fence)) => self.state = State::Fenced(fence.into()),
                (State::Fenced(opening), Some(fence)) if fence.starts_with(opening) => {}
                _ => {
                    if self.state == State::Start && !line.trim().is_empty() {
                        self.state = State::Unfenced;
                    }
                    text.push_str(line);
                }
            }
            let line_end;
            (line_end, rest) = after.split_at(after.len().min(1));
            text.push_str(line_end);
            self.is_mid_line = line_end.is_empty();
        }
        text.push_str(rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filtered(pieces: &[impl AsRef<str>]) -> String {
        let (mut filter, mut text) = (FenceFilter::default(), String::new());
        for (place, piece) in pieces.iter().enumerate() {
            let start = text.len();
            text += piece.as_ref();
            filter.apply(&mut text, start, place + 1 == pieces.len());
        }
        text
    }

    #[test]
    fn only_the_fence_that_opens_the_text_comes_off() {
        assert_eq!(filtered(&["\r\n ```csv\r\na\r\n```"]), "\r\n\r\na\r\n");
        assert_eq!(filtered(&["~~~~\na\n```\n~~~\n~~~~\n"]), "\na\n```\n~~~\n\n");
        assert_eq!(filtered(&["a,\"\n```\n\"\n"]), "a,\"\n```\n\"\n");
    }

    proptest::proptest! {
        #[test]
        fn where_the_text_is_cut_makes_no_difference(pieces in proptest::collection::vec("(`|``|é| |\n){0,4}", 1..8)) {
            assert_eq!(filtered(&pieces), filtered(&[pieces.concat()]));
        }
    }
}
