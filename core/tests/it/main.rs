//! The tests of the public API, in one binary so that they link once.

mod corpus;
mod engine;
mod errors;
mod generated;
mod harness;
mod manual;
mod patterns;
mod results;
mod simulation;
