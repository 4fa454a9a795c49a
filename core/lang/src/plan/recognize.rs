//! The plan of `MATCH_RECOGNIZE`: the pattern as a program, and what its conditions and measures read from a match.
//!
//! `PATTERN (A B+ C?)` becomes the program below. Of the two targets of a split, the first is preferred.
//!
//! ```text
//! 0  Row A
//! 1  Row B
//! 2  Split 1, 3
//! 3  Split 4, 5
//! 4  Row C
//! 5  Match
//! ```
//!
//! A *term* is one value that is read from a match, such as `PREV(B.x)` or `sum(B.x)`. Conditions are expressions over
//! terms. The stage gives the terms that the measures read, and the next stage computes the measures from them.

use eddyline_types::value::Text;

use super::Condition;
use crate::aggregates::Accumulation;
use crate::expr::Expr;

/// A set of pattern variables, one bit for each.
pub type Variables = u64;

/// The set that a field without a variable refers to: every row of the match.
pub const UNIVERSAL: Variables = u64::MAX;

/// Its output has the `carried` columns, and then the `measures`.
#[derive(Clone, Debug, PartialEq)]
pub struct Recognize {
    /// `PARTITION BY`.
    pub key: Vec<usize>,
    /// The input columns that are held for each row. Everything below refers to a column by its position in this list.
    pub kept: Vec<usize>,
    pub variables: Vec<Variable>,
    /// The terms that conditions read.
    pub terms: Vec<Term>,
    pub program: Vec<Instruction>,
    pub within_us: Option<i64>,
    pub rows_per_match: RowsPerMatch,
    pub skip: Skip,
    /// How many of the kept columns come out. With one row per match, they are those of the row at which it starts.
    pub carried: usize,
    pub measures: Vec<Term>,
}

impl Recognize {
    /// How many rows before an attempt's first any term can read.
    pub fn behind(&self) -> u64 {
        let offset = |term: &Term| if let Term::Field(to, _) = term { i64::from(to.physical) } else { 0 };
        self.terms.iter().chain(&self.measures).map(|term| -offset(term)).fold(0, i64::max) as u64
    }

    /// Whether what a partition gives depends on its past, even when it holds no rows.
    pub fn remembers(&self) -> bool {
        let reads_number = |term: &Term| match term {
            Term::Aggregate(it) => it.args.iter().any(|arg| arg.columns().contains(&(self.kept.len() + 1))),
            other => matches!(other, Term::MatchNumber),
        };
        self.terms.iter().chain(&self.measures).any(reads_number) || self.program.contains(&Instruction::Start)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// As `CLASSIFIER()` gives it.
    pub name: Text,
    /// Its `DEFINE`. Column n is term n.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// Takes the next row, if it meets the variable's conditions.
    Row(Label),
    Split(u32, u32),
    Jump(u32),
    /// `^`.
    Start,
    /// `$`.
    End,
    Match,
}

/// What a match took a row as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub variable: u8,
    /// Whether it stands in `{- … -}`.
    pub is_excluded: bool,
}

impl Label {
    #[inline]
    pub fn is_in(self, variables: Variables) -> bool {
        variables >> self.variable & 1 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowsPerMatch {
    One,
    /// `ALL ROWS PER MATCH`, which shows empty matches.
    All,
    OmitEmpty,
    WithUnmatched,
}

/// Where the search goes on after a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    PastLastRow,
    ToNextRow,
    ToFirst(Variables),
    ToLast(Variables),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// A column of the row that the navigation leads to.
    Field(Navigation, usize),
    Classifier(Navigation),
    MatchNumber,
    /// True, except in a row that no match took.
    IsMatch,
    Aggregate(Box<Aggregate>),
}

/// The way to a row. `PREV(LAST(B.x, 2), 3)` finds the third last row of `B`, and then goes three rows back in the
/// partition. A plain `B.x` is `LAST(B.x)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Navigation {
    pub variables: Variables,
    pub anchor: Anchor,
    /// How many rows of the variables are passed over, from the anchor's end.
    pub logical: u32,
    /// How many rows of the partition lie between that row and the one meant. It is negative for `PREV`.
    pub physical: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    First,
    /// The last up to the row that is being tested or given.
    Last,
    /// The last of the whole match.
    FinalLast,
}

impl Navigation {
    /// The row that is being tested or given.
    pub const CURRENT: Navigation = Navigation { variables: UNIVERSAL, anchor: Anchor::Last, logical: 0, physical: 0 };
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub variables: Variables,
    pub is_final: bool,
    /// It has one reading, and its arguments are numbered from 0.
    pub accumulation: Accumulation,
    /// Expressions over a row. After its kept columns come its classifier, and then the match's number.
    pub args: Vec<Expr>,
}

impl Term {
    pub fn navigation(&self) -> Option<Navigation> {
        match self {
            Term::Field(navigation, _) | Term::Classifier(navigation) => Some(*navigation),
            _ => None,
        }
    }
}
