//! The combinations that a [join](super::join) has found, until they are tested and written out.
//!
//! A combination names its rows, and copies none of their values. Many of them are then tested at once, on columns of
//! the few values that the conditions read. Only those that pass are copied whole.

use eddyline_lang::expr::{Env, Expr, Vector};
use eddyline_types::data::{Cells, Rows, Stamp};
use eddyline_types::sets::distinct;
use eddyline_types::value::{Text, Value};

use super::indexed_rows::IndexedRows;

/// One side's row in a combination. Members of one side order as their rows arrived, after null.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Member {
    arrival: u64,
    /// A slot of the side, or a row of the input.
    at: u32,
}

impl Member {
    pub const NULL: Member = Member { arrival: 0, at: 0 };

    /// The arrival of a row that is only in the input.
    const NEWEST: u64 = u64::MAX;

    #[inline]
    pub fn input(row: usize) -> Member {
        Member { arrival: Member::NEWEST, at: row as u32 }
    }

    #[inline]
    pub fn held(side: &IndexedRows, slot: u32) -> Member {
        Member { arrival: side.arrival(slot), at: slot }
    }

    #[inline]
    pub fn arrival(self) -> u64 {
        self.arrival
    }
}

/// Where the values of members are.
#[derive(Clone, Copy)]
pub(super) struct JoinedRows<'a> {
    /// These two are the input's.
    pub stamps: &'a [Stamp],
    pub columns: &'a [Cells<'a>],
    pub sides: &'a [IndexedRows],
    /// By column, its side and its place in that side's rows.
    pub places: &'a [Option<(usize, usize)>],
}

impl<'a> JoinedRows<'a> {
    #[inline(always)]
    fn held(self, member: Member, column: usize) -> Option<&'a Value> {
        let (side, place) = self.places[column].filter(|_| member.arrival != 0)?;
        Some(&self.sides[side].row(member.at)[place])
    }

    #[inline(always)]
    pub fn value(self, member: Member, column: usize) -> Value {
        match member.arrival {
            Member::NEWEST => self.columns[column].get(member.at as usize),
            _ => self.held(member, column).cloned().unwrap_or_default(),
        }
    }

    #[inline(always)]
    pub fn text(self, member: Member, column: usize) -> Option<&'a Text> {
        match member.arrival {
            Member::NEWEST => self.columns[column].text(member.at as usize),
            _ if let Some(Value::Text(text)) = self.held(member, column) => Some(text),
            _ => None,
        }
    }
}

pub(super) struct Combinations {
    sides: usize,
    /// One member for each side, a combination after another.
    members: Vec<Member>,
    /// For each combination, a row of the input that is of its step.
    rows: Vec<u32>,
    /// The conditions, over the `needed` columns.
    filter: Option<Vector>,
    needed: Vec<usize>,
    /// This and the field below are buffers.
    tested: Rows,
    passed: Vec<u32>,
    /// By column, whether a later stage reads it. The others are left null.
    pub is_read: Vec<bool>,
}

impl Combinations {
    pub fn new<'a>(sides: usize, width: usize, tests: impl Iterator<Item = &'a Expr>) -> Combinations {
        let tests = distinct(tests.cloned());
        let (has_tests, mut all) = (!tests.is_empty(), Expr::And(tests));
        let needed = all.columns();
        all.renumber(&|column| needed.partition_point(|&other| other < column));
        Combinations {
            sides,
            members: Vec::new(),
            rows: Vec::new(),
            filter: has_tests.then(|| Vector::filter(&all)),
            tested: Rows::new(needed.len()),
            needed,
            passed: Vec::new(),
            is_read: vec![true; width],
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn push(&mut self, row: usize, members: &[Member]) {
        self.rows.push(row as u32);
        members.iter().for_each(|&member| self.members.push(member));
    }

    /// Sorts the combinations from the `first` on, which are of one step.
    #[inline]
    pub fn sort_from(&mut self, first: usize) {
        let members = &mut self.members[first * self.sides..];
        if members.len() > self.sides && !members.chunks(self.sides).is_sorted() {
            let mut sorted: Vec<&[Member]> = members.chunks(self.sides).collect();
            sorted.sort_unstable();
            let sorted = sorted.concat();
            members.copy_from_slice(&sorted);
        }
    }

    /// Appends those that pass to `out`, and forgets them all.
    pub fn write(&mut self, from: JoinedRows<'_>, env: &Env<'_>, out: &mut Rows) {
        if self.rows.is_empty() {
            return;
        }
        if let Some(filter) = &mut self.filter {
            let (sides, found) = (self.sides, (&self.rows[..], &self.members[..]));
            self.tested.clear();
            copy(found, from, self.needed.iter().copied().map(Some), &mut self.tested);
            filter.select(&self.tested.frame(), env, &mut self.passed);
            for (to, &passed) in self.passed.iter().enumerate() {
                let passed = passed as usize;
                self.rows[to] = self.rows[passed];
                self.members.copy_within(passed * sides..(passed + 1) * sides, to * sides);
            }
            self.rows.truncate(self.passed.len());
            self.members.truncate(self.passed.len() * sides);
        }
        if !self.rows.is_empty() {
            let columns = self.is_read.iter().enumerate().map(|(column, is_read)| is_read.then_some(column));
            copy((&self.rows, &self.members), from, columns, out);
        }
        self.rows.clear();
        self.members.clear();
    }
}

/// Appends some columns of the combinations, and nulls for each `None`.
fn copy(
    (rows, members): (&[u32], &[Member]),
    from: JoinedRows<'_>,
    columns: impl Iterator<Item = Option<usize>>,
    out: &mut Rows,
) {
    out.stamps.extend(rows.iter().map(|&row| from.stamps[row as usize]));
    for (to, column) in out.columns.iter_mut().zip(columns) {
        let Some((column, (side, place))) = column.and_then(|column| Some((column, from.places[column]?))) else {
            to.reset_floats().resize(out.stamps.len(), f64::NAN);
            continue;
        };
        let members = members[side..].iter().step_by(from.sides.len());
        if members.clone().all(|member| member.arrival == Member::NEWEST) {
            to.gather(from.columns[column], rows);
            continue;
        }
        for member in members {
            match member.arrival {
                0 => to.push_copy(&Value::Null),
                Member::NEWEST => to.push_cell(from.columns[column], member.at as usize),
                _ => to.push_copy(&from.sides[side].row(member.at)[place]),
            }
        }
    }
}
