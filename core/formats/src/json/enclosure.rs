//! The lists and objects that are open around the rows, and the way through them to the rows.
//!
//! `--json-rows results.series` leads through the key `results` and then `series`, and through any lists between. A
//! *level* is how much of that path has been followed, in bytes.

use eddyline_types::scan::json::{JsonError, Scanner, items, members};
use eddyline_types::scan::{Cell, Kind};

use crate::settings::ReadLimits;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// `None` for a list.
    pub object: Option<Object>,
    /// The level of a list's items, or of the value of the object's last key.
    pub inner: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Object {
    /// The level of its keys.
    pub level: usize,
    /// How many fields the envelope had before it.
    pub outer_fields: usize,
    /// Whether all its fields were taken as it opened. Otherwise they are taken as they come.
    pub is_whole: bool,
}

#[derive(Clone, Default)]
pub(super) struct Enclosure {
    /// Empty if the outermost objects are the rows.
    pub path: String,
    pub frames: Vec<Frame>,
}

impl Enclosure {
    /// The level of the next value.
    #[inline]
    pub fn level(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.inner)
    }

    #[inline]
    pub fn is_at_rows(&self) -> bool {
        self.level() == self.path.len()
    }

    /// The innermost frame, if it is an object.
    #[inline]
    pub fn object(&self) -> Option<Object> {
        self.frames.last()?.object
    }

    pub fn is_in_list(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.object.is_none())
    }

    /// The level after a key, if it is the next on the path. A key may itself have dots.
    pub fn follow(&self, level: usize, key: &str) -> Option<usize> {
        let rest = self.path[level..].strip_prefix(key)?;
        let rest = if rest.is_empty() { rest } else { rest.strip_prefix('.')? };
        Some(self.path.len() - rest.len())
    }

    /// Whether the path goes on to its end through this member of an object. An empty list will do.
    pub fn leads_to_rows(&self, text: &str, level: usize, key: Cell, value: Cell) -> bool {
        self.follow(level, &key.text(text)).is_some_and(|inner| self.holds_rows(text, inner, value))
    }

    fn holds_rows(&self, text: &str, level: usize, value: Cell) -> bool {
        if value.kind != Kind::Nested || level == self.path.len() {
            return value.kind == Kind::Nested;
        }
        let mut found = Scanner::new(text, value.start + 1).peek() == Ok(b']');
        items(text, value, |item| found = found || self.holds_rows(text, level, item));
        members(text, value, |key, member| found = found || self.leads_to_rows(text, level, key, member));
        found
    }
}

/// The paths to the lists of objects or of lists in a file's first value, outer ones before those inside them.
pub(crate) fn paths_to_lists(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    // The sample may end anywhere, and what was found up to there stands.
    let _ = text.find(['{', '[']).map(|open| look_for_lists(&mut Scanner::new(text, open), text, "", 0, &mut paths));
    paths
}

fn look_for_lists(
    scanner: &mut Scanner<'_>,
    text: &str,
    path: &str,
    depth: u64,
    paths: &mut Vec<String>,
) -> Result<(), JsonError> {
    const MOST_PATHS: usize = 12;
    const LONGEST_PATH: usize = 1000;
    /// The first items of a list stand for the rest.
    const ITEMS: usize = 3;
    let is_open = paths.len() < MOST_PATHS && path.len() < LONGEST_PATH && depth < ReadLimits::DEEPEST;
    match scanner.peek()? {
        b'{' if is_open => scanner.items(1, b'}', |scanner, _| {
            let key = scanner.key()?.text(text);
            let inner = if path.is_empty() { key.into_owned() } else { format!("{path}.{key}") };
            look_for_lists(scanner, text, &inner, depth + 1, paths)
        }),
        b'[' if is_open => {
            let has_rows = matches!(Scanner::new(text, scanner.at + 1).peek()?, b'{' | b'[');
            if has_rows && !path.is_empty() && paths.iter().all(|known| known != path) {
                paths.push(path.into());
            }
            let mut count = 0;
            scanner.items(1, b']', |scanner, _| {
                count += 1;
                if count > ITEMS {
                    scanner.value(ReadLimits::DEEPEST).map(drop)
                } else {
                    look_for_lists(scanner, text, path, depth + 1, paths)
                }
            })
        }
        _ => scanner.value(ReadLimits::DEEPEST).map(drop),
    }
}
