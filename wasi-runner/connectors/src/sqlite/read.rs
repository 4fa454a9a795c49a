//! A table or a view as the rows of one of the rules' tables.

use eddyline_lang::{Header, StreamInfo};
use eddyline_types::names::{near_miss, same};
use eddyline_types::wording::printable;
use eddyline_types::{Batch, Value};
use rusqlite::OpenFlags;
use rusqlite::types::ValueRef;

use super::database::{Database, quoted};
use super::version;
use crate::Error;

impl Database {
    /// The names of all the columns, and the rows of those that the rules read.
    pub fn read(&self, wanted: &StreamInfo) -> Result<(Header, Batch), Error> {
        std::fs::metadata(&self.path).map_err(|error| Error::io(format!("cannot read {self}"), error))?;
        let failed = |error: rusqlite::Error| Error::failed(format!("cannot read {self}: {error}"));
        let connection = self.connect(OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
        version::check(&connection).map_err(failed)?;
        let known = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')
            AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_eddyline_*'";
        let known: Vec<String> = (connection.prepare(known))
            .and_then(|mut names| names.query_map([], |row| row.get(0))?.collect())
            .map_err(failed)?;
        let table = self.table.as_ref().unwrap_or(&wanted.name);
        let Some(table) = known.iter().find(|name| *name == table).or(known.iter().find(|name| same(name, table)))
        else {
            let help = match near_miss(table, known.iter().map(String::as_str)) {
                Some(meant) => format!("did you mean `?table={meant}`?"),
                None if known.is_empty() => "it is empty".into(),
                None => format!("`?table=NAME` chooses among {}", known.join(", ")),
            };
            return Err(Error::failed(printable(&format!("{self} has no table or view `{table}`; {help}"))));
        };

        let mut select = connection.prepare(&format!("SELECT * FROM {}", quoted(table))).map_err(failed)?;
        let mut header = Header::default();
        (header.stream, header.complete) = (Some(wanted.name.clone()), true);
        header.fields = select.column_names().map(String::from).collect();
        let mut batch = Batch::new();
        let read = header.fields.iter().enumerate().filter(|(_, name)| wanted.reads(name).is_some());
        let columns: Vec<_> = read.map(|(place, name)| (place, batch.field(name))).collect();
        let mut rows = select.query([]).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            batch.event(0);
            for &(place, field) in &columns {
                batch.put(field, value(row.get_ref(place).map_err(failed)?));
            }
        }
        Ok((header, batch))
    }
}

/// Typed as the same cell is in JSON. A blob is its bytes in hex.
fn value(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(n) if n.unsigned_abs() > 1 << 53 => n.into(),
        ValueRef::Integer(n) => (n as f64).into(),
        ValueRef::Real(x) => x.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).as_ref().into(),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
    }
}
