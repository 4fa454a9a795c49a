//! `UNNEST`: a row for each item of a list. A value that is not a list has no items.

use eddyline_lang::plan;
use eddyline_types::data::{Frame, Rows};
use eddyline_types::value::Value;

use super::{Context, LimitExceeded, Operator, Stateful, Usage};

pub(crate) struct Unnest {
    plan: plan::Unnest,
    /// The input row behind each output row. It is kept so that its memory is reused.
    rows: Vec<u32>,
}

impl Unnest {
    pub fn new(plan: &plan::Unnest) -> Unnest {
        Unnest { plan: plan.clone(), rows: Vec::new() }
    }
}

impl Operator for Unnest {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let is_foreign = |row| self.plan.present.is_some_and(|present| input.columns[present].truth(row).is_none());
        let list = |row| match input.columns[self.plan.list].get(row) {
            _ if is_foreign(row) => Some([Value::Null].into()),
            Value::List(items) => Some(items),
            _ => None,
        };
        let lists: Vec<_> = (0..input.len()).filter_map(|row| Some((row as u32, list(row)?))).collect();
        // Counting first refuses the product of several long lists before any of it is written.
        cx.check(LimitExceeded::EmittedRows, lists.iter().fold(0, |sum, (_, items)| items.len().saturating_add(sum)))?;
        self.rows.clear();
        for (row, items) in &lists {
            self.rows.extend(std::iter::repeat_n(*row, items.len()));
            items.iter().for_each(|item| out.columns[self.plan.item].push(item.clone()));
        }
        out.stamps.extend(self.rows.iter().map(|&row| input.stamps[row as usize]));
        let copies = out.columns.iter_mut().enumerate().filter(|(column, _)| *column != self.plan.item);
        copies.zip(&input.columns).for_each(|((_, to), from)| to.gather(*from, &self.rows));
        Ok(())
    }

    fn acts_only_on_rows(&self) -> bool {
        true
    }
}

impl Stateful for Unnest {
    fn usage(&self) -> Usage {
        Usage::default()
    }
}
