//! A serde value as an event, by way of JSON's data model, so that a struct and its JSON give the same rows.

mod flat;

use eddyline_types::Batch;
use eddyline_types::scan::json::{self, Scanner};
use serde::Serialize;

use self::flat::Flat;
use crate::Error;

/// How deep an event may nest, itself included.
const DEEPEST: u64 = 127;

/// A batch of one event, and the memory to make it in.
#[derive(Default)]
pub(super) struct Single {
    batch: Batch,
    json: Vec<u8>,
}

impl Single {
    pub fn write(&mut self, stream: &str, time_us: i64, event: &impl Serialize) -> Result<&Batch, Error> {
        self.batch.clear();
        if event.serialize(Flat(Some(self.batch.event_in(stream, time_us)))).is_ok() {
            return Ok(&self.batch);
        }
        // By way of text, so that an `f32` of 20.1 is 20.1 here too, and nesting is bounded.
        self.json.clear();
        serde_json::to_writer(&mut self.json, event).map_err(unreadable)?;
        self.read(stream, time_us)
    }

    fn read(&mut self, stream: &str, time_us: i64) -> Result<&Batch, Error> {
        let text = str::from_utf8(&self.json).map_err(unreadable)?;
        if !text.starts_with('{') {
            return Err(Error::Input("an event must be a struct or a map".into()));
        }
        self.batch.clear();
        let batch = self.batch.event_in(stream, time_us);
        let scanned = Scanner::new(text, 0).object(DEEPEST, |key, cell| {
            batch.set(&key.text(text), json::value(text, cell));
        });
        // The JSON was written just above, so its depth is all that can be wrong with it.
        scanned.map_err(|_| unreadable(format_args!("it nests more than {DEEPEST} deep")))?;
        Ok(&self.batch)
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot read the event: {error}"))
}
