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
    /// Starts a history at this row, if the row has the fields that Home Assistant writes.
    pub fn of(cells: &[Cell], columns: &Columns) -> Option<History> {
        let find = |name: &str| columns.find(name).filter(|&column| cells.iter().any(|cell| cell.column == column));
        find("last_changed").and(find("state"))?;
        Some(History { column: find("entity_id")?, entity: None, text: String::new() })
    }

    pub fn end_list(&mut self) {
        self.entity = None;
    }

    /// Notes the entity of a row that names one. Any other gets the last, and its cells move to `assembled`.
    pub fn complete(&mut self, text: &str, cells: &mut Vec<Cell>, assembled: &mut String) {
        if let Some(named) = cells.iter().find(|cell| cell.column == self.column) {
            self.text.clear();
            self.entity = Some(named.copy(if assembled.is_empty() { text } else { assembled }, &mut self.text));
        } else if let Some(entity) = self.entity {
            if assembled.is_empty() {
                cells.iter_mut().for_each(|cell| *cell = cell.copy(text, assembled));
            }
            cells.push(entity.copy(&self.text, assembled));
        }
    }
}
