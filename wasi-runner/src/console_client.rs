//! Talks to the console of a running service, for `status`, `ack` and `silence`.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use eddyline_connectors::http;
use eddyline_service::CONSOLE_TOKEN_VARIABLE;
use eddyline_types::wording::printable;
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body, RequestBuilder};

use crate::failure::Failure;
use crate::flags::parse_listener;

const TIMEOUT: Duration = Duration::from_secs(60);
const MOST_ANSWER_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct ConsoleClient {
    /// The run's --console: a PORT of loopback, or ADDRESS:PORT. Its token, if any, is in EDDYLINE_CONSOLE_TOKEN
    #[arg(long, value_name = "PORT", value_parser = parse_listener)]
    console: SocketAddr,
}

impl ConsoleClient {
    /// Parameters without a value are left out.
    pub fn get(&self, path: &str, query: &[(&str, Option<&str>)]) -> Result<String, Failure> {
        let pairs = query.iter().filter_map(|&(name, value)| Some((name, value?)));
        self.read(authorized(agent().get(self.url(path)).query_pairs(pairs))?.call())
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<String, Failure> {
        let request = authorized(agent().post(self.url(path)).content_type("application/json"))?;
        self.read(request.send(body.to_string()))
    }

    pub fn parse(&self, answer: &str) -> Result<Value, Failure> {
        serde_json::from_str(answer).map_err(|_| Failure::data(format!("{} is not an Eddyline console", self.console)))
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}/api/{path}", self.console)
    }

    fn read(&self, response: Result<Response<Body>, ureq::Error>) -> Result<String, Failure> {
        let failed = |error| Failure::data(format!("no console answers at {}: {error}", self.console));
        let mut response = response.map_err(failed)?;
        let text = response.body_mut().with_config().limit(MOST_ANSWER_BYTES).read_to_string().map_err(failed)?;
        let reason = || self.parse(&text).map(|answer| shown(&answer["error"]));
        match response.status().as_u16() {
            200 => Ok(text),
            400 => Err(Failure::usage(reason()?)),
            401 => Err(Failure::data(format!("the console needs its token in {CONSOLE_TOKEN_VARIABLE}"))),
            _ => Err(Failure::data(reason()?)),
        }
    }
}

/// Neither a proxy nor a redirect may take the token elsewhere.
fn agent() -> Agent {
    let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(Some(TIMEOUT)).build().into()
}

fn authorized<B>(request: RequestBuilder<B>) -> Result<RequestBuilder<B>, Failure> {
    Ok(match http::token(CONSOLE_TOKEN_VARIABLE)? {
        Some(token) => request.header("authorization", format!("Bearer {token}")),
        None => request,
    })
}

/// A value of an answer as text for a terminal. Null is empty.
pub fn shown(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text).to_string(),
        other => printable(&other.to_string()).to_string(),
    }
}

pub fn print(text: &str) -> Result<(), Failure> {
    io::stdout().write_all(text.as_bytes()).map_err(|error| Failure::io("cannot write stdout", error))
}
