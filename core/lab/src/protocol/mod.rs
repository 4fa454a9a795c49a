//! The requests that a host program makes of an engine, whether that runs in the same process or in the WASI guest.
//!
//! A [`Client`] turns calls into [`Request`]s, and a [`Transport`] carries them to a [`Server`]. In one process, requests
//! and replies borrow their batches and nothing is copied; across a pipe they travel as [`frames`].

mod client;
pub mod frames;
mod server;
pub mod trials;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use client::{Client, Transport};
pub use server::Server;

use crate::experiment::Experiment;
use crate::sim::{Profile, Response, StepResult, Trial};
use eddyline_driver::{AlertList, AlertQuestion, Command, Excerpt, HistoryQuestion, Report};
use eddyline_engine::{Stats, Strategy};
use eddyline_lang::{Limits, Options};
use eddyline_types::Output;

/// Nanoseconds, or fuel, since some fixed moment. The core has no clock of its own.
pub type Clock = Box<dyn FnMut() -> u64 + Send>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    /// Does nothing. Its reply shows that the server is up.
    Hello,
    /// Compiles rules and starts an engine for them, in place of any other.
    Open {
        rules: Cow<'a, str>,
        options: Cow<'a, Options>,
        strategy: Strategy,
    },
    Execute(Command<'a>),
    Report,
    Stats,
    Alerts(Cow<'a, AlertQuestion>),
    Excerpts(Cow<'a, HistoryQuestion>),
    Save,
    /// Starts an engine from saved state, in place of any other.
    Restore(Cow<'a, [u8]>),
    /// Starts an experiment, to be played step by step.
    Play {
        #[serde(with = "as_json")]
        experiment: Cow<'a, Experiment>,
        limits: Limits,
        strategy: Strategy,
    },
    Step {
        max_events: usize,
    },
    /// Runs an experiment to its end, and keeps its inputs for the three requests below to replay.
    Record {
        #[serde(with = "as_json")]
        experiment: Cow<'a, Experiment>,
        limits: Limits,
    },
    Profile {
        strategy: Strategy,
        budget: u64,
    },
    Time {
        profile: Cow<'a, Profile>,
        min_sample_ns: u64,
    },
    Respond {
        profile: Cow<'a, Profile>,
        rate: f64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply<'a> {
    Done,
    Rows(Cow<'a, Output>),
    Report(Box<Report>),
    Stats(Stats),
    Alerts(Option<AlertList>),
    Excerpts(Vec<Excerpt>),
    Saved(Vec<u8>),
    Step(Box<StepResult>),
    Profile(Profile),
    Trial(Trial),
    Response(Response),
}

/// Sends an experiment as JSON. It omits fields that have their defaults, which postcard cannot represent.
mod as_json {
    use serde::de::{DeserializeOwned, Error as _};
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(value).map_err(S::Error::custom)?)
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}
