//! Whether a plan can be partitioned by key: whether several engines, each of which takes some of the values of one
//! field, together give the rows of one engine that takes them all.
//!
//! Two things must hold. Every stage that has state must keep it by that field. And the engines' rows must merge back
//! into one order. The rows caused by an event all come from one engine, so they merge by stamp. The rows caused by the
//! clock come from all engines at once, so they must be sorted by the field and still have it as a column.
//!
//! Each input field is tried in turn, and `key_flow` follows it through every query. For example, `SELECT
//! sensor, avg(temp) FROM reading KEEP 1 HOUR GROUP BY sensor` splits by `sensor`. Without its `GROUP BY`, it does not
//! split.

use eddyline_types::names::Name;

use super::key_flow::{KeyAnalysis, Purpose, Variables};
use super::{Plan, hidden};
use crate::expr::Expr;

/// For each query and each operator that a snapshot lists for it, which parts of the operator's own key make up the key
/// that the rules split by. The list is empty if the operator has no key.
pub type KeyParts = [Vec<Vec<usize>>];

pub struct Splitting {
    /// The field to split by, or `None` if no query has state.
    pub name: Option<Name>,
    /// For each stream, the field's position. The events of a stream without it can go to any engine.
    pub fields: Vec<Option<usize>>,
    /// For each query that writes an output, the column by which its clock-driven rows merge, if it gives any.
    pub orders: Vec<Option<usize>>,
    pub key_parts: Box<KeyParts>,
}

impl Plan {
    pub fn splitting(&self) -> Option<Splitting> {
        let variables = Variables::new(self);
        let is_named = |&variable: &usize| !hidden::ALL.contains(&variables.names[variable].text.as_str());
        let fields = (0..variables.names.len()).filter(is_named).map(Some);
        // A named window remembers its rows in one order across all keys, for queries that are added later.
        let may_split = self.named_windows.is_empty();
        [None].into_iter().chain(fields).filter(|_| may_split).find_map(|field| self.split_by(&variables, field))
    }

    fn split_by(&self, variables: &Variables, field: Option<usize>) -> Option<Splitting> {
        let mut analysis = KeyAnalysis::new(self, variables, field.map(Expr::Column), Purpose::Merging);
        let queries = 0..self.queries.len();
        analysis.follow(queries.clone())?;
        let order = |query: usize| {
            let (flow, last) = (analysis.output(query)?, self.queries[query].stages.last()?);
            match flow.is_clock_driven() {
                true => (0..last.width).find(|&column| analysis.is_key(flow, column)).map(Some),
                false => Some(None),
            }
        };
        let writers = queries.clone().filter(|&query| self.queries[query].layout.is_some());
        Some(Splitting {
            name: field.map(|field| variables.names[field].clone()),
            fields: (0..self.streams.len()).map(|stream| variables.field(stream, field?)).collect(),
            orders: writers.map(order).collect::<Option<_>>()?,
            key_parts: queries.map(|it| analysis.key_parts(it).into_iter().map(Vec::from_iter).collect()).collect(),
        })
    }
}
