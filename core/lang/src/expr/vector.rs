//! An expression evaluated a column at a time. Arithmetic, comparison, logic and `IS NULL` run as loops over typed
//! columns, and a function is called for each row of its arguments' columns, or once for each [text](Memo). `CASE`, and
//! `AND` in a filter, evaluate each part for [only the rows](super::partial) that reach it. Any other operator goes
//! row by row through [`Expr::eval`]. Every node keeps its buffer between calls.

use eddyline_types::data::{Cells, Column, Frame};
use eddyline_types::scan::bits_of;
use eddyline_types::value::{Type, Value};
use smallvec::SmallVec;

use super::binary::{Binary, Floats, Operand, specialised};
use super::eval::connect;
use super::memo::Memo;
use super::partial::{Case, Partial};
use super::{Comparison, Env, Expr, cast};

/// For fewer rows than this, `CASE` is quicker row by row.
const LEAST_CASE_ROWS: usize = 8;

/// An expression compiled for columns, with the buffer for its result.
pub struct Vector {
    node: Node,
    result: Column,
}

enum Node {
    Column(usize),
    Constant(Value),
    Not(Box<Vector>),
    /// `IS NULL` of a column.
    IsNull(usize),
    /// `AND` or `OR`, with the value that short-circuits it: false for `AND`, true for `OR`.
    Connect(bool, Vec<Vector>),
    /// `AND` of which only true counts: the first part, and the rest.
    Filter(Box<Vector>, Vec<Partial>),
    Binary(Binary, Box<[Vector; 2]>),
    Cast(Box<Vector>, Type),
    /// With the whole expression.
    Case(Box<Case>, Expr),
    /// `sqrt`, which every standard deviation compiles to: its argument, and the call on a frame of that one column.
    Root(Box<Vector>, Expr),
    /// `coalesce` of columns, which a pattern's key compiles to: the first column, and the whole call.
    Coalesce(usize, Expr),
    /// Any other call, with its arguments.
    Call(Expr, Vec<Vector>),
    /// An expression of one column, and how it is evaluated where that holds no text.
    Memo(Box<(Memo, Vector)>),
    RowByRow(Expr),
}

impl Vector {
    pub fn new(expr: &Expr) -> Vector {
        match Memo::new(expr) {
            Some(memo) => Vector { node: Node::Memo((memo, Vector::plain(expr)).into()), result: Column::default() },
            None => Vector::of(expr, Vector::new),
        }
    }

    /// A condition that is only for [`Vector::select`].
    pub fn filter(expr: &Expr) -> Vector {
        match expr {
            Expr::And(parts) if let ([first, rest @ ..], None) = (&parts[..], Memo::new(expr)) => {
                let rest = rest.iter().map(|part| Partial::new(part, Vector::filter)).collect();
                Vector { node: Node::Filter(Vector::filter(first).into(), rest), result: Column::default() }
            }
            _ => Vector::new(expr),
        }
    }

    /// With no memo in it.
    fn plain(expr: &Expr) -> Vector {
        Vector::of(expr, Vector::plain)
    }

    fn of(expr: &Expr, part: fn(&Expr) -> Vector) -> Vector {
        let binary = |op, left: &Expr, right: &Expr| Node::Binary(op, [part(left), part(right)].into());
        let node = match expr {
            _ if let Some(value) = expr.constant() => Node::Constant(value.clone()),
            Expr::Column(column) => Node::Column(*column),
            Expr::Not(inner) => Node::Not(part(inner).into()),
            Expr::IsNull(inner) if let Expr::Column(column) = **inner => Node::IsNull(column),
            Expr::And(parts) => Node::Connect(false, parts.iter().map(part).collect()),
            Expr::Or(parts) => Node::Connect(true, parts.iter().map(part).collect()),
            Expr::Arithmetic(op, left, right) => binary(Binary::Arithmetic(*op), left, right),
            Expr::Compare(op, left, right) => binary(Binary::Compare(*op), left, right),
            Expr::PrintsAs(value, literal) => binary(Binary::PrintsAs, value, literal),
            Expr::Cast(inner, to) => Node::Cast(part(inner).into(), *to),
            Expr::Case(arms, otherwise) => Node::Case(Case::new(arms, otherwise, part).into(), expr.clone()),
            Expr::Call(function, args) if function.name == "sqrt" => {
                Node::Root(part(&args[0]).into(), Expr::Call(function, vec![Expr::Column(0)]))
            }
            Expr::Call(function, args)
                if let ("coalesce", [Expr::Column(first), rest @ ..]) = (function.name, &args[..])
                    && rest.iter().all(|arg| matches!(arg, Expr::Column(_))) =>
            {
                Node::Coalesce(*first, expr.clone())
            }
            Expr::Call(function, args) => Node::Call(Expr::Call(function, Vec::new()), args.iter().map(part).collect()),
            Expr::Linked(function, args) => {
                Node::Call(Expr::Linked(function.clone(), Vec::new()), args.iter().map(part).collect())
            }
            other => Node::RowByRow(other.clone()),
        };
        Vector { node, result: Column::default() }
    }

    /// The expression's value for each row.
    pub fn eval<'a, 'f: 'a>(&'a mut self, frame: &Frame<'f>, env: &Env<'_>) -> Cells<'a> {
        let Vector { node, result } = self;
        result.clear();
        match node {
            Node::Column(column) => return frame.columns[*column],
            Node::Constant(value) => (0..frame.len()).for_each(|_| result.push_copy(value)),
            Node::Coalesce(first, _) if let cells @ Cells::Text(_) = frame.columns[*first] => return cells,
            Node::Case(case, _) if frame.len() >= LEAST_CASE_ROWS => case.run(frame, env, result),
            Node::Cast(inner, to) => match inner.eval(frame, env) {
                cells if cells.kind() == *to => return cells,
                cells => (0..frame.len()).for_each(|row| result.push(cast(cells.get(row), *to, env))),
            },
            Node::Filter(..) => unreachable!("a filter only selects"),
            Node::Coalesce(_, expr) | Node::Case(_, expr) | Node::RowByRow(expr) => {
                (0..frame.len()).for_each(|row| result.push(expr.eval(&(frame, row), env)));
            }
            Node::Call(call, args) => {
                let operands: SmallVec<[_; 3]> = args.iter_mut().map(|arg| arg.operand(frame, env)).collect();
                let mut values: SmallVec<[_; 3]> = operands.iter().map(|_| Value::Null).collect();
                let values = &mut values[..];
                for row in 0..frame.len() {
                    for (value, operand) in values.iter_mut().zip(&operands) {
                        if row == 0 || matches!(operand, Operand::Column(_)) {
                            *value = operand.get(row);
                        }
                    }
                    result.push(match call {
                        Expr::Call(function, _) => (function.apply)(values, env),
                        Expr::Linked(function, _) => function.apply(values, env),
                        _ => unreachable!("it is a call"),
                    });
                }
            }
            Node::Memo(both) => {
                let (memo, plain) = &mut **both;
                match Some(frame.columns[memo.column]).filter(|_| !memo.has_given_up) {
                    Some(Cells::Text(texts)) => texts.iter().for_each(|text| result.push(memo.eval(Some(text), env))),
                    Some(Cells::NullableText(texts)) => {
                        (0..frame.len()).for_each(|row| result.push(memo.eval(texts.get(row), env)));
                    }
                    _ => return plain.eval(frame, env),
                }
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
            Node::IsNull(column) => {
                let cells = frame.columns[*column];
                result.reset_truths().extend((0..frame.len()).map(|row| Some(cells.is_null(row))));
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

    fn operand<'a, 'f: 'a>(&'a mut self, frame: &Frame<'f>, env: &Env<'_>) -> Operand<'a> {
        if !matches!(self.node, Node::Constant(_)) {
            return Operand::Column(self.eval(frame, env));
        }
        let Node::Constant(value) = &self.node else { unreachable!("checked above") };
        Operand::Constant(value)
    }

    /// Lists the rows for which the condition is true.
    pub fn select(&mut self, frame: &Frame<'_>, env: &Env<'_>, rows: &mut Vec<u32>) {
        if let Node::Filter(first, rest) = &mut self.node {
            first.select(frame, env, rows);
            for part in rest {
                if !rows.is_empty() {
                    part.retain(frame, rows, env);
                }
            }
            return;
        }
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

/// Lists the positions of the cells that pass. Each block of 64 is tested without branches into a bit mask, so a cell
/// that fails costs almost nothing.
#[inline]
pub fn select<T: Copy>(cells: &[T], passes: impl Fn(T) -> bool, rows: &mut Vec<u32>) {
    rows.clear();
    let (blocks, rest) = cells.as_chunks::<64>();
    for (first, block) in (0..).step_by(64).zip(blocks) {
        let mut bits = bits_of(block, &passes);
        rows.extend((0..bits.count_ones()).map(|_| {
            let row = first + bits.trailing_zeros();
            bits &= bits - 1;
            row
        }));
    }
    rows.extend((blocks.len() as u32 * 64..).zip(rest).filter(|(_, cell)| passes(**cell)).map(|(row, _)| row));
}

#[cfg(test)]
mod tests {
    use eddyline_types::data::{Rows, Stamp};
    use eddyline_types::time::{self, Zone};
    use proptest::prelude::*;
    use proptest::sample::select as one_of;

    use super::*;
    use crate::expr::{Arithmetic, Function, Literal};

    /// For each type, values on both sides of where its arithmetic overflows or rounds. The last list is mixed.
    fn samples() -> Vec<Vec<Value>> {
        let integers = [0, 1, -1, 7, 1 << 53, (1 << 53) + 1, i64::MIN, i64::MAX];
        let mut samples = vec![
            integers.map(Value::Int).to_vec(),
            integers.map(Value::Interval).to_vec(),
            [0, 7, 7 * time::SECOND, *time::RANGE.start(), *time::RANGE.end()].map(Value::Time).to_vec(),
            [0.0, -1.0, 0.5, 7.0, (1u64 << 53) as f64, i64::MAX as f64, f64::MAX].map(Value::Float).to_vec(),
            ["", "7", "007", "10", "1970-01-01T00:00:07Z"].map(Value::from).to_vec(),
            [true, false].map(Value::Bool).to_vec(),
        ];
        samples.push(samples.concat());
        samples
    }

    fn cells() -> impl Strategy<Value = Vec<Value>> {
        (one_of(samples()), any::<bool>()).prop_flat_map(|(mut values, has_nulls)| {
            values.extend(has_nulls.then_some(Value::Null));
            prop::collection::vec(one_of(values), 12)
        })
    }

    fn operations(left: &Expr, right: &Expr) -> Vec<Expr> {
        use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let (left, right) = (|| Box::new(left.clone()), || Box::new(right.clone()));
        let mut all = vec![Expr::IsNull(left()), Expr::PrintsAs(left(), right())];
        all.extend([Add, Subtract, Multiply, Divide, Remainder].map(|op| Expr::Arithmetic(op, left(), right())));
        let comparisons = [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual];
        all.extend(comparisons.map(|op| Expr::Compare(op, left(), right())));
        let call = |name, args| Expr::Call(Function::named(name).unwrap(), args);
        all.extend(["lower", "hour", "abs", "length"].map(|name| call(name, vec![*left()])));
        all.push(call("concat", vec![call("upper", vec![*left()]), *right()]));
        let length = Box::new(call("length", vec![*left()]));
        all.push(Expr::Arithmetic(Multiply, length, Expr::Literal(Literal(Value::Int(i64::MAX))).into()));
        all.extend([Type::Integer, Type::Float, Type::String].map(|to| Expr::Cast(left(), to)));
        let (product, is_less) = (Expr::Arithmetic(Multiply, left(), right()), Expr::Compare(Less, left(), right()));
        all.push(Expr::Case(vec![(is_less.clone(), product.clone()), (Expr::IsNull(left()), *right())], left()));
        all.push(Expr::Case(
            vec![(is_less, *left()), (Expr::IsNull(product.clone().into()), Expr::NULL)],
            product.into(),
        ));
        all
    }

    proptest! {
        #[test]
        fn columns_give_the_values_and_overflows_of_single_rows(tables in prop::collection::vec((cells(), cells()), 2)) {
            let (zone, first) = (Zone::default(), &tables[0]);
            let constant = |value: &Value| Expr::Literal(Literal(value.clone()));
            let (lefts, rights) = ([Expr::Column(0), constant(&first.0[0])], [Expr::Column(1), constant(&first.1[0])]);
            for expr in lefts.iter().flat_map(|left| rights.iter().flat_map(|right| operations(left, right))) {
                // One vector takes both tables, so its buffer has to change type.
                let mut vector = Vector::new(&expr);
                for (left, right) in &tables {
                    let mut rows = Rows::new(2);
                    left.iter().zip(right).for_each(|(a, b)| rows.push(Stamp::deadline(0), [a.clone(), b.clone()]));
                    let (frame, by_column, by_row) = (rows.frame(), Env::new(&zone), Env::new(&zone));
                    let expected: Vec<Value> = (0..rows.len()).map(|row| expr.eval(&(&frame, row), &by_row)).collect();
                    let cells = vector.eval(&frame, &by_column);
                    let values: Vec<Value> = (0..cells.len()).map(|row| cells.get(row)).collect();
                    // `==` would take the integer 1 for the float 1.
                    prop_assert_eq!(format!("{values:?}"), format!("{expected:?}"), "{:?}", expr);
                    prop_assert_eq!(by_column.overflows.get(), by_row.overflows.get(), "{:?}", expr);

                    let is_given = Expr::Not(Expr::IsNull(Expr::Column(1).into()).into());
                    let (both, mut selected) = (Expr::And(vec![is_given, expr.clone()]), Vec::new());
                    Vector::filter(&both).select(&frame, &by_column, &mut selected);
                    let holds = |&row: &u32| both.holds(&(&frame, row as usize), &by_row);
                    prop_assert_eq!(selected, (0..rows.len() as u32).filter(holds).collect::<Vec<_>>(), "{:?}", both);
                }
            }
        }
    }
}
