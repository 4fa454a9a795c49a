//! A serde value as an event, by way of JSON's data model, so that a struct and its JSON give the same rows.

use serde::Serialize;

use crate::value::Value;
use crate::{Batch, Error};

pub(super) fn write(event: &impl Serialize, batch: &mut Batch) -> Result<(), Error> {
    // By way of text, so that an `f32` of 20.1 is 20.1 here too, and nesting is bounded.
    let json = serde_json::to_string(event).and_then(|text| serde_json::from_str(&text));
    let json = json.map_err(|error| Error::Input(format!("cannot read the event: {error}")))?;
    let serde_json::Value::Object(fields) = json else {
        return Err(Error::Input("an event must be a struct or a map".into()));
    };
    fields.into_iter().for_each(|(name, json)| _ = batch.set(&name, value(json)));
    Ok(())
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
