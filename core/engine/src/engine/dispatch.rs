//! An index over queries that each want one value of the same column, as in `WHERE sensor = 'cellar'`.
//!
//! One look-up for each row then stands in for a test by every query. The index only narrows what a query is given: its
//! own condition still runs.

use eddyline_lang::plan::{ColumnFill, Producer, Query};
use eddyline_types::time::Zone;

use super::equality::{Equality, Literals};
use super::input::Producers;

/// With fewer queries than this, their own vectorised tests are as quick.
const LEAST_QUERIES: usize = 4;

pub(super) struct Dispatch {
    indexes: Vec<Index>,
    /// By query, its index and the number of its value there.
    places: Vec<Option<(usize, u32)>>,
}

/// A producer's column, and whether it is compared as a number.
type Subject = (Producer, usize, bool);

struct Index {
    subject: Subject,
    /// The first of its queries to run.
    leader: usize,
    queries: usize,
    wanted: Literals,
    /// For each value, the rows of the current pass that equal it.
    rows: Vec<Vec<u32>>,
}

impl Dispatch {
    /// Indexes those of the queries that `takes_rows` picks.
    pub fn new(queries: &[Query], takes_rows: impl Fn(usize) -> bool) -> Dispatch {
        let mut indexes: Vec<Index> = Vec::new();
        let place = |(leader, equality): (usize, Option<Equality<'_>>)| {
            let equality = equality.filter(|_| takes_rows(leader))?;
            let [feed] = &queries[leader].input.feeds.triggering[..] else { return None };
            let ColumnFill::Column(column) = feed.columns[equality.column] else { return None };
            let subject = (feed.producer, column, equality.numeric);
            let at = indexes.iter().position(|index| index.subject == subject).unwrap_or(indexes.len());
            if at == indexes.len() {
                let wanted = Literals::new(equality.numeric);
                indexes.push(Index { subject, leader, queries: 0, wanted, rows: Vec::new() });
            }
            let Index { queries, wanted, rows, .. } = &mut indexes[at];
            let number = wanted.add(equality.value, rows.len() as u32);
            rows.resize_with(rows.len().max(number as usize + 1), Vec::new);
            *queries += 1;
            Some((at, number))
        };
        let mut places: Vec<_> = Equality::choose(queries).into_iter().enumerate().map(place).collect();
        places.iter_mut().for_each(|place| *place = place.filter(|&(at, _)| indexes[at].queries >= LEAST_QUERIES));
        Dispatch { indexes, places }
    }

    /// How many queries are behind an index.
    pub fn queries(&self) -> usize {
        self.places.iter().flatten().count()
    }

    /// The only rows of its producer that a query can want, if it is indexed. Every query must ask, in order.
    #[inline]
    pub fn rows(&mut self, query: usize, producers: &Producers<'_>, zone: &Zone) -> Option<&[u32]> {
        let (at, number) = self.places[query]?;
        let index = &mut self.indexes[at];
        if index.leader == query {
            index.sort(producers, zone);
        }
        Some(&index.rows[number as usize])
    }
}

impl Index {
    fn sort(&mut self, producers: &Producers<'_>, zone: &Zone) {
        let Index { subject: (producer, column, _), wanted, rows, .. } = self;
        rows.iter_mut().for_each(Vec::clear);
        let produced = producers.rows(*producer);
        if produced.len() > 0 {
            wanted.find(produced.cells(*column), zone, |row, number| rows[number as usize].push(row));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Engine, Strategy};
    use eddyline_lang::Rules;
    use eddyline_types::{Batch, Value};

    const WANTED: [&str; 10] =
        ["'a'", "'a'", "'7'", "'true'", "'1970-01-01 00:00:07'", "7", "7.0", "0.5", "9007199254740993", "-1"];

    /// How many queries are indexed and how many share a window, the rows, and how many each query counts as given.
    fn run(keep: &str, condition: impl Fn(&str) -> String, batch_size: usize) -> ([usize; 2], Vec<String>, Vec<u64>) {
        let query = |(place, wanted): (usize, &&str)| {
            let keep = keep.replace('#', &format!("{place}"));
            format!("SELECT k, sum(x), _time AS at FROM r {keep} WHERE x > 1 AND {};", condition(wanted))
        };
        let mut engine = Engine::new(
            &Rules::compile(&WANTED.iter().enumerate().map(query).collect::<String>()).unwrap(),
            Strategy::Reactive,
        );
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
        let given = engine.stats().queries.iter().map(|query| query.rows_in).collect();
        ([engine.graph.dispatch.queries(), engine.graph.slots.iter().flatten().count()], rows, given)
    }

    #[test]
    fn neither_an_index_nor_a_shared_window_changes_a_row_whatever_the_types() {
        for (keep, way) in [("KEEP 5 SECONDS KEEP 9# ROWS", 0), ("KEEP 5 SECONDS", 1)] {
            let (helped, rows, given) = run(keep, |wanted| format!("(k = {wanted} OR x < 0)"), 60);
            assert!(helped == [0, 0] && rows.len() > 40);
            for batch_size in [1, 3, 60] {
                let (helped, helped_rows, helped_given) = run(keep, |wanted| format!("k = {wanted}"), batch_size);
                assert!(helped[way] >= WANTED.len() - 1, "{helped:?}");
                assert_eq!((&helped_rows, &helped_given), (&rows, &given));
            }
        }
    }
}
