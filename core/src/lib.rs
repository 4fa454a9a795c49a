//! A complex event processing engine with exact statistics.
//!
//! Compile [`Rules`], give an [`Engine`] events in time order, and read the [`Row`]s that come out:
//!
//! ```
//! use eddyline_core::{Engine, Rules, Strategy};
//!
//! #[derive(serde::Serialize)]
//! struct Reading { sensor: &'static str, temp: f64 }
//!
//! let rules = Rules::compile("SELECT sensor FROM reading KEEP 3 ROWS GROUP BY sensor ALERT WHEN avg(temp) > 8;")?;
//! let mut engine = Engine::new(&rules, Strategy::Reactive);
//! for (time_us, temp) in [(0, 7.5), (60_000_000, 9.5)] {
//!     for row in engine.push_event("reading", time_us, &Reading { sensor: "fridge", temp })?.rows() {
//!         assert_eq!(row.to_string(), r#"{"_stream":"result","_time":"1970-01-01T00:01:00Z","_alert":"firing","sensor":"fridge"}"#);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Where events may come out of order, a [`LiveEngine`] takes them and corrects its rows.
//!
//! For speed, push a [`Batch`] of events at a time. The crate does no I/O and has no clock, threads or entropy, so the
//! same events give the same rows, bit for bit, natively and in WebAssembly.
//!
//! What these pages show is kept by every later release. The crates that this one draws on hold more, for Eddyline's
//! own command line and playground, and promise nothing.

#![warn(missing_docs)]

pub use eddyline_driver::{LiveEngine, Rejected, Trouble};
pub use eddyline_engine::{Engine, Error, QueryStats, Stats, Strategy};
pub use eddyline_lang::{
    Diagnostic, FieldInfo, Functions, Header, Limits, Options, Parameter, QueryInfo, Rules, StreamInfo,
};
pub use eddyline_types::{
    Alert, Batch, Chunk, ColumnError, ColumnView, Correction, FieldId, Output, Row, Text, Type, Value, Values,
};

/// Rules as chains of Rust calls, with closures as functions. Start from [`Stream::input`](builder::Stream::input).
pub mod builder {
    pub use eddyline_builder::{Expr, Flow, Running, Selection, Sequence, Stream, Trigger, Window};
    pub use eddyline_builder::{apply, avg, call, count, field, max, min, sum, value};
}

pub mod experiment;
pub mod learn;

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
mod manual {}
