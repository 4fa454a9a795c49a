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
use super::table::{Slip, Table};
use super::version;
use crate::Error;
use crate::sink::{Fate, Outlet, Row, Trouble};

const PROGRESS: &str = "_eddyline_progress";

pub struct Writer {
    database: Database,
    /// `None` after the file has been deleted or replaced, until the new one is open.
    open: Option<(Connection, Held)>,
    plan: Plan,
    /// The most rows in a transaction. It is small after one has failed, so that bad rows cost time in proportion.
    at_once: usize,
}

struct Plan {
    /// The one table for all streams, if the URL names it.
    table: Option<String>,
    streams: Vec<StreamInfo>,
    /// Without one, no row ever comes again.
    origin: Option<Origin>,
}

/// Whose rows they are, in the progress table.
pub struct Origin {
    /// The state and its sink.
    pub sink: String,
    /// What the state's first ids start with.
    pub first_run: String,
}

impl Origin {
    /// A state that is restored from a backup gives old numbers to new rows, under another run. So each run has its own
    /// progress.
    fn of(&self, row: &Row) -> String {
        if row.run() == self.first_run { self.sink.clone() } else { format!("{}-{}", self.sink, row.run()) }
    }
}

/// Why a transaction wrote nothing.
enum Setback {
    Database(rusqlite::Error),
    /// The row at this place is at fault.
    Row(usize, rusqlite::Error),
    /// One of the rows is, by a constraint that is checked only at the commit.
    Deferred(rusqlite::Error),
}

impl From<rusqlite::Error> for Setback {
    fn from(error: rusqlite::Error) -> Setback {
        Setback::Database(error)
    }
}

impl Writer {
    /// Creates the file and the streams' tables, where they are missing.
    pub fn open(database: &Database, streams: Vec<StreamInfo>, origin: Option<Origin>) -> Result<Writer, Error> {
        let plan = Plan { table: database.table.clone(), streams, origin };
        let mut writer = Writer { database: database.clone(), open: None, plan, at_once: usize::MAX };
        match writer.connect().map(drop) {
            // Another program has it locked. The first rows will try again.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(writer),
            Err(error) => Err(Error::failed(format!("cannot write {database}: {error}"))),
            Ok(()) => Ok(writer),
        }
    }

    fn connect(&mut self) -> rusqlite::Result<(&mut Connection, &Plan)> {
        let path = &self.database.path;
        let open = match self.open.take().filter(|(_, held)| held.is_at(path)) {
            Some(open) => open,
            None => {
                let mut connection =
                    self.database.connect(OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
                let held = Held::of(path);
                self.plan.prepare(&mut connection)?;
                (connection, held)
            }
        };
        Ok((&mut self.open.insert(open).0, &self.plan))
    }

    fn write(&mut self, rows: &[Row]) -> Result<Vec<Fate>, Setback> {
        let (connection, plan) = self.connect()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // A newer release may have written to it since.
        version::claim(&transaction)?;
        let (mut tables, mut progress, mut fates) = (HashMap::new(), HashMap::new(), Vec::new());
        for (place, row) in rows.iter().enumerate() {
            let is_new =
                plan.insert(&transaction, row, &mut tables, &mut progress).map_err(|slip| blame(place, slip))?;
            fates.push(if is_new { Fate::Taken } else { Fate::Known });
        }
        for (origin, last) in progress {
            transaction.execute(&format!("INSERT OR REPLACE INTO {PROGRESS} VALUES (?, ?)"), params![origin, last])?;
        }
        transaction.commit().map(|()| fates).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => Setback::Deferred(error),
            _ => Setback::Database(error),
        })
    }
}

fn blame(place: usize, slip: Slip) -> Setback {
    use ErrorCode::{ConstraintViolation, TooBig, TypeMismatch, Unknown};
    match slip {
        // The general error is that of an expression in a trigger, a check or an index, such as malformed JSON.
        Slip::Values(error)
            if matches!(error.sqlite_error_code(), Some(ConstraintViolation | TooBig | TypeMismatch | Unknown)) =>
        {
            Setback::Row(place, error)
        }
        Slip::Table(error)
            if matches!(error, rusqlite::Error::ToSqlConversionFailure(_))
                || error.to_string().contains("too many columns") =>
        {
            Setback::Row(place, error)
        }
        Slip::Values(error) | Slip::Table(error) => Setback::Database(error),
    }
}

impl Outlet for Writer {
    fn send(&mut self, rows: &[Row], fates: &mut Vec<Fate>) -> Result<(), Trouble> {
        loop {
            let rows = &rows[..rows.len().min(self.at_once)];
            match self.write(rows) {
                Ok(written) => {
                    self.at_once = self.at_once.saturating_mul(2);
                    fates.extend(written);
                }
                Err(Setback::Database(error)) => return Err(Trouble::down(error)),
                Err(Setback::Row(0, error)) => fates.push(Fate::Refused(error.to_string())),
                Err(Setback::Deferred(error)) if rows.len() == 1 => fates.push(Fate::Refused(error.to_string())),
                Err(Setback::Row(sound, _)) => self.at_once = sound,
                Err(Setback::Deferred(_)) => self.at_once = rows.len() / 2,
            }
            if !fates.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Plan {
    fn prepare(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        // In this mode others can read while rows are written. A database that is in use keeps its owner's choice.
        if connection.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
            connection.pragma_update(None, "journal_mode", "WAL")?;
        }
        connection.pragma_update(None, "synchronous", "FULL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        version::claim(&transaction)?;
        for stream in &self.streams {
            self.table(&transaction, &stream.name)?.expect(&transaction, &stream.fields)?;
        }
        transaction.commit()
    }

    fn table(&self, connection: &Connection, stream: &str) -> rusqlite::Result<Table> {
        let streams = self.streams.iter().filter(|known| self.table.is_some() || known.name == stream);
        let fields = streams.flat_map(|known| &known.fields);
        Table::open(connection, self.table.as_deref().unwrap_or(stream), self.table.is_some(), fields)
    }

    /// False if the row was there already. `progress` has the number of the last row, by its origin.
    fn insert(
        &self,
        connection: &Connection,
        row: &Row,
        tables: &mut HashMap<String, Table>,
        progress: &mut HashMap<String, i64>,
    ) -> Result<bool, Slip> {
        let members: Map<String, Json> =
            serde_json::from_str(row.json()).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        let stream = members.get("_stream").and_then(Json::as_str).unwrap_or_default();
        let name = self.table.as_deref().unwrap_or(stream);
        let table = match tables.get_mut(name) {
            Some(table) => table,
            None => tables.entry(name.into()).or_insert(self.table(connection, stream)?),
        };
        if let Some(origin) = self.origin.as_ref().filter(|_| !table.has_unique_id) {
            let last = match progress.entry(origin.of(row)) {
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

fn last_written(connection: &Connection, origin: &str) -> rusqlite::Result<i64> {
    connection.execute(&format!("CREATE TABLE IF NOT EXISTS {PROGRESS} (sink TEXT PRIMARY KEY, last INTEGER)"), [])?;
    let last = connection.query_row(&format!("SELECT last FROM {PROGRESS} WHERE sink = ?"), [origin], |row| row.get(0));
    Ok(last.optional()?.unwrap_or(0))
}
