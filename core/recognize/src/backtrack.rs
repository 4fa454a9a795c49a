//! The definition of an attempt: try the ways through the pattern in the order of preference, and take the first that
//! matches. If a way that comes before it needs a row that has not come yet, the attempt waits.
//!
//! It keeps nothing between calls, so a waiting attempt starts again with each new row. A pattern such as `(A+)+ B` has
//! exponentially many ways, and the limit on partial matches then ends the run.

use eddyline_lang::plan::recognize::{Instruction, Label};

use crate::terms::{Candidate, View};
use crate::{Exceeded, Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Matched,
    Waiting,
    Failed,
}

/// Why a way through the pattern stopped at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The row does not meet the variable's conditions, or the anchor does not hold there.
    Rejected,
    /// The time of `WITHIN` is over.
    Expired,
    /// The partition has no more rows.
    Ended,
    /// A row that has not come yet decides.
    Waiting,
}

/// What to do on the way back.
enum Undo {
    /// Go on from this address, with only so many rows taken.
    Resume { address: u32, taken: usize },
    /// Put back what [`Backtracker::entered`] said of this split.
    Leave { address: u32, before: Option<u64> },
}

#[derive(Default)]
pub struct Backtracker {
    stack: Vec<Undo>,
    /// For each split, the position at which the current way last passed it. A way that comes round to a split without
    /// having taken a row is given up, or `(A*)*` would loop for ever.
    entered: Vec<Option<u64>>,
}

impl Backtracker {
    /// Decides the attempts from `start` on, up to the first that does not fail.
    pub(crate) fn search(&mut self, view: &View<'_>, start: u64, labels: &mut Vec<Label>) -> Result<Outcome, Exceeded> {
        for start in start..view.rows.end() {
            match self.attempt(view, start, labels, |_, _, _| {})? {
                Verdict::Failed => {}
                verdict => return Ok(Outcome { start, is_match: verdict == Verdict::Matched }),
            }
        }
        Ok(Outcome { start: view.rows.end(), is_match: false })
    }

    /// Runs one attempt, and leaves the labels of its match in `labels`. `stopped` is told of each way that stops, with
    /// the labels of the rows that it had taken.
    pub fn attempt(
        &mut self,
        view: &View<'_>,
        start: u64,
        labels: &mut Vec<Label>,
        mut stopped: impl FnMut(&[Label], Instruction, Stop),
    ) -> Result<Verdict, Exceeded> {
        let program = &view.pattern.plan.program;
        // The last attempt may have ended before it had gone all the way back.
        while self.back().is_some() {}
        self.entered.resize(program.len(), None);
        labels.clear();
        let (mut address, mut backtracks) = (0, 0);
        loop {
            let (instruction, position) = (program[address as usize], start + labels.len() as u64);
            let next = match instruction {
                Instruction::Match => return Ok(Verdict::Matched),
                Instruction::Jump(target) => Some(target),
                Instruction::Split(preferred, other) => {
                    self.enter(address, position, other, labels.len()).then_some(preferred)
                }
                Instruction::Row(_) | Instruction::Start | Instruction::End => {
                    match step(view, instruction, start, labels) {
                        Ok(()) => Some(address + 1),
                        Err(stop) => {
                            stopped(labels, instruction, stop);
                            if stop == Stop::Waiting {
                                return Ok(Verdict::Waiting);
                            }
                            None
                        }
                    }
                }
            };
            address = match next {
                Some(next) => next,
                None if backtracks > view.cx.most_partial_matches => return Err(Exceeded::PartialMatches),
                None => {
                    let Some((resumed, taken)) = self.back() else { return Ok(Verdict::Failed) };
                    backtracks += 1;
                    labels.truncate(taken);
                    resumed
                }
            };
        }
    }

    /// Passes a split, and notes its `other` target. Gives false if the way has passed it at this position before.
    fn enter(&mut self, address: u32, position: u64, other: u32, taken: usize) -> bool {
        let before = self.entered[address as usize].replace(position);
        let is_new = before != Some(position);
        if is_new {
            self.stack.extend([Undo::Leave { address, before }, Undo::Resume { address: other, taken }]);
        }
        is_new
    }

    /// Goes back to the last split that has a target left to try.
    fn back(&mut self) -> Option<(u32, usize)> {
        loop {
            match self.stack.pop()? {
                Undo::Resume { address, taken } => return Some((address, taken)),
                Undo::Leave { address, before } => self.entered[address as usize] = before,
            }
        }
    }
}

/// Tests an anchor, or takes a row.
fn step(view: &View<'_>, instruction: Instruction, start: u64, labels: &mut Vec<Label>) -> Result<(), Stop> {
    let position = start + labels.len() as u64;
    let (has_come, ended) = (position < view.rows.end(), view.cx.ended);
    match instruction {
        Instruction::Start if position == 0 => Ok(()),
        Instruction::Start => Err(Stop::Rejected),
        Instruction::End if has_come => Err(Stop::Rejected),
        _ if view.has_expired(start, view.time_at(position)) => Err(Stop::Expired),
        Instruction::End if ended => Ok(()),
        Instruction::Row(_) if ended && !has_come => Err(Stop::Ended),
        Instruction::Row(label) if has_come && view.can_test(label.variable, position) => {
            view.cx.env.touch(1);
            labels.push(label);
            let candidate = Candidate { view, start, labels };
            let dependent = &view.pattern.definitions[label.variable as usize].dependent;
            if view.meets_local(label.variable, position)
                && dependent.iter().all(|it| it.holds(&candidate, view.cx.env))
            {
                return Ok(());
            }
            labels.pop();
            Err(Stop::Rejected)
        }
        _ => Err(Stop::Waiting),
    }
}
