//! Deletes the row that a correction names: by its `_id`, or else by its [`Place`].

use rusqlite::types::Value as Cell;
use rusqlite::{Connection, params_from_iter};

use super::database::quoted;
use super::places::Place;
use super::table::{ID, ROW_NUMBER, Table};

impl Table {
    /// False if there is no such row. A table whose `_id` has no index gets one, so that it is scanned only once.
    pub fn delete_by_id(&self, connection: &Connection, id: &str) -> rusqlite::Result<bool> {
        let name = quoted(&self.name);
        let lacks_index = "SELECT count(*) = 0 FROM pragma_index_list(?) AS list, pragma_index_info(list.name) AS info
            WHERE NOT list.partial AND info.seqno = 0 AND lower(info.name) = ?";
        if !self.has_unique_id
            && !self.is_view
            && connection.prepare_cached(lacks_index)?.query_row([&self.name, ID], |row| row.get(0))?
        {
            let index = quoted(&format!("_eddyline_ids_of_{}", self.name));
            connection.execute(&format!("CREATE INDEX IF NOT EXISTS {index} ON {name} ({ID})"), [])?;
        }
        Ok(connection.prepare_cached(&format!("DELETE FROM {name} WHERE {ID} = ?"))?.execute([id])? > 0)
    }

    /// Deletes at most one row. False if none has the values that were written.
    pub fn delete_at(&self, connection: &Connection, place: Place) -> rusqlite::Result<bool> {
        let cells = place.cells.into_iter().filter(|(column, _)| self.has(column));
        let (columns, mut cells): (Vec<_>, Vec<_>) = cells.map(|(column, cell)| (quoted(&column), cell)).unzip();
        let name = quoted(&self.name);
        let has_values = format!("({}) IS ({})", columns.join(", "), vec!["?"; cells.len()].join(", "));
        let delete = |sql: String, cells: &[Cell]| {
            connection.prepare_cached(&sql)?.execute(params_from_iter(cells)).map(|deleted| deleted > 0)
        };
        // A column may hide any of the names of the `rowid`.
        let key = match ROW_NUMBER.into_iter().find(|alias| self.has_rowid && !self.has(alias)) {
            Some(rowid) => {
                cells.push(place.rowid.into());
                let is_deleted = delete(format!("DELETE FROM {name} WHERE {has_values} AND {rowid} = ?"), &cells)?;
                // Unless rows may have moved, one with the same values elsewhere is another row.
                if is_deleted || !place.may_have_moved {
                    return Ok(is_deleted);
                }
                cells.pop();
                rowid.into()
            }
            None => self.primary_key(connection)?,
        };
        delete(
            format!("DELETE FROM {name} WHERE ({key}) IN (SELECT {key} FROM {name} WHERE {has_values} LIMIT 1)"),
            &cells,
        )
    }

    /// Its columns, with commas between.
    fn primary_key(&self, connection: &Connection) -> rusqlite::Result<String> {
        let mut columns = connection.prepare_cached("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk")?;
        let columns = columns.query_map([&self.name], |row| Ok(quoted(&row.get::<_, String>(0)?)))?;
        match columns.collect::<Result<Vec<_>, _>>()?.join(", ") {
            key if key.is_empty() => {
                let reason = format!("{} has no `_id`, `rowid` or primary key to find a row by", self.name);
                Err(rusqlite::Error::ToSqlConversionFailure(reason.into()))
            }
            key => Ok(key),
        }
    }
}
