//! Decides who may use a server.
//!
//! A browser on this machine can reach loopback, and any site that is open in it can make it send requests. So a
//! request that the browser marks as another site's is refused. A site can also point its own name at loopback, which
//! makes its requests look like ours; without a token, only the names of loopback are therefore answered to.

use std::net::{IpAddr, SocketAddr};

use hyper::http::uri::Authority;
use hyper::{HeaderMap, Method};
use subtle::ConstantTimeEq;

use super::server::{Response, refusal};
use crate::Error;
use crate::secret::Secret;

/// A shorter token can be guessed, since nothing limits the rate of tries.
const SHORTEST_TOKEN: usize = 16;

#[derive(Clone)]
pub struct Guard {
    token: Option<Secret>,
    pub(super) is_public: fn(&Method, &str, &HeaderMap) -> bool,
}

/// The token in a variable, or in the file that `{variable}_FILE` names.
pub fn token(variable: &str) -> Result<Option<String>, Error> {
    Secret::if_set(variable).map(|secret| secret.read()).transpose()
}

impl Guard {
    /// For a server whose [`token`] is in `variable`. It fails if the address needs one, and there is none.
    pub fn new(address: SocketAddr, variable: &str) -> Result<Guard, Error> {
        Guard::with_token(address, Secret::if_set(variable), variable)
    }

    pub(crate) fn with_token(address: SocketAddr, token: Option<Secret>, variable: &str) -> Result<Guard, Error> {
        if token.is_none() && !address.ip().is_loopback() {
            return Err(Error::invalid(format!(
                "other machines can reach {address}, so it needs a token; put one in {variable}, or name its file in {variable}_FILE"
            )));
        }
        token.as_ref().map(read).transpose().map(|_| Guard { token, is_public: |_, _, _| false })
    }

    /// Lets some requests through unchecked, by their method, path and headers. Their answers must tell nothing of the
    /// run. A browser sends no token when it opens a page, and may come to that by a link on any site.
    pub fn with_public(self, is_public: fn(&Method, &str, &HeaderMap) -> bool) -> Guard {
        Guard { is_public, ..self }
    }

    /// The answer to a request that may not go on.
    pub(super) fn refuse(&self, headers: &HeaderMap) -> Option<Response> {
        let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = header("host").unwrap_or_default();
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, it)| it.eq_ignore_ascii_case(host));
        if !header("origin").is_none_or(is_own)
            || !matches!(header("sec-fetch-site"), None | Some("none" | "same-origin"))
        {
            return Some(refusal(403, "requests from other sites are refused"));
        }
        let Some(secret) = &self.token else {
            return (!is_loopback(host))
                .then(|| refusal(403, "without a token, the host must be localhost or 127.0.0.1"));
        };
        let Ok(token) = read(secret) else { return Some(refusal(503, "the server cannot read its token")) };
        let given = header("authorization").and_then(|it| it.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, it)| it.trim());
        (!bool::from(given.as_bytes().ct_eq(token.as_bytes()))).then(|| {
            let mut response = refusal(401, "send the token as `Authorization: Bearer TOKEN`");
            response.headers_mut().insert("www-authenticate", hyper::header::HeaderValue::from_static("Bearer"));
            response
        })
    }
}

fn read(secret: &Secret) -> Result<String, Error> {
    let is_usable = |token: &String| token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic());
    Some(secret.read()?).filter(is_usable).ok_or_else(|| {
        Error::invalid(format!(
            "the token in {secret} needs at least {SHORTEST_TOKEN} characters of ASCII, and no spaces"
        ))
    })
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.parse().map_or(name.eq_ignore_ascii_case("localhost"), |address: IpAddr| address.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(guard: &Guard, headers: &[(&'static str, &str)]) -> u16 {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        guard.refuse(&headers).map_or(200, |response| response.status().as_u16())
    }

    #[test]
    fn without_a_token_only_loopback_and_its_own_pages_are_answered() {
        let guard = Guard::with_token("127.0.0.1:80".parse().unwrap(), None, "A_B").unwrap();
        for host in ["localhost:80", "LOCALHOST", "127.0.0.1:80", "[::1]:80"] {
            assert_eq!(status(&guard, &[("host", host)]), 200, "{host}");
        }
        for host in ["site.example", "localhost.site.example", "127.0.0.1.site.example:80", ""] {
            assert_eq!(status(&guard, &[("host", host)]), 403, "{host}");
        }
        for (name, value, wanted) in [
            ("origin", "http://localhost:80", 200),
            ("origin", "http://localhost:81", 403),
            ("origin", "https://site.example", 403),
            ("origin", "null", 403),
            ("sec-fetch-site", "same-origin", 200),
            ("sec-fetch-site", "none", 200),
            ("sec-fetch-site", "same-site", 403),
            ("sec-fetch-site", "cross-site", 403),
        ] {
            assert_eq!(status(&guard, &[("host", "localhost:80"), (name, value)]), wanted, "{value}");
        }
    }

    #[test]
    fn any_other_address_needs_a_token_which_may_change() {
        let (address, file) = ("0.0.0.0:80".parse().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let guard = || Guard::with_token(address, Some(Secret::File(file.path().into())), "A_B");
        assert!(Guard::with_token(address, None, "A_B").is_err_and(|error| error.to_string().contains("A_B_FILE")));
        std::fs::write(&file, "short").unwrap();
        assert!(guard().is_err_and(|error| error.to_string().contains("at least 16")));

        std::fs::write(&file, "0123456789abcdef\n").unwrap();
        let guard = guard().unwrap();
        let with = |given: &str| status(&guard, &[("host", "plant.example"), ("authorization", given)]);
        assert_eq!(status(&guard, &[("host", "localhost")]), 401);
        assert_eq!(["Bearer 0123456789abcdef", "Bearer 0123456789abcde", "Bearer "].map(with), [200, 401, 401]);
        std::fs::write(&file, "fedcba9876543210").unwrap();
        assert_eq!(["Bearer 0123456789abcdef", "bearer fedcba9876543210"].map(with), [401, 200]);
        std::fs::write(&file, "").unwrap();
        assert_eq!(with("Bearer "), 503);
    }
}
