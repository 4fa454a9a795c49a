//! Home Assistant's short history, which names each entity only in the first of its rows.

use eddyline_types::scan::Cell;

use crate::columns::Columns;

#[derive(Clone)]
pub(super) struct History {
    /// The column `entity_id`.
    column: u32,
    /// The last entity that the current list has named, and the text that the cell is a place in.
    entity: Option<Cell>,
    text: String,
}

impl History {
    /// One that starts with this row, if the row is such a history's.
    pub fn of(cells: &[Cell], columns: &Columns) -> Option<History> {
        let find = |name: &str| columns.find(name).filter(|&column| cells.iter().any(|cell| cell.column == column));
        find("last_changed").and(find("state"))?;
        Some(History { column: find("entity_id")?, entity: None, text: String::new() })
    }

    pub fn end_list(&mut self) {
        self.entity = None;
    }

    /// Notes the entity of a row that names one. Any other gets the last, and its cells move to `made`.
    pub fn complete(&mut self, text: &str, cells: &mut Vec<Cell>, made: &mut String) {
        if let Some(named) = cells.iter().find(|cell| cell.column == self.column) {
            self.text.clear();
            self.entity = Some(named.copy(if made.is_empty() { text } else { made }, &mut self.text));
        } else if let Some(entity) = self.entity {
            if made.is_empty() {
                cells.iter_mut().for_each(|cell| *cell = cell.copy(text, made));
            }
            cells.push(entity.copy(&self.text, made));
        }
    }
}
