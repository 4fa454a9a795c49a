//! Where a webhook's requests go, and the token that they carry.

use std::fmt;
use std::net::IpAddr;

use ureq::http::Uri;

use crate::Error;
use crate::query::Query;
use crate::secret::Secret;
use crate::tls::Tls;

const TOKEN_VARIABLE: &str = "EDDYLINE_WEBHOOK_TOKEN";

#[derive(Clone)]
pub struct Endpoint {
    pub url: Uri,
    pub token: Option<Secret>,
    pub tls: Tls,
}

impl Endpoint {
    /// Takes the options that it knows. `url` is empty if one of them says where it is kept.
    pub fn parse(url: &str, query: &mut Query) -> Result<Endpoint, Error> {
        let url = match (url, Secret::take(query, "url-env", "url-file")?) {
            ("", Some(secret)) => secret.read()?.trim().to_owned(),
            ("", None) => {
                return Err(Error::invalid("write a URL after the colon, or `#url-env=NAME` or `#url-file=FILE`"));
            }
            (_, Some(_)) => return Err(Error::invalid("give a URL, or `url-env` or `url-file`, not both")),
            (url, None) => url.to_owned(),
        };
        let url = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.filter(|url| url.host().is_some_and(|host| !host.is_empty()));
        let url = url.ok_or_else(|| Error::invalid("the webhook's URL is malformed, or lacks http:// or https://"))?;
        let authority = url.authority().map_or("", |authority| authority.as_str());
        if authority.contains('@') {
            return Err(Error::invalid(format!("a webhook's secret belongs in {TOKEN_VARIABLE}, and not before `@`")));
        }
        if url.port().is_none() && authority.rsplit(']').next().is_some_and(|rest| rest.contains(':')) {
            return Err(Error::invalid("the webhook's port is not a number up to 65535"));
        }
        let token = Secret::take(query, "token-env", "token-file")?;
        let endpoint = Endpoint { url, token, tls: Tls { ca: query.text("ca")?.map(Into::into), identity: None } };
        endpoint.token.as_ref().map(Secret::read).transpose().map_err(|failure| failure.context(&endpoint))?;
        Ok(endpoint)
    }

    /// Gives [`TOKEN_VARIABLE`] to a run's webhooks, if they all have one host and the connection to it is private.
    /// Returns warnings.
    pub fn share_token(mut webhooks: Vec<&mut Endpoint>) -> Result<Vec<String>, Error> {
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

    pub fn is_secure(&self) -> bool {
        self.url.scheme_str() == Some("https")
    }

    fn origin(&self) -> (bool, String, u16) {
        let port = self.url.port_u16().unwrap_or(if self.is_secure() { 443 } else { 80 });
        (self.is_secure(), self.url.host().unwrap_or_default().to_ascii_lowercase(), port)
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// Whether no one on the network can read a request.
    pub fn is_private(&self) -> bool {
        self.is_secure() || self.is_loopback()
    }
}

/// Many services put the secret in the path, so only the host is shown.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.url.authority().map_or("", |authority| authority.as_str());
        write!(f, "{}://{authority}/…", self.url.scheme_str().unwrap_or_default())
    }
}
