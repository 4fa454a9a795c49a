//! A plan, with what both strategies work out from it before the first row.
//!
//! A condition is *local* if it reads only rows at a fixed distance from the one that it tests, as `B.x < PREV(B.x)`
//! does. It is then the same for every attempt. Any other condition depends on how the attempt took its earlier rows.

use eddyline_lang::aggregates::Accumulation;
use eddyline_lang::expr::{Comparison, Env, Expr};
use eddyline_lang::plan::recognize::{Anchor, Recognize, Term};
use eddyline_types::data::Column;
use eddyline_types::value::Value;

/// Computes an aggregate at a time, from so many rows of its arguments. The engine has the aggregates, and supplies it.
pub type Scan = fn(&Accumulation, &[Column], usize, i64, &Env<'_>) -> Value;

pub struct Pattern {
    pub plan: Recognize,
    pub(crate) scan: Scan,
    /// By variable.
    pub(crate) definitions: Vec<Definition>,
    /// [`Recognize::behind`].
    pub behind: u64,
    /// The greatest [`Definition::ahead`].
    pub(crate) ahead: u64,
    /// Whether any measure reads a row after the one that it navigates from.
    pub(crate) measures_look_ahead: bool,
    /// [`Recognize::remembers`].
    pub(crate) remembers: bool,
}

pub(crate) struct Definition {
    pub local: Vec<LocalTest>,
    /// The conditions that are not local.
    pub dependent: Vec<Expr>,
    /// How many rows must have come after a row before it can be tested.
    pub ahead: u64,
}

pub(crate) enum LocalTest {
    /// The usual condition, which is tested without copying a value.
    Compare(Comparison, Operand, Operand),
    Other(Expr),
}

pub(crate) enum Operand {
    Constant(Value),
    /// A distance from the row that is tested, and a column.
    Field(i32, usize),
}

/// If a term of this variable's conditions is a local field, its distance from the row that is tested, and its column.
#[inline]
pub(crate) fn local_field(term: &Term, variable: u8) -> Option<(i32, usize)> {
    match term {
        Term::Field(to, column)
            if to.anchor == Anchor::Last && to.logical == 0 && to.variables >> variable & 1 != 0 =>
        {
            Some((to.physical, *column))
        }
        _ => None,
    }
}

impl Pattern {
    pub fn new(plan: &Recognize, scan: Scan) -> Pattern {
        let definitions: Vec<_> =
            (0..plan.variables.len()).map(|variable| Definition::new(plan, variable as u8)).collect();
        Pattern {
            plan: plan.clone(),
            scan,
            behind: plan.behind(),
            ahead: definitions.iter().map(|definition| definition.ahead).fold(0, u64::max),
            definitions,
            measures_look_ahead: plan.measures.iter().any(|term| matches!(term, Term::Field(to, _) if to.physical > 0)),
            remembers: plan.remembers(),
        }
    }
}

impl Definition {
    fn new(plan: &Recognize, variable: u8) -> Definition {
        let local = |term: usize| local_field(&plan.terms[term], variable);
        let operand = |expr: &Expr| match expr {
            Expr::Column(term) => local(*term).map(|(offset, column)| Operand::Field(offset, column)),
            other => other.constant().cloned().map(Operand::Constant),
        };
        let mut definition = Definition { local: Vec::new(), dependent: Vec::new(), ahead: 0 };
        for test in plan.variables[variable as usize].conditions.iter().map(|condition| &condition.test) {
            let terms = test.columns();
            definition.ahead =
                terms.iter().map(|&it| ahead(&plan.terms[it], variable)).fold(definition.ahead, u64::max);
            if let Expr::Compare(op, left, right) = test
                && let (Some(left), Some(right)) = (operand(left), operand(right))
            {
                definition.local.push(LocalTest::Compare(*op, left, right));
            } else if terms.into_iter().all(|term| local(term).is_some()) {
                definition.local.push(LocalTest::Other(test.clone()));
            } else {
                definition.dependent.push(test.clone());
            }
        }
        definition
    }
}

/// How far beyond the row that is tested for this variable a term can read.
fn ahead(term: &Term, variable: u8) -> u64 {
    let Term::Field(to, _) = term else { return 0 };
    // The navigation starts from an earlier row if the tested one is not of its variables, or is passed over.
    let passed_over = if to.anchor == Anchor::Last { to.logical } else { 0 };
    let earlier = u64::from(to.variables >> variable & 1 == 0) + u64::from(passed_over);
    (to.physical.max(0) as u64).saturating_sub(earlier)
}
