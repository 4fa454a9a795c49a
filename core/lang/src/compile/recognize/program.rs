//! Compiles a row pattern to a program. Counted repetitions and `PERMUTE` are written out, so their size is limited.
//!
//! The order of preference is the standard's: the left of two alternatives, more repetitions if the quantifier is greedy
//! and fewer if it is reluctant, and the permutations in lexicographic order.

use eddyline_types::value::Text;

use crate::Diagnostic;
use crate::compile::{Compiled, Compiler};
use crate::diagnostic::Span;
use crate::plan::recognize::{Instruction, Label, Variables};
use crate::syntax::ast::Ident;
use crate::syntax::recognize::{Count, Quantifier, RowPattern, RowPatternKind};

/// The limit on the parts of a pattern that is written out: its variables, anchors and groups.
const MOST_PARTS: u64 = 100_000;

pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    /// In the order of their first mention.
    pub variables: Vec<Text>,
    /// Where the first `{- … -}` stands.
    pub exclusion: Option<Span>,
}

/// The standard's form of a variable's name, which is in capitals unless it is quoted.
pub(super) fn canonical(variable: &Ident) -> Text {
    if variable.name.quoted { variable.name.text.clone() } else { variable.text().to_uppercase().into() }
}

pub(super) fn compile<'a>(cx: &mut Compiler<'a>, pattern: &'a RowPattern) -> Compiled<Program> {
    let program = Program { instructions: Vec::new(), variables: Vec::new(), exclusion: None };
    let mut writer = Writer { cx, program, parts: 0, whole: pattern.span, is_excluded: false };
    writer.declare(pattern)?;
    writer.write(pattern)?;
    writer.program.instructions.push(Instruction::Match);
    Ok(writer.program)
}

struct Writer<'w, 'a> {
    cx: &'w mut Compiler<'a>,
    program: Program,
    parts: u64,
    whole: Span,
    is_excluded: bool,
}

impl<'a> Writer<'_, 'a> {
    /// Lists the variables first, since one under `{0}` is never written.
    fn declare(&mut self, pattern: &RowPattern) -> Compiled<()> {
        match &pattern.kind {
            RowPatternKind::Variable(variable) if self.program.variables.contains(&canonical(variable)) => Ok(()),
            RowPatternKind::Variable(variable) if self.program.variables.len() == Variables::BITS as usize => {
                let message = format!("a pattern can have at most {} variables", Variables::BITS);
                Err(Diagnostic::error(variable.span, message))
            }
            RowPatternKind::Variable(variable) => {
                self.program.variables.push(canonical(variable));
                Ok(())
            }
            RowPatternKind::Start | RowPatternKind::End => Ok(()),
            RowPatternKind::Sequence(parts) | RowPatternKind::Either(parts) | RowPatternKind::Permute(parts) => {
                parts.iter().try_for_each(|part| self.declare(part))
            }
            RowPatternKind::Exclude(inner) => {
                self.program.exclusion.get_or_insert(pattern.span);
                self.declare(inner)
            }
            RowPatternKind::Repeat(inner, _) => self.declare(inner),
        }
    }

    fn here(&self) -> u32 {
        self.program.instructions.len() as u32
    }

    /// Adds an instruction, and gives its address.
    fn push(&mut self, instruction: Instruction) -> u32 {
        self.program.instructions.push(instruction);
        self.here() - 1
    }

    /// Leaves room for an instruction whose target is not known yet.
    fn reserve(&mut self) -> u32 {
        self.push(Instruction::Match)
    }

    fn set(&mut self, address: u32, instruction: Instruction) {
        self.program.instructions[address as usize] = instruction;
    }

    fn count_part(&mut self) -> Compiled<()> {
        self.parts += 1;
        let message = match self.cx.nodes_left.checked_sub(1) {
            Some(left) if self.parts <= MOST_PARTS => {
                self.cx.nodes_left = left;
                return Ok(());
            }
            Some(_) => format!("this pattern has more than {MOST_PARTS} parts once it is written out"),
            None => "the rules are too large once their patterns are written out".into(),
        };
        Err(Diagnostic::error(self.whole, message)
            .with_help("permute fewer parts, or write a large count as `A+` with `count(A.*)` in `DEFINE`"))
    }

    fn write(&mut self, pattern: &'a RowPattern) -> Compiled<()> {
        if let RowPatternKind::Sequence(parts) | RowPatternKind::Either(parts) = &pattern.kind
            && let [only] = &parts[..]
        {
            return self.write(only);
        }
        self.count_part()?;
        match &pattern.kind {
            RowPatternKind::Variable(variable) => {
                let name = canonical(variable);
                let variable = self.program.variables.iter().take_while(|other| **other != name).count() as u8;
                self.push(Instruction::Row(Label { variable, is_excluded: self.is_excluded }));
            }
            RowPatternKind::Start => _ = self.push(Instruction::Start),
            RowPatternKind::End => _ = self.push(Instruction::End),
            RowPatternKind::Sequence(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            RowPatternKind::Either(choices) => self.either(choices, (0..choices.len()).map(|choice| vec![choice]))?,
            RowPatternKind::Permute(parts) => {
                let orders =
                    std::iter::successors(Some((0..parts.len()).collect()), |order: &Vec<_>| next_order(order));
                self.either(parts, orders)?;
            }
            RowPatternKind::Exclude(inner) => {
                let was_excluded = std::mem::replace(&mut self.is_excluded, true);
                self.write(inner)?;
                self.is_excluded = was_excluded;
            }
            RowPatternKind::Repeat(inner, quantifier) => self.repeat(inner, quantifier, pattern.span)?,
        }
        Ok(())
    }

    /// Each of the `choices` lists some of the `parts`, to be matched in sequence.
    fn either(&mut self, parts: &'a [RowPattern], choices: impl Iterator<Item = Vec<usize>>) -> Compiled<()> {
        let (mut choices, mut jumps) = (choices.peekable(), Vec::new());
        while let Some(choice) = choices.next() {
            let split = choices.peek().map(|_| self.reserve());
            choice.into_iter().try_for_each(|part| self.write(&parts[part]))?;
            if let Some(split) = split {
                jumps.push(self.reserve());
                self.set(split, Instruction::Split(split + 1, self.here()));
            }
        }
        jumps.into_iter().for_each(|jump| self.set(jump, Instruction::Jump(self.here())));
        Ok(())
    }

    fn repeat(&mut self, inner: &'a RowPattern, quantifier: &'a Quantifier, span: Span) -> Compiled<()> {
        let least = self.count(&quantifier.least, 0)?;
        let most = quantifier.most.as_ref().map(|most| self.count(most, least)).transpose()?;
        if most.is_some_and(|most| most < least) {
            return Err(Diagnostic::error(span, "this quantifier's upper bound is below its lower bound"));
        }
        let split = |again: u32, leave: u32| match quantifier.is_greedy {
            true => Instruction::Split(again, leave),
            false => Instruction::Split(leave, again),
        };
        let (mut last_copy, mut optional) = (self.here(), Vec::new());
        for copy in 0..most.unwrap_or(least.max(1)) {
            optional.extend((copy >= least).then(|| self.reserve()));
            last_copy = self.here();
            self.write(inner)?;
        }
        if most.is_none() {
            self.push(split(last_copy, self.here() + 1));
        }
        optional.into_iter().for_each(|entry| self.set(entry, split(entry + 1, self.here())));
        Ok(())
    }

    fn count(&mut self, count: &'a Count, least: u64) -> Compiled<u64> {
        match count {
            Count::Implied(count) => Ok(*count),
            Count::Written(count) => self.cx.count(count, 0),
            Count::SameAsLeast => Ok(least),
        }
    }
}

/// The permutation after this one, in lexicographic order.
fn next_order(order: &[usize]) -> Option<Vec<usize>> {
    let pivot = order.windows(2).rposition(|pair| pair[0] < pair[1])?;
    let mut next = order.to_vec();
    next.swap(pivot, order.iter().rposition(|&part| part > order[pivot])?);
    next[pivot + 1..].reverse();
    Some(next)
}
