//! Scoring, tuning and learning, through the public API.

mod labels;
mod learning;
mod logs;
mod planted;
mod tuning;
