//! The line that starts a recording, or that reloads its rules.

use std::fmt::Write;

use eddyline_formats::{DEEPEST, Part};
use eddyline_lang::{Header, Options, Rules};
use eddyline_types::value::{Json, Value};
use eddyline_types::version::RECORDING;

/// How every recording starts.
pub const SIGNATURE: &str = "{\"_recording\":";

/// Whether a text is a recording.
pub fn is_one(text: &str) -> bool {
    text.starts_with(SIGNATURE)
}

/// Rules, and the options that decide their rows. Limits belong to whoever runs them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub rules: String,
    pub parameters: Vec<(String, Value)>,
    pub zone: Option<String>,
    pub members: bool,
    pub headers: Vec<Header>,
}

impl Program {
    pub fn of(rules: &Rules) -> Program {
        Program::new(rules.text(), rules.options())
    }

    pub(super) fn new(text: &str, options: &Options) -> Program {
        let Options { parameters, zone, members, headers, .. } = options.clone();
        Program { rules: text.into(), parameters, zone, members, headers }
    }

    /// What a recording began with. Only its first line is read.
    pub fn of_recording(text: &str) -> Result<Program, String> {
        let line = text.lines().next().filter(|line| is_one(line)).ok_or("it is not a recording")?;
        Program::parse(Part::parse(line, DEEPEST).map_err(|why| format!("line 1: {why}"))?)
    }

    pub(super) fn parse(line: Part<'_>) -> Result<Program, String> {
        let mut program = Program::default();
        for (key, part) in line.members() {
            match &*key {
                "_recording" | "_reload" => RECORDING.check(part.text())?,
                "rules" => program.rules = part.text().into(),
                "parameters" => {
                    program.parameters =
                        part.members().into_iter().map(|(name, value)| (name.into(), value.value())).collect();
                }
                "zone" => program.zone = part.value().as_str().map(String::from),
                "members" => program.members = part.value().as_bool() == Some(true),
                "headers" => {
                    program.headers = serde_json::from_str(&part.text()).map_err(|_| "its `headers` are damaged")?;
                }
                _ => {}
            }
        }
        Ok(program)
    }

    /// The options that it ran with, under the default limits.
    pub fn options(&self) -> Options {
        let Program { parameters, zone, members, headers, .. } = self.clone();
        let mut options = Options::default();
        (options.parameters, options.zone, options.members, options.headers) = (parameters, zone, members, headers);
        options
    }

    // Writing to a string cannot fail.
    pub(super) fn write(&self, out: &mut String, key: &str, version: u32) {
        let _ = write!(out, "{{\"{key}\":{version},\"rules\":{}", Json(&self.rules.as_str().into()));
        if !self.parameters.is_empty() {
            let values = self.parameters.iter().map(|(name, value)| (name.as_str().into(), value.clone()));
            let _ = write!(out, ",\"parameters\":{}", Value::Record(values.collect()));
        }
        if let Some(zone) = &self.zone {
            let _ = write!(out, ",\"zone\":{}", Json(&zone.as_str().into()));
        }
        if self.members {
            out.push_str(",\"members\":true");
        }
        if let (false, Ok(headers)) = (self.headers.is_empty(), serde_json::to_string(&self.headers)) {
            let _ = write!(out, ",\"headers\":{headers}");
        }
        out.push_str("}\n");
    }
}
