//! Expressions that are evaluated for only some of a frame's rows: the later parts of an `AND`, and the arms of a `CASE`.
//! The columns that such a part reads are first copied for those rows, so that its loops stay dense.

use eddyline_types::data::{Cells, Column, Frame};
use smallvec::SmallVec;

use super::{Env, Expr, Vector};

pub(super) struct Partial {
    /// Over the `needed` columns.
    vector: Vector,
    needed: Vec<usize>,
    copies: Vec<Column>,
    /// A buffer for [`Partial::passing`].
    passed: Vec<u32>,
}

/// The listed rows of some columns. Only the number of its stamps means anything, as no expression reads them.
fn narrowed<'a, 'f: 'a>(frame: &Frame<'f>, rows: &[u32], needed: &[usize], copies: &'a mut [Column]) -> Frame<'a> {
    let columns = needed.iter().map(|&column| -> Cells<'a> { frame.columns[column] });
    if rows.len() == frame.len() {
        return Frame::new(frame.stamps, columns);
    }
    for (to, from) in copies.iter_mut().zip(columns) {
        to.clear();
        to.gather(from, rows);
    }
    Frame::new(&frame.stamps[..rows.len()], copies.iter().map(Column::cells))
}

impl Partial {
    pub fn new(expr: &Expr, compile: fn(&Expr) -> Vector) -> Partial {
        let (needed, mut expr) = (expr.columns(), expr.clone());
        expr.renumber(&|column| needed.partition_point(|&other| other < column));
        Partial { vector: compile(&expr), copies: vec![Column::default(); needed.len()], needed, passed: Vec::new() }
    }

    /// The value for each of the listed rows, which ascend.
    fn eval<'a, 'f: 'a>(&'a mut self, frame: &Frame<'f>, rows: &[u32], env: &Env<'_>) -> Cells<'a> {
        self.vector.eval(&narrowed(frame, rows, &self.needed, &mut self.copies), env)
    }

    /// The places in `rows` of those for which the condition is true.
    fn passing(&mut self, frame: &Frame<'_>, rows: &[u32], env: &Env<'_>) -> &[u32] {
        self.vector.select(&narrowed(frame, rows, &self.needed, &mut self.copies), env, &mut self.passed);
        &self.passed
    }

    /// Keeps those of the listed rows for which the condition is true.
    pub fn retain(&mut self, frame: &Frame<'_>, rows: &mut Vec<u32>, env: &Env<'_>) {
        let passed = self.passing(frame, rows, env);
        (0..).zip(passed).for_each(|(to, &from)| rows[to] = rows[from as usize]);
        rows.truncate(passed.len());
    }
}

pub(super) struct Case {
    conditions: Vec<Partial>,
    /// One for each condition, and then that of `ELSE`.
    results: Vec<Partial>,
    /// By row, its place in `results`. This and the field below are buffers.
    arms: Vec<u32>,
    rows: Vec<u32>,
}

impl Case {
    pub fn new(arms: &[(Expr, Expr)], otherwise: &Expr, compile: fn(&Expr) -> Vector) -> Case {
        let results = arms.iter().map(|(_, result)| result).chain([otherwise]);
        Case {
            conditions: arms.iter().map(|(condition, _)| Partial::new(condition, compile)).collect(),
            results: results.map(|result| Partial::new(result, compile)).collect(),
            arms: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Writes the value for each row to `result`, which is empty.
    pub fn run(&mut self, frame: &Frame<'_>, env: &Env<'_>, result: &mut Column) {
        let Case { conditions, results, arms, rows } = self;
        let (otherwise, mut conditions) = (conditions.len() as u32, conditions.iter_mut());
        arms.clear();
        arms.resize(frame.len(), otherwise);
        rows.clear();
        rows.extend(0..frame.len() as u32);
        // Each arm's values, and how many of them have been written.
        let mut values: SmallVec<[(Cells<'_>, usize); 4]> = SmallVec::new();
        for (arm, partial) in (0..).zip(results) {
            let cells = match conditions.next().filter(|_| !rows.is_empty()) {
                Some(condition) => {
                    condition.passing(frame, rows, env);
                    let taken = &mut condition.passed;
                    taken.iter_mut().for_each(|row| *row = rows[*row as usize]);
                    taken.iter().for_each(|&row| arms[row as usize] = arm);
                    rows.retain(|&row| arms[row as usize] == otherwise);
                    partial.eval(frame, taken, env)
                }
                None => partial.eval(frame, rows, env),
            };
            values.push((cells, 0));
        }
        for &arm in &*arms {
            let (cells, written) = &mut values[arm as usize];
            result.push_cell(*cells, *written);
            *written += 1;
        }
    }
}
