//! `WHERE`, `HAVING` and the selected expressions. Nothing is computed for a row that fails the condition.

use eddyline_lang::expr::{Expr, Vector};
use eddyline_lang::plan::{self, Condition};
use eddyline_types::data::{Column, Frame, Rows};

use super::{Context, LimitExceeded, Operator, Persistent, Restoring, Stateful, Usage};
use crate::snapshot;
use crate::state::Keys;

pub(crate) struct Select {
    filter: Option<Vector>,
    columns: Vec<Cell>,
    /// The input columns that the computed ones read, and their rows that passed.
    needed: Vec<usize>,
    passed: Vec<Column>,
    selected: Vec<u32>,
}

enum Cell {
    Copied(usize),
    /// Over the `needed` columns.
    Computed(Vector),
}

impl Select {
    pub fn new(plan: &plan::Select) -> Select {
        let computed = plan.columns.iter().filter(|expr| !matches!(expr, Expr::Column(_)));
        let needed = Expr::List(computed.cloned().collect()).columns();
        let cell = |expr: &Expr| match expr.clone() {
            Expr::Column(column) => Cell::Copied(column),
            mut expr => {
                expr.renumber(&|column| needed.partition_point(|&other| other < column));
                Cell::Computed(Vector::new(&expr))
            }
        };
        Select {
            filter: Condition::all(&plan.filter).as_ref().map(Vector::filter),
            columns: plan.columns.iter().map(cell).collect(),
            passed: vec![Column::default(); needed.len()],
            needed,
            selected: Vec::new(),
        }
    }

    /// Gives a condition to a plan that has none.
    pub fn keep_only(&mut self, condition: &Expr) {
        self.filter.get_or_insert_with(|| Vector::filter(condition));
    }
}

impl Operator for Select {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let Select { filter, columns, needed, passed, selected } = self;
        if input.is_empty() {
            return Ok(());
        }
        let selection = filter.as_mut().and_then(|filter| {
            filter.select(input, &cx.env, selected);
            (selected.len() < input.len()).then_some(&selected[..])
        });
        let sources = needed.iter().map(|&column| input.columns[column]);
        let operands = match selection {
            Some([]) => return Ok(()),
            Some(rows) => {
                out.stamps.extend(rows.iter().map(|&row| input.stamps[row as usize]));
                for (to, from) in passed.iter_mut().zip(sources) {
                    to.clear();
                    to.gather(from, rows);
                }
                Frame::new(&out.stamps, passed.iter().map(Column::cells))
            }
            None => {
                out.stamps.extend_from_slice(input.stamps);
                Frame::new(&out.stamps, sources)
            }
        };
        for (cell, column) in columns.iter_mut().zip(&mut out.columns) {
            match (cell, selection) {
                (Cell::Copied(from), Some(rows)) => column.gather(input.columns[*from], rows),
                (Cell::Copied(from), None) => column.extend(input.columns[*from], 0..input.len()),
                (Cell::Computed(vector), _) => column.extend(vector.eval(&operands, &cx.env), 0..operands.len()),
            }
        }
        Ok(())
    }

    fn acts_only_on_rows(&self) -> bool {
        true
    }
}

impl Stateful for Select {
    fn usage(&self) -> Usage {
        Usage::default()
    }
}

/// It holds no rows.
impl Persistent for Select {
    fn save(&self, _: Keys<'_>) -> snapshot::State {
        snapshot::State::Rows(Vec::new())
    }

    fn restore(&mut self, _: &snapshot::State, _: Restoring<'_>) -> Option<()> {
        Some(())
    }
}
