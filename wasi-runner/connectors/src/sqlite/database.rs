//! An `sqlite:` URL, and the connection to the file that it names.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use eddyline_types::wording::printable;
use percent_encoding::percent_decode_str;
use rusqlite::{Connection, OpenFlags};

use super::held;
use crate::Error;

const SCHEME: &str = "sqlite:";

/// How long another program's lock is waited for.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// `sqlite:PATH[?table=NAME]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Database {
    pub path: PathBuf,
    /// If `None`, the table is named as the stream or table of the rules is.
    pub(super) table: Option<String>,
}

impl Database {
    /// `None` if `text` is no `sqlite:` URL.
    pub fn parse(text: &str) -> Result<Option<Database>, Error> {
        let Some(rest) = text.strip_prefix(SCHEME) else { return Ok(None) };
        let rest = rest.strip_prefix("//").unwrap_or(rest);
        let (path, options) = rest.split_once('?').map_or((rest, None), |(path, options)| (path, Some(options)));
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let table =
            options.map(|options| options.strip_prefix("table=").filter(|name| !name.contains('&')).map(decode));
        match table {
            Some(None) => Err(Error::invalid("the only option of an `sqlite:` URL is `?table=NAME`")),
            _ if path.is_empty() => Err(Error::invalid("name the database's file, as in `sqlite:plant.db`")),
            table => Ok(Some(Database { path: decode(path).into(), table: table.flatten() })),
        }
    }

    pub(crate) fn parse_sink(url: &str) -> Result<Database, Error> {
        Database::parse(url)?.ok_or_else(|| Error::invalid("write `sqlite:` in lower case"))
    }

    /// The database that a table's argument means, by its URL or by the first bytes of its file.
    pub fn named_by(path: &Path) -> Result<Option<Database>, Error> {
        let (mut start, whole) = ([0; 16], || Database { path: path.into(), table: None });
        if held::is_held(path) {
            return Ok(Some(whole()));
        }
        if path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() {
            return Ok((&start == b"SQLite format 3\0").then(whole));
        }
        path.to_str().map_or(Ok(None), Database::parse)
    }

    /// The files that a commit changes.
    pub fn files(&self) -> [PathBuf; 2] {
        let mut log = self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).into_os_string();
        log.push("-wal");
        [self.path.clone(), log.into()]
    }

    pub(super) fn connect(&self, flags: OpenFlags) -> rusqlite::Result<Connection> {
        // As a relative path, `:memory:` and `file:…` would mean something else to SQLite.
        let connection = Connection::open_with_flags(Path::new(".").join(&self.path), flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(connection)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}", printable(&self.path.to_string_lossy()))?;
        self.table.iter().try_for_each(|table| write!(f, "?table={}", printable(table)))
    }
}

/// A name as an SQL identifier.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_a_path_and_perhaps_a_table() {
        let shown = |text: &str| Database::parse(text).map(|database| database.map(|database| database.to_string()));
        assert_eq!(shown("sqlite:///var/a%3F.db?table=by%20hour"), Ok(Some("sqlite:/var/a?.db?table=by hour".into())));
        assert_eq!(shown("sqlite://a.db"), Ok(Some("sqlite:a.db".into())));
        assert_eq!(shown("a.db"), Ok(None));
        assert!(shown("sqlite:").is_err() && shown("sqlite:a.db?tabel=x").is_err());
    }
}
