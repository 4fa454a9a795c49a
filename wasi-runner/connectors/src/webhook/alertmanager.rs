//! Alerts for Alertmanager's API, version 2.
//!
//! Alertmanager knows an alert by its labels, keeps it only in memory, and resolves it by itself at its `endsAt`. So the
//! labels come from the row that fired, and every alert is sent again at intervals, with an end that lies a few of those
//! ahead.

use std::ops::RangeInclusive;
use std::time::Duration;

use eddyline_types::time::{HOUR, MILLISECOND, MINUTE, parse_duration};
use serde_json::{Map, Value, json};
use ureq::http::Uri;

use super::client::{BACKOFF, Client, Post};
use crate::Error;
use crate::alerts::{Alert, Told, now_us};
use crate::message::{Draft, Fields, Groups, Limit, Place, Wording, WordingOptions, take_names};
use crate::query::Query;
use crate::sink::{Opening, Outcome, Row, SendError, Sink};

const PATH: &str = "/api/v2/alerts";

/// An alert lasts for this many intervals after it was last sent, as one from Prometheus does.
const INTERVALS_VALID: i64 = 4;

/// The most alerts in one request. A proxy in front of Alertmanager often takes only a megabyte.
const REQUEST_ALERTS: usize = 256;

/// Alertmanager has no limit of its own, but holds every alert in memory and hands it on to services that have.
const ANNOTATION: Limit = Limit::Bytes(4000);

pub struct AlertmanagerOptions {
    wording: WordingOptions,
    /// The fields that are labels beside the key.
    labels: Vec<String>,
    resend_us: i64,
}

impl AlertmanagerOptions {
    pub fn take(query: &mut Query) -> Result<AlertmanagerOptions, Error> {
        let (wording, labels) = (WordingOptions::take(query)?, take_names(query, "labels")?.unwrap_or_default());
        let resend_us = query.text("resend")?.map_or(Ok(MINUTE), |text| parse_duration(&text)).ok();
        let resend_us = resend_us.filter(|us| (100 * MILLISECOND..=24 * HOUR).contains(us));
        let resend_us = resend_us.ok_or_else(|| Error::invalid("`resend` is a duration from 100ms to 1d"))?;
        Ok(AlertmanagerOptions { wording, labels, resend_us })
    }

    /// The API's URL, from that of the server or of the API itself.
    pub fn url(url: &Uri) -> String {
        let text = url.to_string();
        let (server, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        format!("{}{PATH}{query}", server.trim_end_matches('/').trim_end_matches(PATH))
    }

    pub fn open(&self, client: Client, opening: &Opening<'_>) -> Result<Box<dyn Sink>, Error> {
        self.labels.iter().try_for_each(|name| opening.check_field(name, "`labels`"))?;
        let (wording, told) =
            (Wording::compile(&self.wording, opening)?, Told::open(opening, self.wording.key.clone())?);
        let alerts = Alerts { client, wording, told, labels: self.labels.clone(), resend_us: self.resend_us };
        Ok(Box::new(AlertmanagerSink { alerts, groups: Groups::new(Some(Duration::ZERO)) }))
    }
}

struct Alerts {
    client: Client,
    wording: Wording,
    told: Told,
    labels: Vec<String>,
    resend_us: i64,
}

impl Alerts {
    fn deliver(&mut self, rows: &[Row]) -> Result<Outcome, SendError> {
        let Some(changes) = self.told.changes(rows) else { return Ok(Outcome::Refused(Told::NO_ALERT.into())) };
        let mut body = Vec::new();
        for (id, alert) in &changes {
            // Under other labels it is another alert to Alertmanager, so the old one must end.
            let old = self.told.get(id).filter(|old| old.is_firing && self.labels(old) != self.labels(alert));
            body.extend(
                old.map(|old| self.json(&Alert { fired: old.fired.clone(), is_firing: false, ..alert.clone() })),
            );
            body.push(self.json(alert));
        }
        let outcome = self.client.post(Post::json(&body.into()), rows)?;
        if outcome == Outcome::Accepted {
            self.told.commit(changes)?;
        }
        Ok(outcome)
    }

    fn labels(&self, alert: &Alert) -> Map<String, Value> {
        let row = self.told.fields(&alert.fired);
        let mut labels = Map::from_iter([("alertname".into(), row.stream().into())]);
        let mut key: Vec<_> = row.key().collect();
        key.sort_by_key(|(name, _)| *name);
        let more = self.labels.iter().filter(|name| row.key().all(|(key, _)| !key.eq_ignore_ascii_case(name)));
        for (name, value) in key.into_iter().chain(more.map(|name| (name.as_str(), row.get(name)))) {
            match (name, Fields::text(value)) {
                (_, text) if text.is_empty() => {}
                ("alertname", text) => {
                    add(&mut labels, "stream", row.stream().into());
                    labels["alertname"] = text.into();
                }
                (name, text) => add(&mut labels, name, text),
            }
        }
        labels
    }

    fn json(&self, alert: &Alert) -> Value {
        let (row, now_us) = (self.told.fields(&alert.fired), now_us());
        let mut annotations = Map::new();
        for (name, value) in row.values() {
            add(&mut annotations, name, Draft::default().text(&Fields::text(value)).within(Place::Text, ANNOTATION));
        }
        let (summary, description) = self.wording.stateless(&row);
        annotations.entry("summary").or_insert(summary.within(Place::Header, ANNOTATION).into());
        if let Some(description) = description {
            annotations.insert("description".into(), description.within(Place::Lines, ANNOTATION).into());
        }
        // A sender's clock may be fast, and Alertmanager would wait for an end that lies ahead.
        let time_us = |row: &Fields<'_>| row.time_us().unwrap_or(alert.told_us).min(alert.told_us);
        let starts_us = time_us(&row);
        let ends_us = match alert.is_firing {
            true => now_us.max(starts_us) + INTERVALS_VALID * self.resend_us,
            false => time_us(&self.told.fields(&alert.last)).max(starts_us),
        };
        let [starts, ends] = [starts_us, ends_us].map(|us| eddyline_types::Value::Time(us).to_string());
        json!({"labels": self.labels(alert), "annotations": annotations, "startsAt": starts, "endsAt": ends})
    }
}

/// Adds a label or an annotation, under a name that matches `[a-zA-Z_][a-zA-Z0-9_]*` and is still free.
fn add(set: &mut Map<String, Value>, name: &str, value: String) {
    let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !name.starts_with(|c: char| !c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    while set.contains_key(&name) {
        name.push('_');
    }
    set.insert(name, value.into());
}

struct AlertmanagerSink {
    alerts: Alerts,
    groups: Groups,
}

impl Sink for AlertmanagerSink {
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
        self.groups.send(&rows[..rows.len().min(REQUEST_ALERTS)], outcomes, |rows| self.alerts.deliver(rows))
    }

    fn refresh_every(&self) -> Option<Duration> {
        Some(Duration::from_micros(self.alerts.resend_us as u64))
    }

    fn refresh(&mut self) -> Result<(), SendError> {
        self.alerts.told.forget_resolved()?;
        let (all, mut refusal) = (self.alerts.told.all().collect::<Vec<_>>(), None);
        for alerts in all.chunks(REQUEST_ALERTS) {
            let body = alerts.iter().map(|alert| self.alerts.json(alert)).collect();
            if let Outcome::Refused(reason) = self.alerts.client.post(Post::json(&body), &[])? {
                refusal = Some(reason);
            }
        }
        refusal.map_or(Ok(()), |reason| Err(SendError::down(reason)))
    }

    fn backoff(&self) -> RangeInclusive<Duration> {
        BACKOFF
    }
}
