//! Result files: the JSON, CSV and HTML that the flags ask for.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use eddyline_connectors::output::OutputFile;
use eddyline_connectors::overwrite;

use super::args::Args;
use crate::experiment_arg;
use crate::failure::Failure;

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Csv,
    Html,
}

/// The files are opened before the run, so that a bad path costs no time.
pub struct Exports {
    files: Vec<(Format, PathBuf, OutputFile)>,
}

impl Exports {
    /// Refuses a file that would take the place of an input. Only `--json` may replace an earlier result.
    pub fn check(args: &Args) -> Result<(), Failure> {
        let outputs = [("--json", &args.json), ("--csv", &args.csv), ("--html", &args.html)];
        overwrite::refuse(experiment_arg::files(&args.experiments), &outputs)?;
        let earlier = args.baseline.iter().chain(args.resume.iter().flatten());
        Ok(overwrite::refuse(earlier.map(PathBuf::as_path), &outputs[1..])?)
    }

    pub fn open(args: &Args) -> Result<Exports, Failure> {
        let asked = [(Format::Json, &args.json), (Format::Csv, &args.csv), (Format::Html, &args.html)];
        let mut files = Vec::new();
        for (format, path) in asked.into_iter().filter_map(|(format, path)| Some((format, path.as_ref()?))) {
            files.push((format, path.clone(), OutputFile::create(path)?));
        }
        Ok(Exports { files })
    }

    /// Drops the files that exist already, so that a partial result does not replace a complete one.
    pub fn spare_earlier_files(&mut self) {
        self.files.retain(|(_, path, _)| is_stdout(path) || !path.is_file());
    }

    /// Writes every file, and then `tables` to stdout, or to stderr if a file has stdout.
    ///
    /// One that fails does not stop the rest, since the run may have taken hours.
    pub fn write(self, render: impl Fn(Format) -> String, tables: &str) -> Result<(), Failure> {
        let stdout_is_taken = self.files.iter().any(|(_, path, _)| is_stdout(path));
        let export = |(format, _, file): (Format, PathBuf, OutputFile)| commit(file, &render(format));
        let mut outcomes: Vec<_> = self.files.into_iter().map(export).collect();
        if stdout_is_taken {
            note!("{}", tables.trim_end());
        } else {
            let printed = writeln!(io::stdout(), "{}", tables.trim_end());
            outcomes.push(printed.map_err(|error| Failure::io("cannot write stdout", error)));
        }
        // A reader that leaves early must not turn a regression into a success.
        outcomes.into_iter().filter(|outcome| *outcome != Err(Failure::ClosedPipe)).collect()
    }
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

fn commit(mut file: OutputFile, text: &str) -> Result<(), Failure> {
    file.write_all(text.as_bytes()).map_err(|error| file.failure(error))?;
    Ok(file.commit()?)
}
