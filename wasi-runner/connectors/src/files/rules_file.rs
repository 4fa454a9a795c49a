//! A file of rules, in whatever encoding it was saved.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use eddyline_formats::decode_text;
use eddyline_lang::{Diagnostic, Options, Rules};

use crate::Error;

/// What the rules are to run on, which decides whether growing state is worth a warning.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Finite,
    Endless,
}

pub struct RulesFile {
    pub name: String,
    pub text: String,
}

impl RulesFile {
    /// `-` is stdin.
    pub fn read(path: &Path, options: &Options) -> Result<RulesFile, Error> {
        let stdin = path == Path::new("-");
        let name = if stdin { "stdin".into() } else { path.display().to_string() };
        // UTF-16 takes two bytes for one. Anything longer is past the limit, and is not worth holding to say so.
        let most = options.limits.rule_bytes.saturating_mul(2).saturating_add(4);
        let mut bytes = Vec::new();
        let read = |source: Box<dyn Read>| source.take(most).read_to_end(&mut bytes);
        let source = if stdin {
            Ok(Box::new(io::stdin()) as Box<dyn Read>)
        } else {
            File::open(path).map(|file| Box::new(file) as _)
        };
        source.and_then(read).map_err(|error| Error::io(format!("cannot read the rules in {name}"), error))?;
        if bytes.len() as u64 == most {
            let limit = options.limits.rule_bytes;
            let message =
                format!("the rules come first, and are at most {limit} bytes; `--limit rule-bytes=N` raises that");
            return Err(Error::invalid(message).context(name));
        }
        let text = decode_text(&bytes).map_err(|error| Error::invalid(error).context(&name))?;
        Ok(RulesFile { name, text })
    }

    /// The rules as far as they can be known before their data is: enough to tell their inputs.
    pub fn outline(&self, options: &Options) -> Result<Rules, Error> {
        Rules::outline(&self.text, options).map_err(|error| Error::rules(&error, &self.text, &self.name))
    }

    pub fn compile(&self, options: &Options) -> Result<Rules, Error> {
        Rules::compile_with(&self.text, options).map_err(|error| Error::rules(&error, &self.text, &self.name))
    }
}

/// Each warning under its line. `name` is what the rules are called.
pub fn warnings(rules: &Rules, name: &str, stream: Stream) -> impl Iterator<Item = String> {
    let told = rules.warnings().iter().filter(move |warning| stream == Stream::Endless || !warning.is_of_growth());
    told.map(move |warning| unlabelled(warning, rules, name))
}

/// A warning under its line, for the log, which gives it its label.
pub fn unlabelled(warning: &Diagnostic, rules: &Rules, name: &str) -> String {
    warning.render(rules.text(), name).replacen("warning: ", "", 1)
}

pub fn tell_warnings(rules: &Rules, name: &str, stream: Stream) {
    warnings(rules, name, stream).for_each(|warning| log::warn!("{warning}"));
}
