//! Makes one POST, and says what became of it.

use std::io::Read;
use std::ops::RangeInclusive;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::{HeaderName, HeaderValue, Response, Uri, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Timeout};

use super::endpoint::Endpoint;
use super::response;
use crate::message::{Fields, Headers, group_id};
use crate::secret::Secret;
use crate::sink::{Outcome, Row, SendError};
use crate::{Error, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(15);
pub const BACKOFF: RangeInclusive<Duration> = Duration::from_millis(500)..=Duration::from_secs(30);
const MAX_RESPONSE_BYTES: u64 = 64 << 10;

/// A part of a path or a query that is this long may be a secret by itself.
const SECRET_BYTES: usize = 6;

/// The most text in one encoded word of RFC 2047, which may have 75 characters.
const WORD_BYTES: usize = 45;

pub struct Post {
    pub media_type: &'static str,
    pub body: String,
    /// The user's own take the place of those with the same names.
    pub headers: Vec<(String, String)>,
}

impl Post {
    pub fn json(body: &serde_json::Value) -> Post {
        Post { media_type: "application/json", body: body.to_string(), headers: Vec::new() }
    }
}

pub struct Client {
    agent: Agent,
    endpoint: Endpoint,
    headers: Headers,
}

impl Client {
    pub fn new(endpoint: Endpoint, headers: Headers) -> Result<Client, Error> {
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("eddyline/", env!("CARGO_PKG_VERSION")));
        if endpoint.is_loopback() {
            config = config.proxy(None);
        }
        let roots = if endpoint.is_secure() { endpoint.tls.authorities()? } else { Vec::new() };
        let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(tls::provider());
        Ok(Client { agent: config.tls_config(tls.build()).build().new_agent(), endpoint, headers })
    }

    /// `rows` are those that the request stands for. There are none if it only repeats what the receiver has had.
    pub fn post(&self, Post { media_type, body, mut headers }: Post, rows: &[Row]) -> Result<Outcome, SendError> {
        headers.push((header::CONTENT_TYPE.to_string(), media_type.into()));
        headers.extend((!rows.is_empty()).then(|| ("Idempotency-Key".into(), group_id(rows))));
        if self.headers.has_template() {
            headers.extend(self.headers.render(&rows.iter().map(|row| Fields::of(row, None)).collect::<Vec<_>>()));
        }
        let token = self.endpoint.token.as_ref().map(Secret::read).transpose().map_err(SendError::down)?;
        let bearer = token.iter().map(|token| (header::AUTHORIZATION.to_string(), format!("Bearer {token}")));
        let secret_headers: Vec<_> = bearer.chain(self.headers.read_secrets()?).collect();

        let mut request = self.agent.post(&self.endpoint.url);
        let encoded = headers.into_iter().map(|(name, value)| (name, encode_header(value)));
        for (name, value) in encoded.chain(secret_headers.iter().cloned()) {
            let (Ok(name), Ok(value)) = (HeaderName::try_from(&name), HeaderValue::try_from(value)) else {
                return Err(SendError::down(format!("the header {name} has characters that HTTP does not allow")));
            };
            request.headers_mut().map(|headers| headers.insert(name, value));
        }
        let (head, body) = request.send(body).map_err(unanswered)?.into_parts();
        // The connection serves the next row only if the response has been read.
        let mut bytes = Vec::new();
        let _ = body.into_reader().take(MAX_RESPONSE_BYTES).read_to_end(&mut bytes);
        let credentials = secret_headers.iter().filter_map(|(_, value)| value.split_whitespace().last());
        let secrets: Vec<_> = credentials.chain(secret_parts(&self.endpoint.url)).collect();
        response::outcome(&Response::from_parts(head, String::from_utf8_lossy(&bytes).into()), &secrets)
    }
}

fn secret_parts(url: &Uri) -> impl Iterator<Item = &str> {
    let path = url.path_and_query().map_or("", |path| path.as_str());
    [path].into_iter().chain(path.split(['/', '?', '&', '='])).filter(|part| part.len() >= SECRET_BYTES)
}

/// HTTP has no agreed encoding for text in a header. That of RFC 2047 is the one that ntfy reads. Text that looks as if
/// it were encoded is encoded too, so that it arrives as it is.
fn encode_header(value: String) -> String {
    if value.is_ascii() && !value.contains("=?") {
        return value;
    }
    let (mut words, mut rest) = (Vec::new(), value.as_str());
    while !rest.is_empty() {
        let word;
        (word, rest) = rest.split_at(rest.floor_char_boundary(WORD_BYTES));
        words.push(format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(word)));
    }
    words.join(" ")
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
