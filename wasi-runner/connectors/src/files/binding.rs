//! Which stream or table each named file feeds, and what the files together tell the compiler about them.

use std::path::{Path, PathBuf};

use eddyline_formats::Content;
use eddyline_lang::{Header, Rules, StreamInfo};
use eddyline_types::Batch;
use eddyline_types::names::{Name, near_miss};
use eddyline_types::wording::printable;

use crate::Error;
use crate::sqlite::Database;

/// One `PATH` or `NAME=PATH`.
pub struct Binding {
    pub path: PathBuf,
    /// The stream or table, as the rules spell it. `None` if each row names its stream.
    pub target: Option<String>,
    pub content: Content,
}

impl Binding {
    pub fn parse(argument: &Path, rules: &Rules) -> Result<Binding, Error> {
        // No error below may quote a URL, which may hold a password by mistake.
        if argument.to_str().is_some_and(|text| text.contains("://") && !text.contains("sqlite:")) && !argument.exists()
        {
            return Err(Error::invalid(
                "only `eddyline run` reads a URL, and only mqtt(s)://, amqp(s)://, zmq:// or kafka(s)://",
            ));
        }
        let binding = Binding::named(argument, rules)?;
        if binding.content == Content::Events && binding.path.to_str().is_some_and(|path| path.starts_with("sqlite:")) {
            return Err(Error::invalid(
                "SQLite feeds only a table: write `CREATE TABLE unit`, then `unit=sqlite:FILE`",
            ));
        }
        Ok(binding)
    }

    /// The header and the rows, if it names a table in SQLite.
    pub fn read_database(&self, rules: &Rules) -> Result<Option<(Header, Batch)>, Error> {
        let Some(table) = rules.tables().iter().find(|table| Some(&table.name) == self.target.as_ref()) else {
            return Ok(None);
        };
        Database::named_by(&self.path)?.map(|database| database.read(table)).transpose()
    }

    fn named(argument: &Path, rules: &Rules) -> Result<Binding, Error> {
        let bare = Binding { path: argument.into(), target: None, content: Content::Events };
        let Some((name, path)) = argument.to_str().and_then(|text| text.split_once('=')) else { return Ok(bare) };
        for (streams, content) in [(rules.inputs(), Content::Events), (rules.tables(), Content::Table)] {
            if let Some(place) = Name::plain(name).find(names(streams)) {
                return Ok(Binding { path: path.into(), target: Some(streams[place].name.clone()), content });
            }
        }
        // Partitioned data lies in folders such as `day=2026-01-13`.
        if argument.exists() || name.contains(std::path::is_separator) || name.starts_with("sqlite:") {
            return Ok(bare);
        }
        let known = || names(rules.inputs()).chain(names(rules.tables()));
        let help = match near_miss(name, known()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("they read {}", listed(known())),
        };
        Err(Error::invalid(format!("the rules have no input or table named `{name}`; {help}")))
    }
}

pub fn names(streams: &[StreamInfo]) -> impl Iterator<Item = &str> + Clone {
    streams.iter().map(|stream| stream.name.as_str())
}

pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

pub fn warn_unfed(name: &str) {
    log::warn!("no data is given for `{0}`; name it with `{0}=PATH`", printable(name));
}

/// One header for each stream or table, with every field that any of its files has.
pub fn combine(headers: &[(Header, Content)]) -> Vec<Header> {
    let mut combined: Vec<Header> = Vec::new();
    for (first, content) in headers {
        if combined.iter().any(|known| known.stream == first.stream) {
            continue;
        }
        let mut header = first.clone();
        let feeds =
            |other: &Header| other.stream == first.stream || (other.stream.is_none() && *content == Content::Events);
        for (other, _) in headers.iter().filter(|(other, _)| feeds(other) && other != first) {
            let new: Vec<String> =
                other.fields.iter().filter(|field| !header.fields.contains(field)).cloned().collect();
            header.fields.extend(new);
            header.complete &= other.complete;
            header.time_field = header.time_field.take().or_else(|| other.time_field.clone());
        }
        combined.push(header);
    }
    combined
}
