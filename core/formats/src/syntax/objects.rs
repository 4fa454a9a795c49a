//! The rows that a decoder gives, written as JSON objects.

use std::fmt::{Display, Write};

use eddyline_types::value::write_json_string;

/// Rows repeat their envelope or their base name, so a small payload could otherwise fill memory.
pub(crate) const MOST_MADE_BYTES: usize = 64 << 20;
pub(crate) const TOO_MUCH_MADE: &str = "its events would take more than 64 MiB";

/// JSON objects, one after another.
#[derive(Clone, Default)]
pub(crate) struct Objects {
    text: String,
    ends: Vec<usize>,
}

impl Objects {
    /// Rows repeat their topic or their base name, so one small record could otherwise fill memory.
    pub fn is_overfull(&self) -> bool {
        self.text.len() > MOST_MADE_BYTES
    }

    // Here and below, writing to a string cannot fail.
    fn key(&mut self, key: &str) {
        self.text.push(if self.is_open() { ',' } else { '{' });
        let _ = write_json_string(&mut self.text, key);
        self.text.push(':');
    }

    fn is_open(&self) -> bool {
        self.text.len() > self.ends.last().copied().unwrap_or_default()
    }

    /// Adds a field whose value is JSON to the object that is being written.
    pub fn json(&mut self, key: &str, value: impl Display) {
        self.key(key);
        let _ = write!(self.text, "{value}");
    }

    pub fn string(&mut self, key: &str, value: &str) {
        self.key(key);
        let _ = write_json_string(&mut self.text, value);
    }

    pub fn end_object(&mut self) {
        self.text.push_str(if self.is_open() { "}" } else { "{}" });
        self.ends.push(self.text.len());
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, place: usize) -> &str {
        &self.text[place.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[place]]
    }
}
