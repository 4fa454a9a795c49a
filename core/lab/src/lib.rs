//! Experiments: their files and links, the simulated network, benchmark results, tests of rules, and the requests that run them.

pub mod experiment;
pub mod protocol;
pub mod results;
pub mod rule_test;
pub mod sim;
