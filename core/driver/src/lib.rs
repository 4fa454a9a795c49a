//! Event time: takes events in whatever order they come, and gives the rows of the sorted events. It does no I/O and reads
//! no clock.
//!
//! ```text
//! messages ─ Reception ─┐                     ┌─ an engine, for events in order
//!                       ├─ Driver ─ Executor ─┤
//! commands ─────────────┘    └─ recording     └─ a Corrector, for events in any order
//! ```
//!
//! A source gives the [`Driver`] a [`Round`] at a time. The same rounds always give the same rows under the same
//! numbers, so a journal of rounds is enough to recover from a crash.
//!
//! ```
//! use eddyline_driver::{Command, Driver, Retention, Round, Runner, Start};
//! use eddyline_engine::Strategy;
//! use eddyline_lang::Rules;
//! use eddyline_types::{Batch, Correction};
//!
//! let rules = Rules::compile("SELECT sum(x) AS total FROM r;")?;
//! let mut driver = Driver::new(Runner::start(Start::Fresh(&rules, Strategy::Reactive))?, &rules);
//! let event = |time_us, x: f64| Command::events(Batch::new().event(time_us).set("x", x).clone());
//! let round = Round::of(vec![driver.correct(Retention::default()), event(2, 20.0), event(1, 10.0)]);
//!
//! let mut rows = Vec::new();
//! driver.run(&round, &mut |emitted, _| rows.extend(emitted.output.rows().map(|row| (row.get("total"), row.correction()))))?;
//! assert_eq!(rows, [(20.into(), None), (10.into(), Some(Correction::Late)), (30.into(), Some(Correction::Replaces(1)))]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
mod arrivals;
mod clock;
mod command;
mod corrector;
mod driver;
mod executor;
mod live;
mod reception;
pub mod recording;
mod reorder;
mod runner;

pub use action::{Action, ActionKind, Selector};
pub use arrivals::{Arrivals, Message, NO_SOURCE, Outage, RealTime, Retention, Tick};
pub use clock::Moment;
pub use command::{Command, Round};
pub use corrector::{AlertCount, AlertList, AlertQuestion, FiringAlert, PendingAlert};
pub use corrector::{Corrector, Excerpt, HistoryQuestion, Rejected, Reloaded, Report, Trouble};
pub use driver::{Checkpoint, Driver, Emit, Progress};
pub use eddyline_formats::Event;
pub use executor::{Backend, Emitted, Error, Executor, Start};
pub use live::LiveEngine;
pub use reception::{Intake, Pending, Received, Reception};
pub use reorder::{ReorderBuffer, Watermark};
pub use runner::Runner;
