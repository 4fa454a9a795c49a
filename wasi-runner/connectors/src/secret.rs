//! Where a password or a token is kept. It is read at each use, so it can change while a service runs.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::{env, fmt};

use crate::Error;
use crate::query::Query;

/// The most that MQTT can carry.
const MAX_BYTES: u64 = 65_535;

#[derive(Clone)]
pub enum Secret {
    /// The name of an environment variable.
    Variable(String),
    /// A file that holds the secret, and perhaps a line break after it.
    File(PathBuf),
}

impl Secret {
    /// The variable `name` if it is set, or else the file that the variable `{name}_FILE` names.
    pub fn if_set(name: &str) -> Option<Secret> {
        let file = || env::var_os(format!("{name}_FILE")).map(|path| Secret::File(path.into()));
        env::var_os(name).map(|_| Secret::Variable(name.into())).or_else(file)
    }

    /// From the option that names a `variable`, or from the one that names a `file`.
    pub fn take(query: &mut Query, variable: &'static str, file: &'static str) -> Result<Option<Secret>, Error> {
        match (query.text(variable)?, query.text(file)?) {
            (Some(_), Some(_)) => Err(Error::invalid(format!("give `{variable}` or `{file}`, not both"))),
            (name, path) => Ok(name.map(Secret::Variable).or(path.map(|path| Secret::File(path.into())))),
        }
    }

    pub fn read(&self) -> Result<String, Error> {
        let unusable = |reason: &dyn fmt::Display| Error::failed(format!("cannot read a secret from {self}: {reason}"));
        let text = match self {
            Secret::Variable(name) => match env::var(name) {
                Ok(text) => text,
                Err(env::VarError::NotPresent) => return Err(unusable(&"it is not set")),
                // This error's own text quotes the value.
                Err(env::VarError::NotUnicode(_)) => return Err(unusable(&"it is not UTF-8")),
            },
            Secret::File(path) => {
                let mut text = String::new();
                let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 3).read_to_string(&mut text));
                read.map_err(|error| unusable(&error))?;
                text.trim_end_matches(['\r', '\n']).to_owned()
            }
        };
        match text.len() as u64 {
            0 => Err(unusable(&"it is empty")),
            1..=MAX_BYTES => Ok(text),
            _ => Err(unusable(&"it is longer than 64 KiB")),
        }
    }
}

/// A name that does not look like a variable's may be the secret itself, which a shell put there for `$NAME`.
impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain =
            |name: &str| name.contains('_') && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        match self {
            Secret::Variable(name) if is_plain(name) => write!(f, "the variable {name}"),
            Secret::Variable(_) => f.write_str("the variable that is named (write its name without `$`)"),
            Secret::File(path) if path.to_string_lossy().contains("://") => {
                f.write_str("the file that is named, which looks like a URL")
            }
            Secret::File(path) => write!(f, "{}", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_file(content: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        Secret::File(file.path().into()).read().map_err(|failure| failure.to_string())
    }

    #[test]
    fn a_file_loses_only_its_line_break() {
        assert_eq!(from_file(b" a b \r\n").unwrap(), " a b ");
        assert!(from_file(b"\n").unwrap_err().ends_with("it is empty"));
        assert!(from_file(&[b'x'; 70_000]).unwrap_err().ends_with("longer than 64 KiB"));
        assert!(!from_file(b"hunter\xff").unwrap_err().contains("hunter"));
    }

    #[test]
    fn a_value_given_for_a_name_is_not_shown() {
        let error = |name: &str| Secret::Variable(name.into()).read().unwrap_err().to_string();
        assert!(error("NO_SUCH_VARIABLE").contains("NO_SUCH_VARIABLE: it is not set"));
        assert!(!error("hunter2").contains("hunter2"));
        assert!(!Secret::File("http://localhost/hunter2".into()).read().unwrap_err().to_string().contains("hunter2"));
    }
}
