//! A user's template, in Jinja's syntax, and what it can read.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Read;
use std::time::{Duration, SystemTime};

use eddyline_types::time::Zone;
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value};
use percent_encoding::utf8_percent_encode;
use serde_json::Value as Json;

use super::draft::{Draft, Place, URL_ESCAPED};
use super::fields::Fields;
use super::wording::{self, TIME_FORMAT};
use crate::Error;
use crate::query::Query;
use crate::sink::Opening;

const MAX_FILE_BYTES: u64 = 64 << 10;

/// How long a file must have been left alone before it is read again, since its writer may still be at work.
const SETTLING: Duration = Duration::from_millis(300);

/// Bounds the time and the memory of one message. A loop over the largest group takes a small part of it.
const FUEL: u64 = 2_000_000;

/// What a template can read beside the members of a row.
const ADDED: [&str; 3] = ["_rows", "_key", "_text"];

/// The text of a template, and what errors call it.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// Set if the name is that of a file.
    stamp: Option<FileStamp>,
}

/// When a file was changed, and its length.
type FileStamp = (SystemTime, u64);

fn stamp_of(path: &str) -> Option<FileStamp> {
    let metadata = fs::metadata(path).ok().filter(|metadata| metadata.is_file())?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Source {
    /// From the option `inline`, or from the file that the option `file` names.
    pub fn take(query: &mut Query, inline: &'static str, file: &'static str) -> Result<Option<Source>, Error> {
        match (query.text(inline)?, query.text(file)?) {
            (Some(_), Some(_)) => Err(Error::invalid(format!("give `{inline}` or `{file}`, not both"))),
            (None, Some(path)) => Source::read(&path).map(Some),
            (text, None) => Ok(text.map(|text| Source::inline(format!("`{inline}`"), text))),
        }
    }

    pub fn inline(name: String, text: String) -> Source {
        Source { name, text, stamp: None }
    }

    fn read(path: &str) -> Result<Source, Error> {
        let (stamp, mut text) = (stamp_of(path), String::new());
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
        match read.map_err(|error| Error::io(format!("cannot read {path}"), error))? as u64 {
            0..=MAX_FILE_BYTES => Ok(Source { name: path.into(), text, stamp }),
            _ => Err(Error::invalid(format!("the template {path} is longer than 64 KiB"))),
        }
    }

    fn compile(&self, zone: &Zone) -> Result<Environment<'static>, Error> {
        let mut environment = environment(zone.clone());
        environment.add_template_owned(self.name.clone(), self.text.clone()).map_err(wrong)?;
        Ok(environment)
    }
}

fn wrong(error: minijinja::Error) -> Error {
    Error::invalid(format!("a template is wrong: {error}"))
}

/// One from a file follows the changes to that file.
pub struct Template {
    current: RefCell<(Source, Environment<'static>)>,
    zone: Zone,
}

impl Template {
    /// Refuses a template that reads a field which no stream of the sink has.
    pub fn compile(source: &Source, opening: &Opening<'_>) -> Result<Template, Error> {
        let (zone, name) = (opening.rules.plan().zone.clone(), &source.name);
        let environment = source.compile(&zone)?;
        let mut read = Vec::from_iter(environment.get_template(name).map_err(wrong)?.undeclared_variables(false));
        read.retain(|it| !ADDED.contains(&it.as_str()) && environment.globals().all(|(global, _)| global != it));
        read.sort();
        read.iter().try_for_each(|field| opening.check_exact_field(field, name))?;
        Ok(Template { current: RefCell::new((source.clone(), environment)), zone })
    }

    /// Its fields are not checked again, since a reload may have given the rows others.
    fn read_if_changed(&self) {
        let current = &mut *self.current.borrow_mut();
        let Some(stamp) = current.0.stamp.and_then(|_| stamp_of(&current.0.name)) else { return };
        if Some(stamp) == current.0.stamp || stamp.0.elapsed().is_ok_and(|age| age < SETTLING) {
            return;
        }
        current.0.stamp = Some(stamp);
        match Source::read(&current.0.name).and_then(|source| source.compile(&self.zone).map(|it| (source, it))) {
            Ok(changed) => {
                *current = changed;
                log::info!("{}: reloaded", current.0.name);
            }
            Err(failure) => log::warn!("{failure}; the old template goes on"),
        }
    }

    /// Whether the text that it last rendered with has this character.
    pub fn has(&self, character: char) -> bool {
        self.current.borrow().0.text.contains(character)
    }

    /// The members of the first of `rows` are its variables, and `_rows` has them all.
    pub fn render(&self, rows: &[Fields<'_>]) -> Result<Draft, String> {
        let all: Vec<_> = rows.iter().map(|row| self.variables(row)).collect();
        let mut first = all.first().cloned().unwrap_or_default();
        first.push(("_rows".into(), all.into_iter().map(Value::from_pairs).collect()));
        self.read_if_changed();
        let (source, environment) = &*self.current.borrow();
        let template = environment.get_template(&source.name);
        let text = template.and_then(|template| template.render(Value::from_pairs(first)));
        text.map(Draft).map_err(|error| format!("its template failed: {error}"))
    }

    fn variables(&self, row: &Fields<'_>) -> Vec<(String, Value)> {
        let key = Value::from_pairs(row.key().map(|(name, value)| (name, from_json(value))));
        let text = wording::line(row, &self.zone).finish(Place::Lines);
        let members = row.members.iter().map(|(name, value)| (name.clone(), from_json(value)));
        members.chain([("_key".into(), key), ("_text".into(), text.into())]).collect()
    }
}

/// An alert on silence has no mean, and a withdrawal has no values at all. So a missing value is no error, here or in
/// the filters that such values usually go through.
fn environment(zone: Zone) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("draft".into()));
    environment.set_formatter(|out, _, value| match value.as_str().filter(|_| value.is_safe()) {
        Some(words) => Ok(out.write_str(words)?),
        None => Ok(out.write_str(&Draft::default().value(&to_json(value)).0)?),
    });
    environment.add_filter("round", |value: Value, digits: Option<i32>, method: Option<&str>, named: Kwargs| {
        if value.is_undefined() { Ok(value) } else { minijinja::filters::round(value, digits, method, named) }
    });
    environment.add_filter("urlencode", |value: Value| {
        utf8_percent_encode(&Fields::text(&to_json(&value)), URL_ESCAPED).to_string()
    });
    environment.add_filter("time", move |value: Value, format: Option<&str>| {
        let Some(time_us) = value.as_str().and_then(|text| zone.parse(text)) else { return Ok(value) };
        let text = wording::local_time(time_us, &zone, format.unwrap_or(TIME_FORMAT));
        text.map(Value::from).map_err(|error| minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string()))
    });
    environment
}

/// Null becomes undefined, so that `default` replaces it and no filter spells it as `None`.
fn from_json(value: &Json) -> Value {
    match value {
        Json::Null => Value::UNDEFINED,
        Json::Bool(truth) => Value::from(*truth),
        Json::Number(number) => number.as_i64().map_or_else(|| Value::from(number.as_f64()), Value::from),
        Json::String(text) => Value::from(text),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(members) => Value::from_pairs(members.iter().map(|(name, value)| (name, from_json(value)))),
    }
}

fn to_json(value: &Value) -> Json {
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => match value.as_i64().filter(|_| value.is_integer()) {
            Some(integer) => integer.into(),
            None => f64::try_from(value.clone()).ok().into(),
        },
        ValueKind::Seq | ValueKind::Iterable => items().map(|item| to_json(&item)).collect(),
        ValueKind::Map => {
            items().map(|name| (name.to_string(), to_json(&value.get_item(&name).unwrap_or_default()))).collect()
        }
        _ => value.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use eddyline_lang::{Options, Rules};

    use super::*;
    use crate::sink::Row;

    fn rendered(text: &str, place: Place) -> Result<String, String> {
        let mut options = Options::default();
        options.zone = Some("Europe/Berlin".into());
        let rules = Rules::compile_with("SELECT unit, temp, mean FROM r;", &options).unwrap();
        let opening = Opening { rules: &rules, streams: rules.outputs().to_vec(), id: None };
        let source = Source::inline("t".into(), text.into());
        let template = Template::compile(&source, &opening).map_err(|error| error.to_string())?;
        let time = eddyline_types::Value::Time(0);
        let fields = [("_time", time), ("unit", "<a \"b\">".into()), ("temp", 9.26.into())];
        let row = Row::of_fields(1, 1, fields.into_iter().map(|(name, value)| (name.into(), value)).collect());
        template.render(&[Fields::of(&row, None)]).map(|draft| draft.finish(place))
    }

    #[test]
    fn values_are_escaped_once_however_they_reach_the_text() {
        for text in [
            "<i>{{ unit }}</i>",
            "<i>{{ unit | e }}</i>",
            "{% macro m(x) %}<i>{{ x }}</i>{% endmacro %}{{ m(unit) }}",
            "{% set x %}<i>{{ unit }}{% endset %}{{ x }}</i>",
            "<i>{{ [unit] | join(', ') }}</i>",
            "{% for row in _rows %}<i>{{ '' ~ row.unit }}</i>{% endfor %}",
        ] {
            assert_eq!(rendered(text, Place::Markup).unwrap(), "<i>&lt;a &#34;b&#34;&gt;</i>", "{text}");
        }
    }

    #[test]
    fn filters_round_and_tell_the_local_time_and_let_a_missing_value_through() {
        let text = "{{ temp | round(1) }} {{ _time | time }} {{ _time | time('%H:%M') }} {{ unit | urlencode }}";
        assert_eq!(rendered(text, Place::Text).unwrap(), "9.3 1970-01-01 01:00:00 CET 01:00 %3Ca%20%22b%22%3E");
        let text = r#"[{{ mean | round(1) }}, "{{ mean | upper }}{{ mean | time }}", {{ mean | default('-') }}]"#;
        assert_eq!(rendered(text, Place::Json).unwrap(), r#"[null, "", "-"]"#);
    }

    #[test]
    fn slips_are_named_and_no_template_runs_for_ever() {
        let error = |text| rendered(text, Place::Text).unwrap_err();
        assert!(error("{{ tmep }}").contains("did you mean `temp`?"), "{}", error("{{ tmep }}"));
        assert!(error("{{ Temp }}").contains("`temp`"));
        assert!(error("a\n{% if %}").contains("t:2"));
        assert!(
            error("{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}").contains("fuel")
        );
    }
}
