//! One set of columns for the rows of all output streams, as CSV and tables need.

use std::fmt;
use std::sync::Arc;

use eddyline_lang::Rules;
use eddyline_types::Output;
use eddyline_types::data::Layout;
use eddyline_types::value::{Text, Value};

use super::ids::{MARKS, Marks, rename_marks};

/// The column for fields that were not known when the header was printed, as a JSON object.
const OTHER: &str = "_other";

/// The place in a query's rows of each column after the time.
type Sources = Vec<Option<usize>>;

#[derive(Clone)]
pub(super) struct Grid {
    /// `_stream`, `_time`, then the fields.
    names: Vec<Text>,
    /// What the header says: the names, and after them those of any marks.
    pub headings: Vec<Text>,
    open: bool,
    /// One for each of the output's tables, once it has had a row.
    sources: Vec<Option<(Arc<Layout>, Sources)>>,
}

impl Grid {
    pub fn new(rules: &Rules, keep: &dyn Fn(&str) -> bool) -> Grid {
        let outputs = || rules.outputs().iter().filter(|output| keep(&output.name));
        let fields = || outputs().flat_map(|output| &output.fields).map(|field| field.name.clone());
        let open = outputs().any(|output| output.open);
        // `*` over JSON may give any field, but those at the start of the data are known.
        let headers = rules.options().headers.iter().filter(|header| open && !header.complete);
        let sampled = headers.flat_map(|header| &header.fields).map(|name| Text::from(name.as_str()));
        let mut names: Vec<Text> = vec!["_stream".into(), "_time".into()];
        let leading =
            ["_start", "_alert"].into_iter().map(Text::from).filter(|name| fields().any(|field| field == *name));
        let middle = sampled.chain(fields().filter(|name| name != "_members"));
        let trailing = open.then(|| OTHER.into()).into_iter().chain(fields().filter(|name| name == "_members"));
        for name in leading.chain(middle).chain(trailing) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Grid { headings: names.clone(), names, open, sources: Vec::new() }
    }

    /// The marks go last, so that the other columns stay where a reader has found them so far.
    pub fn with_marks(mut self) -> Grid {
        rename_marks(&mut self.headings);
        self.headings.extend(MARKS.map(Text::from));
        self
    }

    fn sources(&self, layout: &Layout) -> Sources {
        let source = |name: &Text| {
            let selected = layout.fields.iter().find(|(field, _)| field == name).and_then(|(_, column)| *column);
            match name.as_str() {
                "_start" => layout.start.or(selected),
                "_alert" => layout.alert.or(selected),
                "_members" => layout.members.or(selected),
                _ => selected,
            }
        };
        self.names[2..].iter().map(source).collect()
    }

    /// Learns where the columns of each table that has rows are.
    pub fn follow(&mut self, output: &Output) {
        let tables = output.tables();
        self.sources.resize_with(tables.len(), || None);
        for (table, (layout, rows)) in tables.iter().enumerate() {
            if !rows.is_empty() && self.sources[table].as_ref().is_none_or(|(known, _)| known != layout) {
                self.sources[table] = Some((layout.clone(), self.sources(layout)));
            }
        }
    }

    /// The sources of a table that has been followed.
    #[inline]
    pub fn sources_of(&self, table: usize) -> &[Option<usize>] {
        self.sources[table].as_ref().map_or(&[], |(_, sources)| sources)
    }

    /// Visits each cell of each row, with its column and the last column.
    pub fn visit(
        &mut self,
        output: &Output,
        marks: &[Marks],
        mut visit: impl FnMut(usize, Value, usize) -> fmt::Result,
    ) -> fmt::Result {
        self.follow(output);
        let (tables, last) = (output.tables(), self.headings.len() - 1);
        let mut marks = marks.iter();
        for ((table, row), whole) in output.positions().zip(output.rows()) {
            let (layout, rows) = &tables[table];
            visit(0, Value::Text(layout.stream.clone()), last)?;
            visit(1, Value::Time(whole.time()), last)?;
            let mut rest: Vec<(Text, Value)> = Vec::new();
            if layout.rest.is_some() {
                rest.extend(whole.fields().filter(|(name, _)| layout.fields.iter().all(|(named, _)| named != name)));
            }
            for (column, source) in (2..).zip(self.sources_of(table)) {
                let name = &self.names[column];
                let value = match (source, rest.iter().position(|(field, _)| field == name)) {
                    (Some(source), _) => rows.columns[*source].get(row),
                    (None, Some(place)) => rest.remove(place).1,
                    (None, None) if self.open && name == OTHER && !rest.is_empty() => {
                        Value::Record(std::mem::take(&mut rest).into())
                    }
                    (None, None) => Value::Null,
                };
                visit(column, value, last)?;
            }
            for (column, value) in (self.names.len()..).zip(marks.next().into_iter().flat_map(Marks::values)) {
                visit(column, value, last)?;
            }
        }
        Ok(())
    }
}
