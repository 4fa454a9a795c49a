//! A recording: all that an engine was given, in order, so that a replay gives the same rows. It is JSON Lines.
//!
//! ```text
//! {"_recording":1,"rules":"SELECT …","parameters":{"limit_c":8},"zone":"Europe/Berlin"}
//! {"_table":"unit","rows":[{"sensor":"s1","limit_c":7}]}
//! {"_stream":"reading","_time":"2026-03-02T09:00:00Z","topic":"sensors/s1","temp":6}
//! {"_clock":"2026-03-02T09:10:00Z"}
//! {"_reload":1,"rules":"SELECT …"}
//! {"_end":true}
//! ```
//!
//! A line's first key says what it is. A table's line replaces its rows. Only an input that came to its end has the last
//! line: a run that was stopped leaves its windows open, and so does its replay.
//!
//! A live run's recording is of version 2. Its events are in the order of their arrival, and a tick follows those that
//! came together, so that a replay gives the same corrections too.
//!
//! ```text
//! {"_history_us":86400000000,"bytes":134217728}
//! {"_stream":"reading","_time":"2026-03-02T09:00:00Z","topic":"sensors/s1","temp":6}
//! {"_tick":"2026-03-02T09:00:00.012Z","elapsed_us":999000}
//! {"_rejected":"2026-03-02T09:00:00Z","followers":0}
//! {"_settle":true}
//! ```

mod program;
mod read;
mod rejected;
#[cfg(test)]
mod tests;
mod tick;
mod whole;
mod write;

pub use program::{Program, SIGNATURE, is_one};
pub use read::Reader;
pub use rejected::lines_without_rejected;
pub use tick::begins_live;
pub use whole::{Change, Recording};
pub use write::Writer;
