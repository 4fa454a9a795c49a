//! An index over queries that each want one value of the same column, as in `WHERE sensor = 'cellar'`.
//!
//! One look-up for each row then stands in for a test by every query. The index only narrows what a query is given: its
//! own condition still runs.

use super::intake::Producers;
use crate::data::Column;
use crate::expr::{Comparison, Expr};
use crate::operator::Keyed;
use crate::plan::{Producer, Query, Step, Take};
use crate::value::Value;

/// With fewer queries than this, their own vectorised tests are as quick.
const LEAST_QUERIES: usize = 4;

pub(super) struct Dispatch {
    indexes: Vec<Index>,
    /// By query, its index and the id of its value there.
    places: Vec<Option<(usize, u32)>>,
}

/// A column, and whether it is compared as a number or as it prints.
#[derive(Clone, Copy, PartialEq)]
struct Subject {
    producer: Producer,
    column: usize,
    numeric: bool,
}

struct Index {
    subject: Subject,
    /// The first of its queries to run.
    leader: usize,
    queries: usize,
    /// For each value, the rows of the current pass that may equal it.
    rows: Keyed<Vec<u32>>,
}

/// An equality that a query tests before it does anything else with a row.
fn equality(query: &Query) -> Option<(Subject, Value)> {
    let ([feed], Step::Select(select)) = (&query.intake.links.0.live[..], &query.steps.first()?.step) else {
        return None;
    };
    select.filter.iter().find_map(|condition| {
        let (left, right, numeric) = match &condition.test {
            Expr::PrintsAs(left, right) => (left, right, false),
            Expr::Compare(Comparison::Equal, left, right) => (left, right, true),
            _ => return None,
        };
        let (Expr::Column(column), Some(value)) = (&**left, right.constant()) else { return None };
        let Take::Column(column) = feed.takes[*column] else { return None };
        let fits = if numeric { matches!(value, Value::Int(_) | Value::Float(_)) } else { value.as_str().is_some() };
        fits.then(|| (Subject { producer: feed.producer, column, numeric }, value.clone()))
    })
}

impl Dispatch {
    pub fn new(queries: &[Query]) -> Dispatch {
        let mut indexes: Vec<Index> = Vec::new();
        let place = |(leader, query)| {
            let (subject, value) = equality(query)?;
            let at = indexes.iter().position(|index| index.subject == subject).unwrap_or(indexes.len());
            if at == indexes.len() {
                indexes.push(Index { subject, leader, queries: 0, rows: Keyed::default() });
            }
            indexes[at].queries += 1;
            Some((at, indexes[at].rows.intern(&[value])))
        };
        let mut places: Vec<_> = queries.iter().enumerate().map(place).collect();
        places.iter_mut().for_each(|place| *place = place.filter(|&(at, _)| indexes[at].queries >= LEAST_QUERIES));
        Dispatch { indexes, places }
    }

    /// How many queries are behind an index.
    pub fn queries(&self) -> usize {
        self.indexes.iter().map(|index| index.queries).filter(|&queries| queries >= LEAST_QUERIES).sum()
    }

    /// The only rows of its producer that a query can want, if it is indexed. Every query must ask, in order.
    #[inline]
    pub fn rows(&mut self, query: usize, producers: &Producers<'_>) -> Option<&[u32]> {
        let (at, id) = self.places[query]?;
        let index = &mut self.indexes[at];
        if index.leader == query {
            index.sort(producers);
        }
        Some(&index.rows[id])
    }
}

impl Index {
    fn sort(&mut self, producers: &Producers<'_>) {
        let Index { subject, rows, .. } = self;
        let ids = 0..rows.len() as u32;
        ids.clone().for_each(|id| rows[id].clear());
        let produced = producers.rows(subject.producer);
        let Some(column): Option<&Column> = produced.columns.get(subject.column) else { return };
        for row in 0..produced.len() {
            let key = match column.get(row) {
                value if subject.numeric => value.number().into(),
                value @ (Value::Null | Value::Text(_)) => value,
                value @ (Value::Float(_) | Value::Int(_) | Value::Bool(_)) => Value::Text(value.printed()),
                // A time equals text in many spellings.
                _ => {
                    ids.clone().for_each(|id| rows[id].push(row as u32));
                    continue;
                }
            };
            if let Some(id) = rows.find(&[key]) {
                rows[id].push(row as u32);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Batch, Engine, Rules, Strategy, Value};

    const WANTED: [&str; 10] =
        ["'a'", "'a'", "'7'", "'true'", "'1970-01-01 00:00:07'", "7", "7.0", "0.5", "9007199254740993", "-1"];

    /// The number of indexed queries, the rows, and how many rows each query counts as given.
    fn run(condition: impl Fn(&str) -> String, batch_size: usize) -> (usize, Vec<String>, Vec<u64>) {
        let query = |wanted| {
            format!("SELECT k, sum(x), _time AS at FROM r KEEP 5 SECONDS WHERE x > 1 AND {};", condition(wanted))
        };
        let mut engine = Engine::new(&Rules::compile(&WANTED.map(query).concat()).unwrap(), Strategy::Reactive);
        let texts = ["a", "b", "7", "07", "true", "0.5"].map(Value::from);
        let others =
            [7.0.into(), 7.into(), true.into(), Value::Null, Value::Time(7_000_000), Value::Int((1 << 53) + 1)];
        let keys: Vec<_> = (0..).zip([texts, others].concat().into_iter().cycle().take(60)).collect();
        let mut rows = Vec::new();
        for events in keys.chunks(batch_size) {
            let mut batch = Batch::new();
            events.iter().for_each(|(at, key)| _ = batch.event(at * 300_000).set("k", key.clone()).set("x", at % 7));
            rows.extend(engine.push(&batch).unwrap().rows().map(|row| row.to_string()));
        }
        (engine.graph.dispatch.queries(), rows, engine.stats().queries.iter().map(|query| query.rows_in).collect())
    }

    #[test]
    fn an_index_changes_no_row_whatever_the_types() {
        let (indexed, rows, given) = run(|wanted| format!("(k = {wanted} OR x < 0)"), 60);
        assert!(indexed == 0 && rows.len() > 40);
        for batch_size in [1, 3, 60] {
            let (indexed, indexed_rows, indexed_given) = run(|wanted| format!("k = {wanted}"), batch_size);
            assert!(indexed >= WANTED.len() - 1);
            assert_eq!((&indexed_rows, &indexed_given), (&rows, &given));
        }
    }
}
