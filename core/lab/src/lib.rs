//! Experiments: their files and links, the simulated network, benchmark results, and the requests that run them.

pub mod experiment;
pub mod protocol;
pub mod results;
pub mod sim;
