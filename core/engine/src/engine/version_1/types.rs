//! Frozen copies of the types that version 1 stored. Postcard names nothing, so a tuple stands for a struct, and a list
//! for a queue, a map or a set. Never edit these to follow a working type.

use eddyline_types::value::{self, Text};
use serde::Deserialize;

use crate::snapshot::{self, Values};

#[derive(Deserialize)]
pub(super) struct Checkpoint {
    pub text: String,
    pub options: Options,
    pub strategy: Strategy,
    /// Of each query, and then of each named window.
    pub layout_hashes: Vec<u64>,
    pub progress: Progress,
    pub failure: Option<Failure>,
    pub overflows: u64,
    pub tables: Vec<Table>,
    /// By query.
    pub slots: Vec<Option<SharedWindowSlot>>,
    pub shared_windows: Vec<Vec<u8>>,
    /// Rows in, rows out, rows touched and overflows. Then the state of each subquery, and of each stage after a
    /// shared window.
    pub queries: Vec<([u64; 4], Vec<Vec<u8>>)>,
    pub named_windows: Vec<Vec<u8>>,
}

#[derive(Deserialize)]
pub(super) struct Options {
    pub parameters: Vec<(String, Value)>,
    pub zone: Option<String>,
    pub members: bool,
    pub headers: Vec<Header>,
    pub limits: [u64; 5],
}

/// The stream, its fields, whether those are all, and the time field.
type Header = (Option<String>, Vec<String>, bool, Option<String>);

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum Strategy {
    Reactive,
    Iterative,
}

#[derive(Deserialize)]
pub(super) struct Progress {
    pub position: Option<Stamp>,
    pub events: u64,
    pub unrouted: u64,
    pub finished: bool,
}

#[derive(Deserialize)]
pub(super) enum Failure {
    Limit { query: String, limit: String, value: u64, advice: String },
    Other(String),
}

#[derive(Deserialize)]
pub(super) struct Table {
    pub name: String,
    pub times: Vec<i64>,
    _runs: Vec<(u32, u32)>,
    _streams: Vec<Text>,
    pub names: Vec<Text>,
    pub columns: Vec<Column>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct SharedWindowSlot {
    pub window: u32,
    /// The place of the equality among the query's conditions, and the tag of its literal.
    pub tag: Option<(u16, u16)>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Stamp {
    pub time: i64,
    /// 0 for the deadlines, an event's number, or nearly `u64::MAX` for the end of the instant.
    pub step: u64,
}

#[derive(Deserialize)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    Time(i64),
    Interval(i64),
    List(Vec<Value>),
    Record(Vec<(Text, Value)>),
}

impl Value {
    pub fn current(&self) -> value::Value {
        match self {
            Value::Null => value::Value::Null,
            Value::Bool(truth) => value::Value::Bool(*truth),
            Value::Int(n) => value::Value::Int(*n),
            Value::Float(x) => value::Value::float(*x),
            Value::Text(text) => value::Value::Text(text.clone()),
            Value::Time(us) => value::Value::Time(*us),
            Value::Interval(us) => value::Value::Interval(*us),
            Value::List(items) => value::Value::List(items.iter().map(Value::current).collect()),
            Value::Record(fields) => {
                value::Value::Record(fields.iter().map(|(name, value)| (name.clone(), value.current())).collect())
            }
        }
    }
}

pub(super) fn values(old: &[Value]) -> Values {
    old.iter().map(Value::current).collect()
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    pub fn current(self) -> value::Value {
        match self {
            Number::Int(n) => value::Value::Int(n),
            Number::Float(x) => value::Value::float(x),
        }
    }
}

#[derive(Deserialize)]
pub(super) enum Column {
    Float(Vec<f64>),
    Bool(Vec<Option<bool>>),
    Text(Vec<Text>),
    Any(Vec<Value>),
}

impl Column {
    /// The rows from `start` on.
    pub fn current(&self, start: usize) -> snapshot::Column {
        match self {
            Column::Float(cells) => cells.iter().skip(start).map(|&x| value::Value::float(x)).collect(),
            Column::Bool(cells) => cells.iter().skip(start).map(|&truth| truth.into()).collect(),
            Column::Text(cells) => cells.iter().skip(start).cloned().map(value::Value::Text).collect(),
            Column::Any(cells) => cells.iter().skip(start).map(Value::current).collect(),
        }
    }
}

#[derive(Deserialize)]
pub(super) enum Key {
    One(Value),
    Other(Vec<Value>),
}

impl Key {
    pub fn current(&self) -> Values {
        match self {
            Key::One(only) => values(std::slice::from_ref(only)),
            Key::Other(parts) => values(parts),
        }
    }
}

/// An optional key and state for each id.
#[derive(Deserialize)]
pub(super) struct Keyed<T>(pub Vec<Option<(Key, T)>>);

impl<T> Keyed<T> {
    pub fn get(&self, id: u32) -> Option<&(Key, T)> {
        self.0.get(id as usize)?.as_ref()
    }

    /// Each key with what `convert` makes of its id and its state.
    pub fn convert<S>(&self, mut convert: impl FnMut(usize, &T) -> Option<S>) -> Option<snapshot::ByKey<S>> {
        let entries = self.0.iter().enumerate().filter_map(|(id, entry)| Some((id, entry.as_ref()?)));
        entries.map(|(id, (key, state))| Some((key.current(), convert(id, state)?))).collect()
    }
}

/// Each deadline with its key and id.
pub(super) type Timers = Vec<(Stamp, Key, u32)>;

/// Slots in one linked list for each key.
#[derive(Deserialize)]
pub(super) struct Lists {
    /// The first slot, the last, and how many have been pushed.
    lists: Keyed<(Option<u32>, Option<u32>, u64)>,
    /// By slot: its list, its two neighbours, and its ordinal.
    links: Vec<(u32, Option<u32>, Option<u32>, u64)>,
}

impl Lists {
    /// A slot's key, and how many slots have been pushed to its list since.
    pub fn place(&self, slot: usize) -> Option<(Values, u64)> {
        let &(list, _, _, ordinal) = self.links.get(slot)?;
        let (key, (_, _, pushed)) = self.lists.get(list)?;
        Some((key.current(), pushed.checked_sub(ordinal)?))
    }
}

#[derive(Deserialize)]
pub(super) struct Retainer {
    _by_age: Lists,
    /// By slot.
    pub expiries: Vec<i64>,
    pub caps: Vec<Lists>,
}

/// The slots below `len` that are not free.
pub(super) fn used_slots(len: usize, free: &[u32]) -> Vec<usize> {
    let free: std::collections::BTreeSet<usize> = free.iter().map(|&slot| slot as usize).collect();
    (0..len).filter(|slot| !free.contains(slot)).collect()
}

/// The rows of an iterative window, join or subquery.
#[derive(Deserialize)]
pub(super) struct HeldRows {
    /// Rows before this one have left.
    start: usize,
    times: Vec<i64>,
    /// One for each input column, and empty unless it is kept.
    columns: Vec<Column>,
    /// By cap and then by row. A cap that has counted nothing may be missing.
    newer: Vec<Vec<u64>>,
}

impl HeldRows {
    pub fn times(&self) -> Vec<i64> {
        self.times.iter().skip(self.start).copied().collect()
    }

    pub fn columns<C: FromIterator<snapshot::Column>>(&self, columns: &[usize]) -> C {
        columns.iter().map(|&at| self.columns.get(at).map(|it| it.current(self.start)).unwrap_or_default()).collect()
    }

    pub fn newer(&self, cap: usize) -> Vec<u64> {
        let newer = |row: usize| self.newer.get(cap).and_then(|newer| newer.get(row)).copied().unwrap_or(0);
        (self.start..self.times.len()).map(newer).collect()
    }
}
