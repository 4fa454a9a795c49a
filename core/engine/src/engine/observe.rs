//! Watching the rows between a query's stages. A query without an observer pays one test for each run of events.

use std::any::Any;

use eddyline_types::data::{Frame, Rows, Stamp};
use eddyline_types::value::Value;

use super::Engine;
use super::persistent::persistent;
use crate::Error;
use crate::operator::{Context, Operator};
use crate::state::Keys;

/// A query's operators, each with the rows that it last gave.
pub type Chain = [(Box<dyn Operator>, Rows)];

pub trait Observer: Any + Send {
    /// Called once the operators have run on `input`. With `hold_only`, the chain ends at one that has only held its rows.
    fn see(&mut self, input: &Frame<'_>, chain: &Chain, cx: &Context<'_>, hold_only: bool);

    /// Called when one of the query's sources, a table, has lost its rows just after this step.
    fn drop_rows(&mut self, source: usize, now: Stamp);
}

/// Calls `visit` with each key that an operator has state for. The operator must be of a kind that has state.
pub fn keys_with_state(operator: &dyn Operator, mut visit: impl FnMut(&[Value])) {
    persistent(operator).save(Keys::AllKeyed).keys_mut().for_each(|key| visit(key));
}

impl Engine {
    #[doc(hidden)]
    pub fn observe(&mut self, query: usize, observer: impl Observer) {
        self.graph.nodes[query].observer = Some(Box::new(observer));
    }

    /// A query's observer, if it has one of this type.
    #[doc(hidden)]
    pub fn observer<T: Observer>(&self, query: usize) -> Option<&T> {
        (self.graph.nodes[query].observer.as_deref()? as &dyn Any).downcast_ref()
    }

    /// Runs the clock to the end of an instant, which is when an alert whose window lost rows in it is evaluated.
    #[doc(hidden)]
    pub fn complete(&mut self, time_us: i64) -> Result<(), Error> {
        let until = Stamp::end_of_instant(time_us);
        self.emit(0, |engine| engine.run_clock(until, &mut None)).map(drop)
    }
}
