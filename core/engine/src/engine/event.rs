//! A serde value as an event, by way of JSON's data model, so that a struct and its JSON give the same rows.

use std::fmt;

use eddyline_types::Batch;
use eddyline_types::value::{Text, Value};
use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};

use crate::Error;

/// A batch of one event, and the memory to make it in.
#[derive(Default)]
pub(super) struct Single {
    batch: Batch,
    json: Vec<u8>,
}

impl Single {
    pub fn write(&mut self, stream: &str, time_us: i64, event: &impl Serialize) -> Result<&Batch, Error> {
        // By way of text, so that an `f32` of 20.1 is 20.1 here too, and nesting is bounded.
        self.json.clear();
        serde_json::to_writer(&mut self.json, event).map_err(unreadable)?;
        self.read(stream, time_us)
    }

    fn read(&mut self, stream: &str, time_us: i64) -> Result<&Batch, Error> {
        if !self.json.starts_with(b"{") {
            return Err(Error::Input("an event must be a struct or a map".into()));
        }
        self.batch.clear();
        let fields = Fields(self.batch.event_in(stream, time_us));
        serde_json::Deserializer::from_slice(&self.json).deserialize_map(fields).map_err(unreadable)?;
        Ok(&self.batch)
    }
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::Input(format!("cannot read the event: {error}"))
}

struct Fields<'a>(&'a mut Batch);

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut fields: M) -> Result<(), M::Error> {
        while let Some((name, json)) = fields.next_entry::<Text, _>()? {
            self.0.set(&name, value(json));
        }
        Ok(())
    }
}

fn value(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => truth.into(),
        Json::Number(number) if let Some(n) = number.as_i64() => Value::whole(n),
        Json::Number(number) if number.is_u64() => number.to_string().into(),
        Json::Number(number) => number.as_f64().into(),
        Json::String(text) => text.into(),
        Json::Array(items) => Value::List(items.into_iter().map(value).collect()),
        Json::Object(fields) => {
            Value::Record(fields.into_iter().map(|(name, json)| (name.into(), value(json))).collect())
        }
    }
}
