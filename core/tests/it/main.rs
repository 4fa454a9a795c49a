//! The tests of the public API, in one binary so that they link once.

mod aggregates;
mod alerts;
mod arithmetic;
mod builder;
mod comparisons;
mod corpus;
mod dialects;
mod engine;
mod errors;
mod everyday;
mod explain;
mod explain_truth;
mod generated;
mod harness;
mod live;
mod long_silence;
mod manual;
mod models;
mod patterns;
mod recipes;
mod recognize;
mod results;
mod saved_state;
mod sections;
mod simulation;
mod usage;
