//! The grammar of a query and its clauses.

use std::mem;

use eddyline_types::Value;

use super::ast::{Alert, Expr, ExprKind, Hold, Item, Keep, OutputClause, Policy, Query, Source, Subquery};
use super::cursor::{Parsed, Parser, unquote};
use super::lexer::Kind;
use crate::Diagnostic;

impl Parser<'_> {
    pub fn query(&mut self) -> Parsed<Query> {
        let start = self.span();
        let target = self.after("INSERT", |parser| {
            parser.expect("INTO")?;
            parser.name("a stream's name")
        })?;
        self.hoisted.target = target.as_ref().map(|target| target.name.text.clone());
        if !self.eat("SELECT") {
            return Err(self.expected(if target.is_some() { "`SELECT`" } else { "`SELECT`, `INSERT` or `CREATE`" }));
        }
        let distinct = Some(self.span()).filter(|_| self.eat("DISTINCT"));
        let items = self.separated(",", |parser| Ok(Item { expr: parser.expr()?, alias: parser.alias()? }))?;
        self.expect("FROM")?;
        let sources = self.sources()?;
        let matching = self.after("MATCHING", Parser::matching)?;
        let filter = self.after("WHERE", Parser::expr)?;
        let group = self.after("GROUP", |parser| {
            parser.expect("BY")?;
            parser.separated(",", Parser::expr)
        })?;
        let having = self.after("HAVING", Parser::expr)?;
        if having.is_some() && self.sees(0, "ALERT") {
            let error = Diagnostic::error(self.span(), "a query has `HAVING` or `ALERT WHEN`, not both");
            return Err(error.with_help("join the two conditions with `AND`"));
        }
        let alert = self.after("ALERT", Parser::alert)?;
        let output = self.after("OUTPUT", Parser::output)?;
        let (span, group, subquery_streams) =
            (self.since(start), group.unwrap_or_default(), mem::take(&mut self.subquery_streams));
        Ok(Query {
            span,
            target,
            distinct,
            items,
            sources,
            matching,
            recognize: None,
            filter,
            group,
            having,
            alert,
            output,
            subquery_streams,
        })
    }

    /// What follows `IN (SELECT`.
    pub fn subquery(&mut self) -> Parsed<Subquery> {
        self.eat("DISTINCT");
        let item = self.expr()?;
        self.expect("FROM")?;
        let source = self.source()?;
        self.subquery_streams.push(source.stream.clone());
        Ok(Subquery { item, source, filter: self.after("WHERE", Parser::expr)? })
    }

    fn sources(&mut self) -> Parsed<Vec<Source>> {
        let mut sources = vec![self.source()?];
        loop {
            if self.eat(",") {
                if self.sees(0, "MATCHING") {
                    return Ok(sources);
                }
                sources.push(self.source()?);
            } else if self.eat("CROSS") {
                self.expect("JOIN")?;
                sources.push(self.source()?);
            } else if self.eat("LEFT") {
                self.eat("OUTER");
                sources.push(self.joined_source(true)?);
            } else if self.eat("INNER") || self.sees(0, "JOIN") {
                sources.push(self.joined_source(false)?);
            } else {
                return Ok(sources);
            }
        }
    }

    fn joined_source(&mut self, optional: bool) -> Parsed<Source> {
        self.expect("JOIN")?;
        let source = self.source()?;
        self.expect("ON")?;
        Ok(Source { optional, on: Some(self.expr()?), ..source })
    }

    fn source(&mut self) -> Parsed<Source> {
        let stream = self.name("a stream's name")?;
        let mut source = Source::plain(stream, self.alias()?);
        if let Some(recognize) = self.grammar.recognize.filter(|_| self.sees_recognize()) {
            source = recognize(self, source)?;
        }
        Ok(Source { keeps: self.keeps()?, ..source })
    }

    pub fn keeps(&mut self) -> Parsed<Vec<Keep>> {
        let mut keeps = Vec::new();
        loop {
            let start = self.span();
            let Some(policy) = self.after("KEEP", Parser::policy)? else { return Ok(keeps) };
            let mut per = Vec::new();
            // A bare comma would start the next source.
            while self.eat("PER") {
                per.extend(if self.sees(0, "(") { self.list(Parser::expr)? } else { vec![self.expr()?] });
            }
            keeps.push(Keep { span: self.since(start), policy, per });
        }
    }

    fn policy(&mut self) -> Parsed<Policy> {
        if self.eat("ALL") {
            return Ok(Policy::All);
        }
        if self.eat("LAST") && !self.sees_amount() {
            self.eat("ROW");
            return Ok(Policy::Last);
        }
        if self.eat("UNTIL") {
            let moments = if self.sees(0, "(") { self.list(Parser::moment)? } else { vec![self.moment()?] };
            return Ok(Policy::Until(moments));
        }
        if self.eat("SESSION") {
            return self.duration().map(Policy::Session);
        }
        let batch = self.eat("EVERY");
        if !self.sees_amount() {
            return Err(self.expected("a window such as `10 ROWS`, `5 MINUTES` or `EVERY 1 HOUR`"));
        }
        let amount = self.primary()?;
        if self.eat("ROWS") || self.eat("ROW") {
            return Ok(if batch { Policy::EveryRows(amount) } else { Policy::Rows(amount) });
        }
        let length = self.with_unit(amount, "`ROWS` or a unit such as `SECONDS`")?;
        if batch {
            return Ok(Policy::Every(length));
        }
        Ok(match self.after("EVERY", Parser::duration)? {
            Some(period) => Policy::Hop { length, period },
            None => Policy::For(length),
        })
    }

    /// A moment of `KEEP UNTIL`. CCL also allows double quotes, which are unambiguous since no field can stand here.
    fn moment(&mut self) -> Parsed<Expr> {
        if self.kind(0) != Kind::QuotedName {
            return self.expr();
        }
        let kind = ExprKind::Literal(Value::Text(unquote(self.text(0))));
        Ok(Expr { span: self.bump(), kind })
    }

    fn sees_amount(&self) -> bool {
        matches!(self.kind(0), Kind::Number | Kind::Parameter) || self.sees(0, "(") || self.sees(0, "INTERVAL")
    }

    pub fn duration(&mut self) -> Parsed<Expr> {
        if !self.sees_amount() {
            return Err(self.expected("a duration such as `5 MINUTES`"));
        }
        let amount = self.primary()?;
        self.with_unit(amount, "a unit such as `SECONDS`")
    }

    /// Reads the unit after an amount. A bare number without one is an error, but a parameter may be a duration itself.
    fn with_unit(&mut self, amount: Expr, wanted: &str) -> Parsed<Expr> {
        if matches!(amount.kind, ExprKind::Literal(_)) { Err(self.expected(wanted)) } else { Ok(amount) }
    }

    fn alert(&mut self) -> Parsed<Alert> {
        Ok(Alert { raise: self.hold()?, clear: self.after("CLEAR", Parser::hold)? })
    }

    fn hold(&mut self) -> Parsed<Hold> {
        self.expect("WHEN")?;
        Ok(Hold { condition: self.expr()?, duration: self.after("FOR", Parser::duration)? })
    }

    fn output(&mut self) -> Parsed<OutputClause> {
        if self.eat("ON") {
            self.expect("CHANGE")?;
            self.after("OF", Parser::expr).map(OutputClause::OnChange)
        } else if self.eat("FIRST") {
            self.expect("EVERY")?;
            self.duration().map(OutputClause::FirstEvery)
        } else if self.eat("LAST") {
            self.expect("AFTER")?;
            self.duration().map(OutputClause::LastAfter)
        } else {
            Err(self.expected("`ON CHANGE`, `FIRST EVERY` or `LAST AFTER`"))
        }
    }
}
