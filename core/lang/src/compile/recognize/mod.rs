//! Lowers a query that the parser has made from `MATCH_RECOGNIZE`.
//!
//! ```text
//! Select      the key, and what terms read from a single row     if any of that is computed
//! Expire                                                         under `EXPIRE AFTER`
//! Recognize   the carried columns, and the measures' terms
//! Select      the measures                                       if any is more than a term
//! ```

mod program;
mod terms;

use eddyline_types::names::{self, Name};
use eddyline_types::sets::{distinct, intern};
use eddyline_types::value::Type;

use self::program::Program;
pub(super) use self::terms::MatchScope;
use self::terms::OF_MEMBER;
use super::bind::{AggregateCall, Binder, Typed, Var};
use super::clauses::Clauses;
use super::finish::LoweredSources;
use super::items::Selected;
use super::keep::BoundKeep;
use super::pipeline::Pipeline;
use super::{Compiled, MOST_COLUMNS, Purpose};
use crate::Diagnostic;
use crate::aggregates::{Family, Stat};
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::recognize::{Anchor, Instruction, Navigation, Recognize, RowsPerMatch, Skip, Term};
use crate::plan::recognize::{UNIVERSAL, Variable};
use crate::plan::{Operation, hidden};
use crate::syntax::ast::{self, ExprKind, Ident};
use crate::syntax::recognize as syntax;

impl<'a> Binder<'_, 'a> {
    pub fn recognize(&mut self, query: &'a ast::Query, clause: &'a syntax::Recognize) -> Compiled<LoweredSources> {
        self.check_order(clause.order.as_ref())?;
        let program = program::compile(self.cx, &clause.pattern)?;
        if let Some(span) = program.exclusion.filter(|_| clause.rows_per_match == RowsPerMatch::WithUnmatched) {
            return Err(Diagnostic::error(span, "`WITH UNMATCHED ROWS` gives every row, so none can be excluded"));
        }
        let within_us = clause.within.as_ref().map(|duration| self.cx.duration(duration, 1)).transpose()?;

        // The parser has given the query a `*` if all rows come out. Their other fields follow the measures.
        let mut clauses = self.clauses(query)?;
        let other_fields = std::mem::take(&mut clauses.selected);
        clause.partition.iter().try_for_each(|part| self.partition_by(part, &mut clauses))?;

        self.match_scope = Some(MatchScope::new(&program.variables).into());
        clause.subsets.iter().try_for_each(|(name, members)| self.subset(name, members, &program))?;
        let skip = self.skip(&clause.skip, &program)?;
        let variables = self.definitions(clause, &program)?;
        self.measures(clause, &mut clauses)?;
        for field in other_fields {
            if let Some((_, name)) = clause.measures.iter().find(|(_, name)| names::same(name.text(), &field.name)) {
                let message = format!("this measure hides the event's own `{}`", field.name);
                self.cx.warn(Diagnostic::warning(name.span, message).with_help("choose another name"));
            }
            if !clauses.selected.iter().any(|column| names::same(&column.name, &field.name)) {
                clauses.selected.push(field);
            }
        }
        self.select_start_and_members(clause.rows_per_match, query.span, &mut clauses);

        let plan = Recognize {
            key: Vec::new(),
            kept: Vec::new(),
            variables,
            terms: Vec::new(),
            program: program.instructions,
            within_us,
            rows_per_match: clause.rows_per_match,
            skip,
            carried: 0,
            measures: Vec::new(),
        };
        let pipeline = self.lower_recognize(plan, &clauses);
        Ok(LoweredSources { pipeline, filter: Vec::new(), clauses, bound_keep: BoundKeep::default() })
    }

    fn check_order(&self, order: Option<&Ident>) -> Compiled<()> {
        // In an outline the data has not yet said which of its fields is the time.
        match order.filter(|field| self.cx.purpose != Purpose::Outline && !self.entry(0).is_time(&field.name)) {
            Some(field) => Err(syntax::not_time_order(field.span)),
            None => Ok(()),
        }
    }

    /// Adds a part to the key. One that is a field comes out under its name.
    fn partition_by(&mut self, part: &'a ast::Expr, clauses: &mut Clauses) -> Compiled<()> {
        let value = self.bind_row(part, "`PARTITION BY`")?;
        if self.uses_prev(&value.expr).is_some() {
            return Err(Diagnostic::error(part.span, "`prev` cannot stand in `PARTITION BY`"));
        }
        if clauses.group.contains(&value.expr) {
            return Ok(());
        }
        clauses.group.push(value.expr.clone());
        match &part.kind {
            ExprKind::Path(path) if !is_own_field(&path[path.len() - 1].name) => {
                select(clauses, &path[path.len() - 1], value)
            }
            _ => Ok(()),
        }
    }

    fn subset(&mut self, name: &Ident, members: &[Ident], program: &Program) -> Compiled<()> {
        if self.scope().find(name).is_some() {
            return Err(Diagnostic::error(
                name.span,
                format!("`{}` names a variable or a subset already", name.text()),
            ));
        }
        let mut variables = 0;
        for member in members {
            variables |= 1 << self.primary_variable(member, program)?;
        }
        self.scope().names.push((program::canonical(name), variables));
        Ok(())
    }

    /// The number of a variable that stands in the pattern itself.
    fn primary_variable(&mut self, name: &Ident, program: &Program) -> Compiled<usize> {
        self.scope().expect(name)?;
        let position = program.variables.iter().position(|known| *known == program::canonical(name));
        position.ok_or_else(|| Diagnostic::error(name.span, "this is a subset, and a pattern variable is needed here"))
    }

    fn skip(&mut self, skip: &syntax::Skip, program: &Program) -> Compiled<Skip> {
        match skip {
            syntax::Skip::PastLastRow => Ok(Skip::PastLastRow),
            syntax::Skip::ToNextRow => Ok(Skip::ToNextRow),
            syntax::Skip::ToLast(name) => self.scope().expect(name).map(Skip::ToLast),
            syntax::Skip::ToFirst(name) => {
                let variables = self.scope().expect(name)?;
                if matches!(program.instructions[0], Instruction::Row(label) if label.is_in(variables)) {
                    let message = "every match starts with this variable, so the search goes on at the next row";
                    self.cx.warn(
                        Diagnostic::warning(name.span, message).with_help("write `AFTER MATCH SKIP TO NEXT ROW`"),
                    );
                }
                Ok(Skip::ToFirst(variables))
            }
        }
    }

    fn definitions(&mut self, clause: &'a syntax::Recognize, program: &Program) -> Compiled<Vec<Variable>> {
        let mut variables: Vec<Variable> =
            program.variables.iter().map(|name| Variable { name: name.clone(), conditions: Vec::new() }).collect();
        for (name, condition) in &clause.definitions {
            let variable = &mut variables[self.primary_variable(name, program)?];
            if !variable.conditions.is_empty() {
                return Err(Diagnostic::error(name.span, format!("`{}` is defined twice", name.text())));
            }
            variable.conditions = self.conditions(Some(condition), None)?;
        }
        Ok(variables)
    }

    fn measures(&mut self, clause: &'a syntax::Recognize, clauses: &mut Clauses) -> Compiled<()> {
        self.scope().is_measure = true;
        for (measure, name) in &clause.measures {
            if is_own_field(&name.name) {
                let error = Diagnostic::error(name.span, format!("`{}` is the engine's own field", name.text()));
                return Err(error.with_help("choose another name"));
            }
            let mut value = self.bind(measure)?;
            // Every term is null in an unmatched row, but `coalesce(B.x, 0)` would not be.
            if clause.rows_per_match == RowsPerMatch::WithUnmatched && !matches!(value.expr, Expr::Column(_)) {
                value.expr = value.expr.only_if(self.term(Term::IsMatch, Expr::NULL, measure.span));
            }
            select(clauses, name, value)?;
        }
        Ok(())
    }

    /// A row's `_time` is when the match was decided. Its `_start` and `_members` say which events it is about.
    fn select_start_and_members(&mut self, rows_per_match: RowsPerMatch, span: Span, clauses: &mut Clauses) {
        let start = self.time(0, span);
        clauses.select_hidden(hidden::START, start, Type::Timestamp);
        let members = self.members(0).map(|own| match rows_per_match {
            RowsPerMatch::One => {
                let all = AggregateCall::of(Family::Collect, Stat::Ascending, vec![own]);
                self.aggregate_term(all, UNIVERSAL, true, span)
            }
            _ => own,
        });
        clauses.select_members(members.into_iter().collect());
    }

    /// Gives the plan its columns, and adds its stage.
    fn lower_recognize(&mut self, mut plan: Recognize, clauses: &Clauses) -> Pipeline {
        let MatchScope { mut terms, row_values, .. } = *self.match_scope.take().expect("it was set before binding");
        let term_of = |var: usize| if let Var::Term(term, _) = self.vars[var].0 { Some(term) } else { None };
        let (mut carried, mut measured) = (Vec::new(), Vec::new());
        for expr in clauses.selected.iter().map(|column| &column.value.expr).chain(&clauses.identity) {
            measured.extend(expr.columns().into_iter().filter(|&var| term_of(var).is_some()));
            carried.extend(self.row_vars([expr]));
        }
        // Explanations and sections tell each row's group from its key, even if that is not selected.
        carried.extend(clauses.group.iter().cloned());
        let (carried, measured) = (distinct(carried), distinct(measured));

        let mut kept = carried.clone();
        for term in &mut terms {
            match term {
                Term::Field(_, column) => *column = intern(&mut kept, row_values[*column].clone()),
                Term::Aggregate(aggregate) => {
                    for arg in &aggregate.args {
                        let needed = if self.reads_match(arg) { self.row_vars([arg]) } else { vec![arg.clone()] };
                        needed.into_iter().for_each(|value| _ = intern(&mut kept, value));
                    }
                }
                _ => {}
            }
        }
        let position = |value: &Expr| kept.iter().position(|column| column == value);
        let of_member = |var: usize| OF_MEMBER.iter().take_while(|other| **other != self.vars[var].0).count();
        for term in &mut terms {
            let Term::Aggregate(aggregate) = term else { continue };
            for arg in &mut aggregate.args {
                match position(arg) {
                    Some(column) => *arg = Expr::Column(column),
                    None => arg.renumber(&|var| position(&Expr::Column(var)).unwrap_or(kept.len() + of_member(var))),
                }
            }
        }

        let conditions = plan.variables.iter().flat_map(|variable| &variable.conditions);
        let tested = distinct(conditions.flat_map(|condition| condition.test.columns()));
        for condition in plan.variables.iter_mut().flat_map(|variable| &mut variable.conditions) {
            condition.test.renumber(&|var| tested.iter().take_while(|&&other| other != var).count());
        }
        let listed = |vars: &[usize]| vars.iter().filter_map(|&var| Some(terms[term_of(var)?].clone())).collect();
        (plan.terms, plan.measures) = (listed(&tested), listed(&measured));
        if plan.rows_per_match == RowsPerMatch::One {
            plan.measures.iter_mut().for_each(make_final);
        }

        let mut pipeline = Pipeline::new(self);
        pipeline.project(&[], clauses.group.iter().chain(&kept).cloned());
        pipeline.expire(&clauses.group, clauses.expiry_us);
        (plan.key, plan.kept) = (pipeline.key(&clauses.group), pipeline.key(&kept));
        plan.carried = carried.len();
        let layout = carried.into_iter().chain(measured.into_iter().map(Expr::Column)).collect();
        pipeline.push(Operation::Recognize(plan.into()), layout);
        pipeline
    }
}

/// With one row per match, measures are taken at the match's last row, where `RUNNING` is `FINAL`.
fn make_final(term: &mut Term) {
    match term {
        Term::Field(Navigation { anchor, .. }, _) | Term::Classifier(Navigation { anchor, .. })
            if *anchor == Anchor::Last =>
        {
            *anchor = Anchor::FinalLast;
        }
        Term::Aggregate(aggregate) => aggregate.is_final = true,
        _ => {}
    }
}

fn is_own_field(name: &Name) -> bool {
    hidden::ALL.iter().chain(&[hidden::TIME, hidden::STREAM]).any(|own| names::same(&name.text, own))
}

fn select(clauses: &mut Clauses, name: &Ident, value: Typed) -> Compiled<()> {
    if clauses.selected.iter().any(|column| column.name == name.name.text) {
        return Err(Diagnostic::error(name.span, format!("two columns are called `{}`", name.text())));
    }
    if clauses.selected.len() == MOST_COLUMNS {
        return Err(Diagnostic::error(name.span, format!("a query can select at most {MOST_COLUMNS} columns")));
    }
    clauses.selected.push(Selected { name: name.name.text.clone(), value, span: name.span });
    Ok(())
}
