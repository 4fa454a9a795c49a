//! What the fuzz targets share: their first inputs, which come from the project's own tests, and a way to run rules.

use std::path::Path;
use std::{env, fs};

use eddyline_core::{Batch, Options, Rules};
use eddyline_formats::Settings;

/// Stands between the rules and the events in an input of the `rules` target.
pub const DIVIDER: &str = "\n~~~\n";

/// The rules and the input of each case in the test corpora.
pub fn cases() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folders = ["core/tests/corpus", "wasi-runner/tests/corpus"].map(|folder| fs::read_dir(root.join(folder)));
    let mut cases = Vec::new();
    for file in folders.into_iter().flatten().flatten().flatten() {
        let Ok(table) = fs::read_to_string(file.path()).unwrap_or_default().parse::<toml::Table>() else { continue };
        for case in table.get("case").and_then(toml::Value::as_array).into_iter().flatten() {
            let text = |key: &str| case.get(key).and_then(toml::Value::as_str).unwrap_or_default().to_owned();
            cases.push((text("rules"), text("input")));
        }
    }
    cases
}

/// Writes inputs into the corpus, which is the first argument.
pub fn seed(inputs: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let Some(corpus) = env::args_os().nth(1).filter(|corpus| Path::new(corpus).is_dir()) else { return };
    for (number, input) in inputs.into_iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), input).expect("the corpus is writable");
    }
}

/// Rules under small limits, so that a runaway query ends quickly, and their events.
pub fn prepare(text: &str, input: &str, members: bool) -> Option<(Rules, Batch)> {
    let mut options = Options::default();
    (options.limits.rows, options.limits.keys, options.limits.partial_matches) = (2_000, 2_000, 2_000);
    options.members = members;
    let outline = Rules::outline(text, &options).inspect_err(|error| drop(error.render(text, "rules.ccl"))).ok()?;
    let data = eddyline_formats::read_events(input.as_bytes(), &Settings::default(), Some(&outline), None).ok()?;
    options.headers.push(data.header);
    let rules = Rules::compile_with(text, &options).inspect_err(|error| drop(error.render(text, "rules.ccl"))).ok()?;
    Some((rules, data.batch))
}
