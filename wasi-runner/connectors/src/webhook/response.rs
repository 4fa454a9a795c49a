//! What a webhook's response means for the row, by RFC 9110.

use std::time::{Duration, SystemTime};

use ureq::http::{Response, Uri, header};

use crate::sink::{Outcome, SendError};

/// How long a row may get 500, or any other response that it may itself be the cause of, before later rows are tried.
const SUSPECT_500_AFTER: Duration = Duration::from_secs(5);
pub const SUSPECT_AFTER: Duration = Duration::from_secs(300);

/// A mistake in a server's `Retry-After` must not delay alerts for days.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

const SHOWN_CHARACTERS: usize = 300;

/// `secrets` are left out of what is quoted, since error pages often repeat the request.
pub fn outcome(response: &Response<String>, secrets: &[&str]) -> Result<Outcome, SendError> {
    let status = response.status();
    if status.is_success() {
        return Ok(Outcome::Accepted);
    }
    let header = |name| response.headers().get(name)?.to_str().ok();
    // Following one would hand the row to another host, or turn the POST into a GET. The row may have been taken.
    if status.is_redirection() {
        let target = header(header::LOCATION).and_then(|target| target.parse::<Uri>().ok());
        let place = target.and_then(|target| Some(format!(", to {}://{}/…", target.scheme_str()?, target.host()?)));
        let place = place.unwrap_or_default();
        return Ok(Outcome::Refused(format!(
            "it answered {status}{place}; redirects are not followed, so name the last URL"
        )));
    }
    let body = secrets.iter().fold(response.body().clone(), |body, secret| body.replace(secret, "…"));
    let body: String = body.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(SHOWN_CHARACTERS).collect();
    let reason = format!("it answered {status}{}{body}", if body.is_empty() { "" } else { ": " });
    let retry_after = header(header::RETRY_AFTER).and_then(|text| retry_after(text, header(header::DATE)));
    let suspect_after = match status.as_u16() {
        400 | 413 | 422 if retry_after.is_none() => return Ok(Outcome::Refused(reason)),
        429 | 503 => None,
        500 => Some(SUSPECT_500_AFTER),
        _ => Some(SUSPECT_AFTER),
    };
    Err(SendError { reason, retry_after, suspect_after })
}

/// Seconds, or a date, which is reckoned from the server's own clock if it gives that.
fn retry_after(text: &str, now: Option<&str>) -> Option<Duration> {
    let date = |text: &str| httpdate::parse_http_date(text).ok();
    let until =
        || Some(date(text)?.duration_since(now.and_then(date).unwrap_or_else(SystemTime::now)).unwrap_or_default());
    text.trim().parse().ok().map(Duration::from_secs).or_else(until).map(|wait| wait.min(MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds = |text| retry_after(text, Some("Tue, 13 Jan 2026 10:00:00 GMT")).map(|wait| wait.as_secs());
        assert_eq!(["7", "99999999", "soon", "-1"].map(seconds), [Some(7), Some(3600), None, None]);
        assert_eq!(
            ["Tue, 13 Jan 2026 10:01:30 GMT", "Tue, 13 Jan 2026 09:00:00 GMT"].map(seconds),
            [Some(90), Some(0)]
        );
    }
}
