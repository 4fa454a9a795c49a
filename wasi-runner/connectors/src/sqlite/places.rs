//! Where the latest rows went in tables that have no `_id`, so that a correction can find the row that it names.
//!
//! A `rowid` alone would not do: SQLite gives a deleted row's to the next one, and `VACUUM` may change them all. So the
//! values that were written are kept too, and a row is only ever deleted if it still has them.

use rusqlite::types::Value as Cell;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

const TABLE: &str = "_eddyline_rows";

/// Places are forgotten once there are more than this many, or a row is written whose time is this much later.
pub const MOST_ROWS: i64 = 4_000_000;
pub const MOST_DAYS: i64 = 7;

/// A row as it was written.
pub struct Place {
    /// Of no meaning in a table without `rowid`.
    pub rowid: i64,
    /// Whether the schema's version has moved on since, as `VACUUM` makes it do.
    pub may_have_moved: bool,
    pub cells: Vec<(String, Cell)>,
}

/// A [`Cell`] in postcard's encoding. It is part of the format of a database.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Cell")]
enum CellFormat {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
struct StoredCell(String, #[serde(with = "CellFormat")] Cell);

/// The table of places, during one transaction.
pub struct Places {
    schema_version: i64,
    /// How many have been added, and the `_time` of the last.
    added: i64,
    last_time: String,
}

impl Places {
    pub fn open(connection: &Connection) -> rusqlite::Result<Places> {
        let columns = "id TEXT, target TEXT, time TEXT, row INTEGER, schema INTEGER, cells BLOB, UNIQUE (id, target)";
        connection.prepare_cached(&format!("CREATE TABLE IF NOT EXISTS {TABLE} ({columns})"))?.execute([])?;
        let schema_version = connection.pragma_query_value(None, "schema_version", |row| row.get(0))?;
        Ok(Places { schema_version, added: 0, last_time: String::new() })
    }

    /// Notes the row that has just been inserted into `table`.
    pub fn add(
        &mut self,
        connection: &Connection,
        (table, id): (&str, &str),
        time: &str,
        cells: Vec<(String, Cell)>,
    ) -> rusqlite::Result<()> {
        let cells: Vec<_> = cells.into_iter().map(|(column, cell)| StoredCell(column, cell)).collect();
        let cells = postcard::to_extend(&cells, Vec::new());
        let cells = cells.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        let place =
            params![id, table.to_ascii_lowercase(), time, connection.last_insert_rowid(), self.schema_version, cells];
        connection
            .prepare_cached(&format!("INSERT OR REPLACE INTO {TABLE} VALUES (?, ?, ?, ?, ?, ?)"))?
            .execute(place)?;
        self.added += 1;
        time.clone_into(&mut self.last_time);
        Ok(())
    }

    /// Gives a row's place, and forgets it.
    pub fn take(&self, connection: &Connection, (table, id): (&str, &str)) -> rusqlite::Result<Option<Place>> {
        let take = format!("DELETE FROM {TABLE} WHERE id = ? AND target = ? RETURNING row, schema, cells");
        let found = connection.prepare_cached(&take)?.query_row([id, &table.to_ascii_lowercase()], |row| {
            Ok((row.get(0)?, row.get::<_, i64>(1)?, row.get::<_, Vec<u8>>(2)?))
        });
        Ok(found.optional()?.and_then(|(rowid, schema_version, cells)| {
            let cells: Vec<StoredCell> = postcard::from_bytes(&cells).ok()?;
            let cells = cells.into_iter().map(|StoredCell(column, cell)| (column, cell)).collect();
            Some(Place { rowid, may_have_moved: schema_version != self.schema_version, cells })
        }))
    }

    /// Forgets the oldest places that are past the bounds. It looks at twice as many as were added, so it keeps up with
    /// them and never takes long.
    pub fn prune(self, connection: &Connection) -> rusqlite::Result<()> {
        let prune = format!(
            "DELETE FROM {TABLE} WHERE rowid IN (SELECT rowid FROM {TABLE} ORDER BY rowid LIMIT ?)
            AND (rowid <= (SELECT max(rowid) FROM {TABLE}) - {MOST_ROWS} OR julianday(?) - julianday(time) > {MOST_DAYS})"
        );
        connection.prepare_cached(&prune)?.execute(params![2 * self.added, self.last_time]).map(drop)
    }
}
