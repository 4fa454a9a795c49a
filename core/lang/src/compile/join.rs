//! Lowers the sources of a join: a query that has several sources and no `MATCHING`.

use super::Compiled;
use super::bind::{Binder, Var};
use super::finish::LoweredSources;
use super::keep::BoundKeep;
use super::pipeline::Pipeline;
use crate::Diagnostic;
use crate::expr::Expr;
use crate::plan::{self, Operation, Side};
use crate::syntax::ast;

impl<'a> Binder<'_, 'a> {
    pub fn join(&mut self, query: &'a ast::Query) -> Compiled<LoweredSources> {
        let mut clauses = self.clauses(query)?;
        let mut conditions = Vec::new();
        let mut bound = Vec::new();
        for (position, source) in query.sources.iter().enumerate() {
            self.visible = 0..if source.optional { position + 1 } else { query.sources.len() };
            let mut on = self.conditions(source.on.as_ref(), None)?;
            let optional = source.optional.then(|| std::mem::take(&mut on));
            conditions.extend(on);
            bound.push((self.present(position), self.lookup_policy(position, &source.keeps)?, optional));
        }
        self.visible = 0..query.sources.len();
        conditions.extend(self.conditions(query.filter.as_ref(), None)?);
        self.check_join()?;
        if bound.iter().all(|(_, lookup_policy, _)| lookup_policy.is_none()) && self.reads_separate_inputs() {
            let warning =
                Diagnostic::warning(query.sources[1].stream.span, "no source holds rows, so no two events can meet");
            self.cx.warn(warning.with_help("add `KEEP LAST` or `KEEP 1 MINUTE` after a source"));
        }
        let members = (0..query.sources.len()).filter_map(|source| self.members(source));
        clauses.select_members(members.collect());

        let mut pipeline = Pipeline::new(self);
        // `pipeline` gains columns for computed `PER` keys. For a `LEFT JOIN` without a partner such a column is null,
        // even if its expression, such as `coalesce(x, 0)`, is not. So conditions are lowered against `fields`, which
        // lacks those columns.
        let fields = Pipeline::new(self);
        pipeline.extend(
            bound.iter().filter_map(|(_, lookup_policy, _)| lookup_policy.as_ref()).flat_map(BoundKeep::keys).cloned(),
        );
        let side =
            |(source, (present, lookup_policy, optional)): (usize, &(Expr, Option<BoundKeep>, Option<Vec<_>>))| {
                let own = self.vars_of(|var| matches!(var, Var::Source(of, _) if *of == source).then_some(()));
                let keys = lookup_policy.iter().flat_map(BoundKeep::keys);
                Side {
                    present: pipeline.at(present),
                    columns: pipeline.key(own.iter().map(|(var, ())| var).chain(keys)),
                    retention: lookup_policy.as_ref().map(|lookup_policy| lookup_policy.retention(&[], &pipeline)),
                    optional: optional.as_deref().map(|on| fields.conditions(on)),
                }
            };
        let sides = bound.iter().enumerate().map(side).collect();
        let width = pipeline.layout.len();
        let join = plan::Join { sides, conditions: fields.conditions(&conditions), width };
        pipeline.push(Operation::Join(join), fields.layout);
        pipeline.expire(&clauses.group, clauses.expiry_us);
        Ok(LoweredSources { pipeline, filter: Vec::new(), clauses, bound_keep: BoundKeep::default() })
    }

    fn reads_separate_inputs(&self) -> bool {
        let is_input = |source: usize| self.entry(source).stream.kind == plan::StreamKind::Input;
        self.sources[0].1 != self.sources[1].1 && is_input(0) && is_input(1)
    }

    fn check_join(&self) -> Compiled<()> {
        let Some((var, span)) = self.vars.iter().find(|(var, _)| !matches!(var, Var::Source(..) | Var::Clock(_)))
        else {
            return Ok(());
        };
        let what = if matches!(var, Var::Prev(..)) { "`prev`" } else { "an aggregate" };
        let error = Diagnostic::error(*span, format!("{what} cannot stand in a join"));
        Err(error.with_help("insert the joined rows into a stream, and window that: `INSERT INTO joined SELECT …; SELECT avg(x) FROM joined KEEP 1 HOUR;`"))
    }
}
