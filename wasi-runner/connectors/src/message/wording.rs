//! What a person reads of a row, and the title over several: in the user's words, or else in ours.
//!
//! ```text
//! FIRING alarm: cellar, too warm | mean = 9.53333 | 2026-03-02 09:00:00 UTC
//! ```

use std::cell::Cell;
use std::slice;

use eddyline_types::sets::distinct;
use eddyline_types::time::Zone;
use eddyline_types::wording::{counted, printable};
use serde_json::Value;

use super::draft::Draft;
use super::fields::Fields;
use super::options::WordingOptions;
use super::template::{Source, Template};
use crate::Error;
use crate::sink::{Opening, Row};

pub const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S %Z";

pub struct Wording {
    title: Option<Template>,
    body: Option<Template>,
    zone: Zone,
    key: Option<Vec<String>>,
    has_warned: Cell<bool>,
}

impl Wording {
    pub fn compile(options: &WordingOptions, opening: &Opening<'_>) -> Result<Wording, Error> {
        let compile = |source: &Option<Source>| source.as_ref().map(|it| Template::compile(it, opening)).transpose();
        options.key.iter().flatten().try_for_each(|name| opening.check_field(name, "`key-fields`"))?;
        Ok(Wording {
            title: compile(&options.title)?,
            body: compile(&options.body)?,
            zone: opening.rules.plan().zone.clone(),
            key: options.key.clone(),
            has_warned: Cell::new(false),
        })
    }

    pub fn fields<'a>(&self, rows: &'a [Row]) -> Vec<Fields<'a>> {
        rows.iter().map(|row| Fields::of(row, self.key.as_deref())).collect()
    }

    pub fn has_template(&self) -> bool {
        self.title.is_some() || self.body.is_some()
    }

    /// Whether a template's own text may mention someone.
    pub fn has_at_sign(&self) -> bool {
        self.title.iter().chain(&self.body).any(|template| template.has('@'))
    }

    pub fn has_own_title(&self) -> bool {
        self.title.is_some()
    }

    /// A template is not asked to word a withdrawal, which has none of the values that it is written for.
    pub fn line(&self, row: &Fields<'_>) -> Draft {
        let own = self.render(self.body.as_ref().filter(|_| !row.row.is_withdrawn()), slice::from_ref(row));
        own.map_or_else(|| line(row, &self.zone), |own| correction(row).then(&own))
    }

    pub fn title(&self, rows: &[Fields<'_>]) -> Draft {
        let is_withdrawal = matches!(rows, [row] if row.row.is_withdrawn());
        match (self.render(self.title.as_ref().filter(|_| !is_withdrawal), rows), rows) {
            (Some(own), _) => own,
            (None, [row]) => correction(row).then(&headline(row)),
            (None, _) => counts(rows),
        }
    }

    /// A title and perhaps a text for an alert, for a receiver that shows its state by itself.
    pub fn stateless(&self, row: &Fields<'_>) -> (Draft, Option<Draft>) {
        let render = |template: &Option<Template>| self.render(template.as_ref(), slice::from_ref(row));
        (render(&self.title).unwrap_or_else(|| subject(row)), render(&self.body))
    }

    /// Someone is waiting for the alert, so a template that fails or gives nothing costs only its wording.
    fn render(&self, template: Option<&Template>, rows: &[Fields<'_>]) -> Option<Draft> {
        let rendered = template?.render(rows).inspect_err(|reason| {
            if !self.has_warned.replace(true) {
                log::warn!("a message went out in the usual words, since {}", printable(reason));
            }
        });
        rendered.ok().filter(|draft| !draft.is_blank())
    }
}

/// The whole of a row, in our words.
pub fn line(row: &Fields<'_>, zone: &Zone) -> Draft {
    let mut draft = correction(row).then(&headline(row));
    for (index, (name, value)) in row.values().enumerate() {
        draft = draft.words(if index == 0 { " | " } else { ", " }).text(name).words(" = ").text(&short(value));
    }
    match row.time_us().and_then(|time_us| local_time(time_us, zone, TIME_FORMAT).ok()) {
        Some(time) if row.row.is_withdrawn() => draft.words(" | the row of ").words(&time).words(" was wrong"),
        Some(time) => draft.words(" | ").words(&time),
        None => draft,
    }
}

fn correction(row: &Fields<'_>) -> Draft {
    Draft::default().words(match (row.row.is_withdrawn(), row.row.replaces(), row.row.marks()) {
        (true, ..) if row.is_firing().is_some() => "Withdrawn, and now ",
        (true, ..) => "Withdrawn: ",
        (_, Some(_), _) => "Corrected: ",
        (_, _, 1..) => "Late: ",
        _ => "",
    })
}

/// `FIRING alarm`, or only the stream if the row is no alert's.
pub fn state(row: &Fields<'_>) -> Draft {
    let state = row.is_firing().map_or("", |is_firing| if is_firing { "FIRING " } else { "RESOLVED " });
    Draft::default().words(state).text(row.stream())
}

/// The values of its key, such as `cellar, too warm`.
fn name(row: &Fields<'_>) -> Draft {
    Draft::default().text(&row.key().map(|(_, value)| Fields::text(value)).collect::<Vec<_>>().join(", "))
}

/// `alarm: cellar, too warm`.
pub fn subject(row: &Fields<'_>) -> Draft {
    named(Draft::default().text(row.stream()), row)
}

fn headline(row: &Fields<'_>) -> Draft {
    named(state(row), row)
}

fn named(start: Draft, row: &Fields<'_>) -> Draft {
    let name = name(row);
    if name.is_blank() { start } else { start.words(": ").then(&name) }
}

/// `alarm: 118 firing, 2 resolved`. An alert counts once, in the state that its last row gives it.
fn counts(rows: &[Fields<'_>]) -> Draft {
    let standing = super::storm::last_of_each_alert(rows);
    let count = |state| standing.iter().filter(|row| row.is_firing() == state).count() as u64;
    let alerts = [(count(Some(true)), "firing"), (count(Some(false)), "resolved")];
    let mut parts: Vec<_> = alerts.iter().filter(|(n, _)| *n > 0).map(|(n, state)| format!("{n} {state}")).collect();
    parts.extend((count(None) > 0).then(|| counted(count(None), "row")));
    Draft::default().text(&distinct(rows.iter().map(Fields::stream)).join(", ")).words(": ").words(&parts.join(", "))
}

/// A fraction is cut to six significant digits.
fn short(value: &Value) -> String {
    let fraction = value.as_f64().filter(|number| number.fract() != 0.0 && number.abs() < 1e6);
    let rounded = fraction.and_then(|number| format!("{number:.5e}").parse::<f64>().ok());
    Fields::text(&rounded.map_or_else(|| value.clone(), Value::from))
}

pub fn local_time(time_us: i64, zone: &Zone, format: &str) -> Result<String, jiff::Error> {
    jiff::fmt::strtime::format(
        format,
        &jiff::ZonedDateTime::new(jiff::Timestamp::from_microsecond(time_us)?, zone.rules().clone()),
    )
}
