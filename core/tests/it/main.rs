//! Tests of the crate as its users see it, in one binary so that they link once.

mod results;
mod simulation;
