//! The core's corpus, and one of untidy files, through the binary. Both strategies and both runtimes print the same bytes.
//!
//! A case's `input` is saved as input.csv, or as `file` in `encoding`; `files` and `args` add more. It expects `rows` of
//! the named `columns`, within a relative `tolerance`; an `exit` status; and patterns on `stderr`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use eddyline_formats::{Settings, parse_instant};
use serde::Deserialize;
use serde_json::Value;

use crate::shell::{Ran, Shell};

#[derive(Deserialize)]
struct Corpus {
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    rules: String,
    input: Option<String>,
    file: Option<String>,
    encoding: Option<String>,
    files: BTreeMap<String, String>,
    args: Vec<String>,
    columns: String,
    rows: Option<String>,
    unordered: bool,
    tolerance: f64,
    exit: Option<i32>,
    stderr: Vec<String>,
}

impl Case {
    fn encode(&self, text: &str) -> Vec<u8> {
        match self.encoding.as_deref() {
            None => text.into(),
            Some("utf-16") => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some("cp1252") => text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
            Some(other) => panic!("no case is saved as {other}"),
        }
    }

    fn same(&self, column: &str, got: &Value, want: &Value) -> bool {
        let instant = |time: &Value| parse_instant(time.to_string().trim_matches('"'), &Settings::default()).ok();
        match (got.as_f64(), want.as_f64()) {
            _ if ["_time", "_start"].contains(&column) => got.is_string() && instant(got) == instant(want),
            (Some(x), Some(y)) if got.is_f64() || want.is_f64() => (x - y).abs() <= self.tolerance * y.abs(),
            _ => got == want,
        }
    }

    fn is_met_by(&self, ran: &Ran) -> bool {
        let is_said =
            |pattern: &String| regex_lite::Regex::new(&format!("(?i){pattern}")).unwrap().is_match(&ran.stderr);
        let has_rows = |rows: &String| {
            let want: Vec<Vec<Value>> = serde_json::from_str(rows).unwrap();
            let has_row = |(line, want): (&str, &Vec<Value>)| {
                let row: Value = serde_json::from_str(line).unwrap();
                let mut cells = self.columns.split_whitespace().zip(want);
                cells.all(|(column, want)| row.get(column).is_some_and(|got| self.same(column, got, want)))
            };
            let mut left: Vec<&Vec<Value>> = want.iter().collect();
            let is_wanted = |line| {
                let found = left.iter().position(|want| has_row((line, want)));
                found.filter(|&at| at == 0 || self.unordered).map(|at| left.remove(at)).is_some()
            };
            ran.stdout.lines().count() == want.len() && ran.stdout.lines().all(is_wanted)
        };
        ran.status == Some(self.exit.unwrap_or(0)) && self.stderr.iter().all(is_said) && self.rows.iter().all(has_rows)
    }

    fn fault(&self) -> Option<String> {
        assert!(self.rows.is_some() || self.exit.is_some(), "`{}` expects nothing", self.name);
        let shell = Shell::new();
        let input = self.input.as_ref().map(|input| (self.file.as_deref().unwrap_or("input.csv"), self.encode(input)));
        let files = self.files.iter().map(|(name, text)| (name.as_str(), text.as_bytes()));
        for (name, bytes) in files.chain(input.iter().map(|(name, bytes)| (*name, &bytes[..]))) {
            shell.write(name, bytes);
        }
        let mut first = None;
        for mode in ["reactive native", "iterative native", "reactive wasi", "iterative wasi"] {
            let mut command = shell.write("rules.ccl", &self.rules).command("run rules.ccl");
            command.args(input.as_ref().map(|(name, _)| name)).args(&self.args);
            command.args(["--strategy", "--runtime"].into_iter().zip(mode.split(' ')).flat_map(<[&str; 2]>::from));
            let ran = Ran::from(command.output().unwrap());
            if !self.is_met_by(&ran) || *first.get_or_insert_with(|| ran.stdout.clone()) != ran.stdout {
                return Some(format!("{} ({mode}): exit {:?}\n{}{}", self.name, ran.status, ran.stdout, ran.stderr));
            }
        }
        None
    }
}

fn run_all(folder: &str) {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let read = |file: fs::DirEntry| toml::from_str::<Corpus>(&fs::read_to_string(file.path()).unwrap()).unwrap().case;
    let cases: Vec<Case> = files.map(Result::unwrap).flat_map(read).collect();
    let faults: Vec<String> = cases.iter().filter_map(Case::fault).collect();
    assert!(!cases.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_language() {
    run_all("../core/tests/corpus");
}

#[test]
fn untidy_files() {
    run_all("tests/corpus");
}
