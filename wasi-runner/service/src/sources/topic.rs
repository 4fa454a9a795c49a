//! A broker among the data, and the stream that it feeds.

use std::path::Path;

use eddyline_connectors::brokers::{self, Address};
use eddyline_connectors::files::{listed, names};
use eddyline_connectors::split_name;
use eddyline_lang::Rules;
use eddyline_types::names::{Name, near_miss};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Error;

/// One `STREAM=URL`, or a `URL` whose messages name their streams.
#[derive(Clone)]
pub struct Topic {
    pub stream: Option<String>,
    pub address: Address,
}

impl Topic {
    pub fn is_one(argument: &Path) -> bool {
        argument.to_str().is_some_and(|argument| Address::is_source(split_name(argument).1))
    }

    pub fn parse(argument: &str) -> Result<Topic, Error> {
        let (stream, url) = split_name(argument);
        let address = Address::parse_source(url)?;
        Ok(brokers::check_source(&address).map(|()| Topic { stream: stream.map(String::from), address })?)
    }

    pub fn feeds(&self, input: &str) -> bool {
        self.stream.as_deref().is_none_or(|stream| Name::plain(stream).matches(input))
    }

    pub fn check(&self, rules: &Rules) -> Result<(), Error> {
        let address = &self.address;
        let name = match &self.stream {
            _ if names(rules.inputs()).any(|input| self.feeds(input)) => return Ok(()),
            Some(name) if !rules.inputs().is_empty() => name,
            _ => return Err(Error::invalid(format!("the rules have no input for {address}"))),
        };
        Err(Error::invalid(format!("the rules have no input named `{name}`; {}", which_input(name, rules))))
    }

    pub fn key(&self) -> u64 {
        xxh3_64(format!("{}={}", self.stream.as_deref().unwrap_or_default().to_lowercase(), self.address).as_bytes())
    }
}

/// Help for a name that is no input's.
pub fn which_input(name: &str, rules: &Rules) -> String {
    match near_miss(name, names(rules.inputs())) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("they read {}", listed(names(rules.inputs()))),
    }
}
