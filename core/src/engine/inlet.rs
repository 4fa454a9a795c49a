//! A batch's named columns as the fields of one input or table, cast to their declared types.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Batch;
use crate::data::{Column, Rows, Stamp};
use crate::expr::{Env, cast};
use crate::plan::{Field, Role, Stream, hidden};
use crate::value::{Text, Type, Value};

pub(super) struct Inlet {
    stream: Text,
    fields: Vec<Wanted>,
    /// The batch's column names that `fields` were matched with.
    names: Vec<Text>,
    picked: Vec<u32>,
    has_rows: bool,
}

struct Wanted {
    field: Field,
    source: Source,
    /// Whether any batch has had the field.
    seen: bool,
}

enum Source {
    /// The columns with the field's name, the one in its exact case first.
    Columns(SmallVec<[usize; 1]>),
    Rest,
    Members,
}

impl Inlet {
    pub fn new(stream: &Stream, members: bool) -> Inlet {
        let wanted = |field: &Field| {
            let source = match field.name.text.as_str() {
                hidden::REST => Source::Rest,
                hidden::MEMBERS if members => Source::Members,
                _ => Source::Columns(SmallVec::new()),
            };
            Wanted { field: field.clone(), seen: !matches!(source, Source::Columns(_)), source }
        };
        let fields = stream.fields.iter().filter(|_| stream.role != Role::Derived).map(wanted).collect();
        Inlet { stream: stream.name.clone(), fields, names: Vec::new(), picked: Vec::new(), has_rows: false }
    }

    /// Notes rows for the next [`Inlet::read`]. Gives whether they are the first.
    pub fn pick(&mut self, rows: Range<usize>) -> bool {
        let first = self.picked.is_empty();
        self.picked.extend(rows.start as u32..rows.end as u32);
        first
    }

    /// Writes the picked rows to `out`, which is empty.
    pub fn read(&mut self, batch: &Batch, stamp: impl Fn(usize) -> Stamp, env: &Env<'_>, out: &mut Rows) {
        let (Some(&first), Some(&last)) = (self.picked.first(), self.picked.last()) else { return };
        if self.names != batch.names {
            self.match_names(&batch.names);
        }
        self.has_rows = true;
        let (rows, span) = (&self.picked, first as usize..last as usize + 1);
        if rows.len() == span.len() {
            out.stamps.extend(span.clone().map(stamp));
        } else {
            out.stamps.extend(rows.iter().map(|&row| stamp(row as usize)));
        }
        for (Wanted { field, source, .. }, column) in self.fields.iter().zip(&mut out.columns) {
            match source {
                Source::Columns(sources) => match sources[..] {
                    [only] if batch.columns[only].len() >= span.end && fits(&batch.columns[only], field.kind) => {
                        let from = &batch.columns[only];
                        if rows.len() == span.len() {
                            column.extend(from, span.clone())
                        } else {
                            column.gather(from, rows)
                        }
                    }
                    _ => rows
                        .iter()
                        .for_each(|&row| column.push(cast(cell(batch, sources, row as usize), field.kind, env))),
                },
                Source::Rest => rows.iter().for_each(|&row| column.push(record(batch, row as usize))),
                Source::Members => out.stamps.iter().for_each(|&stamp| column.push(member(&self.stream, stamp))),
            }
        }
        self.picked.clear();
    }

    fn match_names(&mut self, names: &[Text]) {
        self.names = names.to_vec();
        for Wanted { field, source, seen } in &mut self.fields {
            if let Source::Columns(columns) = source {
                *columns = (0..names.len()).filter(|&column| field.name.matches(&names[column])).collect();
                columns.sort_by_key(|&column| (names[column] != field.name.text, &names[column]));
                *seen |= !columns.is_empty();
            }
        }
    }

    /// The fields that the rules read and that none of this stream's events has had.
    pub fn unseen(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(|wanted| self.has_rows && !wanted.seen).map(|wanted| wanted.field.name.text.as_str())
    }
}

fn fits(column: &Column, kind: Type) -> bool {
    matches!(
        (column, kind),
        (_, Type::Any)
            | (Column::Float(_), Type::Float)
            | (Column::Text(_), Type::String)
            | (Column::Bool(_), Type::Boolean)
    )
}

fn cell(batch: &Batch, columns: &[usize], row: usize) -> Value {
    let columns = columns.iter().map(|&column| &batch.columns[column]).filter(|column| row < column.len());
    columns.map(|column| column.get(row)).find(|value| !value.is_null()).into()
}

fn record(batch: &Batch, row: usize) -> Value {
    let fields =
        batch.fields(row).filter(|(name, _)| ![hidden::TIME, hidden::STREAM, hidden::MEMBERS].contains(&name.as_str()));
    Value::Record(fields.map(|(name, value)| (name.clone(), value)).collect())
}

/// A list of the one event. Its number comes first, so that members sort in arrival order.
fn member(stream: &Text, stamp: Stamp) -> Value {
    let number = stamp.event_number().map(|number| number as i64).into();
    let fields = [("event", number), ("stream", Value::Text(stream.clone())), ("time", Value::Time(stamp.time))];
    Value::List([Value::Record(fields.map(|(name, value)| (name.into(), value)).into())].into())
}
