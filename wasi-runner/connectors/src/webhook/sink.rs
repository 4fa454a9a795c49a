//! A webhook's URL: `[FORM:]URL[#OPTION=VALUE&…]`. Its options follow `#`, which is the part of a URL that is never sent.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::alertmanager::AlertmanagerOptions;
use super::chat::Chat;
use super::client::{BACKOFF, Client, Post};
use super::endpoint::Endpoint;
use crate::Error;
use crate::message::{Body, BodyOptions, Groups, HeaderOptions, Wording, WordingOptions, take_group};
use crate::query::Query;
use crate::sink::{Destination, Opening, Outcome, Row, SendError, Sink};

/// The headers that frame a request.
const RESERVED_HEADERS: [&str; 5] = ["Host", "Content-Length", "Transfer-Encoding", "Connection", "Expect"];

pub struct Webhook {
    /// Such as `slack:`. It is empty for a plain webhook.
    prefix: String,
    endpoint: Endpoint,
    headers: HeaderOptions,
    form: Form,
}

/// What is posted. Each duration is the option `group`.
enum Form {
    Plain(BodyOptions, Option<Duration>),
    Chat(Chat, WordingOptions, Option<Duration>),
    Alertmanager(AlertmanagerOptions),
}

impl Webhook {
    pub fn parse(text: &str) -> Result<Webhook, Error> {
        let (url, options) = text.split_once('#').unwrap_or((text, ""));
        let (name, rest) = url.split_once(':').unwrap_or_default();
        let (name, query) = (name.to_ascii_lowercase(), &mut Query::parse(options)?);
        let mut endpoint = Endpoint::parse(if name.starts_with("http") { url } else { rest }, query)?;
        let mut take_form = || match Chat::named(&name) {
            Some(chat) => Ok(Form::Chat(chat, WordingOptions::take(query)?, take_group(query, true)?)),
            None if name == "alertmanager" => AlertmanagerOptions::take(query).map(Form::Alertmanager),
            None => Ok(Form::Plain(BodyOptions::take(query)?, take_group(query, false)?)),
        };
        let (form, headers) = take_form()
            .and_then(|form| Ok((form, HeaderOptions::take(query, &RESERVED_HEADERS)?)))
            .map_err(|failure: Error| failure.context(&endpoint))?;
        std::mem::take(query).finish_unquoted().map_err(|failure| failure.context(format!("{endpoint}, after `#`")))?;
        let url = match &form {
            Form::Plain(..) => endpoint.url.to_string(),
            Form::Chat(chat, ..) => chat.url(&endpoint.url)?,
            Form::Alertmanager(_) => AlertmanagerOptions::url(&endpoint.url),
        };
        endpoint.url = url.parse().map_err(|_| Error::invalid("the webhook's URL is too long"))?;
        if headers.has_secret() && !endpoint.is_private() {
            log::warn!("{endpoint}: its secret header travels in the clear; use https://");
        }
        let prefix = if matches!(form, Form::Plain(..)) { String::new() } else { name + ":" };
        Ok(Webhook { prefix, endpoint, headers, form })
    }

    /// See [`Endpoint::share_token`]. A chat is left out: it is another's service, which has no use for that token.
    pub fn share_token(webhooks: Vec<&mut Webhook>) -> Result<Vec<String>, Error> {
        let wants_token = |it: &&mut Webhook| !matches!(it.form, Form::Chat(..)) || it.endpoint.token.is_some();
        Endpoint::share_token(webhooks.into_iter().filter(wants_token).map(|it| &mut it.endpoint).collect())
    }

    fn open_form(&self, opening: &Opening<'_>) -> Result<Box<dyn Sink>, Error> {
        let client = Client::new(self.endpoint.clone(), self.headers.compile(opening)?)?;
        let (content, group) = match &self.form {
            Form::Plain(body, group) => (Content::Plain(Box::new(body.compile(opening)?)), group),
            Form::Chat(chat, wording, group) => {
                (Content::Chat(*chat, Box::new(Wording::compile(wording, opening)?)), group)
            }
            Form::Alertmanager(options) => return options.open(client, opening),
        };
        Ok(Box::new(WebhookSink { client, content, groups: Groups::new(*group) }))
    }
}

impl Destination for Webhook {
    fn identity(&self) -> String {
        format!("{}{}", self.prefix, self.endpoint.url)
    }

    fn open(&self, opening: Opening<'_>) -> Result<Box<dyn Sink>, Error> {
        self.open_form(&opening).map_err(|failure| failure.context(self))
    }
}

impl fmt::Display for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.prefix, self.endpoint)
    }
}

enum Content {
    Plain(Box<Body>),
    Chat(Chat, Box<Wording>),
}

struct WebhookSink {
    client: Client,
    content: Content,
    groups: Groups,
}

impl Sink for WebhookSink {
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
        let is_grouped = self.groups.wait.is_some();
        self.groups.send(rows, outcomes, |rows| {
            let post = match &self.content {
                Content::Chat(chat, wording) => chat.post(wording, rows),
                Content::Plain(body) => match body.render(rows, is_grouped) {
                    Ok(text) => Post { media_type: body.media_type, body: text.into(), headers: Vec::new() },
                    Err(reason) => return Ok(Outcome::Refused(reason)),
                },
            };
            self.client.post(post, rows)
        })
    }

    fn group_wait(&self) -> Option<Duration> {
        self.groups.wait
    }

    fn backoff(&self) -> RangeInclusive<Duration> {
        BACKOFF
    }
}
