//! Writes messages.

use std::mem;

use eddyline_types::data::{Cells, Stamp};
use eddyline_types::value::{Text, Value};

use super::texts::Texts;
use super::{DEADLINE, END_OF_INSTANT, ENDING, FALSE, FLOAT, FLOATS, INT, INTERVAL, LIST, NULL, RECORD, TEXT, TEXTS};
use super::{TIME, TRUE, VALUES};

#[derive(Default)]
pub struct Writer {
    texts: Texts,
    body: Vec<u8>,
    /// A buffer for the positions of a column's texts.
    positions: Vec<i64>,
}

impl Writer {
    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.body.push(byte);
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.body.extend((count as u32).to_le_bytes());
    }

    #[inline]
    pub fn long(&mut self, n: i64) {
        self.body.extend(n.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.body.extend_from_slice(bytes);
    }

    pub fn text(&mut self, text: &Text) {
        self.body.extend(self.texts.position(text).to_le_bytes());
    }

    pub fn integers(&mut self, integers: impl ExactSizeIterator<Item = i64> + Clone) {
        let first = integers.clone().next().unwrap_or(0);
        let widen = |(least, most, bits): (i64, i64, i64), n: i64| (least.min(n), most.max(n), bits | (n ^ first));
        let (base, most, differing_bits) = integers.clone().fold((first, first, 0), widen);
        let shift = differing_bits.trailing_zeros() % 64;
        let offsets = integers.map(|n| n.wrapping_sub(base).cast_unsigned() >> shift);
        self.long(base);
        self.byte(shift as u8);
        match most.abs_diff(base) >> shift {
            ..0x100 => self.offsets::<1>(offsets),
            0x100..0x1_0000 => self.offsets::<2>(offsets),
            0x1_0000..0x1_0000_0000 => self.offsets::<4>(offsets),
            _ => self.offsets::<8>(offsets),
        }
    }

    fn offsets<const WIDTH: usize>(&mut self, offsets: impl ExactSizeIterator<Item = u64>) {
        self.byte(WIDTH as u8);
        self.words::<WIDTH>(offsets);
    }

    #[inline]
    fn words<const WIDTH: usize>(&mut self, words: impl ExactSizeIterator<Item = u64>) {
        let start = self.body.len();
        self.body.resize(start + WIDTH * words.len(), 0);
        for (bytes, word) in self.body[start..].as_chunks_mut::<WIDTH>().0.iter_mut().zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes()[..WIDTH]);
        }
    }

    /// Their times, and then their steps.
    pub fn stamps(&mut self, stamps: impl ExactSizeIterator<Item = Stamp> + Clone) {
        let step = |stamp: Stamp| match stamp.event_number() {
            Some(number) => number,
            None if stamp.is_deadline() => DEADLINE,
            None if stamp == Stamp::end_of_instant(stamp.time) => END_OF_INSTANT,
            None => ENDING,
        };
        self.integers(stamps.clone().map(|stamp| stamp.time));
        self.integers(stamps.map(|stamp| step(stamp).cast_signed()));
    }

    /// The listed rows of a column.
    pub fn column(&mut self, cells: Cells<'_>, rows: impl ExactSizeIterator<Item = usize>) {
        match cells {
            Cells::Float(floats) => {
                self.byte(FLOATS);
                self.words::<8>(rows.map(|row| floats[row].to_bits()));
            }
            Cells::Text(texts) => {
                let mut positions = mem::take(&mut self.positions);
                positions.clear();
                positions.extend(rows.map(|row| i64::from(self.texts.position(&texts[row]))));
                self.byte(TEXTS);
                self.integers(positions.iter().copied());
                self.positions = positions;
            }
            _ => {
                self.byte(VALUES);
                rows.for_each(|row| self.value(&cells.get(row)));
            }
        }
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.byte(NULL),
            Value::Bool(truth) => self.byte(if *truth { TRUE } else { FALSE }),
            Value::Int(n) => self.tagged(INT, *n),
            Value::Float(x) => self.tagged(FLOAT, x.to_bits().cast_signed()),
            Value::Time(us) => self.tagged(TIME, *us),
            Value::Interval(us) => self.tagged(INTERVAL, *us),
            Value::Text(text) => {
                self.byte(TEXT);
                self.text(text);
            }
            Value::List(items) => {
                self.byte(LIST);
                self.count(items.len());
                items.iter().for_each(|item| self.value(item));
            }
            Value::Record(fields) => {
                self.byte(RECORD);
                self.count(fields.len());
                for (name, value) in fields.iter() {
                    self.text(name);
                    self.value(value);
                }
            }
            // `Value` is non-exhaustive, so the compiler cannot report a variant that is missing here.
            other => unreachable!("there is no tag for {other:?}"),
        }
    }

    #[inline]
    fn tagged(&mut self, tag: u8, n: i64) {
        let mut bytes = [tag; 9];
        bytes[1..].copy_from_slice(&n.to_le_bytes());
        self.body.extend_from_slice(&bytes);
    }

    /// Gives the message, and starts another.
    pub fn finish(&mut self) -> Vec<u8> {
        let texts = self.texts.take();
        let length = 4 + texts.iter().map(|text| 4 + text.len()).sum::<usize>() + self.body.len();
        let mut message = Vec::with_capacity(length);
        message.extend((texts.len() as u32).to_le_bytes());
        for text in texts {
            message.extend((text.len() as u32).to_le_bytes());
            message.extend_from_slice(text.as_bytes());
        }
        message.append(&mut self.body);
        message
    }
}
