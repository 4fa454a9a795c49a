//! The same work through the libraries' cheapest interfaces: no row is allocated, and no number is parsed.

use std::borrow::Cow;
use std::fmt;

use csv_core::ReadRecordResult;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::cells::{Keys, checksum};

/// The cells stay bytes. The reader would also have to check that each row is UTF-8.
pub fn csv(text: &str) -> u64 {
    let (mut reader, mut rest, mut sum) = (csv_core::Reader::new(), text.as_bytes(), 0);
    let (mut row, mut ends) = (vec![0; 1 << 16], vec![0; 1 << 10]);
    while let (ReadRecordResult::Record, taken, _, count) = reader.read_record(rest, &mut row, &mut ends) {
        let mut start = 0;
        for (column, &end) in (0..).zip(&ends[..count]) {
            (sum, start) = (checksum(sum, column, &row[start..end]), end);
        }
        rest = &rest[taken..];
    }
    sum
}

pub fn json(text: &str) -> u64 {
    let (mut rows, mut visitor) = (serde_json::Deserializer::from_str(text), RowVisitor::default());
    while rows.deserialize_map(&mut visitor).is_ok() {}
    visitor.sum
}

#[derive(Default)]
struct RowVisitor {
    keys: Keys,
    sum: u64,
}

impl<'de> Visitor<'de> for &mut RowVisitor {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut fields: M) -> Result<(), M::Error> {
        let mut place = 0;
        while let Some((key, value)) = fields.next_entry::<&str, &RawValue>()? {
            let text: Cow<'_, str> = match value.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(string) if string.contains('\\') => serde_json::from_str::<String>(value.get()).unwrap().into(),
                Some(string) => string.into(),
                None => value.get().into(),
            };
            self.sum = checksum(self.sum, self.keys.column(place, key), text.as_bytes());
            place += 1;
        }
        Ok(())
    }
}
