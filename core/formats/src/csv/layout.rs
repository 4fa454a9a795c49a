//! Finds the table in delimited text: its delimiter, its header among title and unit rows, and where its data starts.

use std::cell::OnceCell;

use eddyline_types::scan::Cell;
use eddyline_types::wording::counted;

use super::header::{Line, Shape, second_header};
use super::rows::Csv;
use super::split::{Split, Splitter};
use crate::columns::Columns;
use crate::error::ReadError;
use crate::record::{Buffer, count_lines, empty_lines, line_end};
use crate::report::Report;
use crate::settings::{DELIMITER_RULE, Settings, is_delimiter};
use crate::times::{self, NameRank};

/// In order of preference: one that is rare in prose is the likelier delimiter where two fit.
const DELIMITERS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];

/// Rows that the header is looked for in.
const ROWS: usize = 400;

/// Lines past which only the last is kept of a run of comments, or of the lines above a header that the user names.
const KEPT: usize = 2 * ROWS;

/// One way to see the text as a table.
pub(crate) struct Layout {
    splitter: Splitter,
    names: Vec<String>,
    /// Counted from 1.
    pub header_line: Option<u64>,
    /// The line that the user names as the header, if the text has rows and they all come before it.
    pub unreached: Option<u64>,
    row_names: bool,
    hashed: bool,
    /// How many cells the rows have, if only the first has all that the header names.
    short_rows: Option<usize>,
    /// Where the data starts.
    pub start: usize,
    /// Lines above the data that are neither blank nor the header.
    pub skipped: u64,
    /// Whether InfluxDB's annotations precede the header, so that tables with other columns may follow.
    pub annotated: bool,
    /// The first skipped line that looks like a row of data.
    stray: Option<u64>,
}

/// The layout under each delimiter that could be the file's, the likeliest first.
pub(crate) fn layouts(buffer: Buffer<'_>, settings: &Settings, timed: bool) -> Result<Vec<Layout>, ReadError> {
    let first_line = buffer.text.lines().next().unwrap_or_default().trim_matches('"').as_bytes();
    let announced = match first_line {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, ..] if is_delimiter(char::from(*delimiter)) => {
            Some(*delimiter)
        }
        _ => None,
    };
    let delimiters = match settings.delimiter {
        Some(delimiter) if is_delimiter(delimiter) => vec![delimiter as u8],
        Some(_) => return Err(ReadError::settled_by("delimiter", DELIMITER_RULE)),
        None => announced.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]),
    };
    let size = |limit: u64| usize::try_from(limit).unwrap_or(usize::MAX);
    let mut found = Vec::new();
    for &delimiter in &delimiters {
        // A delimiter that cuts nothing is not the file's, but a single column needs one all the same.
        let needed = delimiter == b',' || delimiters.len() == 1;
        // Text has spaces in it anyway, so they are the last resort, and need a time column to vouch for them.
        let may_cut = match delimiter {
            b' ' => timed && found.iter().all(|other: &Layout| other.names.len() <= 1),
            _ => buffer.text.as_bytes().contains(&delimiter),
        };
        if !needed && !may_cut {
            continue;
        }
        let most_cells = size(settings.limits.columns).saturating_add(1);
        let splitter = Splitter { delimiter, most_cells, longest: size(settings.limits.line_bytes) };
        let mut lines = read_lines(buffer, splitter, settings)?;
        if let Some(first) = lines.first_mut().filter(|_| announced.is_some()) {
            (first.comment, first.cells) = (true, Vec::new());
        }
        let layout = Layout::find(&lines, splitter, settings, timed);
        if needed || layout.names.len() > 1 {
            found.push(layout);
        }
    }
    found.sort_by_key(|layout| layout.names.len() <= 1);
    Ok(found)
}

/// The first rows that are not blank.
fn read_lines<'a>(buffer: Buffer<'a>, splitter: Splitter, settings: &Settings) -> Result<Vec<Line<'a>>, ReadError> {
    let (mut lines, mut cells) = (Vec::<Line>::new(), Vec::new());
    let (mut at, mut number, mut after_blank, mut counted) = (0, 1, false, 0);
    while at < buffer.text.len() && counted < ROWS {
        cells.clear();
        let rest = &buffer.text[at..];
        if let blank @ 1.. = empty_lines(rest) {
            (at, number, after_blank) = (at + blank, number + blank as u64, true);
            continue;
        }
        // `#` alone is how loggers head their row numbers.
        let hash = rest.starts_with('#')
            && (rest.as_bytes().get(1) != Some(&splitter.delimiter) || splitter.delimiter == b' ');
        let comment = hash || rest.starts_with("//");
        let end = match line_end(buffer, at).filter(|_| comment) {
            Some(end) => splitter.split(Buffer { text: &buffer.text[..end], last: true }, at, &mut cells),
            None => splitter.split(buffer, at, &mut cells),
        };
        let reached = if let Split::Row(end) | Split::Unclosed(end) = end { end } else { buffer.text.len() };
        if (reached - at) as u64 > settings.limits.line_bytes {
            return Err(settings.limits.too_long().at(number));
        }
        let (Split::Row(end) | Split::Unclosed(end)) = end else { break };
        let blank = cells.iter().all(Cell::is_empty);
        if !blank {
            let header_line = settings.header_line.unwrap_or(0);
            let dispensable =
                |last: &mut Line| number < header_line || (last.comment && comment && last.number != header_line);
            let replaced = if lines.len() > KEPT { lines.pop_if(dispensable) } else { None };
            let (count, mut texts) = replaced.map_or((1, Vec::new()), |last| (last.count + 1, last.cells));
            texts.clear();
            texts.extend(cells.iter().map(|cell| cell.text(buffer.text)));
            let first_quoted = rest.starts_with('"');
            let typed = OnceCell::new();
            lines.push(Line { number, end, cells: texts, comment, after_blank, first_quoted, count, typed });
            counted += usize::from(!comment && number >= header_line);
        }
        after_blank = blank;
        number += count_lines(&buffer.text[at..end]);
        at = end;
    }
    Ok(lines)
}

impl Layout {
    fn find(lines: &[Line<'_>], splitter: Splitter, settings: &Settings, timed: bool) -> Layout {
        let mut rows: Vec<&Line> = lines.iter().filter(|line| !line.comment).collect();
        rows.truncate(second_header(&rows).unwrap_or(rows.len()));
        let shape = Shape::of(&rows);
        let header = match settings.header_line {
            Some(0) => None,
            Some(number) => lines.iter().find(|line| line.number >= number),
            None if timed => shape.header(&rows).or_else(|| shape.commented_header(lines)),
            None => rows
                .iter()
                .copied()
                .find(|line| shape.fits(line) && line.filled() * 2 > shape.width)
                .or(rows.first().copied()),
        };
        let mut names: Vec<String> = match header {
            Some(header) => header.cells.iter().map(|cell| cell.to_string()).collect(),
            None => (1..=shape.width).map(|place| format!("column{place}")).collect(),
        };
        if header.is_some_and(|header| header.comment) && !names.is_empty() {
            names[0] = names[0].trim_start_matches(['#', '/']).to_owned();
            if splitter.delimiter == b' ' && names[0].is_empty() {
                names.remove(0);
            }
        }
        let below = &rows[rows.partition_point(|line| header.is_some_and(|header| line.number <= header.number))..];
        let is_units = |line: &Line| match shape.anchor {
            Some(anchor) if timed => {
                let time = line.cell(anchor);
                line.has_units() || (!line.has_typed() && (time.is_empty() || NameRank::of(time) >= NameRank::Likely))
            }
            _ => false,
        };
        let preamble = match header {
            Some(_) => below.iter().take(3).take_while(|line| is_units(line)).count(),
            None => below.iter().position(|line| shape.is_data(line)).unwrap_or(0),
        };
        let last_above = below[..preamble].last().copied().or(header);
        let above = |line: &&Line| last_above.is_some_and(|last| line.number <= last.number);
        let detected = || header.is_some() && shape.has_row_names(&names, &below[preamble..]);
        let hashed = header.is_some_and(|header| header.heads_hashed_rows(lines));
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        Layout {
            splitter,
            hashed,
            short_rows: shape.leaves_out_last(named, &below[preamble..]).then_some(shape.width),
            header_line: header.map(|header| header.number),
            unreached: settings.header_line.filter(|&line| line > 0 && header.is_none() && !lines.is_empty()),
            row_names: settings.row_names.unwrap_or_else(detected),
            stray: lines
                .iter()
                .filter(above)
                .find(|line| {
                    !line.comment
                        && shape.is_data(line)
                        && shape.anchor.is_some_and(|anchor| times::is_date(line.cell(anchor)))
                })
                .map(|line| line.number),
            start: last_above.map_or(0, |line| line.end),
            skipped: lines.iter().filter(above).map(|line| line.count).sum::<u64>() - u64::from(header.is_some()),
            annotated: lines.iter().any(|line| line.comment && ["#datatype", "#group"].contains(&line.cell(0)))
                || names.iter().take(3).eq(["", "result", "table"]),
            names,
        }
    }

    /// The scanner for the rows, once their columns are added to `columns`.
    pub fn open(&self, columns: &mut Columns) -> Result<Csv, ReadError> {
        let csv = Csv::new(self.splitter, &self.names, self.row_names, columns);
        let mut csv = csv.map_err(|error| error.at(self.header_line.unwrap_or(1)))?;
        (csv.hashed, csv.short_rows) = (self.hashed, self.short_rows);
        Ok(csv)
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    pub fn delimiter(&self) -> u8 {
        self.splitter.delimiter
    }

    pub fn describe(&self, report: &mut Report) {
        let delimiter = char::from(self.splitter.delimiter);
        let name = match delimiter {
            ',' => "commas".into(),
            ';' => "semicolons".into(),
            '\t' => "tabs".into(),
            '|' => "pipes".into(),
            ' ' => "spaces".into(),
            other => format!("`{other}`"),
        };
        let value = match delimiter {
            '\t' => "tab".into(),
            ' ' => "space".into(),
            other => other.to_string(),
        };
        report.find("delimiter", value, format!("{name} between cells"), delimiter == ',');
        let skipped =
            if self.skipped > 0 { format!(", {} skipped", counted(self.skipped, "line")) } else { String::new() };
        match self.header_line {
            Some(line) => {
                report.find("header-line", line, format!("header on line {line}{skipped}"), self.skipped == 0)
            }
            None => report.find(
                "header-line",
                0,
                format!("no header, so the columns are `column1`, `column2`, …{skipped}"),
                self.names.is_empty(),
            ),
        }
        if let Some(line) = self.stray {
            report.warn(format!(
                "line {line} looks like data, but is above the header and is skipped; see `--header-line`"
            ));
        }
        if self.row_names {
            report.find("row-names", true, "row names before the first named column, as `column1`", false);
        }
    }
}
