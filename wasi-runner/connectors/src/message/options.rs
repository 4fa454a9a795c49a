//! The options of a URL that shape its messages, and the body of a message for a program.

use std::borrow::Cow;
use std::time::Duration;

use eddyline_types::time::{HOUR, parse_duration};
use serde::de::IgnoredAny;

use super::draft::Place;
use super::fields::Fields;
use super::template::{Source, Template};
use crate::Error;
use crate::query::Query;
use crate::sink::{Opening, Row};

/// Slack takes a message a second, and Discord thirty a minute.
const PEOPLE_GROUP: Duration = Duration::from_secs(2);

/// Each word of the option `type`, with its escaping and its media type.
const TYPES: [(&str, (Place, &str)); 5] = [
    ("json", (Place::Json, "application/json")),
    ("text", (Place::Text, "text/plain; charset=utf-8")),
    ("html", (Place::Markup, "text/html; charset=utf-8")),
    ("xml", (Place::Markup, "application/xml; charset=utf-8")),
    ("form", (Place::Form, "application/x-www-form-urlencoded")),
];

/// Takes `group=DURATION` or `group=off`. Messages `for_people` are grouped unless it says otherwise.
pub fn take_group(query: &mut Query, for_people: bool) -> Result<Option<Duration>, Error> {
    match query.text("group")?.as_deref() {
        None => Ok(for_people.then_some(PEOPLE_GROUP)),
        Some("off") => Ok(None),
        Some(text) => match parse_duration(text) {
            Ok(us @ 0..=HOUR) => Ok(Some(Duration::from_micros(us as u64))),
            _ => Err(Error::invalid("`group` is a duration of up to an hour, such as 30s, or off")),
        },
    }
}

/// Takes an option that lists fields, with commas between.
pub fn take_names(query: &mut Query, option: &'static str) -> Result<Option<Vec<String>>, Error> {
    Ok(query.text(option)?.map(|names| names.split(',').map(|name| name.trim().to_owned()).collect()))
}

/// For a message that people read.
#[derive(Clone)]
pub struct WordingOptions {
    pub(super) title: Option<Source>,
    pub(super) body: Option<Source>,
    pub key: Option<Vec<String>>,
}

impl WordingOptions {
    pub fn take(query: &mut Query) -> Result<WordingOptions, Error> {
        let (title, body) = (Source::take(query, "title", "title-file")?, Source::take(query, "body", "body-file")?);
        Ok(WordingOptions { title, body, key: take_names(query, "key-fields")? })
    }
}

/// For a message that a program reads.
#[derive(Clone)]
pub struct BodyOptions {
    source: Option<Source>,
    kind: (Place, &'static str),
}

impl BodyOptions {
    pub fn take(query: &mut Query) -> Result<BodyOptions, Error> {
        let (source, kind) = (Source::take(query, "body", "body-file")?, query.choice("type", &TYPES)?);
        if source.is_none() && kind.is_some() {
            return Err(Error::invalid("`type` is that of a template, so add `body` or `body-file`"));
        }
        // A template that cannot give JSON would have each of its rows refused.
        let starts_as_json = |source: &Source| source.text.trim_start().starts_with(['{', '[', '"']);
        if kind.is_none() && source.as_ref().is_some_and(|source| !starts_as_json(source)) {
            return Err(Error::invalid("the template of the body is not JSON, so add `type=text`, html, xml or form"));
        }
        Ok(BodyOptions { source, kind: kind.unwrap_or(TYPES[0].1) })
    }

    pub fn compile(&self, opening: &Opening<'_>) -> Result<Body, Error> {
        let template = self.source.as_ref().map(|source| Template::compile(source, opening)).transpose()?;
        Ok(Body { template, place: self.kind.0, media_type: self.kind.1 })
    }
}

pub struct Body {
    template: Option<Template>,
    place: Place,
    pub media_type: &'static str,
}

impl Body {
    /// Without a template it is the row's JSON, or an array if the sink `is_grouped`. The error is why the rows are
    /// refused.
    pub fn render<'a>(&self, rows: &'a [Row], is_grouped: bool) -> Result<Cow<'a, str>, String> {
        let Some(template) = &self.template else {
            let array = || format!("[{}]", rows.iter().map(Row::json).collect::<Vec<_>>().join(","));
            return Ok(if is_grouped { array().into() } else { rows[0].json().into() });
        };
        let rows: Vec<_> = rows.iter().map(|row| Fields::of(row, None)).collect();
        let text = template.render(&rows)?.finish(self.place);
        if self.place == Place::Json {
            serde_json::from_str::<IgnoredAny>(&text)
                .map_err(|error| format!("its template gave no JSON: {error}; for other text, add `type=text`"))?;
        }
        Ok(text.into())
    }
}
