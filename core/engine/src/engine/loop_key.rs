//! The key of a state machine, by which events that cannot affect each other are run together.
//!
//! In `INSERT INTO machine SELECT r.sensor, … FROM r LEFT JOIN machine m ON m.sensor = r.sensor`, an event reads only
//! the rows of its own sensor. It writes a row of that sensor, and under `KEEP LAST PER sensor` evicts only such a row.
//! So events of different sensors give the same rows whether or not the earlier ones have been written yet.

use eddyline_lang::expr::{Comparison, Env, Expr, cast, equality_class};
use eddyline_lang::plan::{ColumnFill, Operation, Plan, Producer};
use eddyline_types::data::{Cells, Column, Frame};
use eddyline_types::value::Type;

use crate::state::KeyColumns;

/// In place of a hash: the row is written under another key than it reads.
const ALONE: u32 = u32::MAX;

pub(super) struct LoopKey {
    /// Of the query's input.
    column: usize,
    /// The type that the window declares for it.
    kind: Type,
    /// For each row of the pass. Keys that are equal have one hash.
    hashes: Vec<u32>,
}

impl LoopKey {
    pub fn of(plan: &Plan, position: usize) -> Option<LoopKey> {
        let query = &plan.queries[position];
        let (input, (first, rest)) = (&query.input, query.stages.split_first()?);
        let Operation::Join(join) = &first.operation else { return None };
        let streams = (0..join.sides.len()).filter(|&source| !plan.is_table(input, source));
        let is_window = |source: &usize| input.sources[*source] == plan.streams[query.target].name;
        let (windows, others): (Vec<usize>, Vec<usize>) = streams.partition(is_window);
        let (&[window], &[trigger]) = (&windows[..], &others[..]) else { return None };
        let (window, trigger) = (&join.sides[window], &join.sides[trigger]);
        if trigger.retention.is_some() || query.subqueries.iter().any(|store| !store.input.feeds.feedback.is_empty()) {
            return None;
        }

        let feed = input.feeds.feedback.iter().find(|feed| feed.producer == Producer::Query(position))?;
        // What the query writes into a column of the window, as an expression of the joined row.
        let written = |column: usize| {
            let ColumnFill::Column(output) = feed.columns[column] else { return None };
            rest.iter().try_rfold(Expr::Column(output), |mut expr, stage| {
                let Operation::Select(select) = &stage.operation else { return None };
                expr.substitute(&|column| Some(select.columns[column].clone()));
                Some(expr)
            })
        };
        let key = |column: usize, held: usize| {
            let caps = &window.retention.as_ref()?.caps;
            let is_key = trigger.columns.contains(&column)
                && window.columns.contains(&held)
                && caps.iter().all(|cap| cap.key.contains(&held));
            let (value, kind) = match is_key.then(|| written(held))?? {
                Expr::Cast(value, kind) => (*value, kind),
                value => (value, Type::Any),
            };
            (value == Expr::Column(column)).then_some(LoopKey { column, kind, hashes: Vec::new() })
        };
        window.optional.as_ref().unwrap_or(&join.conditions).iter().find_map(|condition| {
            let Expr::Compare(Comparison::Equal, left, right) = &condition.test else { return None };
            let (&Expr::Column(left), &Expr::Column(right)) = (&**left, &**right) else { return None };
            key(left, right).or_else(|| key(right, left))
        })
    }

    /// Takes the rows of a pass.
    pub fn read(&mut self, input: &Frame<'_>, env: &Env<'_>) {
        match input.columns[self.column] {
            _ if input.len() < 2 => {}
            texts @ Cells::Text(_) if matches!(self.kind, Type::Any | Type::String) => {
                KeyColumns::one(texts).hash_all(input.len(), &mut self.hashes);
            }
            cells => {
                // The query counts an overflow of the cast itself.
                let (env, mut classes) = (Env::new(env.zone), Column::default());
                (0..input.len()).for_each(|row| classes.push(equality_class(cells.get(row), env.zone)));
                KeyColumns::one(classes.cells()).hash_all(input.len(), &mut self.hashes);
                for (row, hash) in self.hashes.iter_mut().enumerate() {
                    if equality_class(cast(cells.get(row), self.kind, &env), env.zone) != classes.get(row) {
                        *hash = ALONE;
                    }
                }
            }
        }
    }

    /// A number of rows from `start` on whose keys all differ.
    pub fn distinct_from(&self, start: usize) -> usize {
        let mut seen = [0u64; 64];
        let is_new = |&&hash: &&u32| {
            let (word, bit) = (&mut seen[hash as usize / 64 % 64], 1 << (hash % 64));
            hash != ALONE && std::mem::replace(word, *word | bit) & bit == 0
        };
        self.hashes[start..].iter().take_while(is_new).count()
    }
}
