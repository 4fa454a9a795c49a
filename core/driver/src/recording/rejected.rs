//! The events of a recording that its run rejected as older than the history. A replay rejects them again by itself, but
//! whoever reads the events as those of a file must leave them out.

use eddyline_types::value::Value;
use serde::{Deserialize, Serialize};

use crate::corrector::Rejected;

/// Names an earlier event by its time, and by the number of events between its line and this.
#[derive(Serialize, Deserialize)]
pub(super) struct RejectedLine {
    #[serde(rename = "_rejected")]
    time: String,
    followers: u64,
}

impl RejectedLine {
    pub fn of(rejected: &Rejected) -> RejectedLine {
        RejectedLine { time: Value::Time(rejected.time_us).to_string(), followers: rejected.followers }
    }
}

/// The lines of a recording, with an empty one in place of each event that was rejected.
pub fn lines_without_rejected(text: &str) -> Vec<&str> {
    let (mut lines, mut events) = (Vec::<&str>::new(), Vec::<usize>::new());
    for line in text.split_inclusive('\n') {
        if line.starts_with("{\"_stream\"") {
            events.push(lines.len());
        } else if line.starts_with("{\"_rejected\"")
            && let Ok(RejectedLine { time, followers }) = serde_json::from_str(line)
            && let Some(&event) = events.iter().nth_back(followers.try_into().unwrap_or(usize::MAX))
            && lines[event].contains(&time)
        {
            lines[event] = "\n";
        }
        lines.push(line);
    }
    lines
}
