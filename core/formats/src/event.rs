//! An event of a live run, in the form in which it is queued and recorded.

use eddyline_lang::plan::{ACTION, TROUBLE};
use eddyline_lang::{Rules, StreamInfo};
use eddyline_types::Text;
use eddyline_types::names::{Name, same};
use serde::{Deserialize, Serialize};

use crate::columns::{STREAM, TIME};

/// The key that names the field which holds an event's own time, and so is a `TIMESTAMP`.
pub const TIME_FIELD: &str = "_time_field";

/// The keys of an event's line in a recording that are not its fields.
pub const OWN_KEYS: [&str; 3] = [STREAM, TIME, TIME_FIELD];

/// The fields of one message, at most.
pub const MOST_FIELDS: usize = 2000;

/// An event of a live run, with all its fields. The engine reads the very text that is recorded, so the two agree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Empty for the rules' only input.
    pub stream: Text,
    pub time_us: i64,
    /// Whether the time is that of its arrival.
    pub stamped: bool,
    /// A JSON object on one line, which is not empty.
    pub fields: String,
}

/// The stream of an event from outside. One that names a stream of the engine's own goes to one that is no input.
pub(crate) fn outside_stream(stream: &str) -> &str {
    match stream {
        _ if same(stream, TROUBLE) => "_trouble (from outside)",
        _ if same(stream, ACTION) => "_action (from outside)",
        _ => stream,
    }
}

/// The input that takes an event of this stream.
pub(crate) fn input_named<'r>(rules: &'r Rules, stream: &str) -> Option<&'r StreamInfo> {
    let inputs = rules.inputs();
    let named = Name::plain(stream).find(inputs.iter().map(|input| input.name.as_str()));
    inputs.get(named.or(stream.is_empty().then_some(0))?)
}
