//! The version of what Eddyline keeps in a database: its columns, how values are spelt, and its own tables.
//!
//! It stands in a table, since `user_version` and `application_id` belong to the database's owner.

use eddyline_types::version::Format;
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, ffi};

use super::times;

const DATABASE: Format = Format { name: "database", version: 2 };

const TABLE: &str = "_eddyline_format";

/// Refuses a database that a newer release has written. Gives the version, if any release has.
pub fn check(connection: &Connection) -> rusqlite::Result<Option<String>> {
    let exists = "SELECT count(*) > 0 FROM sqlite_schema WHERE name = ?";
    if !connection.query_row(exists, [TABLE], |row| row.get::<_, bool>(0))? {
        return Ok(None);
    }
    let found = match connection.query_row(&format!("SELECT max(version) FROM {TABLE}"), [], |row| row.get(0))? {
        Cell::Null => return Ok(None),
        Cell::Integer(version) => version.to_string(),
        _ => String::new(),
    };
    let refused = |reason| rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_ERROR), Some(reason));
    DATABASE.check(&found).map(|()| Some(found)).map_err(refused)
}

/// [`check`], for a transaction that will write: the database is brought to our version.
pub fn check_and_upgrade(connection: &Connection) -> rusqlite::Result<()> {
    let version = DATABASE.version.to_string();
    match check(connection)? {
        Some(found) if found == version => return Ok(()),
        Some(_) => times::upgrade(connection)?,
        None => {}
    }
    connection.execute_batch(&format!(
        "CREATE TABLE IF NOT EXISTS {TABLE} (version INTEGER NOT NULL);
        DELETE FROM {TABLE}; INSERT INTO {TABLE} VALUES ({version})"
    ))
}
