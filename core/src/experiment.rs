//! An experiment: rules, their parameters and a source of events, as one value that gives the same rows everywhere.
//!
//! A preset's name, a TOML file and a link are three spellings of it.
//!
//! ```
//! use eddyline_core::experiment::Experiment;
//!
//! let mut experiment = Experiment::parse("base")?;
//! experiment.set("sensors", 10.0)?;
//! let link = experiment.to_link()?;
//! assert_eq!(Experiment::parse(&link)?, experiment);
//! # Ok::<(), eddyline_core::experiment::Error>(())
//! ```

pub use eddyline_lab::experiment::{
    Digest, Digester, Error, Experiment, Inline, Intervention, PRESETS, Setting, Settings, Source, Sweep,
};
