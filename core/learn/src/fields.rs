//! The fields of a batch, with those of nested events listed by their paths.

use eddyline_lang::Diagnostic;
use eddyline_lang::syntax::spelt;
use eddyline_types::names::Name;
use eddyline_types::wording::quoted;
use eddyline_types::{Batch, Text, Value, Values};

/// Nested fields that are listed for one column, at most. Senders that make up keys could give millions.
const MOST_NESTED: usize = 256;

/// A column, and the names that lead from it into nested events.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field(Vec<Text>);

impl Field {
    pub fn all(events: &Batch) -> Vec<Field> {
        let mut fields = Vec::new();
        for (name, column) in events.columns().filter(|(name, _)| !matches!(*name, "_time" | "_stream")) {
            let mut path = vec![Text::from(name)];
            match column.values() {
                Values::Mixed(values) => {
                    let mut inside = Vec::new();
                    values.iter().for_each(|value| list_leaves(value, &mut path, &mut inside));
                    fields.extend(inside);
                }
                _ => fields.push(Field(path)),
            }
        }
        fields
    }

    /// The field that a user means by `name`, or a message with the near miss.
    pub fn named(fields: &[Field], name: &str) -> Result<Field, String> {
        let names: Vec<String> = fields.iter().map(Field::name).collect();
        let names = names.iter().map(String::as_str);
        Name::plain(name).find(names.clone()).map(|place| fields[place].clone()).ok_or_else(|| {
            let error = Diagnostic::error(None, format!("the data has no field {}", quoted(name)));
            error.suggesting(name, names).to_string()
        })
    }

    pub fn name(&self) -> String {
        self.0.iter().map(Text::as_str).collect::<Vec<_>>().join(".")
    }

    /// The name as rules must write it.
    pub fn spelt(&self) -> String {
        self.0.iter().map(|part| spelt(part)).collect::<Vec<_>>().join(".")
    }

    /// Its value in each event.
    pub fn values<'a>(&'a self, events: &'a Batch) -> impl Iterator<Item = Value> + 'a {
        let column = events.column(&self.0[0]);
        (0..events.len()).map(move |row| {
            let outermost = column.as_ref().map_or(Value::Null, |column| column.get(row));
            self.0[1..].iter().fold(outermost, |outer, name| match outer {
                Value::Record(fields) => fields.iter().find(|(inner, _)| inner == name).map(|it| it.1.clone()).into(),
                _ => Value::Null,
            })
        })
    }
}

fn list_leaves(value: &Value, path: &mut Vec<Text>, leaves: &mut Vec<Field>) {
    match value {
        Value::Null | Value::List(_) => {}
        Value::Record(fields) => {
            for (name, inner) in fields.iter() {
                path.push(name.clone());
                list_leaves(inner, path, leaves);
                path.pop();
            }
        }
        _ if leaves.len() < MOST_NESTED && leaves.iter().all(|leaf| leaf.0 != *path) => {
            leaves.push(Field(path.clone()))
        }
        _ => {}
    }
}

/// A key as labels write it. Null is the empty text.
pub(crate) fn key_text(value: &Value) -> String {
    if value.is_null() { String::new() } else { value.to_string() }
}
