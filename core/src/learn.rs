//! Scores rules against labelled incidents, tunes their parameters, and learns new ones.
//!
//! A [`History`] is events with their [`Labels`]. [`learn`] and [`tune`] search its earlier part, and report how the result
//! does on the rest. Each gives a [`Search`], which you can run to its end or advance a step at a time.
//!
//! ```
//! use eddyline_core::learn::{Alarms, History, Label, Labels, LearnOptions, Verdict, learn};
//! use eddyline_core::{Batch, Engine, Rules, Strategy};
//!
//! const MINUTE: i64 = 60_000_000;
//! let mut events = Batch::new();
//! for minute in 0..1000 {
//!     events.event(minute * MINUTE).set("temp", if minute % 100 < 90 { 4.0 } else { 12.0 } + (minute % 3) as f64);
//! }
//! let warm = (0..10).map(|n| Label::new((100 * n + 90) * MINUTE, (100 * n + 99) * MINUTE, None));
//! let history = History::new(events, &Labels::new(warm.collect()))?;
//!
//! let learned = learn(&history, &LearnOptions::default()).run()?;
//! assert_eq!(learned.verdict, Verdict::Holds);
//!
//! let rules = Rules::compile(&learned.rules)?;
//! let mut alarms = Alarms::new(&rules, history.key());
//! alarms.add(Engine::new(&rules, Strategy::Reactive).push(history.events())?);
//! assert_eq!(history.score(&alarms).f1(), 1.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use eddyline_learn::{
    Alarms, Candidate, Error, EventCounts, History, Label, Labels, LearnOptions, Learned, Score, Search, TuneOptions,
    Tuned, Verdict, learn, tune,
};
