//! An expression evaluated a column at a time. Arithmetic, comparison and logic on plain floats, text and truths run as
//! tight loops; any other type or operator goes row by row through [`Expr::eval`]. Every node keeps its buffer.

use eddyline_types::data::{Cells, Column, Frame};
use eddyline_types::value::{EXACT_INTEGERS, Value};

use super::eval::connect;
use super::{Arithmetic, Comparison, Env, Expr};

pub struct Vector {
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
    /// `coalesce` of columns, as a pattern's key is: the first of them, and the whole call.
    Coalesce(usize, Expr),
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
    Column(Cells<'a>),
    Constant(&'a Value),
}

#[derive(Clone, Copy)]
enum Floats<'a> {
    Column(&'a [f64]),
    Constant(f64),
}

/// Gives each listed operator a loop of its own, in which it is a constant.
macro_rules! specialised {
    ($op:expr, [$($each:path),*], $name:ident => $body:expr) => {
        match $op { $($each => { let $name = $each; $body })* }
    };
}
pub(super) use specialised;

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
            Expr::Call(function, args)
                if let ("coalesce", [Expr::Column(first), rest @ ..]) = (function.name, &args[..])
                    && rest.iter().all(|arg| matches!(arg, Expr::Column(_))) =>
            {
                Node::Coalesce(*first, expr.clone())
            }
            other => Node::RowByRow(other.clone()),
        };
        Vector { node, result: Column::default() }
    }

    /// The expression's value for each row.
    pub fn eval<'a>(&'a mut self, frame: &'a Frame<'_>, env: &Env<'_>) -> Cells<'a> {
        let Vector { node, result } = self;
        result.clear();
        match node {
            Node::Column(column) => return frame.columns[*column],
            Node::Constant(value) => (0..frame.len()).for_each(|_| result.push(value.clone())),
            Node::Coalesce(first, _) if let cells @ Cells::Text(_) = frame.columns[*first] => return cells,
            Node::Coalesce(_, expr) | Node::RowByRow(expr) => {
                (0..frame.len()).for_each(|row| result.push(expr.eval(&(frame, row), env)));
            }
            Node::Root(inner, call) => match inner.eval(frame, env) {
                Cells::Float(cells) => result.reset_floats().extend(cells.iter().map(|x| x.sqrt())),
                other => {
                    let frame = Frame::new(frame.stamps, [other].into_iter());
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
                        Cells::Bool(more) => {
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
        result.cells()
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
        if let Node::Binary(Binary::Compare(op), operands) = &self.node
            && let [Node::Column(column), Node::Constant(value)] = operands.each_ref().map(|it| &it.node)
            && let (Cells::Float(cells), Some(Floats::Constant(y))) =
                (frame.columns[*column], Operand::Constant(value).floats())
        {
            use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
            return specialised!(*op, [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual], op => {
                select(cells, move |x| !x.is_nan() & op.between(x, y), rows)
            });
        }
        match self.eval(frame, env) {
            Cells::Bool(truths) => select(truths, |truth| truth == Some(true), rows),
            other => {
                rows.clear();
                rows.extend((0..frame.len() as u32).filter(|&row| other.truth(row as usize) == Some(true)));
            }
        }
    }
}

/// Lists the positions that pass. Those of 64 are gathered as bits, so the cost is mostly by the row that is listed.
#[inline]
pub fn select<T: Copy>(cells: &[T], passes: impl Fn(T) -> bool, rows: &mut Vec<u32>) {
    /// Moves the lowest bit of each of a word's bytes to its highest byte.
    const PACK: u64 = 0x0102_0408_1020_4080;
    rows.clear();
    let (blocks, rest) = cells.as_chunks::<64>();
    for (first, block) in (0..).step_by(64).zip(blocks) {
        let mut bytes = [0; 64];
        bytes.iter_mut().zip(block).for_each(|(byte, &cell)| *byte = u8::from(passes(cell)));
        let words = bytes.as_chunks().0.iter().rev().map(|&word| u64::from_le_bytes(word));
        let mut bits = words.fold(0, |bits, word| bits << 8 | word.wrapping_mul(PACK) >> 56);
        rows.extend((0..bits.count_ones()).map(|_| {
            let row = first + bits.trailing_zeros();
            bits &= bits - 1;
            row
        }));
    }
    rows.extend((blocks.len() as u32 * 64..).zip(rest).filter(|(_, cell)| passes(**cell)).map(|(row, _)| row));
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
            Operand::Column(Cells::Float(cells)) => Some(Floats::Column(cells)),
            Operand::Constant(Value::Float(x)) => Some(Floats::Constant(*x)),
            Operand::Constant(Value::Int(n)) if n.unsigned_abs() <= EXACT_INTEGERS => Some(Floats::Constant(*n as f64)),
            _ => None,
        }
    }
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
                    zip_floats(floats, result.reset_floats(), move |x, y| {
                        let z = op.on_floats(x, y);
                        if z.is_finite() { z + 0.0 } else { f64::NAN }
                    });
                });
            }
            (Binary::Compare(op), Some(floats), ..) => {
                specialised!(op, [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual], op => {
                    zip_floats(floats, result.reset_truths(), move |x, y| {
                        std::hint::select_unpredictable(x.is_nan() | y.is_nan(), None, Some(op.between(x, y)))
                    });
                });
            }
            (Binary::PrintsAs, _, Operand::Column(Cells::Text(cells)), Operand::Constant(Value::Text(literal))) => {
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
        (Floats::Column(xs), Floats::Column(ys)) => out.extend(xs.iter().zip(ys).map(move |(&x, &y)| f(x, y))),
        (Floats::Column(xs), Floats::Constant(y)) => out.extend(xs.iter().map(move |&x| f(x, y))),
        (Floats::Constant(x), Floats::Column(ys)) => out.extend(ys.iter().map(move |&y| f(x, y))),
        (Floats::Constant(_), Floats::Constant(_)) => unreachable!("one operand is a column"),
    }
}
