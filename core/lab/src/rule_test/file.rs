//! A test file as TOML. Its keys at the top are one test, or else the defaults of each of its `[[tests]]`.

use std::ops::Range;

use eddyline_lang::Limits;
use eddyline_types::version::TEST;
use eddyline_types::wording::quoted;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::RuleTest;
use crate::experiment::{Error, Experiment, Settings, Sweep};

/// A test's own keys, and those of an experiment that it can have.
const KEYS: [&str; 21] = [
    "name",
    "rules",
    "rules_file",
    "events",
    "events_file",
    "expect",
    "tolerance",
    "parameters",
    "until",
    "zone",
    "inputs",
    "tables",
    "tests",
    "version",
    "extends",
    "source",
    "seed",
    "interventions",
    "charted",
    "title",
    "look_for",
];

/// Gives the text of a file that a test names, or says why it cannot.
pub type ReadFile<'a> = &'a mut dyn FnMut(&str) -> Result<String, String>;

#[derive(Clone, Debug)]
pub struct TestFile {
    pub tests: Vec<RuleTest>,
    text: String,
    /// For each test, the bytes of its `expect`'s value, or an empty range where that key can be added.
    places: Vec<Range<usize>>,
}

/// Where a test's keys stand in the text.
#[derive(Deserialize)]
struct Places {
    expect: Option<Spanned<Value>>,
    #[serde(default)]
    tests: Vec<Spanned<Places>>,
}

impl TestFile {
    pub fn parse(text: &str, read: ReadFile<'_>) -> Result<TestFile, Error> {
        let explain = |error: toml::de::Error| {
            let line = error.span().map(|span| 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
            Error::invalid(line.map(|line| format!("line {line}: ")).unwrap_or_default() + error.message())
        };
        let mut shared: Table = text.parse().map_err(explain)?;
        shared.remove("version").map_or(Ok(()), |version| TEST.check(version)).map_err(Error::invalid)?;
        let places: Places = toml::from_str(text).map_err(explain)?;
        let Some(Value::Array(listed)) = shared.remove("tests") else {
            let place = places.expect.map_or_else(|| end_of_keys(text, 0), |expect| expect.span());
            return Ok(TestFile { tests: vec![test(shared, 1, read)?], text: text.into(), places: vec![place] });
        };
        if listed.is_empty() || shared.contains_key("expect") {
            return Err(Error::invalid("a file with `tests` needs at least one, and each has its own `expect`"));
        }
        let mut tests = Vec::new();
        for (number, own) in (1..).zip(listed.iter().filter_map(Value::as_table)) {
            let place = own.get("name").and_then(Value::as_str).map_or(number.to_string(), quoted);
            let test = test(merged(&shared, own), number, read);
            tests.push(test.map_err(|error| Error::invalid(format!("test {place}: {error}")))?);
        }
        let place = |test: &Spanned<Places>| {
            test.get_ref().expect.as_ref().map_or_else(|| end_of_keys(text, test.span().start), Spanned::span)
        };
        Ok(TestFile { tests, text: text.into(), places: places.tests.iter().map(place).collect() })
    }

    /// The file's text with a new `expect` for some tests, given by their positions. All else stays as it was written.
    pub fn accepting(&self, accepted: &[(usize, String)]) -> Result<String, Error> {
        let mut edits: Vec<_> = accepted.iter().map(|(test, rows)| (self.places[*test].clone(), rows)).collect();
        edits.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
        let mut text = self.text.clone();
        for (place, rows) in edits {
            let value = multiline(rows);
            let new = if place.is_empty() { format!("\nexpect = {value}") } else { value };
            text.replace_range(place, &if self.text.contains("\r\n") { new.replace('\n', "\r\n") } else { new });
        }
        match text.parse::<Table>() {
            Ok(_) => Ok(text),
            Err(_) => Err(Error::invalid("there is no place for the rows; give each test an `expect = \"\"` first")),
        }
    }

    /// The text of a file with one test, which expects the rows that the experiment gives.
    pub fn of_experiment(experiment: &Experiment) -> Result<String, Error> {
        let mut experiment = experiment.clone();
        (experiment.view, experiment.sweep) = (Settings::new(), Sweep::default());
        let mut keys: Table =
            experiment.to_toml().parse().map_err(|error: toml::de::Error| Error::invalid(error.message()))?;
        keys.retain(|key, _| KEYS.contains(&key));
        keys.insert("version".into(), i64::from(TEST.version).into());
        keys.insert("expect".into(), "".into());
        let text = toml::to_string_pretty(&keys).map_err(|error| Error::invalid(error.to_string()))?;
        let file = TestFile::parse(&text, &mut |path| Err(format!("there is no file {path}")))?;
        file.accepting(&[(0, file.tests[0].run(Limits::default())?.accepted)])
    }
}

/// The end of the last key of the table that starts at `start`: before the next header, and any comments above that.
fn end_of_keys(text: &str, start: usize) -> Range<usize> {
    let (mut end, mut at) = (start, start);
    for line in text[start..].split_inclusive('\n') {
        let content = line.trim();
        // A line that looks like a header may be inside a text or a list. Then what comes before it is incomplete.
        if at > start && content.starts_with('[') && text[start..at].parse::<Table>().is_ok() {
            break;
        }
        if !content.is_empty() && (!content.starts_with('#') || content.ends_with(['"', '\''])) {
            end = at + line.trim_end().len();
        }
        at += line.len();
    }
    end..end
}

fn multiline(text: &str) -> String {
    let is_plain = !text.contains(|c: char| c.is_control() && c != '\n');
    match text {
        "" => "\"\"".into(),
        _ if is_plain && !text.contains('\\') && !text.contains("\"\"\"") => format!("\"\"\"\n{text}\"\"\""),
        _ if is_plain && !text.contains("'''") => format!("'''\n{text}'''"),
        _ => Value::from(text).to_string(),
    }
}

/// A test's keys over the file's. Parameters are merged, and rules or events in any spelling replace the file's.
fn merged(shared: &Table, own: &Table) -> Table {
    let mut keys = shared.clone();
    keys.remove("name");
    for spellings in [&["rules", "rules_file"][..], &["events", "events_file", "inputs"]] {
        if spellings.iter().any(|key| own.contains_key(*key)) {
            keys.retain(|key, _| !spellings.contains(&key));
        }
    }
    for (key, value) in own.clone() {
        match (keys.get_mut(&key), value) {
            (Some(Value::Table(known)), Value::Table(more)) => known.extend(more),
            (_, value) => drop(keys.insert(key, value)),
        }
    }
    keys
}

fn take_text(keys: &mut Table, key: &str) -> Result<Option<String>, Error> {
    match keys.remove(key) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => Err(Error::invalid(format!("`{key}` takes text in quotes"))),
    }
}

/// Puts the text of the file that `file_key` names under `key`, and gives the file's name.
fn inline(keys: &mut Table, file_key: &str, key: &str, read: ReadFile<'_>) -> Result<Option<String>, Error> {
    let Some(path) = take_text(keys, file_key)? else { return Ok(None) };
    match keys.insert(key.into(), read(&path).map_err(Error::invalid)?.into()) {
        Some(_) => Err(Error::invalid(format!("give `{key}` or `{file_key}`, and not both"))),
        None => Ok(Some(path)),
    }
}

fn test(mut keys: Table, number: usize, read: ReadFile<'_>) -> Result<RuleTest, Error> {
    if let Some(key) = keys.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(Error::unknown(format!("there is no key `{key}`"), key, KEYS));
    }
    let rules_file = inline(&mut keys, "rules_file", "rules", read)?;
    if let Some(path) = keys.get("rules").and_then(Value::as_str).filter(|it| it.ends_with(".ccl") && !it.contains(' '))
    {
        return Err(Error::invalid(format!(
            "`rules` takes their text; to name a file, write `rules_file = \"{path}\"`"
        )));
    }
    if !keys.contains_key("rules") && !keys.contains_key("extends") {
        return Err(Error::invalid("a test needs `rules` or `rules_file`"));
    }
    for (_, entries) in keys.iter_mut().filter(|(key, _)| matches!(key.as_str(), "inputs" | "tables")) {
        for entry in entries.as_array_mut().into_iter().flatten().filter_map(Value::as_table_mut) {
            inline(entry, "file", "text", read)?;
        }
    }
    inline(&mut keys, "events_file", "events", read)?;
    if let Some(events) = take_text(&mut keys, "events")? {
        let input = Table::from_iter([("text".to_owned(), Value::from(events))]);
        if keys.insert("inputs".into(), vec![input].into()).is_some() {
            return Err(Error::invalid("give `events` or `inputs`, and not both"));
        }
    }
    if ["inputs", "source", "extends"].iter().all(|key| !keys.contains_key(*key)) {
        return Err(Error::invalid("a test needs `events`, `events_file` or `inputs`"));
    }
    let tolerance =
        keys.remove("tolerance").map_or(Some(0.0), |it| it.as_float().or(it.as_integer().map(|n| n as f64)));
    let tolerance =
        tolerance.filter(|x| *x >= 0.0).ok_or_else(|| Error::invalid("`tolerance` takes a number from 0"))?;
    let (name, expect) = (take_text(&mut keys, "name")?, take_text(&mut keys, "expect")?);
    let experiment = Experiment::from_keys(&keys)?;
    let title = Some(experiment.title.clone()).filter(|title| number == 1 && !title.is_empty());
    Ok(RuleTest { name: name.or(title).unwrap_or(format!("test {number}")), experiment, rules_file, expect, tolerance })
}
