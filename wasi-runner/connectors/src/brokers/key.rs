//! The key of a row's Kafka record, which decides its partition. Only rows with one key keep their order.

use serde_json::Value;

use crate::Error;
use crate::message::Fields;
use crate::query::Query;
use crate::sink::Opening;

/// The fields that the URL names. Without any, the key is the row's group.
#[derive(Clone)]
pub struct KeyFields(Vec<String>);

impl KeyFields {
    pub fn take(query: &mut Query) -> KeyFields {
        KeyFields(query.all("key-field"))
    }

    pub fn check(&self, opening: &Opening<'_>) -> Result<(), Error> {
        self.0.iter().try_for_each(|name| opening.check_field(name, "`key-field`"))
    }

    /// One field gives its text, and several a JSON array of their texts. Rows that have no group are keyed by their
    /// stream, so that a correction never overtakes the row that it corrects.
    pub fn of(&self, row: &Fields<'_>) -> String {
        let values: Vec<&Value> = match self.0.is_empty() {
            true => row.row.group().filter_map(|place| row.members.values().nth(place)).collect(),
            false => self.0.iter().map(|name| row.get(name)).collect(),
        };
        match values[..] {
            [] => row.stream().into(),
            [only] => Fields::text(only),
            _ => values.into_iter().map(Fields::text).collect::<Value>().to_string(),
        }
    }
}
