//! Reads an EXPERIMENT argument in any of its spellings: a preset's name, a file, a link, or `-` for stdin.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use eddyline_connectors::files::Replay;
use eddyline_core::{Limits, Value};
use eddyline_lab::experiment::{self, Experiment, PRESETS};
use eddyline_lab::sim::Setup;

use crate::failure::Failure;

/// What `--help` says of the argument.
pub const HELP: &str = "A preset (base, variance, burst, mcu, mean, expectation, variance-operator), a TOML file, \
                        a link, or - for stdin";

/// Far more than a link can hold. Larger data belongs in files of its own, for `eddyline run`.
const LARGEST_FILE_BYTES: u64 = 256 << 20;

/// A preset's name wins over a file of that name, so that a command means the same in every folder.
fn load(argument: &str) -> Result<Experiment, Failure> {
    if let Some(preset) = Experiment::preset(argument) {
        return Ok(preset);
    }
    if is_link(argument) {
        return Ok(Experiment::from_link(argument.trim())?);
    }
    let source = if argument == "-" { "stdin" } else { argument };
    let bytes = match if argument == "-" { read(io::stdin()) } else { File::open(argument).and_then(read) } {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound && !argument.contains(['.', '/', '\\']) => {
            return Err(unknown(argument));
        }
        Err(error) => return Err(Failure::io(format!("cannot read {source}"), error)),
    };
    let text = eddyline_formats::decode_text(&bytes).map_err(|error| Failure::data(error).context(source))?;
    Experiment::parse(&text).map_err(|error| match Path::new(argument).extension() {
        Some(extension) if extension.eq_ignore_ascii_case("ccl") => Failure::usage(format!(
            "{argument} holds rules, not an experiment; use `eddyline run`, or put them under `rules` in a TOML file"
        )),
        _ => Failure::from(error).context(source),
    })
}

/// The experiment that an argument names, after `--set` and `--seed`.
pub fn changed(argument: &str, set: &[(String, Value)], seed: Option<u64>) -> Result<Experiment, Failure> {
    let mut experiment = load(argument)?;
    set.iter().try_for_each(|(name, value)| experiment.set(name, value.clone()))?;
    seed.iter().try_for_each(|seed| experiment.set("seed", Value::infer(&seed.to_string())))?;
    Ok(experiment)
}

/// The whole recording in memory, as the playground holds it.
pub fn of_recording(replay: Replay) -> Result<Experiment, Failure> {
    let Replay { path, program } = replay;
    if !program.bindings(&program.outline()?)?.is_empty() {
        return Err(Failure::usage("a recording brings its own tables here; only `run` and `check` take others"));
    }
    let bytes = read_file(&path)?;
    Ok(Experiment::of_recording(String::from_utf8_lossy(&bytes).into(), program.text, program.options))
}

/// The experiment that `argument` named, ready to run. Tells what was amiss in its data.
pub fn setup(experiment: &Experiment, limits: Limits, argument: &str) -> Result<Setup, Failure> {
    let setup = Setup::limited(experiment, limits).map_err(|error| failure(error, experiment, argument))?;
    setup.warnings().iter().for_each(|warning| note!("warning: {}", eddyline_types::wording::printable(warning)));
    Ok(setup)
}

/// What results call the experiment: the preset's name, the file's name without its ending, `link` or `stdin`.
pub fn name(argument: &str) -> String {
    match argument {
        "-" => "stdin".into(),
        _ if is_link(argument) => "link".into(),
        _ => Path::new(argument).file_stem().map_or(argument.into(), |stem| stem.to_string_lossy().into_owned()),
    }
}

/// A failure of `experiment`, with a caret if it is in the rules.
pub fn failure(error: experiment::Error, experiment: &Experiment, argument: &str) -> Failure {
    match error {
        experiment::Error::Rules(diagnostic) => {
            Failure::rules(&diagnostic, &experiment.rules, &format!("the rules of {}", name(argument)))
        }
        other => other.into(),
    }
}

/// Whether an argument can be nothing but an experiment.
pub fn is_plainly_one(argument: &str) -> bool {
    PRESETS.contains(&argument) || argument.ends_with(".toml") || is_link(argument)
}

/// The experiment that stands where a command takes rules, if one does. A file of rules may be called as a preset is.
pub fn in_place_of_rules(rules: &Path) -> Option<&str> {
    rules.to_str().filter(|argument| is_plainly_one(argument) && (argument.ends_with(".toml") || !rules.is_file()))
}

/// Refuses data that is named beside an experiment.
pub fn refuse_data(data: &[PathBuf]) -> Result<(), Failure> {
    match data {
        [] => Ok(()),
        _ => Err(Failure::usage("an experiment has its own events; for other data, give a file of rules")),
    }
}

/// The files among some arguments.
pub fn files(arguments: &[String]) -> impl Iterator<Item = &Path> {
    arguments.iter().filter(|argument| !PRESETS.contains(&argument.as_str())).map(Path::new)
}

fn is_link(argument: &str) -> bool {
    experiment::is_link(argument.trim()) && !Path::new(argument).is_file()
}

/// All of a file that is to be held in an experiment.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Failure> {
    File::open(path).and_then(read).map_err(|error| Failure::io(format!("cannot read {}", path.display()), error))
}

/// All the bytes of something that is to be held as an experiment.
fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(LARGEST_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE_BYTES {
        return Err(io::Error::other(format!(
            "at most {} MiB is held in memory; `eddyline run` reads data of any size",
            LARGEST_FILE_BYTES >> 20
        )));
    }
    Ok(bytes)
}

fn unknown(name: &str) -> Failure {
    let help = match eddyline_types::names::near_miss(name, PRESETS.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("the presets are {}", PRESETS.join(", ")),
    };
    Failure::usage(format!("there is no preset or file named `{name}`; {help}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_lists_every_preset() {
        assert!(HELP.contains(&PRESETS.join(", ")));
    }
}
