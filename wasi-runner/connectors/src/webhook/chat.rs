//! The requests of Slack's incoming webhooks, Discord's webhooks and ntfy's topics.

use serde_json::json;
use ureq::http::Uri;

use super::client::Post;
use crate::Error;
use crate::message::{Fields, Limit, Place, Wording};
use crate::sink::Row;

/// Slack takes ten times as much, but splits it into several messages.
const SLACK_TEXT: Limit = Limit::Characters(4000);
const DISCORD_CONTENT: Limit = Limit::Characters(2000);
/// ntfy turns a message of 4,096 bytes into an attachment.
const NTFY_MESSAGE: Limit = Limit::Bytes(4000);
const TITLE: Limit = Limit::Bytes(250);

/// Discord's flag that keeps a link in the text from growing a preview.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

#[derive(Clone, Copy)]
pub enum Chat {
    /// Slack has no escape for `*` or `_`, so it is asked to format text only if a template may want that.
    Slack,
    /// Values cannot mention anyone. As a second guard, Discord is told to notify no one unless a template has an `@`.
    Discord,
    Ntfy,
}

impl Chat {
    pub fn named(name: &str) -> Option<Chat> {
        match name {
            "slack" => Some(Chat::Slack),
            "discord" => Some(Chat::Discord),
            "ntfy" => Some(Chat::Ntfy),
            _ => None,
        }
    }

    /// Where the requests for a user's URL go.
    pub fn url(self, url: &Uri) -> Result<String, Error> {
        match (self, url.query()) {
            _ if url.path() == "/" => {
                Err(Error::invalid("the URL needs its path: a webhook's secret, or ntfy's topic"))
            }
            // Without `wait`, Discord answers before it has saved the message, and reports no failure.
            (Chat::Discord, None) => Ok(format!("{url}?wait=true")),
            (Chat::Discord, Some(query)) if !query.split('&').any(|it| it.starts_with("wait=")) => {
                Ok(format!("{url}&wait=true"))
            }
            _ => Ok(url.to_string()),
        }
    }

    pub fn post(self, wording: &Wording, rows: &[Row]) -> Post {
        let rows = wording.fields(rows);
        match self {
            Chat::Slack => {
                let text = titled(wording, &rows, Place::Slack, SLACK_TEXT);
                Post::json(
                    &json!({"text": text, "mrkdwn": wording.has_template(), "unfurl_links": false, "unfurl_media": false}),
                )
            }
            Chat::Discord => {
                let content = titled(wording, &rows, Place::Discord, DISCORD_CONTENT);
                let parse = if wording.has_at_sign() { &["everyone", "roles", "users"][..] } else { &[] };
                Post::json(&json!({"content": content, "allowed_mentions": {"parse": parse}, "flags": SUPPRESS_EMBEDS}))
            }
            Chat::Ntfy => {
                let has = |state| rows.iter().any(|row| row.is_firing() == Some(state));
                let mut headers = vec![("Title".into(), wording.title(&rows).within(Place::Header, TITLE))];
                if has(true) {
                    headers.extend([("Priority".into(), "high".into()), ("Tags".into(), "warning".into())]);
                } else if has(false) {
                    headers.push(("Tags".into(), "white_check_mark".into()));
                }
                let body = wording.text(&rows, Place::Lines, NTFY_MESSAGE);
                Post { media_type: "text/plain; charset=utf-8", body, headers }
            }
        }
    }
}

/// The text under its title. Our own title for one row would only repeat the start of its line.
fn titled(wording: &Wording, rows: &[Fields<'_>], place: Place, limit: Limit) -> String {
    if rows.len() == 1 && !wording.has_own_title() {
        return wording.text(rows, place, limit);
    }
    let title = wording.title(rows).within(place, TITLE) + "\n";
    let text = wording.text(rows, place, limit.less(limit.size(&title)));
    title + &text
}
