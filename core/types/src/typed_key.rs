//! A group's key as a person types it, in a question, a silence or an acknowledgement.

use serde::{Deserialize, Serialize};

use crate::Value;

/// One part of a key, or all its parts with commas between.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct TypedKey {
    whole: TypedPart,
    parts: Vec<TypedPart>,
}

/// A text, and the value that it reads as.
#[derive(Clone, Debug, PartialEq)]
struct TypedPart {
    text: String,
    value: Value,
}

impl TypedPart {
    fn new(text: &str) -> TypedPart {
        TypedPart { text: text.into(), value: Value::infer(text) }
    }

    #[inline]
    fn is(&self, value: &Value) -> bool {
        match value {
            Value::Text(text) => *text == self.text,
            Value::Time(_) | Value::Interval(_) => value.printed() == self.text,
            _ => *value == self.value,
        }
    }
}

impl TypedKey {
    pub fn new(text: &str) -> TypedKey {
        TypedKey {
            whole: TypedPart::new(text),
            parts: text.split(',').map(|part| TypedPart::new(part.trim())).collect(),
        }
    }

    pub fn text(&self) -> &str {
        &self.whole.text
    }

    /// Whether it is a part of a group's key, or all its parts.
    pub fn names(&self, key: &[Value]) -> bool {
        key.iter().any(|part| self.whole.is(part))
            || (self.parts.len() == key.len() && self.parts.iter().zip(key).all(|(typed, part)| typed.is(part)))
    }

    /// Whether it has more parts than a key, and each of the key's among them.
    pub fn includes(&self, key: &[Value]) -> bool {
        self.parts.len() > key.len() && key.iter().all(|part| self.parts.iter().any(|typed| typed.is(part)))
    }

    /// Whether it is a value, or any field of a nested one.
    pub fn is_within(&self, value: &Value) -> bool {
        match value {
            Value::Record(fields) => fields.iter().any(|(_, value)| self.is_within(value)),
            Value::Null => false,
            _ => self.whole.is(value),
        }
    }
}

impl From<String> for TypedKey {
    fn from(text: String) -> TypedKey {
        TypedKey::new(&text)
    }
}

impl From<TypedKey> for String {
    fn from(key: TypedKey) -> String {
        key.whole.text
    }
}

/// The parts of a key that is held as one value, which is a list if there are several.
pub fn key_parts(key: &Value) -> &[Value] {
    if let Value::List(parts) = key { parts } else { std::slice::from_ref(key) }
}

/// What to type for a key.
pub fn key_text(parts: &[Value]) -> String {
    parts.iter().map(|part| part.printed().to_string()).collect::<Vec<_>>().join(",")
}
