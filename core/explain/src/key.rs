//! Which rows a question's key means.

use eddyline_lang::plan::{Origin, Query};
use eddyline_types::data::Frame;
use eddyline_types::names;
use eddyline_types::typed_key::TypedKey;

/// A key to look for in the rows of a query that has no groups.
#[derive(Clone)]
pub(crate) struct KeyFilter {
    key: TypedKey,
    /// The columns of the query's input to look in. Each of its stages leaves them where they are.
    columns: Vec<usize>,
}

impl KeyFilter {
    /// Looks in the fields that other queries group by, if this one reads any of them, and otherwise in all.
    pub fn new(key: &TypedKey, query: &Query, key_names: &[String]) -> KeyFilter {
        let fields = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let columns = query.input.columns.iter().enumerate();
            let wanted =
                columns.filter(|(_, (_, origin))| matches!(origin, Origin::Field(name) if is_wanted(&name.text)));
            wanted.map(|(column, _)| column).collect()
        };
        let keyed = fields(&|field| key_names.iter().any(|name| names::same(name, field)));
        KeyFilter { key: key.clone(), columns: if keyed.is_empty() { fields(&|_| true) } else { keyed } }
    }

    pub fn passes(&self, frame: &Frame<'_>, row: usize) -> bool {
        self.columns.iter().any(|&column| self.key.is_within(&frame.columns[column].get(row)))
    }
}
