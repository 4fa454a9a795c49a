//! A run's input events, by number and by stream.

use std::rc::Rc;

use eddyline_core::{Batch, Text, Value};
use eddyline_formats::TIME_FIELD;
use eddyline_types::names;
use eddyline_types::value::Json;

pub type Fields = Vec<(Text, Value)>;

pub fn json(fields: Fields) -> String {
    Json(&Value::Record(fields.into())).to_string()
}

/// Events in time order. An event's position is one less than its number.
#[derive(Clone, Default)]
pub struct Events {
    pub times: Vec<i64>,
    /// Each event's batch, and its row there.
    places: Vec<(u32, u32)>,
    batches: Vec<Batch>,
    /// The positions of each stream's events. The empty name is the rules' only input.
    pub streams: Vec<(Text, Vec<u32>)>,
    /// Whether they are read from data, and not made by the run.
    inline: bool,
}

impl Events {
    /// Sorted batches as one run. Events of one instant keep the order of their batches, as they do for the engine.
    pub fn merged(batches: Vec<Batch>) -> Events {
        let rows = |(index, batch): (usize, &Batch)| (0..batch.len() as u32).map(move |row| (index as u32, row));
        let mut places: Vec<_> = batches.iter().enumerate().flat_map(rows).collect();
        places.sort_by_key(|&(batch, row)| batches[batch as usize].times()[row as usize]);
        let mut events = Events { batches, inline: true, ..Events::default() };
        places.into_iter().for_each(|place| events.index(place));
        events
    }

    pub fn append(&mut self, batch: Batch) {
        let (index, len) = (self.batches.len() as u32, batch.len() as u32);
        self.batches.push(batch);
        (0..len).for_each(|row| self.index((index, row)));
    }

    fn index(&mut self, (batch, row): (u32, u32)) {
        let source = &self.batches[batch as usize];
        let (stream, position) = (source.stream(row as usize), self.times.len() as u32);
        match self.streams.iter_mut().find(|(name, _)| names::same(name, stream)) {
            Some((_, positions)) => positions.push(position),
            None => self.streams.push((stream.into(), vec![position])),
        }
        self.times.push(source.times()[row as usize]);
        self.places.push((batch, row));
    }

    /// Whether the page may keep showing a run of these events, for an experiment whose parsed data is `read`.
    pub fn is_valid_for(self: &Rc<Events>, read: Option<&Rc<Events>>) -> bool {
        read.map_or(!self.inline, |read| Rc::ptr_eq(self, read))
    }

    /// All the events, in the order of their batches.
    pub fn batch(&self) -> Batch {
        let mut all = Batch::new();
        self.batches.iter().for_each(|batch| all.append(batch, 0..batch.len()));
        all
    }

    pub fn is_inline(&self) -> bool {
        self.inline
    }

    /// The positions of the events of an input. `only` says that the rules have no other.
    pub fn of_stream(&self, input: &str, only: bool) -> &[u32] {
        let named = self.streams.iter().find(|(name, _)| names::same(name, input) || (only && name.is_empty()));
        named.map_or(&[], |(_, positions)| positions)
    }

    /// The number of the batch that an event came in, and its stream.
    pub fn origin(&self, position: u32) -> (usize, &str) {
        let (batch, row) = self.places[position as usize];
        (batch as usize, self.batches[batch as usize].stream(row as usize))
    }

    /// An event's fields that are not null, without its time.
    pub fn fields(&self, position: u32) -> impl Iterator<Item = (&Text, Value)> {
        let (batch, row) = self.places[position as usize];
        self.batches[batch as usize]
            .fields(row as usize)
            .filter(|(name, value)| !matches!(value, Value::Time(_)) && *name != TIME_FIELD)
    }

    pub fn owned_fields(&self, position: u32) -> Fields {
        self.fields(position).map(|(name, value)| (name.clone(), value)).collect()
    }

    /// The fields of some events, each with its values in an even sample of them.
    pub fn sample_fields(&self, positions: &[u32]) -> Vec<(Text, Vec<Value>)> {
        const SAMPLE: usize = 2000;
        const MOST_FIELDS: usize = 200;
        let mut sampled: Vec<(Text, Vec<Value>)> = Vec::new();
        // It takes runs of consecutive events, since a fixed stride could keep meeting the same one of several sensors.
        let sample =
            positions.chunks(positions.len().div_ceil(SAMPLE / 20).max(20)).flat_map(|run| run.iter().take(20));
        for (name, value) in sample.flat_map(|position| self.fields(*position)) {
            match sampled.iter().position(|(known, _)| known == name) {
                Some(known) => sampled[known].1.push(value),
                None if sampled.len() < MOST_FIELDS => sampled.push((name.clone(), vec![value])),
                None => {}
            }
        }
        sampled
    }
}

/// The value if it is a number, and not text that could be read as one.
pub fn number(value: &Value) -> Option<f64> {
    matches!(value, Value::Float(_) | Value::Int(_)).then(|| value.as_f64())?
}

/// Sampled fields with each nested one in place of the record that holds it, under its path.
pub fn leaves(sampled: Vec<(Text, Vec<Value>)>) -> Vec<(Vec<Text>, Vec<Value>)> {
    const MOST_LEAVES: usize = 500;
    fn add(path: Vec<Text>, value: &Value, leaves: &mut Vec<(Vec<Text>, Vec<Value>)>) {
        if let Value::Record(fields) = value {
            return fields
                .iter()
                .for_each(|(name, inner)| add([&path[..], std::slice::from_ref(name)].concat(), inner, leaves));
        }
        match leaves.iter().position(|(known, _)| *known == path) {
            Some(known) => leaves[known].1.push(value.clone()),
            None if leaves.len() < MOST_LEAVES => leaves.push((path, vec![value.clone()])),
            None => {}
        }
    }
    let mut leaves = Vec::new();
    for (name, values) in sampled {
        values.iter().for_each(|value| add(vec![name.clone()], value, &mut leaves));
    }
    leaves
}

/// Whether there are values, and each is text that does not spell a number.
pub fn are_words(values: &[Value]) -> bool {
    let mut present = values.iter().filter(|value| !value.is_null()).peekable();
    present.peek().is_some() && present.all(|value| value.as_str().is_some() && value.number().is_none())
}
