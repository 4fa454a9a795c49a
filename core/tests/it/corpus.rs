//! Runs `tests/corpus/*.toml` in every mode. The runner's tests run the same files through the binary on each runtime.
//!
//! A case has `rules`, a CSV `input`, further `files` and command-line `args`. It expects the `columns` of its `rows`,
//! with times in seconds and floats equal unless it has a `tolerance`; or an `exit` of 2, for rules that do not compile.

use std::collections::BTreeMap;
use std::fs;

use eddyline_core::{Diagnostic, Options, Rules, Value};
use eddyline_formats::Settings;
use eddyline_types::time::Zone;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::harness::{Run, SECOND};

#[derive(Deserialize)]
struct Corpus {
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub rules: String,
    pub input: String,
    pub file: String,
    pub files: BTreeMap<String, String>,
    pub args: Vec<String>,
    pub columns: String,
    pub rows: Option<String>,
    /// Whether the rows may come in any order, as those of a database do.
    pub unordered: bool,
    pub tolerance: f64,
    pub exit: u8,
    /// Patterns for the runner's messages. Those that are plain text are looked for in an error here too.
    pub stderr: Vec<String>,
}

fn instant(text: &str) -> i64 {
    Zone::default().parse(text).unwrap_or_else(|| (text.parse::<f64>().unwrap() * SECOND as f64).round() as i64)
}

impl Case {
    pub fn run(&self) -> Result<Run, Diagnostic> {
        let (mut options, mut until, mut tables) = (Options::default(), None, Vec::new());
        let mut args = self.args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            match arg {
                "--members" => options.members = true,
                "--until" => until = args.next().map(instant),
                "--zone" => options.zone = args.next().map(String::from),
                "--set" => options.parameters.extend(
                    args.next().unwrap().split_once('=').map(|(name, value)| (name.into(), Value::infer(value))),
                ),
                table => tables.push(table.split_once('=').expect("the argument is known")),
            }
        }
        let outline = Rules::outline(&self.rules, &options)?;
        let settings = Settings { strict: true, zone: options.zone.clone(), ..Settings::default() };
        let events = eddyline_formats::read_events(self.input.as_bytes(), &settings, Some(&outline), None).unwrap();
        options.headers.push(events.header);
        let load = |(name, file): (&str, &str)| {
            let table =
                eddyline_formats::read_table(self.files[file].as_bytes(), &settings, Some(&outline), name).unwrap();
            options.headers.push(table.header);
            (name.to_owned(), table.batch)
        };
        let tables = tables.into_iter().map(load).collect();
        Ok(Run { rules: Rules::compile_with(&self.rules, &options)?, tables, events: events.batch, until })
    }

    fn same(&self, column: &str, got: &Json, want: &Json) -> bool {
        match (got, want) {
            (Json::String(got), _) if ["_time", "_start"].contains(&column) => {
                instant(got) == instant(&want.as_str().map_or(want.to_string(), String::from))
            }
            (Json::Number(got), Json::Number(want)) if got.is_f64() || want.is_f64() => {
                let (got, want) = (got.as_f64().unwrap(), want.as_f64().unwrap());
                (got - want).abs() <= self.tolerance * want.abs()
            }
            _ => got == want,
        }
    }

    pub fn check(&self) -> Result<(), String> {
        let run = match self.run() {
            Ok(run) if self.exit == 0 => run,
            Ok(_) => return Err("it compiled".into()),
            Err(error) => {
                let message = error.render(&self.rules, "rules.ccl");
                let mut plain = self.stderr.iter().filter(|pattern| !pattern.contains(['\\', '|', '*']));
                let is_expected =
                    self.exit == 2 && plain.all(|text| message.to_lowercase().contains(&text.to_lowercase()));
                return if is_expected { Ok(()) } else { Err(message) };
            }
        };
        let got = run.agreed(2)?.rows;
        let want: Vec<Vec<Json>> = serde_json::from_str(self.rows.as_ref().ok_or("it expects nothing")?).unwrap();
        let columns: Vec<&str> = self.columns.split_whitespace().collect();
        let matches = |(line, want): (&String, &Vec<Json>)| {
            let row: Json = serde_json::from_str(line).unwrap();
            let is_same =
                |(column, want): (&&str, &Json)| row.get(column).is_some_and(|got| self.same(column, got, want));
            columns.len() == want.len() && columns.iter().zip(want).all(is_same)
        };
        let mut left: Vec<&Vec<Json>> = want.iter().collect();
        let is_wanted = |line| {
            let found = left.iter().position(|want| matches((line, want)));
            found.filter(|&position| position == 0 || self.unordered).map(|position| left.remove(position)).is_some()
        };
        if got.len() == want.len() && got.iter().all(is_wanted) { Ok(()) } else { Err(got.join("\n")) }
    }
}

pub fn cases() -> Vec<Case> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus")).unwrap();
    let read = |file: fs::DirEntry| toml::from_str::<Corpus>(&fs::read_to_string(file.path()).unwrap()).unwrap().case;
    files.map(Result::unwrap).flat_map(read).collect()
}

#[test]
fn every_case_gives_its_rows() {
    let cases = cases();
    let failure = |case: &Case| Some(format!("FAIL {}:\n{}", case.name, case.check().err()?));
    let (failures, cases): (Vec<_>, _) = (cases.iter().filter_map(failure).collect(), cases.len());
    assert!(cases > 0 && failures.is_empty(), "{} of {cases} cases failed\n{}", failures.len(), failures.join("\n"));
}
