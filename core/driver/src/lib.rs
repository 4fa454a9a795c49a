//! Event time: puts events in order, moves the clock, and feeds both to the engine. It does no I/O and reads no clock.
//!
//! ```text
//! messages, in any order ─ Sequencer ─┐
//!                                     ├─ Driver ─ Executor ─ rows
//! commands, in time order ────────────┘    └─ recording
//! ```
//!
//! A source gives the [`Driver`] a [`Round`] at a time. The same rounds always give the same rows under the same
//! numbers, so a journal of rounds is enough to recover from a crash.
//!
//! A **watermark** is a time up to which no further event is waited for. An event behind the engine's clock is **late**.
//!
//! ```
//! use eddyline_driver::{Command, Driver, Event, Round};
//! use eddyline_engine::{Engine, Strategy};
//! use eddyline_lang::Rules;
//!
//! let rules = Rules::compile("SELECT collect(x) AS xs FROM r KEEP EVERY 1 MINUTE;")?;
//! let mut driver = Driver::new(Engine::new(&rules, Strategy::Reactive), &rules);
//! let message = |time_us, x| Event { stream: "r".into(), time_us, stamped: false, fields: format!(r#"{{"x":{x}}}"#) };
//! let round = Round { messages: vec![message(2, 20), message(1, 10)], commands: vec![Command::End], watermark_us: None };
//!
//! let mut rows = Vec::new();
//! driver.run(&round, &mut |emitted, _| rows.extend(emitted.output.rows().map(|row| row.to_string())))?;
//! assert_eq!(rows, [r#"{"_stream":"result","_time":"1970-01-01T00:01:00Z","xs":[10,20]}"#]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clock;
mod command;
mod driver;
mod executor;
pub mod recording;
mod reorder;
mod sequencer;

pub use clock::{Moment, RunningClock};
pub use command::{Command, Round};
pub use driver::{Checkpoint, Driver, Emit, Progress};
pub use eddyline_formats::Event;
pub use executor::{Backend, Emitted, Error, Executor, Start};
pub use reorder::{ReorderBuffer, Watermark};
pub use sequencer::Sequencer;
