//! What a live run has to say beside its rows.

use eddyline_formats::{DEEPEST, Part};
use eddyline_types::Text;
use eddyline_types::value::{Json, Value};
use serde::{Deserialize, Serialize};

/// What has happened since the last report, and how things stand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// How long it is until something is due with no event, in real time.
    pub wait_us: Option<i64>,
    /// Events that came after a later one of their sender's, or well behind their key's clock.
    pub late: u64,
    pub corrections: u64,
    pub rejected: Vec<Rejected>,
    pub troubles: Vec<Trouble>,
    pub reloaded: Option<Reloaded>,
    pub history_bytes: u64,
}

/// An event that is older than the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejected {
    #[doc(hidden)]
    pub source: u32,
    /// How many events had arrived after it when it was rejected.
    #[doc(hidden)]
    pub followers: u64,
    /// The stream that it named.
    pub stream: Text,
    /// Its time.
    pub time_us: i64,
    /// Its fields, as a JSON object.
    pub fields: String,
    /// Why it was not taken.
    pub reason: String,
}

impl Rejected {
    /// The event as a line of JSON Lines, which can be read again.
    pub fn line(&self) -> String {
        let stream = Some(&self.stream).filter(|stream| !stream.is_empty());
        let stream =
            stream.map(|stream| format!("\"_stream\":{},", Json(&Value::Text(stream.clone())))).unwrap_or_default();
        let fields =
            self.fields.strip_prefix('{').filter(|rest| *rest != "}").map_or("}".into(), |rest| format!(",{rest}"));
        format!("{{{stream}\"_time\":\"{}\"{fields}", Value::Time(self.time_us))
    }

    /// The topic of its message, if it had one.
    #[doc(hidden)]
    pub fn topic(&self) -> String {
        let members = Part::parse(&self.fields, DEEPEST).map(Part::members).unwrap_or_default();
        let topic = members.first().filter(|(name, _)| name == "topic" || name == "_topic");
        topic.map(|(_, topic)| topic.text().into_owned()).unwrap_or_default()
    }
}

/// A query has passed one of the limits, and has started afresh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trouble {
    /// The query's name.
    pub query: String,
    /// The one key that it concerns, unless it concerns the whole query.
    pub key: Option<String>,
    /// The limit's name.
    pub limit: String,
    /// The error that a run on files would end with.
    pub message: String,
}

/// What a reload has done with the queries that write outputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reloaded {
    pub kept: Vec<String>,
    pub rebuilt: Vec<String>,
    /// Those that have no state, and so neither keep nor rebuild any.
    pub stateless: Vec<String>,
    pub removed: Vec<String>,
    /// The events that the rebuilt ones were given, and the time of the oldest.
    pub events: u64,
    pub since_us: Option<i64>,
    /// The alerts whose present state differs under the new rules.
    pub fired: u64,
    pub resolved: u64,
}

impl Report {
    /// Adds a later one.
    pub fn add(&mut self, later: Report) {
        (self.wait_us, self.history_bytes) = (later.wait_us, later.history_bytes);
        (self.late, self.corrections) = (self.late + later.late, self.corrections + later.corrections);
        self.rejected.extend(later.rejected);
        self.troubles.extend(later.troubles);
        self.reloaded = later.reloaded.or(self.reloaded.take());
    }
}
