//! `POST /api/actions`: checks an acknowledgement or a silence, and has the run commit it.

use eddyline_connectors::http;
use eddyline_driver::{Action, ActionKind, AlertQuestion, Selector};
use eddyline_types::time::{DAY, parse_duration};
use eddyline_types::typed_key::TypedKey;
use serde::Deserialize;

use super::api::{JSON, Refusal};
use super::requests::{Request, RunHandle};

/// Each `firing` row is compared with all of them.
const MOST_SILENCES: usize = 1000;
const MOST_TEXT_BYTES: usize = 1000;
const LONGEST_US: i64 = 366 * DAY;

/// An acknowledgement comes after the `firing` of this many of its alerts, whatever their keys' clocks say.
const ALERTS_COMPARED: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    kind: String,
    stream: Option<String>,
    key: Option<String>,
    #[serde(rename = "for")]
    lasts: Option<String>,
    author: Option<String>,
    note: Option<String>,
}

pub async fn take(request: &http::Request, run: &RunHandle) -> Result<Action, Refusal> {
    // A form on another site cannot send this type.
    let content_type = request.headers().get("content-type").and_then(|it| it.to_str().ok()).unwrap_or_default();
    if !content_type.split(';').next().is_some_and(|it| it.trim().eq_ignore_ascii_case(JSON)) {
        return Err(Refusal::new(415, "send `Content-Type: application/json`"));
    }
    let mut action = parse(request.body()).map_err(|reason| Refusal::new(400, reason))?;
    let selector = &action.selector;
    let alerts = run.alerts(AlertQuestion { selector: selector.clone(), most: ALERTS_COMPARED }).await?;
    let silences = || alerts.silences.iter().map(|silence| &silence.selector);
    match action.kind {
        ActionKind::Acknowledge if alerts.firing.is_empty() => {
            return Err(Refusal::new(404, "no such alert is firing"));
        }
        ActionKind::Silence if !alerts.counts.iter().any(|count| selector.has_stream(&count.stream)) => {
            return Err(Refusal::new(404, "no such output has an alert"));
        }
        ActionKind::Silence if silences().filter(|other| *other != selector).count() >= MOST_SILENCES => {
            return Err(Refusal::new(409, format!("{MOST_SILENCES} silences are in force, which is the most")));
        }
        ActionKind::Cancel if !silences().any(|other| selector.cancels(other)) && alerts.firing.is_empty() => {
            return Err(Refusal::new(404, "there is no such silence, and no such alert is firing"));
        }
        _ => {}
    }
    action.time_us = alerts.firing.iter().map(|alert| alert.since_us + 1).max().unwrap_or(i64::MIN);
    let committed = run.ask(|reply| Request::Act(action, reply)).await?;
    committed.ok_or_else(|| Refusal::new(503, "a full queue holds the input back, and actions with it"))
}

fn parse(body: &[u8]) -> Result<Action, String> {
    let Body { kind, stream, key, lasts, author, note } = serde_json::from_slice(body).map_err(|it| it.to_string())?;
    let [stream, key, author, note] = [stream, key, author, note].map(|text| text.filter(|text| !text.is_empty()));
    let kind = ActionKind::named(&kind).ok_or("`kind` is acknowledge, silence or cancel")?;
    if [&stream, &key, &author, &note].into_iter().flatten().any(|text| text.len() > MOST_TEXT_BYTES) {
        return Err(format!("each text has at most {MOST_TEXT_BYTES} bytes"));
    }
    if stream.is_none() && key.is_none() {
        return Err("give a `key`, a `stream` or both".into());
    }
    let lasts_us = lasts.map(|text| parse_duration(&text)).transpose().map_err(|error| format!("`for`: {error}"))?;
    match (kind, lasts_us) {
        (ActionKind::Silence, None) => Err("a silence needs `for`, such as \"2h\"".into()),
        (ActionKind::Cancel, Some(_)) => Err("`cancel` takes no `for`".into()),
        (_, Some(us)) if !(1..=LONGEST_US).contains(&us) => Err("`for` is more than 0, and at most 366 days".into()),
        _ => {
            let selector = Selector { stream, key: key.map(TypedKey::from) };
            Ok(Action { kind, selector, time_us: 0, lasts_us, author, note })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_in_an_action_is_explained() {
        assert_eq!(parse(br#"{"kind":"silence","key":"a","for":"2s"}"#).unwrap().lasts_us, Some(2_000_000));
        for (body, wanted) in [
            (r#"{"kind":"mute","key":"a"}"#, "`kind` is"),
            (r#"{"kind":"silence","key":"a"}"#, "needs `for`"),
            (r#"{"kind":"silence","key":"","for":"1h"}"#, "give a `key`"),
            (r#"{"kind":"silence","key":"a","for":"0s"}"#, "more than 0"),
            (r#"{"kind":"silence","key":"a","for":"400d"}"#, "366 days"),
            (r#"{"kind":"silence","key":"a","for":"soon"}"#, "`for`: "),
            (r#"{"kind":"cancel","key":"a","for":"1h"}"#, "takes no `for`"),
            (r#"{"kind":"acknowledge","sensor":"a"}"#, "unknown field `sensor`"),
            (&format!(r#"{{"kind":"acknowledge","key":"a","note":"{}"}}"#, "x".repeat(1001)), "1000 bytes"),
        ] {
            assert!(parse(body.as_bytes()).is_err_and(|error| error.contains(wanted)), "{body}");
        }
    }
}
