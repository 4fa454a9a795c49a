//! Which groups and rows a question's key means.

use eddyline_lang::plan::{Origin, Query};
use eddyline_types::data::Frame;
use eddyline_types::names;
use eddyline_types::value::Value;

/// A key as it was typed, and the value that it reads as.
#[derive(Clone)]
pub(crate) struct TypedKey {
    text: String,
    value: Value,
}

impl TypedKey {
    pub fn new(text: &str) -> TypedKey {
        TypedKey { text: text.into(), value: Value::infer(text) }
    }

    fn is(&self, value: &Value) -> bool {
        match value {
            Value::Text(text) => *text == self.text,
            Value::Time(_) | Value::Interval(_) => value.printed() == self.text,
            _ => *value == self.value,
        }
    }

    /// Whether it is a part of a group's key, or all its parts with commas between.
    pub fn names(&self, key: &[Value]) -> bool {
        let parts = || self.text.split(',').map(|part| TypedKey::new(part.trim()));
        key.iter().any(|part| self.is(part))
            || (parts().count() == key.len() && parts().zip(key).all(|(typed, part)| typed.is(part)))
    }

    fn is_within(&self, value: &Value) -> bool {
        match value {
            Value::Record(fields) => fields.iter().any(|(_, value)| self.is_within(value)),
            Value::Null => false,
            _ => self.is(value),
        }
    }
}

/// A key to look for in the rows of a query that has no groups.
#[derive(Clone)]
pub(crate) struct KeyFilter {
    key: TypedKey,
    /// The columns of the query's input to look in. Each of its stages leaves them where they are.
    columns: Vec<usize>,
}

impl KeyFilter {
    /// Looks in the fields that other queries group by, if this one reads any of them, and otherwise in all.
    pub fn new(key: &TypedKey, query: &Query, key_names: &[String]) -> KeyFilter {
        let fields = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let columns = query.input.columns.iter().enumerate();
            let wanted =
                columns.filter(|(_, (_, origin))| matches!(origin, Origin::Field(name) if is_wanted(&name.text)));
            wanted.map(|(column, _)| column).collect()
        };
        let keyed = fields(&|field| key_names.iter().any(|name| names::same(name, field)));
        KeyFilter { key: key.clone(), columns: if keyed.is_empty() { fields(&|_| true) } else { keyed } }
    }

    pub fn passes(&self, frame: &Frame<'_>, row: usize) -> bool {
        self.columns.iter().any(|&column| self.key.is_within(&frame.columns[column].get(row)))
    }
}
