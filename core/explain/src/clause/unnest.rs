//! How many rows `UNNEST` made of an event.

use eddyline_lang::plan::Unnest;
use eddyline_types::value::Value;

use crate::builder::{AnswerBuilder, Finding};
use crate::words;

impl AnswerBuilder<'_> {
    pub fn unnest(&self, stage: usize, unnest: &Unnest) -> Option<Finding> {
        let row = self.at_tap(stage)?;
        let list = self.query.label(&self.query.debug_info.layouts[stage][unnest.list]);
        let what = match &row.values[unnest.list] {
            Value::List(items) => format!("has {}", words::count(items.len() as u64, "item")),
            _ => "is not a list, so it has no items".into(),
        };
        let list = list.map_or("the list".into(), |list| format!("`{list}`"));
        Some(Finding::new("UNNEST", Some(row.stamp), &format!("in {}, {list} {what}", self.query.row_at(row.stamp))))
    }
}
