//! Embeds every experiment under `examples/`, so that the gallery is that folder and not a copy of it.
//!
//! The small worker, `eddyline-opener`, has no TOML parser, so what it needs from the examples is parsed here.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use toml::{Table, Value};

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        // A link is not followed: it leads to the presets, which the engine has already.
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if kind.is_dir() {
            collect(&path, files)?;
        } else if path.extension().is_some_and(|ending| ending == "toml") {
            files.push(path);
        }
    }
    Ok(())
}

/// The experiments under a folder, each named by its path there without `.toml`.
fn experiments(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut files = Vec::new();
    collect(folder, &mut files)?;
    files.sort();
    let name =
        |path: &Path| path.strip_prefix(folder).unwrap_or(path).with_extension("").to_string_lossy().into_owned();
    Ok(files.into_iter().map(|path| (name(&path).replace('\\', "/"), path)).collect())
}

fn read(path: &Path) -> Result<Table, Box<dyn Error>> {
    let keys = fs::read_to_string(path)?.replace("\r\n", "\n").parse();
    Ok(keys.map_err(|error| format!("{}: {error}", path.display()))?)
}

/// Rust statements that set each key of a preset on a variable named `experiment`.
fn assignments(preset: &Table) -> Result<String, String> {
    let number = |value: &Value| value.as_float().or(value.as_integer().map(|n| n as f64));
    let assignment = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("version", _) => Some(String::new()),
        ("source", Value::String(source)) if source == "network" => Some(String::new()),
        ("title" | "look_for" | "rules", Value::String(text)) => Some(format!("experiment.{key} = {text:?}.into();")),
        ("charted", Value::Array(streams)) => streams
            .iter()
            .map(|stream| Some(format!("experiment.charted.push({:?}.into());", stream.as_str()?)))
            .collect(),
        ("parameters", Value::Table(values)) => values
            .iter()
            .map(|(name, value)| {
                Some(format!("experiment.parameters.insert({name:?}.into(), {:?}.into());", number(value)?))
            })
            .collect(),
        _ => None,
    };
    preset.iter().map(|entry| assignment(entry).ok_or(format!("the opener cannot take this `{}`", entry.0))).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let (root, out) = (variable("CARGO_MANIFEST_DIR").join("../.."), variable("OUT_DIR"));
    let (examples, presets) = (experiments(&root.join("examples"))?, experiments(&root.join("core/lab/presets"))?);

    let files: String = examples.iter().map(|(name, path)| format!("({name:?}, include_str!({path:?})),")).collect();
    fs::write(out.join("files.rs"), format!("&[{files}]"))?;
    let mut cards = String::new();
    for (name, path) in presets.iter().chain(&examples) {
        let keys = read(path)?;
        let text = |key: &str| keys.get(key).and_then(Value::as_str);
        cards += &format!("{:?},", (name, text("title").unwrap_or(name), text("look_for").unwrap_or_default()));
    }
    fs::write(out.join("cards.rs"), format!("&[{cards}]"))?;
    let first = assignments(&read(&root.join("core/lab/presets/base.toml"))?)?;
    Ok(fs::write(out.join("first.rs"), format!("{{ {first} }}"))?)
}
