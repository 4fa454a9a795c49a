//! A queued row, read back into its fields.

use eddyline_lang::plan::hidden;
use eddyline_types::Alert;
use eddyline_types::names::same;
use eddyline_types::time::Zone;
use serde_json::{Map, Value};

use crate::sink::Row;

pub struct Fields<'a> {
    pub row: &'a Row,
    /// All the members of its JSON, in order.
    pub members: Map<String, Value>,
    /// The names of its alert's key, less those whose value is null.
    key: Vec<String>,
}

impl<'a> Fields<'a> {
    /// `key` takes the place of the key that the row was queued with.
    pub fn of(row: &'a Row, key: Option<&[String]>) -> Fields<'a> {
        let members: Map<String, Value> = serde_json::from_str(row.json()).unwrap_or_default();
        let is_key = |place: usize, name: &str| match key {
            Some(names) => names.iter().any(|wanted| same(wanted, name)),
            None => row.key().any(|key| key == place),
        };
        let key = members.iter().enumerate().filter(|(place, (name, value))| is_key(*place, name) && !value.is_null());
        Fields { row, key: key.map(|(_, (name, _))| name.clone()).collect(), members }
    }

    /// A member by its name, in any case. Null if there is none.
    pub fn get(&self, name: &str) -> &Value {
        let loose = || self.members.iter().find(|(member, _)| same(member, name)).map(|(_, value)| value);
        self.members.get(name).or_else(loose).unwrap_or(&Value::Null)
    }

    pub fn stream(&self) -> &str {
        self.get(hidden::STREAM).as_str().unwrap_or_default()
    }

    pub fn time_us(&self) -> Option<i64> {
        Zone::default().parse(self.get(hidden::TIME).as_str()?)
    }

    /// `None` unless it is an alert's row.
    pub fn is_firing(&self) -> Option<bool> {
        self.members.get(hidden::ALERT)?.as_str().map(|state| state == Alert::Firing.as_str())
    }

    pub fn key(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.key.iter().map(|name| (name.as_str(), &self.members[name]))
    }

    /// The selected fields that are not null, and not in the key.
    pub fn values(&self) -> impl Iterator<Item = (&str, &Value)> {
        let is_built_in = |name: &str| [hidden::STREAM, hidden::TIME].contains(&name) || hidden::ALL.contains(&name);
        let selected = self.members.iter().skip(1 + self.row.marks());
        selected
            .filter(move |(name, value)| !is_built_in(name) && !value.is_null() && !self.key.contains(name))
            .map(|(name, value)| (name.as_str(), value))
    }

    /// The same for all the rows of one alert, and for no other's. It is stored, and names things at receivers.
    pub fn alert_id(&self) -> String {
        let mut key: Vec<_> = self.key().map(|(name, value)| (name.to_lowercase(), Fields::text(value))).collect();
        key.sort();
        serde_json::json!([self.stream().to_lowercase(), key]).to_string()
    }

    /// A value as text: a string without its quotes, nothing for null, and JSON for the rest. A whole number has no
    /// fraction, since the engine takes 7 and 7.0 for the same key.
    pub fn text(value: &Value) -> String {
        match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => {
                let json = other.to_string();
                json.strip_suffix(".0").map_or_else(|| json.clone(), String::from)
            }
        }
    }
}
