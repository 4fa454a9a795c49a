//! An expression evaluated a column at a time. Arithmetic, comparison and logic on plain floats, text and truths run as
//! tight loops; any other type or operator goes row by row through [`Expr::eval`]. Every node keeps its buffer.

use super::eval::connect;
use super::{Arithmetic, Comparison, Env, Expr};
use crate::data::{Column, Frame};
use crate::value::{EXACT_INTEGERS, Value};

pub(crate) struct Vector {
    node: Node,
    result: Column,
}

enum Node {
    Column(usize),
    Constant(Value),
    Not(Box<Vector>),
    /// `AND` or `OR`, by the truth that decides it.
    Connect(bool, Vec<Vector>),
    Binary(Binary, Box<[Vector; 2]>),
    /// A square root, as every deviation has: its argument, and the call on a frame of that one column.
    Root(Box<Vector>, Expr),
    RowByRow(Expr),
}

#[derive(Clone, Copy)]
enum Binary {
    Arithmetic(Arithmetic),
    Compare(Comparison),
    PrintsAs,
}

#[derive(Clone, Copy)]
enum Operand<'a> {
    Column(&'a Column),
    Constant(&'a Value),
}

#[derive(Clone, Copy)]
enum Floats<'a> {
    Column(&'a [f64]),
    Constant(f64),
}

impl Vector {
    pub fn new(expr: &Expr) -> Vector {
        let binary = |op, left: &Expr, right: &Expr| Node::Binary(op, [Vector::new(left), Vector::new(right)].into());
        let node = match expr {
            _ if let Some(value) = expr.constant() => Node::Constant(value.clone()),
            Expr::Column(column) => Node::Column(*column),
            Expr::Not(inner) => Node::Not(Vector::new(inner).into()),
            Expr::And(parts) => Node::Connect(false, parts.iter().map(Vector::new).collect()),
            Expr::Or(parts) => Node::Connect(true, parts.iter().map(Vector::new).collect()),
            Expr::Arithmetic(op, left, right) => binary(Binary::Arithmetic(*op), left, right),
            Expr::Compare(op, left, right) => binary(Binary::Compare(*op), left, right),
            Expr::PrintsAs(value, literal) => binary(Binary::PrintsAs, value, literal),
            Expr::Call(function, args) if function.name == "sqrt" => {
                Node::Root(Vector::new(&args[0]).into(), Expr::Call(function, vec![Expr::Column(0)]))
            }
            other => Node::RowByRow(other.clone()),
        };
        Vector { node, result: Column::default() }
    }

    /// The expression's value for each row.
    pub fn eval<'a>(&'a mut self, frame: &'a Frame<'_>, env: &Env<'_>) -> &'a Column {
        let Vector { node, result } = self;
        result.clear();
        match node {
            Node::Column(column) => return frame.columns[*column],
            Node::Constant(value) => (0..frame.len()).for_each(|_| result.push(value.clone())),
            Node::RowByRow(expr) => (0..frame.len()).for_each(|row| result.push(expr.eval(&(frame, row), env))),
            Node::Root(inner, call) => match inner.eval(frame, env) {
                Column::Float(cells) => result.reset_floats().extend(cells.iter().map(|x| x.sqrt())),
                other => {
                    let frame = Frame { stamps: frame.stamps, columns: [other].into_iter().collect() };
                    (0..frame.len()).for_each(|row| result.push(call.eval(&(&frame, row), env)));
                }
            },
            Node::Not(inner) => {
                let inner = inner.eval(frame, env);
                result.reset_truths().extend((0..frame.len()).map(|row| inner.truth(row).map(|truth| !truth)));
            }
            Node::Connect(decisive, parts) => {
                let (decisive, truths) = (*decisive, result.reset_truths());
                truths.resize(frame.len(), Some(!decisive));
                for part in parts {
                    match part.eval(frame, env) {
                        Column::Bool(more) => {
                            truths.iter_mut().zip(more).for_each(|(a, b)| *a = connect(decisive, *a, *b))
                        }
                        more => {
                            (0..).zip(&mut *truths).for_each(|(row, a)| *a = connect(decisive, *a, more.truth(row)))
                        }
                    }
                }
            }
            Node::Binary(op, operands) => {
                let [left, right] = &mut **operands;
                op.run(left.operand(frame, env), right.operand(frame, env), frame.len(), env, result);
            }
        }
        result
    }

    fn operand<'a>(&'a mut self, frame: &'a Frame<'_>, env: &Env<'_>) -> Operand<'a> {
        if !matches!(self.node, Node::Constant(_)) {
            return Operand::Column(self.eval(frame, env));
        }
        let Node::Constant(value) = &self.node else { unreachable!("checked above") };
        Operand::Constant(value)
    }

    /// Lists the rows for which the condition is true.
    pub fn select(&mut self, frame: &Frame<'_>, env: &Env<'_>, rows: &mut Vec<u32>) {
        match self.eval(frame, env) {
            Column::Bool(truths) => select(truths.iter().map(|truth| *truth == Some(true)), rows),
            other => select((0..frame.len()).map(|row| other.truth(row) == Some(true)), rows),
        }
    }
}

/// Lists the positions that are true, without a branch that the data could mispredict.
pub(super) fn select(truths: impl ExactSizeIterator<Item = bool>, rows: &mut Vec<u32>) {
    rows.resize(truths.len(), 0);
    let (slots, mut count) = (&mut rows[..], 0);
    for (row, truth) in truths.enumerate() {
        slots[count] = row as u32;
        count += usize::from(truth);
    }
    rows.truncate(count);
}

impl<'a> Operand<'a> {
    fn get(self, row: usize) -> Value {
        match self {
            Operand::Column(column) => column.get(row),
            Operand::Constant(value) => value.clone(),
        }
    }

    fn floats(self) -> Option<Floats<'a>> {
        match self {
            Operand::Column(Column::Float(cells)) => Some(Floats::Column(cells)),
            Operand::Constant(Value::Float(x)) => Some(Floats::Constant(*x)),
            Operand::Constant(Value::Int(n)) if n.unsigned_abs() <= EXACT_INTEGERS => Some(Floats::Constant(*n as f64)),
            _ => None,
        }
    }
}

/// Gives each listed operator a loop of its own, in which it is a constant.
macro_rules! specialised {
    ($op:expr, [$($each:path),*], $name:ident => $body:expr) => {
        match $op { $($each => { let $name = $each; $body })* }
    };
}

impl Binary {
    fn run(self, left: Operand<'_>, right: Operand<'_>, len: usize, env: &Env<'_>, result: &mut Column) {
        use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        // Two constants may both be integers, whose arithmetic is not that of floats.
        let has_column = matches!(left, Operand::Column(_)) || matches!(right, Operand::Column(_));
        match (self, left.floats().zip(right.floats()).filter(|_| has_column), left, right) {
            (Binary::Arithmetic(op), Some(floats), ..) => {
                specialised!(op, [Add, Subtract, Multiply, Divide, Remainder], op => {
                    zip_floats(floats, result.reset_floats(), |x, y| {
                        let z = op.on_floats(x, y);
                        if z.is_finite() { z + 0.0 } else { f64::NAN }
                    });
                });
            }
            (Binary::Compare(op), Some(floats), ..) => {
                specialised!(op, [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual], op => {
                    zip_floats(floats, result.reset_truths(), |x, y| {
                        (!x.is_nan() & !y.is_nan()).then_some(op.between(x, y))
                    });
                });
            }
            (Binary::PrintsAs, _, Operand::Column(Column::Text(cells)), Operand::Constant(Value::Text(literal))) => {
                result.reset_truths().extend(cells.iter().map(|text| Some(text == literal)));
            }
            _ => (0..len).for_each(|row| result.push(self.apply(&left.get(row), &right.get(row), env))),
        }
    }

    fn apply(self, left: &Value, right: &Value, env: &Env<'_>) -> Value {
        match self {
            Binary::Arithmetic(op) => op.apply(left, right, env),
            Binary::Compare(op) => op.apply(left, right, env.zone).into(),
            Binary::PrintsAs => Comparison::prints_as(left, right, env.zone).into(),
        }
    }
}

#[inline(always)]
fn zip_floats<T>(operands: (Floats<'_>, Floats<'_>), out: &mut Vec<T>, f: impl Fn(f64, f64) -> T) {
    match operands {
        (Floats::Column(xs), Floats::Column(ys)) => out.extend(xs.iter().zip(ys).map(|(&x, &y)| f(x, y))),
        (Floats::Column(xs), Floats::Constant(y)) => out.extend(xs.iter().map(|&x| f(x, y))),
        (Floats::Constant(x), Floats::Column(ys)) => out.extend(ys.iter().map(|&y| f(x, y))),
        (Floats::Constant(_), Floats::Constant(_)) => unreachable!("one operand is a column"),
    }
}
