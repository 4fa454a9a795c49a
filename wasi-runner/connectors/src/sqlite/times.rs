//! Times as text of one width, so that SQLite's order of text is the order of time.
//!
//! Version 1 of the database trimmed the fraction, so `09:00:00Z` sorted after `09:00:00.5Z`. Its tables do not say
//! which columns hold times. So the upgrade lists all columns, and each is padded when it is first known to hold one.

use std::collections::HashSet;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
use rusqlite::{Connection, ErrorCode};

use super::database::quoted;

/// The columns that may still hold trimmed times. Only an upgraded database has it.
const TRIMMED: &str = "_eddyline_trimmed";

const SECONDS: usize = "2026-03-02T09:00:00".len();

/// A time as it is printed, with six digits of fraction. Any other text is left as it is.
pub fn padded(time: &str) -> String {
    match time.strip_suffix('Z').and_then(|rest| rest.split_at_checked(SECONDS)) {
        Some((seconds, fraction)) => format!("{seconds}.{:0<6}Z", fraction.trim_start_matches('.')),
        None => time.into(),
    }
}

/// Brings a database from version 1, in the caller's transaction.
pub fn upgrade(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(&format!(
        "CREATE TABLE {TRIMMED} (tbl TEXT COLLATE NOCASE, col TEXT COLLATE NOCASE);
        INSERT INTO {TRIMMED} SELECT t.name, c.name FROM pragma_table_list AS t, pragma_table_info(t.name) AS c
        WHERE t.schema = 'main' AND t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name NOT GLOB '_eddyline_*'"
    ))?;
    // Tables that Eddyline made are padded now, since no later run may write to them.
    let ours = format!(
        "SELECT tbl, col FROM {TRIMMED} JOIN sqlite_schema ON name = tbl
        WHERE col IN ('_time', '_start') AND sql GLOB '*(_id TEXT UNIQUE, *_time TEXT*'"
    );
    let ours: Vec<(String, String)> =
        connection.prepare(&ours)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    ours.iter().try_for_each(|(table, column)| pad(connection, table, column))
}

/// The columns of a table that may still hold trimmed times, in lower case.
pub fn trimmed(connection: &Connection, table: &str) -> rusqlite::Result<HashSet<String>> {
    if !connection.table_exists(None, TRIMMED)? {
        return Ok(HashSet::new());
    }
    let mut columns = connection.prepare_cached(&format!("SELECT lower(col) FROM {TRIMMED} WHERE tbl = ?"))?;
    columns.query_map([table], |row| row.get(0))?.collect()
}

/// Pads the times in a column. They are the same instants, so the owner's triggers are not run, and a value that a
/// constraint holds in place stays.
pub fn pad(connection: &Connection, table: &str, column: &str) -> rusqlite::Result<()> {
    let (name, time) = (quoted(table), quoted(column));
    let whole_seconds = "####-##-##T##:##:##".replace('#', "[0-9]");
    let update = format!(
        "UPDATE OR IGNORE {name}
        SET {time} = substr({time}, 1, 19) || '.' || substr(rtrim(substr({time}, 21), 'Z') || '000000', 1, 6) || 'Z'
        WHERE length({time}) < 27 AND ({time} GLOB '{whole_seconds}Z' OR {time} GLOB '{whole_seconds}.[0-9]*Z')"
    );
    let keys = "SELECT count(*) > 0 FROM pragma_foreign_key_list(?) WHERE \"from\" = ? COLLATE NOCASE";
    if !connection.query_row(keys, [table, column], |row| row.get::<_, bool>(0))? {
        connection.set_db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        let updated = connection.execute(&update, []);
        connection.set_db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER, true)?;
        match updated {
            Err(error) if error.sqlite_error_code() != Some(ErrorCode::ConstraintViolation) => return Err(error),
            _ => {}
        }
    }
    connection.execute(&format!("DELETE FROM {TRIMMED} WHERE tbl = ? AND col = ?"), [table, column]).map(drop)
}

#[cfg(test)]
mod tests {
    use eddyline_types::Value;

    use super::*;

    #[test]
    fn sql_and_rust_pad_alike_and_text_then_sorts_as_time_does() {
        let times = [-1, 0, 1, 10, 250_000, 500_000, 1_000_000, 1_000_100].map(|us| Value::Time(us).to_string());
        let want = times.each_ref().map(|time| padded(time));
        assert!(!times.is_sorted() && want.is_sorted() && want[1] == "1970-01-01T00:00:00.000000Z");

        let connection = Connection::open_in_memory().unwrap();
        connection.execute("CREATE TABLE t (_id TEXT UNIQUE, _time TEXT)", []).unwrap();
        times.iter().for_each(|time| _ = connection.execute("INSERT INTO t VALUES (NULL, ?)", [time]).unwrap());
        upgrade(&connection).unwrap();
        let mut read = connection.prepare("SELECT _time FROM t").unwrap();
        assert!(read.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap).eq(want));
    }
}
