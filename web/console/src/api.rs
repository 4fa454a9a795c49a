//! The API's requests, and what the page reads of their answers. `docs/console.md` says what the fields mean.

use eddyline_messages::Cell;
use js_sys::{Array, Promise};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen(js_namespace = glue)]
extern "C" {
    fn request(path: &str, parameters: JsValue, is_post: bool) -> Promise;
    #[wasm_bindgen(js_name = setToken)]
    pub fn set_token(token: &str);
}

#[derive(Clone, PartialEq)]
pub enum Failure {
    Unreachable,
    NeedsToken,
    /// With the service's reason.
    Refused(String),
}

impl Failure {
    pub fn sentence(&self) -> String {
        match self {
            Failure::Unreachable => "The service cannot be reached.".into(),
            Failure::NeedsToken => "The service needs its token.".into(),
            Failure::Refused(reason) => format!("The service says: {reason}."),
        }
    }
}

/// One whose value is empty is left out.
pub type Parameters<'a> = &'a [(&'a str, &'a str)];

pub async fn get<T: DeserializeOwned>(path: &str, parameters: Parameters<'_>) -> Result<T, Failure> {
    let answer = serde_wasm_bindgen::from_value(send(path, parameters, false).await?);
    answer
        .map_err(|_| Failure::Refused("something that this page cannot read; they may be of different releases".into()))
}

pub async fn act(fields: Parameters<'_>) -> Result<(), Failure> {
    send("actions", fields, true).await.map(drop)
}

async fn send(path: &str, parameters: Parameters<'_>, is_post: bool) -> Result<JsValue, Failure> {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let pairs: Array = given.map(|&(name, value)| Array::of2(&name.into(), &value.into())).collect();
    let reply = JsFuture::from(request(path, pairs.into(), is_post)).await.map_err(|_| Failure::Unreachable)?;
    let reply = Array::from(&reply);
    match reply.get(0).as_f64().unwrap_or_default() as u16 {
        200 => Ok(reply.get(1)),
        401 => Err(Failure::NeedsToken),
        _ => Err(reply.get(1).as_string().map_or(Failure::Unreachable, Failure::Refused)),
    }
}

macro_rules! answers {
    ($($item:item)*) => {
        $(#[derive(Clone, Default, PartialEq, Deserialize)] $item)*
    };
}

answers! {
    pub struct Alerts {
        pub firing: Vec<Alert>,
        pub pending: Vec<Alert>,
        pub silences: Vec<Action>,
        pub total: Total,
    }

    pub struct Total {
        pub firing: usize,
        pub pending: usize,
    }

    /// A pending one has `due`, and nothing after it.
    #[serde(default)]
    pub struct Alert {
        pub stream: String,
        pub query: String,
        pub key: String,
        pub since: String,
        pub due: Option<String>,
        pub values: Vec<Cell>,
        pub sent: bool,
        pub acknowledgement: Option<Action>,
        pub silence: Option<Action>,
    }

    #[derive(Eq, Hash)]
    pub struct Action {
        pub stream: Option<String>,
        pub key: Option<String>,
        pub time: String,
        pub ends: Option<String>,
        pub author: Option<String>,
        pub note: Option<String>,
    }

    pub struct Health {
        pub ok: bool,
        pub rules_current: bool,
        pub input_held_back: bool,
        pub clock: Option<String>,
        pub events: f64,
        pub late: f64,
        pub rejected: f64,
        pub spooled: f64,
        pub rows: f64,
        pub corrections: f64,
        pub limits_passed: f64,
        pub history_bytes: f64,
        pub zone: Option<String>,
        pub outputs: Vec<String>,
        pub sources: Vec<Source>,
        pub sinks: Vec<Sink>,
    }

    pub struct Source {
        pub url: String,
        pub up: bool,
        pub messages: f64,
        pub losses: f64,
    }

    pub struct Sink {
        pub url: String,
        pub stream: Option<String>,
        pub up: bool,
        pub failure: Option<String>,
        pub sent: f64,
        pub refused: f64,
        pub waiting: f64,
    }

    pub struct Rows {
        pub rows: Vec<Vec<Cell>>,
    }

    pub struct Rejects {
        pub rejects: Vec<Reject>,
    }

    pub struct Reject {
        pub time: String,
        #[serde(alias = "sink")]
        pub source: String,
        pub topic: Option<String>,
        pub reason: String,
        #[serde(alias = "hex")]
        pub text: String,
    }

    pub struct Replay {
        pub key: Option<String>,
        pub time_us: f64,
        pub is_whole: bool,
        pub experiment: String,
    }
}

/// A time of the API in microseconds. JavaScript's parser keeps only the milliseconds.
pub fn time_us(text: &str) -> Option<f64> {
    let text = text.strip_suffix('Z')?;
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    let us: u32 = format!("{fraction:0<6}").parse().ok()?;
    Some(js_sys::Date::parse(&format!("{seconds}Z")) * 1e3 + f64::from(us)).filter(|us| us.is_finite())
}
