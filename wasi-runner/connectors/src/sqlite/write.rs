//! Rows into SQLite, each exactly once.
//!
//! A table that is made here has a unique `_id`, so a row that comes again changes nothing. For any other table, the
//! number of the last row is kept in a table of our own, in the same transaction as the rows.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use eddyline_lang::StreamInfo;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, params};
use serde_json::{Map, Value as Json};

use super::database::Database;
use super::held::Held;
use super::table::{InsertError, Table};
use super::version;
use crate::Error;
use crate::sink::{Destination, Outcome, Row, SendError, Sink, SinkId};

const PROGRESS: &str = "_eddyline_progress";

struct SqliteSink {
    database: Database,
    /// `None` after the file has been deleted or replaced, until the new one is open.
    open: Option<(Connection, Held)>,
    layout: Layout,
    /// The most rows in a transaction. It is small after one has failed, so that bad rows cost time in proportion.
    batch_size: usize,
}

/// Which table each row goes to, and how a repeated row is recognised.
struct Layout {
    /// The one table for all streams, if the URL names it.
    table: Option<String>,
    streams: Vec<StreamInfo>,
    /// Without one, no row ever comes again.
    id: Option<SinkId>,
}

/// The key of a row's run in the progress table. A state that is restored from a backup gives old numbers to new rows,
/// under another run, so each run has its own progress.
fn progress_key(id: &SinkId, row: &Row) -> String {
    if row.run() == id.first_run { id.sink.clone() } else { format!("{}-{}", id.sink, row.run()) }
}

/// Why a transaction wrote nothing.
enum TransactionError {
    Database(rusqlite::Error),
    /// The row at this index is at fault.
    Row(usize, rusqlite::Error),
    /// Some row breaks a deferred constraint, which is checked only at the commit.
    Deferred(rusqlite::Error),
}

impl From<rusqlite::Error> for TransactionError {
    fn from(error: rusqlite::Error) -> TransactionError {
        TransactionError::Database(error)
    }
}

impl Destination for Database {
    /// Creates the file and the streams' tables, where they are missing.
    fn open(&self, streams: Vec<StreamInfo>, id: Option<SinkId>) -> Result<Box<dyn Sink>, Error> {
        let layout = Layout { table: self.table.clone(), streams, id };
        let mut sink = SqliteSink { database: self.clone(), open: None, layout, batch_size: usize::MAX };
        match sink.connect().map(drop) {
            // Another program has it locked. The first rows will try again.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(Box::new(sink)),
            Err(error) => Err(Error::failed(format!("cannot write {self}: {error}"))),
            Ok(()) => Ok(Box::new(sink)),
        }
    }
}

impl SqliteSink {
    fn connect(&mut self) -> rusqlite::Result<(&mut Connection, &Layout)> {
        let path = &self.database.path;
        let open = match self.open.take().filter(|(_, held)| held.is_at(path)) {
            Some(open) => open,
            None => {
                let mut connection =
                    self.database.connect(OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
                let held = Held::of(path);
                self.layout.prepare(&mut connection)?;
                (connection, held)
            }
        };
        Ok((&mut self.open.insert(open).0, &self.layout))
    }

    fn write(&mut self, rows: &[Row]) -> Result<Vec<Outcome>, TransactionError> {
        let (connection, layout) = self.connect()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // A newer release may have written to it since.
        version::check_and_upgrade(&transaction)?;
        let (mut tables, mut progress, mut outcomes) = (HashMap::new(), HashMap::new(), Vec::new());
        for (index, row) in rows.iter().enumerate() {
            let is_new =
                layout.insert(&transaction, row, &mut tables, &mut progress).map_err(|error| classify(index, error))?;
            outcomes.push(if is_new { Outcome::Accepted } else { Outcome::Duplicate });
        }
        for (key, last) in progress {
            transaction.execute(&format!("INSERT OR REPLACE INTO {PROGRESS} VALUES (?, ?)"), params![key, last])?;
        }
        transaction.commit().map(|()| outcomes).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => TransactionError::Deferred(error),
            _ => TransactionError::Database(error),
        })
    }
}

fn classify(index: usize, error: InsertError) -> TransactionError {
    use ErrorCode::{ConstraintViolation, TooBig, TypeMismatch, Unknown};
    match error {
        // The general error is that of an expression in a trigger, a check or an index, such as malformed JSON.
        InsertError::Values(error)
            if matches!(error.sqlite_error_code(), Some(ConstraintViolation | TooBig | TypeMismatch | Unknown)) =>
        {
            TransactionError::Row(index, error)
        }
        InsertError::Table(error)
            if matches!(error, rusqlite::Error::ToSqlConversionFailure(_))
                || error.to_string().contains("too many columns") =>
        {
            TransactionError::Row(index, error)
        }
        InsertError::Values(error) | InsertError::Table(error) => TransactionError::Database(error),
    }
}

impl Sink for SqliteSink {
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
        loop {
            let rows = &rows[..rows.len().min(self.batch_size)];
            match self.write(rows) {
                Ok(written) => {
                    self.batch_size = self.batch_size.saturating_mul(2);
                    outcomes.extend(written);
                }
                Err(TransactionError::Database(error)) => return Err(SendError::down(error)),
                Err(TransactionError::Row(0, error)) => outcomes.push(Outcome::Refused(error.to_string())),
                Err(TransactionError::Deferred(error)) if rows.len() == 1 => {
                    outcomes.push(Outcome::Refused(error.to_string()))
                }
                Err(TransactionError::Row(index, _)) => self.batch_size = index,
                Err(TransactionError::Deferred(_)) => self.batch_size = rows.len() / 2,
            }
            if !outcomes.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Layout {
    fn prepare(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        // In this mode others can read while rows are written. A database that is in use keeps its owner's choice.
        if connection.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
            connection.pragma_update(None, "journal_mode", "WAL")?;
        }
        connection.pragma_update(None, "synchronous", "FULL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        version::check_and_upgrade(&transaction)?;
        for stream in &self.streams {
            self.table(&transaction, &stream.name)?.prepare_columns(&transaction, &stream.fields)?;
        }
        transaction.commit()
    }

    fn table(&self, connection: &Connection, stream: &str) -> rusqlite::Result<Table> {
        let streams = self.streams.iter().filter(|known| self.table.is_some() || known.name == stream);
        let fields = streams.flat_map(|known| &known.fields);
        Table::open(connection, self.table.as_deref().unwrap_or(stream), self.table.is_some(), fields)
    }

    /// False if the row was there already. `progress` has the number of the last row, by [`progress_key`].
    fn insert(
        &self,
        connection: &Connection,
        row: &Row,
        tables: &mut HashMap<String, Table>,
        progress: &mut HashMap<String, i64>,
    ) -> Result<bool, InsertError> {
        let members: Map<String, Json> =
            serde_json::from_str(row.json()).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        let stream = members.get("_stream").and_then(Json::as_str).unwrap_or_default();
        let name = self.table.as_deref().unwrap_or(stream);
        let table = match tables.get_mut(name) {
            Some(table) => table,
            None => tables.entry(name.into()).or_insert(self.table(connection, stream)?),
        };
        if let Some(id) = self.id.as_ref().filter(|_| !table.has_unique_id) {
            let last = match progress.entry(progress_key(id, row)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let last = last_written(connection, unknown.key())?;
                    unknown.insert(last)
                }
            };
            if row.number as i64 <= *last {
                return Ok(false);
            }
            *last = row.number as i64;
        }
        let declared = self.streams.iter().find(|known| known.name == stream).map_or(&[][..], |known| &known.fields);
        table.insert(connection, &members, declared, &row.times().collect::<Vec<_>>())
    }
}

fn last_written(connection: &Connection, key: &str) -> rusqlite::Result<i64> {
    connection.execute(&format!("CREATE TABLE IF NOT EXISTS {PROGRESS} (sink TEXT PRIMARY KEY, last INTEGER)"), [])?;
    let last = connection.query_row(&format!("SELECT last FROM {PROGRESS} WHERE sink = ?"), [key], |row| row.get(0));
    Ok(last.optional()?.unwrap_or(0))
}
