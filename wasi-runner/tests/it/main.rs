//! The `eddyline` binary, run as a user runs it. One module a topic, in one test binary.

mod check;
mod corpus;
mod run;
mod shell;
mod simulate;
