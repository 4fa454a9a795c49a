//! Runs a plan over events in time order, in either strategy, and saves and restores its state.

mod aggregate;
mod engine;
mod error;
mod iterative;
mod model;
mod operator;
mod reactive;
mod state;
mod strategy;

use eddyline_snapshot as snapshot;

pub use engine::{Engine, KeyState, QueryStats, Split, Stats, section};
pub use error::Error;
pub use strategy::Strategy;

/// What `eddyline-explain` needs in order to watch a query's stages, and to ask the iterative operators about them.
#[doc(hidden)]
pub mod internals {
    pub use crate::aggregate::model_sample;
    pub use crate::engine::{Chain, Observer, keys_with_state};
    pub use crate::iterative::{Event, Moment, ShadowWindow, attempt, used_up};
    pub use crate::model::{Detector, Feature, Forecaster, Method, Novelty, Reliance};
    pub use crate::operator::pattern::RoleFilter;
    pub use crate::operator::recognize::scan;
    pub use crate::operator::{Context, Expired, Recognize, Transition};
    pub use crate::state::{Key, KeyColumns, Keyed};
}
