//! The console's routes, and the parameters of each.

use std::fmt::Display;
use std::sync::Arc;

use eddyline_connectors::http::{self, Response};
use eddyline_driver::{AlertQuestion, HistoryQuestion, Selector};
use eddyline_formats::{Settings, parse_instant};
use eddyline_types::Value;
use eddyline_types::typed_key::TypedKey;
use eddyline_types::value::Json;
use tokio::sync::Semaphore;

use super::history::KeyHistory;
use super::page::{self, Page};
use super::recent::{MOST_ROWS, Recent};
use super::requests::{Request, RunHandle};
use super::{actions, views};
use crate::rejects::Rejects;

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

const MOST_ALERTS: usize = 10_000;

/// Each with its method and its parameters.
const ROUTES: [(&str, &str, &[&str]); 11] = [
    ("/", "GET", &[]),
    ("/api/alerts", "GET", &["stream", "key", "limit"]),
    ("/api/health", "GET", &[]),
    ("/api/rejects", "GET", &[]),
    ("/api/rows", "GET", &["stream", "limit"]),
    ("/api/rows/live", "GET", &["stream"]),
    ("/api/explain", "GET", &["stream", "key", "row", "at", "rows", "format"]),
    ("/api/recording", "GET", &["stream", "key", "row", "at"]),
    ("/api/replay", "GET", &["stream", "key", "row", "at"]),
    ("/api/link", "GET", &["stream", "key", "row", "at"]),
    ("/api/actions", "POST", &[]),
];

/// Why a request is not answered.
pub struct Refusal {
    status: u16,
    reason: String,
}

impl Refusal {
    pub fn new(status: u16, reason: impl Display) -> Refusal {
        Refusal { status, reason: reason.to_string() }
    }
}

pub struct Api {
    run: RunHandle,
    recent: Arc<Recent>,
    rejects: Rejects,
    page: Page,
    /// How a time in a request is read.
    read: Settings,
    /// One replay runs at a time, so that the run keeps a processor.
    replays: Arc<Semaphore>,
}

impl Api {
    pub fn new(run: RunHandle, recent: Arc<Recent>, rejects: Rejects, page: Page, read: Settings) -> Api {
        Api { run, recent, rejects, page, read, replays: Arc::new(Semaphore::new(1)) }
    }

    pub async fn answer(self: Arc<Api>, request: http::Request) -> Response {
        let answer = if page::is_for_page(request.method(), request.uri().path(), request.headers()) {
            let read = tokio::task::spawn_blocking(move || self.page.answer(&request)).await;
            read.unwrap_or_else(|error| Err(Refusal::new(500, error)))
        } else {
            self.route(request).await
        };
        answer.unwrap_or_else(|Refusal { status, reason }| http::refusal(status, &reason))
    }

    async fn route(&self, request: http::Request) -> Result<Response, Refusal> {
        let route = ROUTES.iter().find(|(path, ..)| *path == request.uri().path());
        let &(path, method, known) = route.ok_or_else(|| Refusal::new(404, "there is no such path; / lists them"))?;
        if request.method() != method {
            let mut response = http::refusal(405, &format!("{path} takes {method}"));
            response.headers_mut().insert("allow", method.parse().expect("a method is ASCII"));
            return Ok(response);
        }
        let query = Query::parse(request.uri().query().unwrap_or_default(), known)?;
        let (selector, json) = (query.selector(), |value: Value| http::reply(200, JSON, format!("{}\n", Json(&value))));
        match path {
            "/api/alerts" => {
                let most = query.count("limit", 1000, MOST_ALERTS)?;
                Ok(json(views::alerts(&self.run.alerts(AlertQuestion { selector, most }).await?)))
            }
            "/api/health" => Ok(json(views::health(&self.run.ask(Request::Health).await?))),
            "/api/rejects" => {
                let lines = self.rejects.recent();
                let rejects: Vec<&str> = lines.iter().map(|line| line.trim_end()).collect();
                Ok(http::reply(200, JSON, format!("{{\"rejects\":[{}]}}\n", rejects.join(","))))
            }
            "/api/rows" => Ok(self.recent.newest(&selector, query.count("limit", 100, MOST_ROWS)?)),
            "/api/rows/live" => {
                let last_id = request.headers().get("last-event-id").and_then(|id| id.to_str().ok());
                Arc::clone(&self.recent).follow(selector, last_id)
            }
            "/api/explain" => {
                let (most_rows, is_text) = (query.count("rows", 10, 1000)?.max(1), query.is_text()?);
                self.replay(&query, move |history| history.explain(most_rows, is_text)).await
            }
            "/api/recording" => self.replay(&query, KeyHistory::recording).await,
            "/api/replay" => self.replay(&query, KeyHistory::replay).await,
            "/api/link" => self.replay(&query, KeyHistory::link).await,
            "/api/actions" => Ok(json(views::action(&actions::take(&request, &self.run).await?))),
            _ => Ok(http::reply(200, TEXT, index())),
        }
    }

    /// Fetches a key's history, and works on it on a thread of its own.
    async fn replay(
        &self,
        query: &Query,
        work: impl FnOnce(KeyHistory) -> Result<Response, Refusal> + Send + 'static,
    ) -> Result<Response, Refusal> {
        let at_us = query.get("at").map(|text| parse_instant(text, &self.read)).transpose();
        let at_us = at_us.map_err(|error| Refusal::new(400, format!("`at`: {error}")))?;
        let question = HistoryQuestion { selector: query.selector(), at_us, row: query.row()? };
        let permit = Arc::clone(&self.replays).acquire_owned().await;
        let history = KeyHistory::fetch(question, &self.run).await?;
        let worked = tokio::task::spawn_blocking(move || (work(history), permit).0).await;
        worked.map_err(|error| Refusal::new(500, error))?
    }
}

fn index() -> String {
    let line = |(path, method, names): &(&str, &str, &[&str])| format!("{method:5}{path:16}{}", names.join(", "));
    let lines: Vec<String> = ROUTES[1..].iter().map(|route| line(route).trim_end().into()).collect();
    format!(
        "This is a running Eddyline. `eddyline status` shows what is firing, and so does this API:\n\n{}\n",
        lines.join("\n")
    )
}

/// The parameters after `?`.
struct Query(Vec<(String, String)>);

impl Query {
    fn parse(text: &str, known: &[&str]) -> Result<Query, Refusal> {
        let pairs: Vec<(String, String)> = form_urlencoded::parse(text.as_bytes()).into_owned().collect();
        match pairs.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) => Err(Refusal::new(400, format!("there is no parameter `{name}` here; / lists them"))),
            None => Ok(Query(pairs)),
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, value)| given == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    fn selector(&self) -> Selector {
        Selector { stream: self.get("stream").map(String::from), key: self.get("key").map(TypedKey::new) }
    }

    fn count(&self, name: &str, usual: usize, most: usize) -> Result<usize, Refusal> {
        let count = self.get(name).map_or(Some(usual), |text| text.parse().ok().filter(|&count| count <= most));
        count.ok_or_else(|| Refusal::new(400, format!("`{name}` is a whole number up to {most}")))
    }

    /// The number in a row's `_id`.
    fn row(&self) -> Result<Option<u64>, Refusal> {
        let number = |id: &str| id.rsplit_once('-').and_then(|(_, number)| number.parse().ok());
        self.get("row").map(|id| number(id).ok_or_else(|| Refusal::new(400, "`row` is the `_id` of a row"))).transpose()
    }

    fn is_text(&self) -> Result<bool, Refusal> {
        match self.get("format") {
            None | Some("json") => Ok(false),
            Some("text") => Ok(true),
            Some(_) => Err(Refusal::new(400, "`format` is json or text")),
        }
    }
}
