//! Rows into SQLite, each exactly once.
//!
//! A table that is made here has a unique `_id`, so a row that comes again changes nothing. That does not hold for
//! other tables, nor for a row that a correction has deleted. So there the number of the last row is kept in a table of
//! our own, in the same transaction as the rows.
//!
//! Corrections are applied and not stored: the row that one names is deleted, and its own is inserted unless it is
//! withdrawn. The table then holds the rows that the sorted events would have given.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use eddyline_lang::StreamInfo;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, params};
use serde_json::{Map, Value as Json};

use super::database::Database;
use super::held::Held;
use super::places::{self, Places};
use super::table::{ID, InsertError, Table};
use super::version;
use crate::Error;
use crate::sink::{Destination, Opening, Outcome, Row, SendError, Sink, SinkId};

const PROGRESS: &str = "_eddyline_progress";

struct SqliteSink {
    database: Database,
    /// `None` after the file has been deleted or replaced, until the new one is open.
    open: Option<(Connection, Held)>,
    layout: Layout,
    /// The most rows in a transaction. It is small after one has failed, so that bad rows cost time in proportion.
    batch_size: usize,
    /// Whether it has warned of a correction whose row is missing.
    has_warned: bool,
}

/// Which table each row goes to, and how a repeated row is recognised.
struct Layout {
    /// The one table for all streams, if the URL names it.
    table: Option<String>,
    streams: Vec<StreamInfo>,
    /// Without one, no row ever comes again.
    id: Option<SinkId>,
    may_have_corrections: bool,
}

/// What one transaction has found so far, and has still to write.
#[derive(Default)]
struct Written {
    tables: HashMap<String, Table>,
    /// The number of the last row, by [`progress_key`].
    progress: HashMap<String, i64>,
    /// `None` until a table without `_id` needs them.
    places: Option<Places>,
    /// The id of a row that a correction has named, and that is not in its table.
    missing: Option<String>,
}

/// How much of a row is applied.
#[derive(Clone, Copy, PartialEq)]
enum Apply {
    All,
    /// The row has been refused, but the one that it replaces is wrong all the same.
    DeletionOnly,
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
    fn open(&self, Opening { streams, id, .. }: Opening<'_>) -> Result<Box<dyn Sink>, Error> {
        let layout = Layout { table: self.table.clone(), streams, id, may_have_corrections: true };
        let mut sink =
            SqliteSink { database: self.clone(), open: None, layout, batch_size: usize::MAX, has_warned: false };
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

    fn write(&mut self, rows: &[Row], apply: Apply) -> Result<Vec<Outcome>, TransactionError> {
        let (connection, layout) = self.connect()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // A newer release may have written to it since.
        version::check_and_upgrade(&transaction)?;
        let (mut written, mut outcomes) = (Written::default(), Vec::new());
        for (index, row) in rows.iter().enumerate() {
            let is_new =
                layout.apply(&transaction, row, apply, &mut written).map_err(|error| classify(index, error))?;
            outcomes.push(if is_new { Outcome::Accepted } else { Outcome::Duplicate });
        }
        for (key, last) in written.progress {
            transaction.execute(&format!("INSERT OR REPLACE INTO {PROGRESS} VALUES (?, ?)"), params![key, last])?;
        }
        written.places.into_iter().try_for_each(|places| places.prune(&transaction))?;
        transaction.commit().map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => TransactionError::Deferred(error),
            _ => TransactionError::Database(error),
        })?;
        if let Some(id) = written.missing.filter(|_| !self.has_warned) {
            self.has_warned = true;
            log::warn!(
                "{}: a correction names the row {id}, which is not there: it was refused, or has been deleted or changed. \
                In a table without `_id`, only the last {} rows of the last {} days can be found",
                self.database,
                places::MOST_ROWS,
                places::MOST_DAYS
            );
        }
        Ok(outcomes)
    }

    fn refuse(&mut self, row: &Row, error: &rusqlite::Error) -> Result<Outcome, SendError> {
        if row.replaces().is_some()
            && let Err(TransactionError::Database(error)) = self.write(std::slice::from_ref(row), Apply::DeletionOnly)
        {
            return Err(SendError::down(error));
        }
        Ok(Outcome::Refused(error.to_string()))
    }
}

fn classify(index: usize, error: InsertError) -> TransactionError {
    use ErrorCode::{ConstraintViolation, TooBig, TypeMismatch, Unknown};
    match error {
        // The general error is that of an expression in a trigger, a check or an index, such as malformed JSON.
        InsertError::Values(error)
            if matches!(error.sqlite_error_code(), Some(ConstraintViolation | TooBig | TypeMismatch | Unknown))
                || matches!(error, rusqlite::Error::ToSqlConversionFailure(_)) =>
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
            match self.write(rows, Apply::All) {
                Ok(written) => {
                    self.batch_size = self.batch_size.saturating_mul(2);
                    outcomes.extend(written);
                }
                Err(TransactionError::Database(error)) => return Err(SendError::down(error)),
                Err(TransactionError::Row(0, error)) => outcomes.push(self.refuse(&rows[0], &error)?),
                Err(TransactionError::Deferred(error)) if rows.len() == 1 => {
                    outcomes.push(self.refuse(&rows[0], &error)?)
                }
                Err(TransactionError::Row(index, _)) => self.batch_size = index,
                Err(TransactionError::Deferred(_)) => self.batch_size = rows.len() / 2,
            }
            if !outcomes.is_empty() {
                return Ok(());
            }
        }
    }

    fn rule_out_corrections(&mut self) {
        self.layout.may_have_corrections = false;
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

    /// False if the row has been applied before.
    fn apply(
        &self,
        connection: &Connection,
        row: &Row,
        apply: Apply,
        written: &mut Written,
    ) -> Result<bool, InsertError> {
        let Written { tables, progress, places, missing } = written;
        let members: Map<String, Json> =
            serde_json::from_str(row.json()).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        let stream = members.get("_stream").and_then(Json::as_str).unwrap_or_default();
        let name = self.table.as_deref().unwrap_or(stream);
        let table = match tables.get_mut(name) {
            Some(table) => table,
            None => tables.entry(name.into()).or_insert(self.table(connection, stream)?),
        };
        // A refused row must come again after a crash, since it may not be in the rejects yet.
        let needs_progress = apply == Apply::All && (self.may_have_corrections || !table.has_unique_id);
        if let Some(id) = self.id.as_ref().filter(|_| needs_progress) {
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
        let places = match places {
            _ if table.has(ID) || !self.may_have_corrections => None,
            Some(places) => Some(places),
            None => Some(places.insert(Places::open(connection)?)),
        };
        if let Some(old) = row.replaces() {
            let is_deleted = match &places {
                None => table.delete_by_id(connection, old),
                Some(places) => {
                    places.take(connection, (name, old))?.map_or(Ok(false), |place| table.delete_at(connection, place))
                }
            };
            if !is_deleted.map_err(InsertError::Values)? {
                *missing = Some(old.into());
            }
        }
        if row.is_withdrawn() || apply == Apply::DeletionOnly {
            return Ok(true);
        }
        let declared = self.streams.iter().find(|known| known.name == stream).map_or(&[][..], |known| &known.fields);
        let Some(cells) = table.insert(connection, (row, &members), (stream, declared))? else {
            return Ok(!table.has_unique_id);
        };
        if let Some(places) = places {
            let time = members.get("_time").and_then(Json::as_str).unwrap_or_default();
            places.add(connection, (name, row.id()), time, table.last_columns().zip(cells).collect())?;
        }
        Ok(true)
    }
}

fn last_written(connection: &Connection, key: &str) -> rusqlite::Result<i64> {
    connection.execute(&format!("CREATE TABLE IF NOT EXISTS {PROGRESS} (sink TEXT PRIMARY KEY, last INTEGER)"), [])?;
    let last = connection.query_row(&format!("SELECT last FROM {PROGRESS} WHERE sink = ?"), [key], |row| row.get(0));
    Ok(last.optional()?.unwrap_or(0))
}
