//! Syntax to plan: names are resolved, types checked, and each query is lowered to a chain of steps.
//!
//! A query is first bound: its clauses become expressions over variables, such as "field x of source 0" or "the mean of
//! x". Lowering then decides which step makes each variable, and turns variables into column positions.

mod bind;
mod call;
mod catalog;
mod clauses;
mod clock;
mod constants;
mod forms;
mod items;
mod join;
mod keep;
mod link;
mod order;
mod parameters;
mod pattern;
mod pipeline;
mod resolve;
mod single;
mod tail;
mod text_order;
mod watch;

use eddyline_types::time::Zone;

use self::bind::Binder;
use self::catalog::Catalog;
use crate::interface::{Interface, Parameter};
use crate::plan::Plan;
use crate::syntax::ast::{self, Ident, Statement};
use crate::{Diagnostic, Options, syntax};

type Compiled<T> = Result<T, Diagnostic>;

/// How many statements the rules may have, and how many columns or aggregates one query.
const MOST_STATEMENTS: usize = 10_000;
const MOST_COLUMNS: usize = 4_000;

/// What rules are compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// An input may have fields beyond its schema, since its header has not been seen yet.
    Outline,
    /// The same rows as a run, but steps drop no column and screen no report, and each query has its debug_info.
    Explain,
    /// Every stream that a query writes is an output.
    Watch,
}

struct Compiler<'a> {
    purpose: Purpose,
    text: &'a str,
    options: &'a Options,
    zone: Zone,
    catalog: Catalog<'a>,
    parameters: Vec<Parameter>,
    warnings: Vec<Diagnostic>,
    /// How many more expression nodes may be made. Aliases and `IN` lists can make more than the text has.
    nodes_left: u64,
}

/// A query before it is linked to the queries around it.
struct Lowered {
    query: crate::plan::Query,
    /// The fields of its target that it fills, each with its column.
    fills: Vec<(usize, usize)>,
}

pub fn compile(text: &str, options: &Options, purpose: Purpose, zone: Zone) -> Compiled<(Plan, Interface)> {
    let statements = syntax::parse(text, &options.limits)?;
    if statements.len() > MOST_STATEMENTS {
        return Err(Diagnostic::error(None, format!("the rules have more than {MOST_STATEMENTS} statements")));
    }
    let queries: Vec<&ast::Query> = statements
        .iter()
        .filter_map(|statement| if let Statement::Query(query) = statement { Some(&**query) } else { None })
        .collect();
    if queries.is_empty() {
        return Err(Diagnostic::error(None, "the rules have no query").with_help("start with `SELECT * FROM reading;`"));
    }
    let targets = targets(&queries);
    let mut compiler = Compiler {
        purpose,
        text,
        options,
        zone,
        catalog: Catalog::new(&statements, &queries, &targets, options, purpose == Purpose::Outline)?,
        parameters: Vec::new(),
        warnings: Vec::new(),
        nodes_left: options.limits.rule_bytes.max(1 << 16),
    };
    compiler.declare_parameters(&statements)?;
    let mut lowered = Vec::new();
    for position in order::dependency_order(&queries, &targets, &compiler.catalog)? {
        lowered.push(compiler.query(queries[position], &targets[position])?);
    }
    let named_windows = compiler.named_windows()?;
    Ok(compiler.link(lowered, named_windows))
}

pub fn zone(options: &Options) -> Compiled<Zone> {
    let Some(name) = &options.zone else { return Ok(Zone::default()) };
    Zone::named(name).ok_or_else(|| {
        let error = Diagnostic::error(None, format!("there is no time zone named `{name}`"));
        error.with_help("use a name such as `Europe/Berlin`, or an offset such as `+02:00`")
    })
}

/// The stream that each query writes. Bare queries write `result`, `result2` and so on.
fn targets(queries: &[&ast::Query]) -> Vec<Ident> {
    let mut bare = 0;
    let target = |query: &&ast::Query| {
        query.target.clone().unwrap_or_else(|| {
            bare += 1;
            let name = if bare == 1 { "result".to_owned() } else { format!("result{bare}") };
            Ident { name: eddyline_types::names::Name::plain(&name), span: query.span }
        })
    };
    queries.iter().map(target).collect()
}

impl<'a> Compiler<'a> {
    fn query(&mut self, query: &'a ast::Query, target: &Ident) -> Compiled<Lowered> {
        let target = self.catalog.position(target);
        let mut binder = Binder::new(self, &query.sources, &query.items, Some(target))?;
        binder.check_triggered(query)?;
        let front = match &query.matching {
            Some(matching) => binder.pattern(query, matching)?,
            None if query.sources.len() > 1 => binder.join(query)?,
            None => binder.single(query)?,
        };
        binder.finish(query, front, target)
    }

    fn warn(&mut self, warning: Diagnostic) {
        const MOST_WARNINGS: usize = 100;
        if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
