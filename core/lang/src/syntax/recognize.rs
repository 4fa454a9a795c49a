//! The syntax tree and the grammar of `MATCH_RECOGNIZE`.
//!
//! The clause makes a stream out of a stream, so it is parsed as a query of its own, which writes a stream such as
//! `reading.matches`. The query that has the clause reads that stream, and can join, window or alert on it.

use eddyline_types::names::{self, Name};
use eddyline_types::value::Text;

use super::ast::{Call, Expr, ExprKind, Ident, Item, Query, Source, Statement};
use super::cursor::{Parsed, Parser};
use super::lexer::Kind;
use crate::Diagnostic;
use crate::diagnostic::Span;
use crate::plan::recognize::RowsPerMatch;

#[derive(Debug)]
pub struct Recognize {
    pub partition: Vec<Expr>,
    pub order: Option<Ident>,
    pub measures: Vec<(Expr, Ident)>,
    pub rows_per_match: RowsPerMatch,
    pub skip: Skip,
    pub pattern: RowPattern,
    pub within: Option<Expr>,
    pub subsets: Vec<(Ident, Vec<Ident>)>,
    pub definitions: Vec<(Ident, Expr)>,
}

#[derive(Debug)]
pub enum Skip {
    PastLastRow,
    ToNextRow,
    ToFirst(Ident),
    ToLast(Ident),
}

#[derive(Debug)]
pub struct RowPattern {
    pub span: Span,
    pub kind: RowPatternKind,
}

#[derive(Debug)]
pub enum RowPatternKind {
    Variable(Ident),
    Start,
    End,
    /// With no parts, it is `()`.
    Sequence(Vec<RowPattern>),
    Either(Vec<RowPattern>),
    Permute(Vec<RowPattern>),
    Exclude(Box<RowPattern>),
    Repeat(Box<RowPattern>, Box<Quantifier>),
}

#[derive(Debug)]
pub struct Quantifier {
    pub least: Count,
    pub most: Option<Count>,
    pub is_greedy: bool,
}

#[derive(Debug)]
pub enum Count {
    /// That of `*`, `+` or `?`.
    Implied(u64),
    Written(Expr),
    /// The upper bound of `{n}`.
    SameAsLeast,
}

/// `RUNNING f(x)` and `FINAL f(x)` are parsed as calls of these names, which no text can call, with `f(x)` as the argument.
pub const RUNNING: &str = "RUNNING …";
pub const FINAL: &str = "FINAL …";

/// What the parser keeps for the clauses that it meets.
#[derive(Default)]
pub(super) struct RecognizeState {
    /// The stream that the current query writes, if it names one.
    pub target: Option<Text>,
    /// For each clause so far, the stream after which its own is named.
    owners: Vec<Text>,
    is_inside: bool,
}

impl Parser<'_> {
    pub fn sees_recognize(&self) -> bool {
        self.sees(0, "MATCH_RECOGNIZE") && self.sees(1, "(")
    }

    /// Parses the clause after a source, and gives the source that reads its rows.
    pub fn recognized(&mut self, input: Source) -> Parsed<Source> {
        let (start, label) = (self.bump(), input.label().clone());
        self.expect("(")?;
        let outer_subqueries = std::mem::take(&mut self.subquery_streams);
        let was_inside = std::mem::replace(&mut self.recognize_state.is_inside, true);
        let (clause, expiry) = self.nested(|parser| parser.deepen().and_then(|()| parser.recognize()))?;
        self.recognize_state.is_inside = was_inside;
        self.expect(")")?;

        let span = self.since(start);
        let stream = Ident { name: self.recognize_state.stream_name(&input.stream), span: input.stream.span };
        let star = Item { expr: Expr { span: start, kind: ExprKind::Star(None) }, alias: None };
        let query = Query {
            span,
            target: Some(stream.clone()),
            items: (clause.rows_per_match != RowsPerMatch::One).then_some(star).into_iter().collect(),
            sources: vec![input],
            recognize: Some(clause.into()),
            expiry,
            subquery_streams: std::mem::replace(&mut self.subquery_streams, outer_subqueries),
            ..Query::default()
        };
        self.implied.push(Statement::Query(query.into()));
        let alias = self.alias()?.or(Some(label));
        Ok(Source::plain(stream, alias))
    }

    /// Gives the clause, and the duration of its `EXPIRE AFTER`.
    fn recognize(&mut self) -> Parsed<(Recognize, Option<Expr>)> {
        let partition = self.after("PARTITION", |parser| {
            parser.expect("BY")?;
            parser.separated(",", Parser::expr)
        })?;
        let expiry = if partition.is_some() { self.after("EXPIRE", Parser::expiry)? } else { None };
        let order = self.after("ORDER", Parser::time_order)?;
        let measures = self.after("MEASURES", |parser| parser.separated(",", Parser::measure))?;
        let rows_per_match = self.rows_per_match()?;
        let skip = self.after("AFTER", Parser::skip)?.unwrap_or(Skip::PastLastRow);
        self.expect("PATTERN")?;
        self.expect("(")?;
        let pattern = self.row_pattern()?;
        self.expect(")")?;
        let within = self.after("WITHIN", Parser::duration)?;
        let subsets = self.after("SUBSET", |parser| parser.separated(",", Parser::subset))?;
        let definitions = self.after("DEFINE", |parser| parser.separated(",", Parser::definition))?;
        let clause = Recognize {
            partition: partition.unwrap_or_default(),
            order,
            measures: measures.unwrap_or_default(),
            rows_per_match,
            skip,
            pattern,
            within,
            subsets: subsets.unwrap_or_default(),
            definitions: definitions.unwrap_or_default(),
        };
        Ok((clause, expiry))
    }

    fn words(&mut self, words: &[&'static str]) -> Parsed<()> {
        words.iter().try_for_each(|word| self.expect(word))
    }

    fn time_order(&mut self) -> Parsed<Ident> {
        self.expect("BY")?;
        let mut field = self.name("`_time`")?;
        if self.eat(".") {
            field = self.any_name("`_time`")?;
        }
        self.eat("ASC");
        if self.sees(0, "DESC") || self.sees(0, ",") {
            return Err(not_time_order(self.span()));
        }
        Ok(field)
    }

    fn measure(&mut self) -> Parsed<(Expr, Ident)> {
        let value = self.expr()?;
        self.expect("AS")?;
        Ok((value, self.name("a name")?))
    }

    fn rows_per_match(&mut self) -> Parsed<RowsPerMatch> {
        if self.eat("ONE") {
            self.words(&["ROW", "PER", "MATCH"])?;
        } else if self.eat("ALL") {
            self.words(&["ROWS", "PER", "MATCH"])?;
            let (rest, rows) = self
                .choose(&[
                    ("SHOW", (&["EMPTY", "MATCHES"][..], RowsPerMatch::All)),
                    ("OMIT", (&["EMPTY", "MATCHES"], RowsPerMatch::OmitEmpty)),
                    ("WITH", (&["UNMATCHED", "ROWS"], RowsPerMatch::WithUnmatched)),
                ])
                .unwrap_or((&[], RowsPerMatch::All));
            return self.words(rest).map(|()| rows);
        }
        Ok(RowsPerMatch::One)
    }

    fn skip(&mut self) -> Parsed<Skip> {
        self.words(&["MATCH", "SKIP"])?;
        if self.eat("PAST") {
            return self.words(&["LAST", "ROW"]).map(|()| Skip::PastLastRow);
        }
        if !self.eat("TO") {
            return Err(self.expected("`PAST LAST ROW` or `TO`"));
        }
        // A variable may be called `FIRST`, `LAST` or `NEXT`. The pattern then follows it at once.
        let is_variable = self.sees(1, "PATTERN") && self.sees(2, "(");
        if !is_variable && self.eat("NEXT") {
            return self.expect("ROW").map(|()| Skip::ToNextRow);
        }
        let is_first = !is_variable && self.choose(&[("FIRST", true), ("LAST", false)]) == Some(true);
        self.variable().map(if is_first { Skip::ToFirst } else { Skip::ToLast })
    }

    fn variable(&mut self) -> Parsed<Ident> {
        self.name("a pattern variable")
    }

    fn subset(&mut self) -> Parsed<(Ident, Vec<Ident>)> {
        let name = self.name("the subset's name")?;
        self.expect("=")?;
        Ok((name, self.list(Parser::variable)?))
    }

    fn definition(&mut self) -> Parsed<(Ident, Expr)> {
        let variable = self.variable()?;
        self.expect("AS")?;
        Ok((variable, self.expr()?))
    }

    fn row_pattern(&mut self) -> Parsed<RowPattern> {
        self.nested(|parser| {
            parser.deepen()?;
            let start = parser.span();
            let choices = parser.separated("|", Parser::row_sequence)?;
            Ok(RowPattern { span: parser.since(start), kind: RowPatternKind::Either(choices) })
        })
    }

    fn row_sequence(&mut self) -> Parsed<RowPattern> {
        let (start, mut parts) = (self.span(), vec![self.row_factor()?]);
        while self.sees_name() || ["(", "^", "$", "{"].iter().any(|symbol| self.sees(0, symbol)) {
            parts.push(self.row_factor()?);
        }
        Ok(RowPattern { span: self.since(start), kind: RowPatternKind::Sequence(parts) })
    }

    fn row_factor(&mut self) -> Parsed<RowPattern> {
        let start = self.span();
        let kind = self.row_primary()?;
        let primary = RowPattern { span: self.since(start), kind };
        let Some((least, most)) = self.bounds()? else { return Ok(primary) };
        let quantifier = Quantifier { least, most, is_greedy: !self.eat("?") };
        Ok(RowPattern { span: self.since(start), kind: RowPatternKind::Repeat(primary.into(), quantifier.into()) })
    }

    fn row_primary(&mut self) -> Parsed<RowPatternKind> {
        if self.eat("^") {
            Ok(RowPatternKind::Start)
        } else if self.eat("$") {
            Ok(RowPatternKind::End)
        } else if self.eat("(") {
            let kind = if self.sees(0, ")") { RowPatternKind::Sequence(Vec::new()) } else { self.row_pattern()?.kind };
            self.expect(")").map(|()| kind)
        } else if self.eat("{") {
            self.expect("-")?;
            let inner = self.row_pattern()?;
            self.words(&["-", "}"]).map(|()| RowPatternKind::Exclude(inner.into()))
        } else if self.sees(1, "(") && self.eat("PERMUTE") {
            self.list(Parser::row_pattern).map(RowPatternKind::Permute)
        } else {
            self.variable().map(RowPatternKind::Variable)
        }
    }

    /// The bounds of a quantifier, if one comes next.
    fn bounds(&mut self) -> Parsed<Option<(Count, Option<Count>)>> {
        if let Some((least, most)) = self.choose(&[("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))]) {
            return Ok(Some((Count::Implied(least), most.map(Count::Implied))));
        }
        if self.sees(1, "-") || !self.eat("{") {
            return Ok(None);
        }
        let least = if self.sees(0, ",") { Count::Implied(0) } else { Count::Written(self.primary()?) };
        let most = match self.eat(",") {
            true if self.sees(0, "}") => None,
            true => Some(Count::Written(self.primary()?)),
            false => Some(Count::SameAsLeast),
        };
        self.expect("}").map(|()| Some((least, most)))
    }

    /// `RUNNING f(…)` or `FINAL f(…)`, if that comes next inside the clause. A field may have either name.
    pub fn running_or_final(&mut self) -> Parsed<Option<ExprKind>> {
        const AFTER_A_FIELD: [&str; 9] = ["AND", "OR", "NOT", "IN", "LIKE", "BETWEEN", "WHEN", "THEN", "ELSE"];
        let precedes_call = self.recognize_state.is_inside
            && (self.kind(1) == Kind::Word && self.sees(2, "("))
            && !AFTER_A_FIELD.iter().any(|word| self.sees(1, word));
        let span = self.span();
        match precedes_call.then(|| self.choose(&[("RUNNING", RUNNING), ("FINAL", FINAL)])).flatten() {
            Some(name) => {
                let call = self.nested(|parser| parser.deepen().and_then(|()| parser.primary()))?;
                Ok(Some(ExprKind::Call(Call::plain(Ident { name: Name::plain(name), span }, vec![call]).into())))
            }
            None => Ok(None),
        }
    }
}

impl RecognizeState {
    /// A query keeps its state across a reload only if it writes the same stream. So the name depends as little as
    /// possible on the other statements.
    fn stream_name(&mut self, input: &Ident) -> Name {
        let owner = self.target.clone().unwrap_or_else(|| input.name.text.clone());
        let name = match self.owners.iter().filter(|other| names::same(other, &owner)).count() {
            0 => format!("{owner}.matches"),
            earlier => format!("{owner}.matches{}", earlier + 1),
        };
        self.owners.push(owner);
        Name::plain(&name)
    }
}

pub(crate) fn not_time_order(span: Span) -> Diagnostic {
    Diagnostic::error(span, "a stream's rows can only be matched in the order of their time")
        .with_help("write `ORDER BY _time`; events with the same time stay in the order that they came")
}
