//! Fields inside an event's records, which the rules name with dots: `ENERGY.Power`.

use eddyline_types::Batch;
use eddyline_types::names::Name;
use eddyline_types::value::Value;

/// A field, and the batch's columns that it may be inside, each with the rest of the way from there.
#[derive(Clone)]
pub(super) struct Path {
    pub name: Name,
    starts: Vec<(usize, Name)>,
}

impl Path {
    pub fn new(name: &Name) -> Path {
        Path { name: name.clone(), starts: Vec::new() }
    }

    pub fn match_names(&mut self, columns: &[eddyline_types::Text]) {
        let start = |(column, name): (usize, &eddyline_types::Text)| Some((column, self.name.inside(name)?));
        self.starts = columns.iter().enumerate().filter_map(start).collect();
    }

    /// Whether the batch has a column that it may be inside.
    pub fn has_start(&self) -> bool {
        !self.starts.is_empty()
    }

    /// Its value in one event, if that has it.
    pub fn get(&self, batch: &Batch, row: usize) -> Option<Value> {
        let mut columns = self.starts.iter().filter(|&&(column, _)| row < batch.columns[column].len());
        columns.find_map(|(column, rest)| member(&batch.columns[*column].get(row), rest))
    }
}

fn member(record: &Value, path: &Name) -> Option<Value> {
    let Value::Record(fields) = record else { return None };
    let whole = path.find(fields.iter().map(|(key, _)| key.as_str())).map(|place| fields[place].1.clone());
    whole.or_else(|| fields.iter().find_map(|(key, value)| member(value, &path.inside(key)?)))
}
