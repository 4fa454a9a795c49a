//! The tests of the public API, in one binary so that they link once.

mod generated;
mod harness;
mod results;
mod simulation;
