//! Each row's instant: which columns hold it, and what their text means.
//!
//! [`choose`] looks at a sample once, and gives a [`TimeSource`]: the columns, and a [`TimeParser`] that is set up for
//! the way they are written. That parser then reads every row.

mod calendar;
mod choose;
mod epoch;
mod error;
mod format;
mod heading;
mod in_line;
mod local;
mod offset_column;
mod parser;
mod period;
mod recent;
mod sampled;
mod source;
mod suspect;
mod unset;
mod written;
mod year;

pub(crate) use calendar::{is_clock, is_date, spells_date};
pub(crate) use choose::{choose, split_names};
pub(crate) use epoch::RECENT_US;
pub(crate) use error::TimeError;
pub(crate) use heading::NameRank;
pub(crate) use in_line::{leading_time, shortenings, time_in_line};
pub(crate) use parser::TimeParser;
pub use parser::parse_instant;
pub(crate) use recent::HourCache;
pub(crate) use sampled::{Sampled, TIME_DEPTH};
pub(crate) use source::TimeSource;
pub(crate) use unset::UnsetClock;
