//! Mocks of Slack, Discord and ntfy. Each refuses what its service documents that it refuses, cuts or misreads.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tiny_http::{Header, Response, Server};

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// By their names in lower case, with RFC 2047's words decoded.
    pub headers: HashMap<String, String>,
    pub body: String,
    pub status: u16,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub type Check = fn(&Request) -> Result<(), &'static str>;

pub struct Mock {
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<Request>>>,
    /// The statuses of the next answers, whatever is asked.
    failures: Arc<Mutex<VecDeque<u16>>>,
}

impl Mock {
    pub fn start(check: Check) -> Mock {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let mock = Mock { server: server.clone(), requests: Arc::default(), failures: Arc::default() };
        let (requests, failures) = (mock.requests.clone(), mock.failures.clone());
        thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let header = |it: &Header| (it.field.to_string().to_lowercase(), decoded(it.value.as_str()));
                let headers = incoming.headers().iter().map(header).collect();
                let mut request = Request { path: incoming.url().into(), headers, body: String::new(), status: 200 };
                incoming.as_reader().read_to_string(&mut request.body).unwrap();
                let refusal = check(&request).err();
                request.status = failures.lock().unwrap().pop_front().unwrap_or(refusal.map_or(200, |_| 400));
                // Error pages often repeat the request.
                let page = format!("{} {} {:?}", refusal.unwrap_or("ok"), request.path, request.headers.get("x-key"));
                let mut response = Response::from_string(page).with_status_code(request.status);
                if request.status == 429 {
                    response.add_header(Header::from_bytes("Retry-After", "1").unwrap());
                }
                requests.lock().unwrap().push(request);
                incoming.respond(response).unwrap();
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}/s3cret-path", self.server.server_addr())
    }

    pub fn fail_with(&self, status: u16) {
        self.failures.lock().unwrap().push_back(status);
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// The same, when there must be one, which was taken.
    #[track_caller]
    pub fn only(&self) -> Request {
        let mut requests = self.take();
        assert!(requests.len() == 1 && requests[0].status == 200, "{requests:#?}");
        requests.remove(0)
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn decoded(value: &str) -> String {
    let word = |word: &str| BASE64_STANDARD.decode(word.strip_prefix("=?UTF-8?B?")?.strip_suffix("?=")?).ok();
    let words: Option<Vec<_>> = value.split(' ').map(|it| word(it).filter(|_| it.len() <= 75)).collect();
    words.map_or(value.into(), |words| words.into_iter().map(|word| String::from_utf8(word).unwrap()).collect())
}

fn require(holds: bool, or_else: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(or_else)
}

fn json_of(request: &Request) -> Result<Value, &'static str> {
    require(request.headers["content-type"] == "application/json", "invalid_payload")?;
    serde_json::from_str(&request.body).map_err(|_| "invalid_payload")
}

pub fn slack(request: &Request) -> Result<(), &'static str> {
    let body = json_of(request)?;
    let text = body["text"].as_str().filter(|text| !text.is_empty()).ok_or("no_text")?;
    require(text.chars().count() <= 4000, "it would be split")?;
    let is_entity = |rest: &str| ["amp;", "lt;", "gt;"].iter().any(|name| rest.starts_with(name));
    require(text.split('&').skip(1).all(is_entity), "an ampersand is not escaped")
}

pub fn discord(request: &Request) -> Result<(), &'static str> {
    let body = json_of(request)?;
    let content = body["content"].as_str().filter(|text| !text.trim().is_empty()).ok_or("50006: empty message")?;
    require(content.encode_utf16().count() <= 2000, "50035: must be 2000 or fewer in length")?;
    require(request.path.ends_with("wait=true"), "a failure would not be reported")?;
    let is_kind = |kind: &Value| ["everyone", "roles", "users"].iter().any(|known| kind == known);
    require(body["allowed_mentions"]["parse"].as_array().is_some_and(|all| all.iter().all(is_kind)), "50035: mentions")
}

pub fn ntfy(request: &Request) -> Result<(), &'static str> {
    let topic = &request.path[1..];
    let is_topic =
        (1..=64).contains(&topic.len()) && topic.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    require(is_topic, "40009: topic invalid")?;
    require((1..4096).contains(&request.body.len()), "it would be an attachment, or say `triggered`")?;
    let priorities = ["1", "2", "3", "4", "5", "min", "low", "default", "high", "max", "urgent"];
    require(request.headers.get("priority").is_none_or(|it| priorities.contains(&it.as_str())), "40007: priority")
}

pub fn anything(_: &Request) -> Result<(), &'static str> {
    Ok(())
}
