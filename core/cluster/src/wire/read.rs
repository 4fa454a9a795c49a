//! Reads messages.

use std::mem;

use eddyline_engine::Error;
use eddyline_types::data::{Column, Stamp};
use eddyline_types::value::{Text, Value};

use super::{DEADLINE, END_OF_INSTANT, ENDING, FALSE, FLOAT, FLOATS, INT, INTERVAL, LIST, NULL, RECORD, TEXT, TEXTS};
use super::{TIME, TRUE, VALUES};

/// Reading a value recurses, on a thread whose stack is not ours to size.
const DEEPEST: usize = 256;

/// Each method gives `None` if the message is damaged.
pub struct Reader<'a> {
    texts: Vec<Text>,
    rest: &'a [u8],
    /// A buffer for integers that stand for something else.
    integers: Vec<i64>,
}

/// Reads a whole message.
pub fn read<'a, T>(message: &'a [u8], body: impl FnOnce(&mut Reader<'a>) -> Option<T>) -> Result<T, Error> {
    let mut reader = Reader { texts: Vec::new(), rest: message, integers: Vec::new() };
    let read = || {
        for _ in 0..reader.count()? {
            let text = std::str::from_utf8(reader.bytes()?).ok()?;
            reader.texts.push(text.into());
        }
        body(&mut reader).filter(|_| reader.is_at_end())
    };
    read().ok_or_else(|| Error::Input(format!("a message is damaged, or has a value nested over {DEEPEST} deep")))
}

impl<'a> Reader<'a> {
    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (taken, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*taken)
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.take().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        self.take().map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    /// The number of some things that follow, each of which takes at least a byte.
    pub fn length(&mut self) -> Option<usize> {
        self.count().filter(|&length| length <= self.rest.len())
    }

    #[inline]
    pub fn long(&mut self) -> Option<i64> {
        self.take().map(i64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.rest.split_off(..length)
    }

    #[inline]
    pub fn text(&mut self) -> Option<&Text> {
        self.count().and_then(|position| self.texts.get(position))
    }

    /// Puts so many integers in the place of those in `to`.
    pub fn integers(&mut self, count: usize, to: &mut Vec<i64>) -> Option<()> {
        let (base, shift) = (self.long()?, self.byte().filter(|&shift| shift < 64)?);
        let integer = |offset: u64| base.wrapping_add((offset << shift).cast_signed());
        to.clear();
        match self.byte()? {
            1 => to.extend(self.words::<1>(count)?.map(integer)),
            2 => to.extend(self.words::<2>(count)?.map(integer)),
            4 => to.extend(self.words::<4>(count)?.map(integer)),
            8 => to.extend(self.words::<8>(count)?.map(integer)),
            _ => return None,
        }
        Some(())
    }

    #[inline]
    fn words<const WIDTH: usize>(&mut self, count: usize) -> Option<impl Iterator<Item = u64> + use<'a, WIDTH>> {
        let word = |bytes: &[u8; WIDTH]| {
            let mut all = [0; 8];
            all[..WIDTH].copy_from_slice(bytes);
            u64::from_le_bytes(all)
        };
        Some(self.rest.split_off(..count.checked_mul(WIDTH)?)?.as_chunks().0.iter().map(word))
    }

    /// Appends so many stamps.
    pub fn stamps(&mut self, count: usize, to: &mut Vec<Stamp>) -> Option<()> {
        let (mut times, mut steps) = (mem::take(&mut self.integers), Vec::new());
        self.integers(count, &mut times)?;
        self.integers(count, &mut steps)?;
        to.extend(times.iter().zip(steps).map(|(&time, step)| match step.cast_unsigned() {
            DEADLINE => Stamp::deadline(time),
            END_OF_INSTANT => Stamp::end_of_instant(time),
            ENDING => Stamp::ending(time),
            number => Stamp::event(time, number),
        }));
        self.integers = times;
        Some(())
    }

    /// Puts so many rows in the place of those in a column.
    pub fn column(&mut self, count: usize, column: &mut Column) -> Option<()> {
        column.clear();
        match self.byte()? {
            FLOATS => {
                // As `Value::float` does, this makes -0 into 0, and what is not finite into null.
                let float = |bits| Some(f64::from_bits(bits) + 0.0).filter(|x| x.is_finite()).unwrap_or(f64::NAN);
                column.reset_floats().extend(self.words::<8>(count)?.map(float));
            }
            TEXTS => {
                let mut positions = mem::take(&mut self.integers);
                self.integers(count, &mut positions)?;
                let most = positions.iter().map(|position| position.cast_unsigned()).max();
                most.is_none_or(|most| most < self.texts.len() as u64).then_some(())?;
                let mut texts = if let Column::Text(empty) = column { mem::take(empty) } else { Vec::new() };
                texts.extend(positions.iter().map(|&position| self.texts[position as usize].clone()));
                (*column, self.integers) = (Column::Text(texts), positions);
            }
            VALUES => (0..count).try_for_each(|_| self.value().map(|value| column.push(value)))?,
            _ => return None,
        }
        Some(())
    }

    pub fn value(&mut self) -> Option<Value> {
        self.nested(0)
    }

    fn nested(&mut self, depth: usize) -> Option<Value> {
        self.byte().filter(|_| depth <= DEEPEST).and_then(|tag| self.data(tag, depth))
    }

    fn data(&mut self, tag: u8, depth: usize) -> Option<Value> {
        Some(match tag {
            NULL => Value::Null,
            FALSE | TRUE => Value::Bool(tag == TRUE),
            INT => Value::Int(self.long()?),
            FLOAT => Value::float(f64::from_le_bytes(self.take()?)),
            TEXT => Value::Text(self.text()?.clone()),
            TIME => Value::Time(self.long()?).normalised(),
            INTERVAL => Value::Interval(self.long()?),
            LIST => Value::List((0..self.length()?).map(|_| self.nested(depth + 1)).collect::<Option<_>>()?),
            RECORD => {
                let fields = (0..self.length()?).map(|_| Some((self.text()?.clone(), self.nested(depth + 1)?)));
                Value::Record(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}
