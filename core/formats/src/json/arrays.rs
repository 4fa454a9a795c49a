//! Rows that are JSON arrays. Their columns are named by the first row, by a list beside the rows, or by their places.

use eddyline_types::scan::json::{Scanner, members};
use eddyline_types::scan::{Cell, Kind};
use eddyline_types::wording::{counted, quoted};

use crate::columns::Columns;
use crate::csv::is_typed;
use crate::error::ReadError;
use crate::record::Piece;
use crate::report::Report;
use crate::settings::Settings;

/// The keys under which pandas, databases and web services list the columns.
const LISTS: [&str; 6] = ["columns", "column_names", "columnNames", "fields", "header", "headers"];

#[derive(Clone, Default)]
enum Names {
    /// There has been no row yet.
    #[default]
    Unknown,
    ByPlace,
    FirstRow(Vec<String>),
    /// Under this key.
    Listed(&'static str, Vec<String>),
}

#[derive(Clone, Default)]
pub(super) struct Arrays {
    /// Whether the first row is a header, if the user has said.
    headed: Option<bool>,
    names: Names,
    /// The column of each item of a row. Empty until there has been one.
    columns: Vec<u32>,
}

fn string(text: &str, cell: Cell) -> Option<String> {
    matches!(cell.kind, Kind::String | Kind::Escaped).then(|| cell.text(text).into_owned())
}

impl Arrays {
    pub fn new(settings: &Settings) -> Arrays {
        Arrays { headed: settings.header_line.map(|line| line > 0), ..Arrays::default() }
    }

    pub fn has_rows(&self) -> bool {
        !self.columns.is_empty()
    }

    /// Takes the names from a member of the enclosing object, if it lists them: as strings, or as objects with a `name`.
    pub fn notice(&mut self, text: &str, key: &str, value: Cell) {
        let Some(key) = LISTS.into_iter().find(|list| *list == key && self.headed.is_none()) else { return };
        if value.kind != Kind::Nested || !text[value.start..].starts_with('[') {
            return;
        }
        let mut names = Vec::new();
        // The value was checked when it was found.
        let _ = Scanner::new(text, value.start).array(u64::MAX, |item| {
            let mut name = string(text, item);
            members(text, item, |key, cell| {
                name = name.take().or(string(text, cell).filter(|_| key.text(text) == "name"))
            });
            names.push(name);
        });
        if let Some(names) = names.into_iter().collect::<Option<Vec<_>>>().filter(|names| !names.is_empty()) {
            (self.names, self.columns) = (Names::Listed(key, names), Vec::new());
        }
    }

    /// Gives each item of an array its column, unless the array is a header or too long for one.
    pub fn place(&mut self, text: &str, cells: &mut [Cell], columns: &mut Columns) -> Result<Piece, ReadError> {
        if let Names::Unknown = self.names {
            let is_name = |&cell: &Cell| string(text, cell).is_some_and(|name| !is_typed(&name));
            let headed = self.headed.unwrap_or_else(|| cells.iter().all(is_name));
            let names = || cells.iter().map(|cell| cell.text(text).into_owned()).collect();
            self.names = if headed { Names::FirstRow(names()) } else { Names::ByPlace };
        }
        if let Names::FirstRow(names) | Names::Listed(_, names) = &self.names {
            if self.columns.is_empty() {
                self.columns = columns.add_header(names.iter().map(String::as_str))?;
            }
            if cells.iter().map(|cell| cell.text(text)).eq(names.iter().map(String::as_str)) {
                return Ok(Piece::Filler);
            }
            // A spreadsheet's rows leave out their last cells if those are empty, so only a longer one is bad.
            if cells.len() > names.len() {
                let found = counted(cells.len() as u64, "item");
                return Ok(Piece::Bad(format!("it has {found}, and the header has {}", names.len())));
            }
        }
        for place in self.columns.len()..cells.len() {
            self.columns.push(columns.add(&format!("column{}", place + 1))?);
        }
        cells.iter_mut().zip(&self.columns).for_each(|(cell, &column)| cell.column = column);
        Ok(Piece::Row)
    }

    pub fn describe(&self, report: &mut Report) {
        let (value, text) = match &self.names {
            _ if !self.has_rows() => return,
            Names::FirstRow(_) => ("1", "the first row names the columns".into()),
            Names::Listed(key, _) => ("", format!("{} names the columns", quoted(key))),
            _ => ("0", "no header, so the columns are `column1`, `column2`, …".into()),
        };
        report.find("header-line", value, text, false);
    }
}
