//! Conditions such as `sensor = 'cellar'`. One hash look-up for each row tests any number of them on one column.

use std::collections::{BTreeMap, BTreeSet};

use eddyline_lang::expr::{Comparison, Expr};
use eddyline_lang::plan::{Operation, Origin, Query};
use eddyline_types::data::Cells;
use eddyline_types::time::Zone;
use eddyline_types::value::Value;

use crate::state::{ABSENT, KeyColumns, Keyed};

/// An equality that a query tests before it does anything else with a row.
#[derive(Clone, Copy)]
pub(super) struct Equality<'a> {
    /// Its place in the first stage's filter.
    pub condition: usize,
    /// Of the query's input.
    pub column: usize,
    /// Whether the column is compared as a number, or as it prints.
    pub numeric: bool,
    pub value: &'a Value,
    /// False for a parameter, which may change while the query keeps its state.
    pub is_fixed: bool,
}

impl<'a> Equality<'a> {
    pub fn at(query: &'a Query, condition: usize) -> Option<Equality<'a>> {
        let Operation::Select(select) = &query.stages.first()?.operation else { return None };
        let (left, right, numeric) = match &select.filter.get(condition)?.test {
            Expr::PrintsAs(left, right) => (left, right, false),
            Expr::Compare(Comparison::Equal, left, right) => (left, right, true),
            _ => return None,
        };
        let (&Expr::Column(column), Some(value)) = (&**left, right.constant()) else { return None };
        let fits = if numeric { matches!(value, Value::Int(_) | Value::Float(_)) } else { value.as_str().is_some() };
        fits.then_some(Equality { condition, column, numeric, value, is_fixed: matches!(**right, Expr::Literal(_)) })
    }

    /// For each query, its equality on the field of which the queries want the most different values.
    pub fn choose(queries: &'a [Query]) -> Vec<Option<Equality<'a>>> {
        let all = |query: &'a Query| {
            let conditions =
                if let Operation::Select(select) = &query.stages[0].operation { select.filter.len() } else { 0 };
            (0..conditions).filter_map(move |condition| {
                let equality = Equality::at(query, condition)?;
                let (_, Origin::Field(name)) = &query.input.columns[equality.column] else { return None };
                Some((&name.text, equality))
            })
        };
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        queries.iter().flat_map(all).for_each(|(field, it)| _ = wanted.entry(field).or_default().insert(it.value));
        queries.iter().map(|query| Some(all(query).max_by_key(|(field, _)| wanted[field].len())?.1)).collect()
    }
}

/// The values that equalities compare one column with, each with a number.
pub(super) struct Literals {
    numeric: bool,
    values: Keyed<u32>,
    ids: Vec<u32>,
}

impl Literals {
    pub fn new(numeric: bool) -> Literals {
        Literals { numeric, values: Keyed::default(), ids: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Gives a value this number, unless it has one. Gives the one that it has then.
    pub fn add(&mut self, value: &Value, number: u32) -> u32 {
        let key = std::slice::from_ref(value);
        let id = self.values.find(key).unwrap_or_else(|| self.values.insert(key, number));
        self.values[id]
    }

    /// Calls `found` with each row, in order, and the number of each value that it equals.
    #[inline]
    pub fn find(&mut self, cells: Cells<'_>, zone: &Zone, mut found: impl FnMut(u32, u32)) {
        let Literals { numeric, values, ids } = self;
        if let (Cells::Float(_), true) | (Cells::Text(_), false) = (cells, *numeric) {
            values.find_all(&KeyColumns::one(cells), cells.len(), ids);
            return (0..).zip(&*ids).filter(|(_, id)| **id != ABSENT).for_each(|(row, &id)| found(row, values[id]));
        }
        for row in 0..cells.len() as u32 {
            let key = match cells.get(row as usize) {
                value if *numeric => value.number().into(),
                value @ (Value::Null | Value::Text(_)) => value,
                value @ (Value::Float(_) | Value::Int(_) | Value::Bool(_)) => Value::Text(value.printed()),
                // A time equals text in many spellings.
                value => {
                    let equals = |id| Comparison::prints_as(&value, &values.key(id)[0], zone) == Some(true);
                    values.iter().filter(|&(id, _)| equals(id)).for_each(|(_, &number)| found(row, number));
                    continue;
                }
            };
            values.find(&[key]).into_iter().for_each(|id| found(row, values[id]));
        }
    }
}
