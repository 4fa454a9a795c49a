//! One engine's share of the keys, when several run the same rules.

use eddyline_lang::Rules;
use eddyline_lang::plan::split::Splitting;
use eddyline_types::Batch;
use eddyline_types::data::{Cells, Rows};
use eddyline_types::names;
use eddyline_types::value::{Text, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::binding::Entered;

pub(super) struct Part {
    /// It is the `index`th of `count` engines, which share out the values of `field`.
    pub index: u32,
    pub count: u32,
    pub field: Option<Text>,
    /// By stream, the field's position.
    positions: Vec<Option<usize>>,
    hashes: Vec<u64>,
    picked: Vec<u32>,
    spare: Rows,
}

/// Equal values have equal hashes. A saved part relies on it to be the same on every runtime and in every release, which
/// the hash of a table of keys is not.
fn stable_hash(value: &Value) -> u64 {
    let word = |word: u64| xxh3_64(&word.to_le_bytes());
    let both = |before: u64, value: &Value| word(before ^ stable_hash(value));
    match value {
        Value::Text(text) => xxh3_64(text.as_bytes()),
        // An integer that equals a float converts to it exactly.
        Value::Int(n) => word((*n as f64).to_bits()),
        Value::Float(x) => word((x + 0.0).to_bits()),
        Value::Time(us) | Value::Interval(us) => word(us.cast_unsigned()),
        Value::Bool(truth) => word(u64::from(*truth)),
        Value::List(items) => items.iter().fold(0, both),
        Value::Record(fields) => fields.iter().map(|(_, value)| value).fold(0, both),
        _ => 0,
    }
}

#[inline]
pub(super) fn owner_of_hash(hash: u64, count: u32) -> u32 {
    (((hash >> 32) * u64::from(count)) >> 32) as u32
}

/// Which of `count` engines has this value of the field.
pub(super) fn owner(value: &Value, count: u32) -> u32 {
    owner_of_hash(stable_hash(value), count)
}

impl Part {
    pub fn new(splitting: &Splitting, index: u32, count: u32) -> Part {
        let (field, positions) = (splitting.name.as_ref().map(|name| name.text.clone()), splitting.fields.clone());
        Part { index, count, field, positions, hashes: Vec::new(), picked: Vec::new(), spare: Rows::default() }
    }

    /// The part of an engine whose state was shared out by `field`, if it can go on under these rules. It can if they
    /// split by that field, or if there was no state or will be none.
    pub fn under(rules: &Rules, field: Option<&str>, index: u32, count: u32) -> Option<Part> {
        let part = Part::new(&rules.plan().splitting()?, index, count);
        let fits = field.zip(part.field.as_deref()).is_none_or(|(before, after)| names::same(before, after));
        (fits && index < count).then_some(part)
    }

    /// Drops the rows that belong to other engines.
    pub fn keep_own_rows(&mut self, stream: usize, entered: &mut Entered, batch: &Batch) {
        let Part { index, count, positions, hashes, picked, spare, .. } = self;
        let stamps = &entered.rows.stamps;
        hashes.clear();
        match positions[stream].map(|field| entered.cells(field, &batch.columns)) {
            Some(Cells::Text(texts)) => hashes.extend(texts.iter().map(|text| xxh3_64(text.as_bytes()))),
            Some(cells) => hashes.extend((0..stamps.len()).map(|row| stable_hash(&cells.get(row)))),
            // Events that touch no state are spread evenly by their numbers.
            None => {
                let numbers = stamps.iter().map(|stamp| stamp.event_number().unwrap_or(0));
                hashes.extend(numbers.map(|number| number.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
            }
        }
        eddyline_lang::expr::select(hashes, |hash| owner_of_hash(hash, *count) == *index, picked);
        entered.retain(picked, &batch.columns, spare);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A part that one release has saved must be given the same keys by the next.
    #[test]
    fn owners_never_change() {
        let list = Value::List([1.into(), "a".into()].into());
        let values = ["cellar".into(), 7.into(), 7.0.into(), true.into(), Value::Time(1), Value::Null, list];
        assert_eq!(values.map(|value| owner(&value, 1000)), [380, 669, 669, 186, 186, 0, 577]);
    }
}
