//! Values as a snapshot stores them.

use std::ops::{Deref, DerefMut};

use eddyline_types::data::Cells;
use eddyline_types::value::{Text, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// A key, a row or a column. In memory it holds the engine's values, and in bytes each is a [`Stored`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values(pub SmallVec<[Value; 2]>);

#[derive(Serialize, Deserialize)]
enum Stored {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    Time(i64),
    Interval(i64),
    List(Vec<Stored>),
    Record(Vec<(Text, Stored)>),
}

impl Stored {
    #[inline]
    fn of(value: &Value) -> Stored {
        match value {
            Value::Null => Stored::Null,
            Value::Bool(truth) => Stored::Bool(*truth),
            Value::Int(n) => Stored::Int(*n),
            Value::Float(x) => Stored::Float(*x),
            Value::Text(text) => Stored::Text(text.clone()),
            Value::Time(us) => Stored::Time(*us),
            Value::Interval(us) => Stored::Interval(*us),
            Value::List(items) => Stored::List(items.iter().map(Stored::of).collect()),
            Value::Record(fields) => {
                Stored::Record(fields.iter().map(|(name, value)| (name.clone(), Stored::of(value))).collect())
            }
            // `Value` is non-exhaustive, so the compiler cannot report a variant that is missing here.
            other => unreachable!("the snapshot schema has no variant for {other:?}"),
        }
    }

    fn value(self) -> Value {
        match self {
            Stored::Null => Value::Null,
            Stored::Bool(truth) => Value::Bool(truth),
            Stored::Int(n) => Value::Int(n),
            Stored::Float(x) => Value::float(x),
            Stored::Text(text) => Value::Text(text),
            Stored::Time(us) => Value::Time(us),
            Stored::Interval(us) => Value::Interval(us),
            Stored::List(items) => Value::List(items.into_iter().map(Stored::value).collect()),
            Stored::Record(fields) => Value::Record(fields.into_iter().map(|(name, it)| (name, it.value())).collect()),
        }
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Stored::of))
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Values, D::Error> {
        Ok(Vec::<Stored>::deserialize(deserializer)?.into_iter().map(Stored::value).collect())
    }
}

impl Deref for Values {
    type Target = SmallVec<[Value; 2]>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Values {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl From<&[Value]> for Values {
    fn from(values: &[Value]) -> Values {
        values.iter().cloned().collect()
    }
}

impl FromIterator<Value> for Values {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Values {
        Values(values.into_iter().collect())
    }
}

/// One value for each of some rows. Most of a large state is floats, so those have a compact form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Column {
    /// Finite floats, with NaN for null.
    Floats(Vec<f64>),
    Values(Values),
}

impl Default for Column {
    fn default() -> Column {
        Column::Floats(Vec::new())
    }
}

impl Column {
    pub fn len(&self) -> usize {
        self.cells().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn cells(&self) -> Cells<'_> {
        match self {
            Column::Floats(floats) => Cells::Float(floats),
            Column::Values(values) => Cells::Any(values),
        }
    }

    #[inline]
    pub fn push(&mut self, value: Value) {
        match (&mut *self, value) {
            (Column::Floats(floats), Value::Float(x)) => floats.push(x),
            (Column::Floats(floats), Value::Null) => floats.push(f64::NAN),
            (Column::Floats(floats), value) => {
                *self = Column::Values(floats.iter().map(|&x| Value::float(x)).chain([value]).collect());
            }
            (Column::Values(values), value) => values.push(value),
        }
    }
}

impl From<Cells<'_>> for Column {
    fn from(cells: Cells<'_>) -> Column {
        match cells {
            Cells::Float(floats) => Column::Floats(floats.to_vec()),
            other => (0..other.len()).map(|row| other.get(row)).collect(),
        }
    }
}

impl FromIterator<Value> for Column {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Column {
        let mut column = Column::default();
        values.into_iter().for_each(|value| column.push(value));
        column
    }
}
