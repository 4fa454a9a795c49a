//! The rows of joins, subqueries and named windows.

use eddyline_lang::plan::{Cap, Join, LookupStore, Retention, Stream};
use serde::Deserialize;

use super::Migration;
use super::types::{self, Lists, Retainer, Strategy, Value, used_slots};
use crate::snapshot::{Column, HeldRows, State, decode};

/// The reactive strategy's rows.
#[derive(Deserialize)]
struct IndexedRows {
    /// By slot: when the row came, and its number.
    arrivals: Vec<(i64, u64)>,
    /// By slot, the columns that were kept.
    cells: Vec<Value>,
    free: Vec<u32>,
    retainer: Retainer,
    indexes: Vec<Lists>,
    _next_arrival: u64,
}

impl IndexedRows {
    /// The `wanted` columns, of which `kept` were stored. The others are known from the keys of the caps, apart from a
    /// subquery's condition, which is the key of its first index.
    fn convert(&self, wanted: &[usize], kept: &[usize], caps: &[Cap]) -> Option<HeldRows> {
        let mut slots = used_slots(self.arrivals.len(), &self.free);
        slots.sort_by_key(|&slot| self.arrivals[slot].1);
        let position = |columns: &[usize], column| columns.iter().position(|&other| other == column);
        let cell = |column: usize, slot: usize| {
            if let Some(place) = position(kept, column) {
                return self.cells.get(slot * kept.len() + place).map(Value::current);
            }
            let mut by_caps = caps.iter().zip(&self.retainer.caps);
            let found = by_caps.find_map(|(cap, lists)| Some((lists, position(&cap.key, column)?)));
            match found.or(self.indexes.first().filter(|_| column == 0).map(|index| (index, 0))) {
                Some((lists, part)) => lists.place(slot)?.0.get(part).cloned(),
                // It repeats an earlier column, and nothing reads it.
                None => Some(Default::default()),
            }
        };
        let column = |&column: &usize| slots.iter().map(|&slot| cell(column, slot)).collect::<Option<Column>>();
        let newer = |cap: usize| slots.iter().map(|&slot| Some(self.retainer.caps.get(cap)?.place(slot)?.1)).collect();
        Some(HeldRows {
            times: slots.iter().map(|&slot| self.arrivals[slot].0).collect(),
            columns: wanted.iter().map(column).collect::<Option<_>>()?,
            newer: (0..caps.len()).map(newer).collect::<Option<_>>()?,
        })
    }
}

fn iterative(old: &types::HeldRows, columns: &[usize], caps: &[Cap]) -> HeldRows {
    let newer = (0..caps.len()).map(|cap| old.newer(cap)).collect();
    HeldRows { times: old.times(), columns: old.columns(columns), newer }
}

fn caps(retention: Option<&Retention>) -> &[Cap] {
    retention.map_or(&[], |retention| &retention.caps)
}

impl Migration {
    pub(super) fn join(self, join: &Join, bytes: &[u8]) -> Option<State> {
        let sides = join.sides.iter().map(|side| (&side.columns, caps(side.retention.as_ref())));
        Some(State::Rows(match self.strategy {
            Strategy::Reactive => {
                let (_arrivals, old): (u64, Vec<Vec<u8>>) = decode(bytes)?;
                let sides = sides.zip(&old);
                let sides = sides.map(|((kept, caps), old)| decode::<IndexedRows>(old)?.convert(kept, kept, caps));
                sides.collect::<Option<_>>()?
            }
            Strategy::Iterative => {
                let old: Vec<types::HeldRows> = decode(bytes)?;
                sides.zip(&old).map(|((kept, caps), old)| iterative(old, kept, caps)).collect()
            }
        }))
    }

    /// The reactive strategy kept only the selected value.
    pub(super) fn subquery(self, store: &LookupStore, bytes: &[u8]) -> Option<State> {
        self.store(store, &[1], bytes)
    }

    pub(super) fn named_window(self, store: &LookupStore, stream: &Stream, bytes: &[u8]) -> Option<State> {
        self.store(store, &Vec::from_iter(0..stream.fields.len()), bytes)
    }

    fn store(self, store: &LookupStore, kept: &[usize], bytes: &[u8]) -> Option<State> {
        let (all, caps) = (Vec::from_iter(0..store.select.columns.len()), &store.retention.caps);
        Some(State::Rows(vec![match self.strategy {
            Strategy::Reactive => decode::<IndexedRows>(bytes)?.convert(&all, kept, caps)?,
            Strategy::Iterative => iterative(&decode(bytes)?, &all, caps),
        }]))
    }
}
