//! A table that rows are written to: it is made if it is missing, and gets a column for each new field.

use std::borrow::Cow;
use std::collections::HashSet;

use eddyline_lang::FieldInfo;
use eddyline_types::Type;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::{Map, Value as Json};

use super::database::quoted;
use super::times;
use crate::sink::Row;

pub const ID: &str = "_id";

/// What every row has. A table of the user's own gets these only if it has columns for them.
const OPTIONAL: [&str; 3] = [ID, "_stream", "_time"];

/// SQLite's names for a row's number. A new table may have such a column, but none can be added to one that exists.
pub const ROW_NUMBER: [&str; 3] = ["rowid", "oid", "_rowid_"];

/// A table as one transaction has found it.
pub struct Table {
    pub name: String,
    columns: Vec<String>,
    pub has_unique_id: bool,
    /// A view takes rows through its triggers, so SQLite counts none as inserted.
    pub is_view: bool,
    pub has_rowid: bool,
    /// See [`times::trimmed`].
    trimmed: HashSet<String>,
    /// For the last row. The next most likely has the same members.
    insertion: Insertion,
}

/// How to insert the rows that have some members.
#[derive(Default)]
struct Insertion {
    /// Their stream, their names, and how many of them are marks.
    shape: (String, Vec<String>, usize),
    statement: String,
    /// For each member that the table takes: its place, its column, and whether it is always a time.
    columns: Vec<(usize, String, bool)>,
}

/// Why a row was not written.
pub enum InsertError {
    /// The table cannot take any such row as it stands, or the database cannot be written.
    Table(rusqlite::Error),
    /// The statement is sound, and failed on this row's values.
    Values(rusqlite::Error),
}

impl From<rusqlite::Error> for InsertError {
    fn from(error: rusqlite::Error) -> InsertError {
        InsertError::Table(error)
    }
}

impl Table {
    /// A table that `is_shared` by several streams has `_stream` too.
    pub fn open<'a>(
        connection: &Connection,
        name: &str,
        is_shared: bool,
        fields: impl Iterator<Item = &'a FieldInfo>,
    ) -> rusqlite::Result<Table> {
        let mut columns = format!("{ID} TEXT UNIQUE, {}_time TEXT", if is_shared { "_stream TEXT, " } else { "" });
        let mut named: HashSet<String> = OPTIONAL.map(String::from).into();
        for field in fields.filter(|field| !field.name.contains('\0') && named.insert(field.name.to_ascii_lowercase()))
        {
            columns += &format!(", {}", definition(&field.name, field.kind, ""));
        }
        connection.prepare_cached(&format!("CREATE TABLE IF NOT EXISTS {} ({columns})", quoted(name)))?.execute([])?;
        let mut columns = connection.prepare_cached("SELECT name FROM pragma_table_xinfo(?)")?;
        let columns = columns.query_map([name], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let unique = "SELECT count(*) > 0 FROM pragma_index_list(?) AS list WHERE list.\"unique\" AND NOT list.partial
            AND (SELECT group_concat(name) FROM pragma_index_info(list.name)) = ?";
        let has_unique_id = connection.prepare_cached(unique)?.query_row([name, ID], |row| row.get(0))?;
        let kind = "SELECT type = 'view', type <> 'view' AND NOT wr FROM pragma_table_list(?) WHERE schema = 'main'";
        let (is_view, has_rowid) = connection.prepare_cached(kind)?.query_row([name], |row| row.try_into())?;
        Ok(Table {
            name: name.into(),
            columns,
            has_unique_id,
            is_view,
            has_rowid,
            trimmed: times::trimmed(connection, name)?,
            insertion: Insertion::default(),
        })
    }

    /// Adds the columns that a stream with these fields needs, and upgrades their times.
    pub fn prepare_columns(&mut self, connection: &Connection, fields: &[FieldInfo]) -> rusqlite::Result<()> {
        for name in ["_time", "_start"] {
            self.pad(connection, name)?;
        }
        for field in fields {
            let column = self.column_for(&field.name, &[]);
            if self.ensure_column(connection, &column, field.kind)? && field.kind == Type::Timestamp {
                self.pad(connection, &column)?;
            }
        }
        Ok(())
    }

    /// Inserts a row of a stream, whose JSON has these `members`. Gives its cells, unless the table has ignored the row.
    pub fn insert(
        &mut self,
        connection: &Connection,
        (row, members): (&Row, &Map<String, Json>),
        (stream, declared): (&str, &[FieldInfo]),
    ) -> Result<Option<Vec<Cell>>, InsertError> {
        let (mut insertion, marks) = (std::mem::take(&mut self.insertion), row.marks());
        if insertion.shape.0 != stream || !members.keys().eq(&insertion.shape.1) || insertion.shape.2 != marks {
            insertion =
                self.plan_insertion(connection, (stream.into(), members.keys().cloned().collect(), marks), declared)?;
        }
        let (times, values): (Vec<_>, Vec<_>) = (row.times().collect(), members.values().collect());
        let mut cells = Vec::with_capacity(values.len());
        for (place, column, is_time) in &insertion.columns {
            cells.push(match values[*place] {
                Json::String(time) if *is_time || times.contains(place) => {
                    self.pad(connection, column).map(|()| times::padded(time))?.into()
                }
                other => cell(other),
            });
        }
        let inserted = connection.prepare_cached(&insertion.statement)?.execute(rusqlite::params_from_iter(&cells));
        self.insertion = insertion;
        Ok((inserted.map_err(InsertError::Values)? > 0 || self.is_view).then_some(cells))
    }

    /// The column of each cell of the last row that was inserted.
    pub fn last_columns(&self) -> impl Iterator<Item = String> {
        self.insertion.columns.iter().map(|(_, column, _)| column.clone())
    }

    /// It adds the columns that are missing.
    fn plan_insertion(
        &mut self,
        connection: &Connection,
        shape: (String, Vec<String>, usize),
        declared: &[FieldInfo],
    ) -> rusqlite::Result<Insertion> {
        let ((_, names, marks), mut columns, mut taken) = (&shape, Vec::new(), Vec::new());
        for (place, name) in names.iter().enumerate().filter(|(place, _)| !(1..=*marks).contains(place)) {
            let kind = declared.iter().find(|field| field.name == **name).map_or(Type::Any, |field| field.kind);
            let column = self.column_for(name, &taken);
            if self.ensure_column(connection, &column, kind)? {
                columns.push((
                    place,
                    column.to_string(),
                    kind == Type::Timestamp || name == "_time" || name == "_start",
                ));
            }
            taken.push(column);
        }
        let (names, values) =
            (Vec::from_iter(columns.iter().map(|(_, name, _)| quoted(name))), vec!["?"; columns.len()]);
        let again = if self.has_unique_id { " ON CONFLICT (_id) DO NOTHING" } else { "" };
        let (table, names, values) = (quoted(&self.name), names.join(", "), values.join(", "));
        Ok(Insertion { statement: format!("INSERT INTO {table} ({names}) VALUES ({values}){again}"), shape, columns })
    }

    /// A field's own name, with `_` in front until it is free. SQLite's names ignore case, and `temp` and `Temp` are
    /// two fields.
    fn column_for<'a>(&self, name: &'a str, taken: &[Cow<'_, str>]) -> Cow<'a, str> {
        let mut column = Cow::from(name);
        while taken.iter().any(|other| other.eq_ignore_ascii_case(&column))
            || (ROW_NUMBER.iter().any(|alias| alias.eq_ignore_ascii_case(&column)) && !self.has(&column))
        {
            column.to_mut().insert(0, '_');
        }
        column
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.eq_ignore_ascii_case(name))
    }

    /// Whether the table takes a field, for which a column is added if need be.
    fn ensure_column(&mut self, connection: &Connection, name: &str, kind: Type) -> rusqlite::Result<bool> {
        if self.has(name) || OPTIONAL.contains(&name) {
            return Ok(self.has(name));
        }
        if name.contains('\0') {
            return Err(rusqlite::Error::ToSqlConversionFailure("a field's name has a zero byte in it".into()));
        }
        // A strict table wants a type for every column.
        let is_strict = "SELECT strict FROM pragma_table_list(?) WHERE schema = 'main'";
        let is_strict = connection.query_row(is_strict, [&self.name], |row| row.get(0))?;
        let column = definition(name, kind, if is_strict { " ANY" } else { "" });
        connection.execute(&format!("ALTER TABLE {} ADD COLUMN {column}", quoted(&self.name)), [])?;
        self.columns.push(name.into());
        Ok(true)
    }

    fn pad(&mut self, connection: &Connection, column: &str) -> rusqlite::Result<()> {
        match !self.trimmed.is_empty() && self.trimmed.remove(&column.to_ascii_lowercase()) && self.has(column) {
            true => times::pad(connection, &self.name, column),
            false => Ok(()),
        }
    }
}

fn definition(name: &str, kind: Type, untyped: &str) -> String {
    let affinity = match kind {
        Type::Boolean | Type::Integer => " INTEGER",
        Type::Float | Type::Interval => " REAL",
        Type::String | Type::Timestamp | Type::List => " TEXT",
        _ => untyped,
    };
    quoted(name) + affinity
}

fn cell(value: &Json) -> Cell {
    match value {
        Json::Null => Cell::Null,
        Json::Bool(truth) => Cell::Integer((*truth).into()),
        Json::Number(number) => {
            number.as_i64().map(Cell::Integer).or(number.as_f64().map(Cell::Real)).unwrap_or(Cell::Null)
        }
        Json::String(text) => Cell::Text(text.clone()),
        nested => Cell::Text(nested.to_string()),
    }
}
