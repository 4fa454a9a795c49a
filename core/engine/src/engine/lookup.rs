//! The rows that a subquery looks into, or that a named window remembers.

use eddyline_lang::expr::{Env, Lookup};
use eddyline_lang::plan::{Feed, LookupStore};
use eddyline_types::data::Rows;
use eddyline_types::value::Value;

use super::input::{Produced, Producers, QueryInput};
use crate::operator::{self, Context, LimitExceeded, Operator, Store};
use crate::{Strategy, iterative, reactive};

/// The running form of a [`LookupStore`].
pub(super) struct LookupRows {
    input: QueryInput,
    select: operator::Select,
    selected: Rows,
    pub store: Box<dyn Store>,
}

impl LookupRows {
    fn new(lookup: &LookupStore, strategy: Strategy, held: impl FnOnce() -> reactive::IndexedRows) -> LookupRows {
        let width = lookup.select.columns.len();
        let store: Box<dyn Store> = match strategy {
            Strategy::Reactive => Box::new(held()),
            Strategy::Iterative => Box::new(iterative::Scanned::new(&lookup.retention, width)),
        };
        LookupRows {
            input: QueryInput::new(&lookup.input),
            select: operator::Select::new(&lookup.select),
            selected: Rows::new(width),
            store,
        }
    }

    pub fn subquery(lookup: &LookupStore, strategy: Strategy) -> LookupRows {
        let mut rows = LookupRows::new(lookup, strategy, || {
            reactive::IndexedRows::for_subquery(&lookup.retention, lookup.select.columns.len())
        });
        // A row that fails the subquery's `WHERE` matters only if it counts towards a cap.
        if lookup.retention.caps.is_empty() {
            rows.select.keep_only(&lookup.select.columns[0]);
        }
        rows
    }

    pub fn named_window(lookup: &LookupStore, strategy: Strategy) -> LookupRows {
        LookupRows::new(lookup, strategy, || {
            reactive::IndexedRows::for_named_window(&lookup.retention, lookup.select.columns.len())
        })
    }

    pub fn hold(&mut self, feeds: &[Feed], producers: &Producers<'_>, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        self.selected.clear();
        self.select.run(&self.input.gather(feeds, producers), cx, &mut self.selected)?;
        self.store.hold(&self.selected.frame(), cx)
    }

    /// The rows that [`LookupRows::hold`] would add, for a caller that gives them to the store a few at a time.
    pub fn select(
        &mut self,
        feeds: &[Feed],
        producers: &Producers<'_>,
        cx: &Context<'_>,
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        out.clear();
        out.set_width(self.selected.columns.len());
        self.select.run(&self.input.gather(feeds, producers), cx, out)
    }

    pub fn supply(&mut self, feed: &Feed, rows: Produced<'_>, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        self.selected.clear();
        self.select.run(&self.input.view(feed, rows), cx, &mut self.selected)?;
        self.store.hold(&self.selected.frame(), cx)
    }
}

impl Lookup for LookupRows {
    fn includes(&self, value: &Value, env: &Env<'_>) -> Option<bool> {
        self.store.includes(value, env)
    }
}
