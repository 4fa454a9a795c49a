//! The form in which a [`Batch`] is serialised. A state's journal holds it, so it is a stored format, and the working
//! types can change without it. Postcard's encoding names nothing: a variant may be added only at the end.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::batch::Batch;
use super::column::Column;
use super::nullable::Nullable;
use crate::value::{Text, Value};

#[derive(Serialize, Deserialize)]
struct StoredBatch<'a> {
    times: Cow<'a, [i64]>,
    /// The first row of each run of events for one stream, and that stream's position in `streams`.
    runs: Cow<'a, [(u32, u32)]>,
    streams: Cow<'a, [Text]>,
    names: Cow<'a, [Text]>,
    /// One for each name. A column that is shorter than `times` is null from there on.
    columns: Vec<StoredColumn<'a>>,
}

/// Values, and either nothing or a flag for each that says whether it is null.
type Masked<'a, T> = (Cow<'a, [T]>, Cow<'a, [bool]>);

#[derive(Serialize, Deserialize)]
enum StoredColumn<'a> {
    /// NaN is null.
    Float(Cow<'a, [f64]>),
    Bool(Cow<'a, [Option<bool>]>),
    Text(Cow<'a, [Text]>),
    Any(Cow<'a, [Value]>),
    Int(Masked<'a, i64>),
    Time(Masked<'a, i64>),
    Interval(Masked<'a, i64>),
    NullableText(Masked<'a, Text>),
}

impl<'a> StoredColumn<'a> {
    fn of(column: &'a Column) -> StoredColumn<'a> {
        fn masked<T: Clone + Default>(cells: &Nullable<T>) -> Masked<'_, T> {
            (cells.as_slice().values.into(), cells.as_slice().nulls.into())
        }
        match column {
            Column::Float(cells) => StoredColumn::Float(cells.into()),
            Column::Bool(cells) => StoredColumn::Bool(cells.into()),
            Column::Text(cells) => StoredColumn::Text(cells.into()),
            Column::Any(cells) => StoredColumn::Any(cells.into()),
            Column::Int(cells) => StoredColumn::Int(masked(cells)),
            Column::Time(cells) => StoredColumn::Time(masked(cells)),
            Column::Interval(cells) => StoredColumn::Interval(masked(cells)),
            Column::NullableText(cells) => StoredColumn::NullableText(masked(cells)),
        }
    }

    fn into_column(self) -> Option<Column> {
        fn nullable<T: Clone + Default>((values, nulls): Masked<'_, T>) -> Option<Nullable<T>> {
            Nullable::with_mask(values.into_owned(), nulls.into_owned())
        }
        Some(match self {
            StoredColumn::Float(cells) => Column::Float(cells.into_owned()),
            StoredColumn::Bool(cells) => Column::Bool(cells.into_owned()),
            StoredColumn::Text(cells) => Column::Text(cells.into_owned()),
            StoredColumn::Any(cells) => Column::Any(cells.into_owned()),
            StoredColumn::Int(cells) => Column::Int(nullable(cells)?),
            StoredColumn::Time(cells) => Column::Time(nullable(cells)?),
            StoredColumn::Interval(cells) => Column::Interval(nullable(cells)?),
            StoredColumn::NullableText(cells) => Column::NullableText(nullable(cells)?),
        })
    }
}

impl StoredBatch<'_> {
    /// `None` if its parts do not fit together.
    fn into_batch(self) -> Option<Batch> {
        let StoredBatch { times, runs, streams, names, columns } = self;
        let columns: Vec<Column> = columns.into_iter().map(StoredColumn::into_column).collect::<Option<_>>()?;
        let covers_rows = runs.first().map_or(times.is_empty(), |&(first, _)| first == 0)
            && runs.is_sorted_by(|earlier, later| earlier.0 < later.0)
            && runs.iter().all(|&(first, stream)| (first as usize) < times.len() && (stream as usize) < streams.len());
        let columns_fit = columns.len() == names.len() && columns.iter().all(|column| column.len() <= times.len());
        (covers_rows && columns_fit).then(|| Batch {
            times: times.into_owned(),
            runs: runs.into_owned(),
            streams: streams.into_owned(),
            names: names.into_owned(),
            columns,
        })
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Batch { times, runs, streams, names, columns } = self;
        let columns = columns.iter().map(StoredColumn::of).collect();
        StoredBatch { times: times.into(), runs: runs.into(), streams: streams.into(), names: names.into(), columns }
            .serialize(to)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Batch, D::Error> {
        StoredBatch::deserialize(from)?.into_batch().ok_or_else(|| D::Error::custom("the batch is damaged"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(batch: &Batch) -> Vec<String> {
        let row = |row| format!("{} {:?}", batch.stream(row), batch.fields(row).collect::<Vec<_>>());
        (0..batch.len()).map(row).collect()
    }

    #[test]
    fn the_bytes_are_pinned_and_damage_is_an_error() {
        let mut batch = Batch::new();
        batch.event(1).set("f", 0.5).set("b", true).set("s", "a").set("a", 1_i64);
        batch.event_in("d", 2).set("s", "b").set("a", "x").set("i", 3_i64).set("t", Value::Time(4));
        batch.set("v", Value::Interval(5)).set("n", "c");
        let bytes = postcard::to_stdvec(&batch).unwrap();
        #[rustfmt::skip]
        let pinned: &[&[u8]] = &[
            &[2, 2, 4], &[2, 0, 0, 1, 1], &[2, 0, 1, b'd'], b"\x08\x01f\x01b\x01s\x01a\x01i\x01t\x01v\x01n", &[8],
            &[0, 1, 0, 0, 0, 0, 0, 0, 0xe0, 0x3f],
            &[1, 1, 1, 1],
            &[2, 2, 1, b'a', 1, b'b'],
            &[3, 2, 2, 2, 4, 1, b'x'],
            &[4, 2, 0, 6, 2, 1, 0],
            &[5, 2, 0, 8, 2, 1, 0],
            &[6, 2, 0, 10, 2, 1, 0],
            &[7, 2, 0, 1, b'c', 2, 1, 0],
        ];
        assert_eq!(bytes, pinned.concat());
        assert_eq!(cells(&postcard::from_bytes(&bytes).unwrap()), cells(&batch));

        let mut refused = 0;
        for (place, byte) in (0..bytes.len()).flat_map(|place| (0..9).map(move |byte| (place, byte))) {
            let mut damaged = bytes.clone();
            damaged[place] = byte;
            match postcard::from_bytes::<Batch>(&damaged) {
                Ok(read) => assert_eq!(cells(&read).len(), read.len()),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > bytes.len());
    }
}
