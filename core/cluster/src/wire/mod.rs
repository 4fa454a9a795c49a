//! The encoding of values between tasks, and between a task and the language that it is called from.
//!
//! A message is a list of texts and then a body, in which each text is its position in that list. So a key that recurs
//! in a batch is checked, and made into a string, only once. Numbers are little-endian.
//!
//! - A *value* is a tag and its data.
//! - *Integers* are a base, a shift and a width, and then each one's shifted offset from that base in so many bytes.
//! - A *column* is its kind, and then floats with NaN for null, the positions of texts as integers, or values.
//!
//! Saved state holds such messages, and `Wire.java` is the other end of them. Add a tag or a kind only at the end.

mod read;
mod texts;
mod write;

pub use read::{Reader, read};
pub use write::Writer;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const TEXT: u8 = 5;
const TIME: u8 = 6;
const INTERVAL: u8 = 7;
const LIST: u8 = 8;
const RECORD: u8 = 9;

const FLOATS: u8 = 0;
const TEXTS: u8 = 1;
const VALUES: u8 = 2;

/// The numbers of the steps that are no event.
const DEADLINE: u64 = 0;
const END_OF_INSTANT: u64 = u64::MAX - 1;
const ENDING: u64 = u64::MAX;

#[cfg(test)]
mod tests {
    use eddyline_types::Value;
    use eddyline_types::data::{Column, Stamp};

    use super::*;

    #[test]
    fn the_bytes_are_pinned_and_damage_is_an_error() {
        let scalars = [Value::Null, true.into(), Value::Int(2), 0.5.into(), Value::Time(3), Value::Interval(4)];
        let value = Value::Record([("a".into(), Value::List(scalars.into())), ("b".into(), "a".into())].into());
        let mut writer = Writer::default();
        writer.value(&value);
        let bytes = writer.finish();
        #[rustfmt::skip]
        let pinned: &[&[u8]] = &[
            &[2, 0, 0, 0], b"\x01\0\0\0a", b"\x01\0\0\0b",
            &[RECORD, 2, 0, 0, 0], &[0, 0, 0, 0], &[8, 6, 0, 0, 0], &[0], &[2], &[3, 2, 0, 0, 0, 0, 0, 0, 0],
            &[4, 0, 0, 0, 0, 0, 0, 0xe0, 0x3f], &[6, 3, 0, 0, 0, 0, 0, 0, 0], &[7, 4, 0, 0, 0, 0, 0, 0, 0],
            &[1, 0, 0, 0], &[5, 0, 0, 0, 0],
        ];
        assert_eq!(bytes, pinned.concat());
        assert_eq!(read(&bytes, Reader::value), Ok(value));
        assert!((0..bytes.len()).all(|length| read(&bytes[..length], Reader::value).is_err()));

        let endless = [&[0; 4][..], &[LIST, 1, 0, 0, 0].repeat(100_000)].concat();
        assert!(read(&endless, Reader::value).is_err());
    }

    #[test]
    fn integers_take_the_fewest_bytes_that_hold_their_offsets() {
        let lists: [(&[i64], usize); 5] =
            [(&[7], 1), (&[-1024, 0, 1024], 1), (&[1, 300], 2), (&[1, 1 << 20], 4), (&[i64::MAX, 0, i64::MIN], 8)];
        for (integers, width) in lists {
            let mut writer = Writer::default();
            writer.integers(integers.iter().copied());
            let (bytes, mut back) = (writer.finish(), Vec::new());
            read(&bytes, |reader| reader.integers(integers.len(), &mut back)).unwrap();
            assert_eq!((&back[..], bytes.len()), (integers, 14 + width * integers.len()));
        }
    }

    #[test]
    fn columns_and_stamps_come_back() {
        // Texts of every short length, and pairs of them that differ in one byte.
        let texts = (0..20).flat_map(|length| (0..=length).map(move |at| (length, at)));
        let texts = texts.map(|(length, at)| String::from_iter((0..length).map(|it| if it == at { 'b' } else { 'a' })));
        let texts: Vec<Value> = texts.map(Value::from).collect();
        for values in [[&texts[..], &texts].concat(), vec![0.5.into(), Value::Null], vec!["a".into(), Value::Int(1)]] {
            let (mut column, mut writer, mut back) = (Column::default(), Writer::default(), Column::default());
            values.iter().for_each(|value| column.push(value.clone()));
            writer.column(column.cells(), 0..values.len());
            read(&writer.finish(), |reader| reader.column(values.len(), &mut back)).unwrap();
            assert_eq!(Vec::from_iter((0..back.len()).map(|row| back.get(row))), values);
        }
        let stamps = [Stamp::deadline(-1), Stamp::event(0, 1 << 62), Stamp::end_of_instant(5), Stamp::ending(5)];
        let (mut writer, mut back) = (Writer::default(), Vec::new());
        writer.stamps(stamps.into_iter());
        read(&writer.finish(), |reader| reader.stamps(4, &mut back)).unwrap();
        assert_eq!(back, stamps);
    }
}
