//! A webhook's URL and its requests. Its options follow `#`, which is the part of a URL that is never sent.

use std::fmt;
use std::io::Read;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use eddyline_lang::StreamInfo;
use ureq::http::{Response, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Timeout};

use super::response;
use crate::Error;
use crate::secret::Secret;
use crate::sink::{Destination, Outcome, Row, SendError, Sink, SinkId};
use crate::tls::{self, Tls};

const TOKEN_VARIABLE: &str = "EDDYLINE_WEBHOOK_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(15);
const BACKOFF: RangeInclusive<Duration> = Duration::from_millis(500)..=Duration::from_secs(30);
const MAX_RESPONSE_BYTES: u64 = 64 << 10;

/// A part of a path or a query that is this long may be a secret by itself.
const SECRET_BYTES: usize = 6;

#[derive(Clone)]
pub struct Webhook {
    url: Uri,
    token: Option<Secret>,
    tls: Tls,
}

impl Webhook {
    pub fn parse(text: &str) -> Result<Webhook, Error> {
        let (url, options) = text.split_once('#').unwrap_or((text, ""));
        let url = url.parse::<Uri>().ok().filter(|url| url.host().is_some_and(|host| !host.is_empty()));
        let url = url.ok_or_else(|| Error::invalid("the webhook's URL is malformed"))?;
        let authority = url.authority().map_or("", |authority| authority.as_str());
        if authority.contains('@') {
            return Err(Error::invalid(format!("a webhook's secret belongs in {TOKEN_VARIABLE}, and not before `@`")));
        }
        if url.port().is_none() && authority.rsplit(']').next().is_some_and(|rest| rest.contains(':')) {
            return Err(Error::invalid("the webhook's port is not a number up to 65535"));
        }
        let mut webhook = Webhook { url, token: None, tls: Tls::default() };
        for option in options.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("token-env", name)) => webhook.token = Some(Secret::Variable(name.into())),
                Some(("token-file", path)) => webhook.token = Some(Secret::File(path.into())),
                Some(("ca", path)) => webhook.tls.ca = Some(path.into()),
                _ => {
                    return Err(Error::invalid(
                        "after `#` a webhook takes token-env=NAME, token-file=FILE and ca=FILE",
                    ));
                }
            }
        }
        webhook.token.as_ref().map(Secret::read).transpose().map_err(|failure| failure.context(&webhook))?;
        Ok(webhook)
    }

    /// Gives [`TOKEN_VARIABLE`] to a run's webhooks, if they all have one host and the connection to it is private.
    /// Returns warnings.
    pub fn share_token(mut webhooks: Vec<&mut Webhook>) -> Result<Vec<String>, Error> {
        let exposed = webhooks.iter().filter(|webhook| webhook.token.is_some() && !webhook.is_private());
        let mut warnings: Vec<_> =
            exposed.map(|webhook| format!("{webhook}: its token travels in the clear; use https://")).collect();
        let (Some(token), Some(first)) = (Secret::if_set(TOKEN_VARIABLE), webhooks.first()) else {
            return Ok(warnings);
        };
        let advice = format!("add `#token-env={TOKEN_VARIABLE}` to each URL that it is for");
        if webhooks.iter().any(|webhook| webhook.origin() != first.origin()) {
            if webhooks.iter().all(|webhook| webhook.token.is_none()) {
                warnings
                    .push(format!("{TOKEN_VARIABLE} is sent to no webhook, since they have several hosts; {advice}"));
            }
        } else if first.is_private() {
            for webhook in webhooks.iter_mut().filter(|webhook| webhook.token.is_none()) {
                token.read().map_err(|failure| failure.context(&webhook))?;
                webhook.token = Some(token.clone());
            }
        } else if webhooks.iter().any(|webhook| webhook.token.is_none()) {
            warnings.push(format!("{TOKEN_VARIABLE} is not sent to {first} in the clear; use https://, or {advice}"));
        }
        Ok(warnings)
    }

    fn is_secure(&self) -> bool {
        self.url.scheme_str() == Some("https")
    }

    fn origin(&self) -> (bool, String, u16) {
        let port = self.url.port_u16().unwrap_or(if self.is_secure() { 443 } else { 80 });
        (self.is_secure(), self.url.host().unwrap_or_default().to_ascii_lowercase(), port)
    }

    fn is_loopback(&self) -> bool {
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// Whether no one on the network can read a request.
    fn is_private(&self) -> bool {
        self.is_secure() || self.is_loopback()
    }
}

impl Destination for Webhook {
    fn identity(&self) -> String {
        self.url.to_string()
    }

    fn open(&self, _: Vec<StreamInfo>, _: Option<SinkId>) -> Result<Box<dyn Sink>, Error> {
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("eddyline/", env!("CARGO_PKG_VERSION")));
        if self.is_loopback() {
            config = config.proxy(None);
        }
        let roots = if self.is_secure() { self.tls.authorities()? } else { Vec::new() };
        let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(tls::provider());
        Ok(Box::new(WebhookSink { agent: config.tls_config(tls.build()).build().new_agent(), webhook: self.clone() }))
    }
}

/// Many services put the secret in the path, so only the host is shown.
impl fmt::Display for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.url.authority().map_or("", |authority| authority.as_str());
        write!(f, "{}://{authority}/…", self.url.scheme_str().unwrap_or_default())
    }
}

struct WebhookSink {
    agent: Agent,
    webhook: Webhook,
}

impl Sink for WebhookSink {
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
        let (row, url) = (&rows[0], &self.webhook.url);
        let mut request = self.agent.post(url).header("Idempotency-Key", row.id());
        let token = self.webhook.token.as_ref().map(Secret::read).transpose().map_err(SendError::down)?;
        if let Some(token) = &token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let (head, body) = request.content_type("application/json").send(row.json()).map_err(unanswered)?.into_parts();
        // The connection serves the next row only if the response has been read.
        let mut bytes = Vec::new();
        let _ = body.into_reader().take(MAX_RESPONSE_BYTES).read_to_end(&mut bytes);
        let path = url.path_and_query().map_or("", |path| path.as_str());
        let parts =
            [path].into_iter().chain(path.split(['/', '?', '&', '='])).filter(|part| part.len() >= SECRET_BYTES);
        let secrets: Vec<_> = token.as_deref().into_iter().chain(parts).collect();
        outcomes
            .push(response::outcome(&Response::from_parts(head, String::from_utf8_lossy(&bytes).into()), &secrets)?);
        Ok(())
    }

    fn backoff(&self) -> RangeInclusive<Duration> {
        BACKOFF
    }
}

fn unanswered(error: ureq::Error) -> SendError {
    use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    // A handler may crash or hang on one row.
    let suspect =
        |reason: String| SendError { suspect_after: Some(response::SUSPECT_AFTER), ..SendError::down(reason) };
    match error {
        ureq::Error::Rustls(error) => SendError::down(tls::explain(&error)),
        ureq::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => SendError::down(tls::explain(error)),
            None if matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof) => suspect(error.to_string()),
            None => SendError::down(error),
        },
        ureq::Error::Timeout(Timeout::Global) => suspect(format!("it did not answer in {} s", TIMEOUT.as_secs())),
        ureq::Error::BadUri(_) => SendError::down("its URL is malformed"),
        other => SendError::down(other),
    }
}
