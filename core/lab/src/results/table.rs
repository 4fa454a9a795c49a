//! Text in aligned columns, for a terminal.

use std::fmt;

use eddyline_types::wording::printable;
use unicode_width::UnicodeWidthStr;

/// A title, headings and rows. It displays with a blank line after it, or as nothing if it has no rows.
///
/// A column that is empty in every row is left out. In the leading columns that name a row, a name that repeats the
/// row above is left blank.
pub struct Table {
    title: String,
    names: usize,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// `names` head the columns that name a row, and `others` the rest. Those are aligned to the right, as figures
    /// are, unless their heading starts with `<`.
    pub fn new(title: impl Into<String>, names: &[&str], others: &[&str]) -> Table {
        let headings = names.iter().map(|name| format!("<{name}")).chain(others.iter().map(|&other| other.into()));
        Table { title: title.into(), names: names.len(), rows: vec![headings.collect()] }
    }

    /// Adds a row. It may be shorter than the headings.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let mut row: Vec<String> = cells.into_iter().map(|cell| printable(&cell).into_owned()).collect();
        row.resize(self.rows[0].len(), String::new());
        self.rows.push(row);
    }

    fn shown(&self, row: usize, column: usize) -> &str {
        let cell = &self.rows[row][column];
        match row {
            0 => cell.trim_start_matches('<'),
            _ if column < self.names && self.rows[row][..=column] == self.rows[row - 1][..=column] => "",
            _ => cell,
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [headings, body @ ..] = &self.rows[..] else { return Ok(()) };
        if body.is_empty() {
            return Ok(());
        }
        let width = |column| (0..self.rows.len()).map(|row| self.shown(row, column).width()).max();
        let used = (0..headings.len()).filter(|&column| body.iter().any(|row| !row[column].is_empty()));
        let columns: Vec<(usize, usize)> = used.map(|column| (column, width(column).unwrap_or(0))).collect();
        self.title.lines().try_for_each(|line| writeln!(f, "{}", printable(line)))?;
        for row in 0..self.rows.len() {
            let cells = columns.iter().map(|&(column, width)| {
                let cell = self.shown(row, column);
                let padding = " ".repeat(width - cell.width());
                if headings[column].starts_with('<') {
                    format!("  {cell}{padding}")
                } else {
                    format!("  {padding}{cell}")
                }
            });
            writeln!(f, "{}", cells.collect::<String>().trim_end())?;
        }
        writeln!(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_and_repeats_and_empty_columns_go() {
        let mut table = Table::new("Title", &["a", "b"], &["unused", "time", "<note"]);
        assert_eq!(table.to_string(), "");
        for row in [["x", "p", "", "5 µs", "ok"], ["x", "q", "", "150 ms", ""], ["y", "q", "", "1 s", "slow"]] {
            table.row(row.map(String::from));
        }
        let want = "Title\n  a  b    time  note\n  x  p    5 µs  ok\n     q  150 ms\n  y  q     1 s  slow\n\n";
        assert_eq!(table.to_string(), want);
    }

    #[test]
    fn a_wide_character_takes_two_places() {
        let mut table = Table::new("", &["a"], &["n"]);
        table.row(["温度", "1"].map(String::from));
        assert_eq!(table.to_string(), "  a     n\n  温度  1\n\n");
    }
}
