//! What is remembered of each row, so that a replay can tell what has changed: hashes, its key and its number.

use std::collections::VecDeque;
use std::sync::Arc;

use eddyline_engine::Strategy;
use eddyline_engine::section::{Section, SectionOutput, Timers};
use eddyline_types::data::{Layout, Stamp};
use eddyline_types::typed_key::key_parts;
use eddyline_types::value::{EXACT_INTEGERS, Value};
use eddyline_types::{Alert, Text};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::alert_list::AlertName;
use super::engines::Computed;

/// What a row counts towards the size of the history.
pub const ENTRY_BYTES: u64 = 112;

/// One group of one query: the place of the query's output in its section, and [`Entry::group`].
pub type GroupId = (u32, u64);

/// The printed values that name a row's group.
pub type Identity = SmallVec<[Value; 1]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// It waits for its key's clock.
    Held,
    /// It is in the outbox, and has no number yet.
    Posted,
    Sent(u64),
    /// It holds, but receivers have not had it and are not owed it.
    Muted,
    /// Its key has moved to a lane of its own, and taken the entry along.
    Moved,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub output: u32,
    pub stamp: Stamp,
    /// A hash of its stream and its group, which stays the same under other rules.
    pub group: u64,
    /// A hash of all that it prints.
    pub content: u64,
    pub is_firing: Option<bool>,
    pub fate: Fate,
    pub identity: Identity,
}

impl Entry {
    pub fn group_id(&self) -> GroupId {
        (self.output, self.group)
    }

    /// Rows with the same slot stand for each other, whatever their values.
    pub fn slot(&self) -> u64 {
        mix(mix(self.group, self.stamp.time.cast_unsigned()), self.is_firing.map_or(0, |it| 1 + u64::from(it)))
    }
}

/// Entries in the order of their rows. Each keeps its position when older ones are dropped.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub start: u64,
    pub entries: VecDeque<Entry>,
}

impl Ledger {
    pub fn end(&self) -> u64 {
        self.start + self.entries.len() as u64
    }

    pub fn push(&mut self, entry: Entry) -> u64 {
        self.entries.push_back(entry);
        self.end() - 1
    }

    pub fn get_mut(&mut self, position: u64) -> Option<&mut Entry> {
        self.entries.get_mut(position.checked_sub(self.start)?.try_into().ok()?)
    }

    fn index(&self, position: u64) -> usize {
        (position.clamp(self.start, self.end()) - self.start) as usize
    }

    pub fn drain_from(&mut self, position: u64) -> impl DoubleEndedIterator<Item = Entry> {
        self.entries.drain(self.index(position)..)
    }

    pub fn drain_until(&mut self, position: u64) -> impl Iterator<Item = Entry> {
        let count = self.index(position);
        self.start += count as u64;
        self.entries.drain(..count)
    }

    pub fn bytes(&self) -> u64 {
        ENTRY_BYTES * self.entries.len() as u64
    }
}

/// How one query's rows are laid out.
#[derive(Clone)]
pub struct Shape {
    /// Its place among the outputs of all the rules.
    pub table: usize,
    pub query: Text,
    pub layout: Arc<Layout>,
    pub timers: Timers,
    group: Vec<usize>,
    identity: Vec<usize>,
    /// The columns that it prints.
    printed: Vec<usize>,
    /// Of its stream's name, and of the names of the fields in its identity.
    names_hash: u64,
}

impl Shape {
    pub fn of(section: &Section, strategy: Strategy) -> Vec<Shape> {
        let shape = |(output, (layout, _)): (&SectionOutput, &(Arc<Layout>, _))| {
            let fields = layout.fields.iter().map(|(_, column)| *column);
            let named =
                layout.fields.iter().filter(|(_, column)| column.is_some_and(|it| output.identity.contains(&it)));
            let names = [&layout.stream].into_iter().chain(named.map(|(name, _)| name));
            Shape {
                table: output.table,
                query: output.query.clone(),
                layout: layout.clone(),
                timers: output.timers.clone(),
                group: output.group.clone(),
                identity: output.identity.clone(),
                printed: fields.chain([layout.rest, layout.start, layout.alert]).flatten().collect(),
                names_hash: names.fold(0, |hash, name| mix(hash, xxh3_64(name.as_bytes()))),
            }
        };
        section.outputs().iter().zip(section.engine(strategy).take_output().tables()).map(shape).collect()
    }

    pub fn entry(&self, row: &Computed) -> Entry {
        let hash =
            |seed, columns: &[usize]| columns.iter().fold(seed, |hash, &column| digest(hash, &row.values[column]));
        let alert = self.layout.alert.and_then(|column| row.values[column].as_str());
        Entry {
            output: row.output as u32,
            stamp: row.stamp,
            group: hash(hash(self.names_hash, &self.group), &self.identity),
            content: hash(0, &self.printed),
            is_firing: alert.map(|alert| alert == Alert::Firing.as_str()),
            fate: Fate::Held,
            identity: self.identity.iter().map(|&column| row.values[column].clone()).collect(),
        }
    }

    /// `key` is the section's. Where it has none, the row's group stands for it, as far as that goes out.
    pub fn alert_name(&self, key: &Value, values: &[Value]) -> AlertName<'_> {
        let pick = |columns: &[usize]| Vec::from_iter(columns.iter().filter_map(|&column| values.get(column).cloned()));
        let key = match key {
            Value::Null if self.group.iter().all(|&column| column < self.width()) => pick(&self.group),
            Value::Null => pick(&self.identity),
            key => key_parts(key).to_vec(),
        };
        AlertName { stream: &self.layout.stream, key, identity: pick(&self.identity) }
    }

    /// The fields of a row that name its group.
    pub fn identity_fields(&self, values: &[Value]) -> Vec<(Text, Value)> {
        let field = |(name, column): &(Text, Option<usize>)| {
            Some((name.clone(), values.get(column.filter(|column| self.identity.contains(column))?)?.clone()))
        };
        self.layout.fields.iter().filter_map(field).collect()
    }

    /// A row with its group's values and no others.
    pub fn bare_row(&self, identity: &Identity, is_firing: Option<bool>) -> Vec<Value> {
        let mut values = vec![Value::Null; self.width()];
        self.identity.iter().zip(identity).for_each(|(&column, value)| values[column] = value.clone());
        self.with_alert(values, is_firing)
    }

    pub fn with_alert(&self, mut values: Vec<Value>, is_firing: Option<bool>) -> Vec<Value> {
        if let Some((cell, is_firing)) = self.layout.alert.and_then(|column| values.get_mut(column)).zip(is_firing) {
            *cell = if is_firing { Alert::Firing } else { Alert::Resolved }.as_str().into();
        }
        values
    }

    /// The columns that go out. Those after them are only for finding a row's key.
    pub fn width(&self) -> usize {
        self.printed.iter().chain(&self.layout.members).chain(&self.identity).max().map_or(0, |last| last + 1)
    }
}

/// These hashes are stored, so they are the same on every runtime.
#[inline]
pub fn mix(hash: u64, word: u64) -> u64 {
    let mixed = (hash.rotate_left(23) ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

/// Equal values give equal hashes, and so do nested events whose fields are in another order.
pub fn digest(hash: u64, value: &Value) -> u64 {
    let (kind, word) = match value {
        Value::Float(x) => (1, (x + 0.0).to_bits()),
        Value::Int(n) if n.unsigned_abs() <= EXACT_INTEGERS => (1, (*n as f64).to_bits()),
        Value::Int(n) => (2, n.cast_unsigned()),
        Value::Text(text) => (3, xxh3_64(text.as_bytes())),
        Value::Bool(truth) => (4, u64::from(*truth)),
        Value::Time(us) => (5, us.cast_unsigned()),
        Value::Interval(us) => (6, us.cast_unsigned()),
        Value::List(items) => (7, items.iter().fold(0, digest)),
        Value::Record(fields) => {
            let hashes = fields.iter().map(|(name, value)| digest(xxh3_64(name.as_bytes()), value));
            (8, hashes.fold(0, u64::wrapping_add))
        }
        _ => (0, 0),
    };
    mix(hash.wrapping_add(kind), word)
}
