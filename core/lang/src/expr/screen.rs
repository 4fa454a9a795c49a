//! Rules rows out from bounds on their values, so that an exact statistic is rounded only where a condition may hold.
//!
//! A screen has false positives but no false negatives, and the real condition runs after it. Float arithmetic is
//! monotonic, so the same arithmetic on the ends of intervals bounds its results.

use eddyline_types::data::Cells;
use eddyline_types::value::{EXACT_INTEGERS, Value};

use super::binary::specialised;
use super::vector::select;
use super::{Arithmetic, Comparison, Expr};

/// The least and greatest that a number can be. A NaN at either end means that nothing is known.
pub type Bounds = (f64, f64);

const UNKNOWN: Bounds = (f64::NAN, f64::NAN);

pub struct Screen {
    test: Test,
    passes: Vec<bool>,
}

enum Test {
    Open,
    All(Vec<Screen>),
    Any(Vec<Screen>),
    Compare(Comparison, Box<[Term; 2]>),
}

struct Term {
    node: Node,
    bounds: Vec<Bounds>,
}

enum Node {
    Constant(Bounds),
    Column(usize),
    Arithmetic(Arithmetic, Box<[Term; 2]>),
    Function(fn(Bounds) -> Bounds, Box<Term>),
}

/// Sets a vector to the bounds of a column, for every row.
pub type Source<'a> = dyn Fn(usize, &mut Vec<Bounds>) + 'a;

impl Screen {
    /// A screen for `condition`, unless it could rule nothing out.
    pub fn new(condition: &Expr) -> Option<Screen> {
        Some(Screen::build(condition, true)).filter(|screen| !matches!(screen.test, Test::Open))
    }

    fn build(condition: &Expr, wanted: bool) -> Screen {
        let test = match condition {
            Expr::Not(inner) => return Screen::build(inner, !wanted),
            Expr::And(parts) | Expr::Or(parts) => {
                let mut screens: Vec<Screen> = parts.iter().map(|part| Screen::build(part, wanted)).collect();
                screens.retain(|screen| !matches!(screen.test, Test::Open));
                match matches!(condition, Expr::And(_)) == wanted {
                    _ if parts.len() == 1 && screens.len() == 1 => return screens.remove(0),
                    true if !screens.is_empty() => Test::All(screens),
                    false if screens.len() == parts.len() => Test::Any(screens),
                    _ => Test::Open,
                }
            }
            Expr::Compare(op, left, right) => match (if wanted { *op } else { op.opposite() }, Term::pair(left, right))
            {
                (Comparison::NotEqual, _) | (_, None) => Test::Open,
                (op, Some(terms)) => Test::Compare(op, terms),
            },
            _ => Test::Open,
        };
        Screen { test, passes: Vec::new() }
    }

    /// Lists those of `len` rows for which the condition may be true.
    pub fn select(&mut self, len: usize, source: &Source<'_>, rows: &mut Vec<u32>) {
        select(self.run(len, source), |passes| passes, rows);
    }

    /// Whether the condition may be true of one row, given the bounds of its columns. For a row or two, this is quicker.
    pub fn admits(&self, source: &impl Fn(usize) -> Bounds) -> bool {
        match &self.test {
            Test::Open => true,
            Test::All(parts) => parts.iter().all(|part| part.admits(source)),
            Test::Any(parts) => parts.iter().any(|part| part.admits(source)),
            Test::Compare(op, terms) => !is_surely_false(*op, terms[0].of_one(source), terms[1].of_one(source)),
        }
    }

    fn run(&mut self, len: usize, source: &Source<'_>) -> &[bool] {
        let Screen { test, passes } = self;
        passes.clear();
        passes.resize(len, !matches!(test, Test::Any(_)));
        match test {
            Test::Open => {}
            Test::All(parts) => parts.iter_mut().for_each(|part| merge(passes, part.run(len, source), |a, b| a & b)),
            Test::Any(parts) => parts.iter_mut().for_each(|part| merge(passes, part.run(len, source), |a, b| a | b)),
            Test::Compare(op, terms) => {
                let [left, right] = &mut **terms;
                let (left, right) = (left.run(len, source), right.run(len, source));
                use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
                specialised!(*op, [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual], op => {
                    let pairs = passes.iter_mut().zip(left.iter().zip(right));
                    pairs.for_each(|(pass, (&a, &b))| *pass = !is_surely_false(op, a, b));
                });
            }
        }
        passes
    }

    /// Sets `bounds` to those of values that are known exactly.
    pub fn bounds_of(column: Cells<'_>, bounds: &mut Vec<Bounds>) {
        bounds.clear();
        match column {
            Cells::Float(cells) => bounds.extend(cells.iter().map(|&x| (x, x))),
            other => bounds.extend((0..other.len()).map(|row| Screen::point(&other.get(row)))),
        }
    }

    /// The bounds of one value that is known exactly.
    pub fn point(value: &Value) -> Bounds {
        match value {
            Value::Float(x) => (*x, *x),
            Value::Int(n) if n.unsigned_abs() <= EXACT_INTEGERS => (*n as f64, *n as f64),
            _ => UNKNOWN,
        }
    }
}

fn merge(passes: &mut [bool], more: &[bool], with: impl Fn(bool, bool) -> bool) {
    passes.iter_mut().zip(more).for_each(|(pass, &more)| *pass = with(*pass, more));
}

/// Never true of a NaN.
#[inline(always)]
fn is_surely_false(op: Comparison, a: Bounds, b: Bounds) -> bool {
    match op {
        Comparison::Less => a.0 >= b.1,
        Comparison::LessOrEqual => a.0 > b.1,
        Comparison::Greater => a.1 <= b.0,
        Comparison::GreaterOrEqual => a.1 < b.0,
        Comparison::Equal => (a.1 < b.0) | (a.0 > b.1),
        Comparison::NotEqual => false,
    }
}

impl Term {
    fn pair(left: &Expr, right: &Expr) -> Option<Box<[Term; 2]>> {
        Some([Term::new(left)?, Term::new(right)?].into())
    }

    fn new(expr: &Expr) -> Option<Term> {
        let node = match expr {
            _ if let Some(value) = expr.constant() => Node::Constant(Screen::point(value)),
            Expr::Column(column) => Node::Column(*column),
            Expr::Arithmetic(Arithmetic::Remainder, ..) => return None,
            Expr::Arithmetic(op, left, right) => Node::Arithmetic(*op, Term::pair(left, right)?),
            Expr::Call(function, args) if function.name == "sqrt" => Node::Function(root, Term::new(&args[0])?.into()),
            Expr::Call(function, args) if function.name == "abs" => Node::Function(size, Term::new(&args[0])?.into()),
            _ => return None,
        };
        Some(Term { node, bounds: Vec::new() })
    }

    #[inline]
    fn of_one(&self, source: &impl Fn(usize) -> Bounds) -> Bounds {
        match &self.node {
            Node::Constant(constant) => *constant,
            Node::Column(column) => source(*column),
            Node::Function(function, inner) => function(inner.of_one(source)),
            Node::Arithmetic(op, terms) => combine(*op, terms[0].of_one(source), terms[1].of_one(source)),
        }
    }

    fn run(&mut self, len: usize, source: &Source<'_>) -> &[Bounds] {
        let Term { node, bounds } = self;
        if !matches!(node, Node::Constant(_) | Node::Column(_)) {
            bounds.clear();
        }
        match node {
            Node::Constant(constant) => bounds.resize(len, *constant),
            Node::Column(column) => source(*column, bounds),
            Node::Function(function, inner) => bounds.extend(inner.run(len, source).iter().map(|&x| function(x))),
            Node::Arithmetic(op, terms) => {
                let [left, right] = &mut **terms;
                let pairs = left.run(len, source).iter().zip(right.run(len, source));
                bounds.extend(pairs.map(|(&a, &b)| combine(*op, a, b)));
            }
        }
        bounds
    }
}

fn is_known(bounds: Bounds) -> bool {
    bounds.0 <= bounds.1
}

fn root(x: Bounds) -> Bounds {
    if is_known(x) { (x.0.max(0.0).sqrt(), x.1.sqrt()) } else { UNKNOWN }
}

fn size(x: Bounds) -> Bounds {
    if is_known(x) { (x.0.max(-x.1).max(0.0), x.1.max(-x.0)) } else { UNKNOWN }
}

#[inline]
fn combine(op: Arithmetic, a: Bounds, b: Bounds) -> Bounds {
    let (low, high) = match op {
        Arithmetic::Add => (a.0 + b.0, a.1 + b.1),
        Arithmetic::Subtract => (a.0 - b.1, a.1 - b.0),
        Arithmetic::Divide if b.0 <= 0.0 && 0.0 <= b.1 => UNKNOWN,
        _ => {
            let ends = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(x, y)| op.on_floats(x, y));
            let span = ends.iter().fold((ends[0], ends[0]), |(low, high), &end| (low.min(end), high.max(end)));
            if ends.iter().any(|end| end.is_nan()) { UNKNOWN } else { span }
        }
    };
    // From 2⁵³ on, INTEGER arithmetic is exact where that of floats rounds, so leave room for the rounding.
    let room = |end: f64| if end.abs() < EXACT_INTEGERS as f64 { 0.0 } else { end.abs() * f64::EPSILON * 2.0 };
    (low - room(low), high + room(high))
}
