//! Writes queries as rule text, each after those that it reads.

use std::sync::Arc;

use eddyline_lang::catalogue::spelt;
use eddyline_types::sets::intern;

use crate::Expr;
use crate::expr::{Closure, Piece};
use crate::stream::{Origin, Query, Source};

#[derive(Default)]
pub(crate) struct Writer {
    tables: Vec<String>,
    statements: String,
    streams: Vec<Written>,
    /// In the order of their numbers.
    pub closures: Vec<Closure>,
}

struct Written {
    /// The queries that write it. They are known by their address, so a stream that is used twice is written once.
    queries: Vec<Arc<Query>>,
    name: String,
    is_read: bool,
}

pub(crate) fn closure_name(number: usize) -> String {
    format!("closure_{}", number + 1)
}

impl Writer {
    /// Writes a query with all that it reads, and gives the name of its stream.
    pub fn output(&mut self, query: &Arc<Query>) -> String {
        let stream = self.stream(std::slice::from_ref(query));
        self.streams[stream].name.clone()
    }

    /// The rules, in which these streams come out.
    pub fn text(&self, outputs: &[String]) -> String {
        let mut text: String = self.tables.iter().map(|table| format!("CREATE TABLE {};\n", spelt(table))).collect();
        // A stream that a query reads comes out only if it is declared to, and then the others must be declared too.
        let outputs = || self.streams.iter().filter(|stream| outputs.contains(&stream.name));
        if outputs().any(|stream| stream.is_read) {
            text.extend(outputs().map(|stream| format!("CREATE OUTPUT STREAM {};\n", spelt(&stream.name))));
        }
        text + &self.statements
    }

    fn stream(&mut self, queries: &[Arc<Query>]) -> usize {
        let is_it = |it: &Written| it.queries.iter().map(Arc::as_ptr).eq(queries.iter().map(Arc::as_ptr));
        if let Some(known) = self.streams.iter().position(is_it) {
            return known;
        }
        let selects: Vec<Expr> = queries.iter().map(|query| self.select(query)).collect();
        let name = queries[0].name.clone().unwrap_or_else(|| format!("stream {}", self.streams.len() + 1));
        for select in selects {
            self.write(Expr::text(format!("INSERT INTO {} ", spelt(&name))).followed_by(select).then(";\n"));
        }
        self.streams.push(Written { queries: queries.to_vec(), name, is_read: false });
        self.streams.len() - 1
    }

    fn select(&mut self, query: &Query) -> Expr {
        let item = |(name, value): &(String, Expr)| value.clone().then(format!(" AS {}", spelt(name)));
        let items =
            if query.items.is_empty() { Expr::text("*") } else { Expr::joined(query.items.iter().map(item), ", ") };
        let mut select = Expr::text(if query.is_distinct { "SELECT DISTINCT " } else { "SELECT " }).followed_by(items);
        for (position, source) in query.sources.iter().enumerate() {
            let named = self.source(source);
            select = match &source.join {
                Some((join, on)) => {
                    select.then(format!(" {join} ")).followed_by(named).then(" ON ").followed_by(on.clone())
                }
                None => select.then(if position == 0 { " FROM " } else { ", " }).followed_by(named),
            };
        }
        let clauses = [
            (" MATCHING ", Expr::joined(query.matching.clone(), "")),
            (" WHERE ", Expr::joined(query.conditions(), " AND ")),
            (" GROUP BY ", Expr::joined(query.group.clone(), ", ")),
            (" EXPIRE AFTER ", Expr::joined(query.expiry.clone(), "")),
            (" HAVING ", Expr::joined(query.having.clone(), " AND ")),
            (" ALERT ", Expr::joined(query.alert.clone(), "")),
            (" OUTPUT ", Expr::joined(query.output.clone(), "")),
        ];
        let present = clauses.into_iter().filter(|(_, clause)| !clause.0.is_empty());
        present.fold(select, |select, (keyword, clause)| select.then(keyword).followed_by(clause))
    }

    fn source(&mut self, source: &Source) -> Expr {
        let name = match &source.origin {
            Origin::Input(name) => name.clone(),
            Origin::Table(name) => {
                intern(&mut self.tables, name.clone());
                name.clone()
            }
            Origin::Queries(queries) => {
                let stream = self.stream(queries);
                self.streams[stream].is_read = true;
                self.streams[stream].name.clone()
            }
        };
        let alias = if name == source.label { String::new() } else { format!(" AS {}", spelt(&source.label)) };
        let named = Expr::text(spelt(&name) + &alias);
        source.windows.iter().fold(named, |named, window| named.followed_by(window.clause(&source.label)))
    }

    fn write(&mut self, statement: Expr) {
        for piece in statement.0 {
            self.statements += &match piece {
                Piece::Text(text) | Piece::Field(text) => text,
                Piece::Closure(closure) => {
                    let known = self.closures.iter().position(|other| Arc::ptr_eq(&other.code, &closure.code));
                    closure_name(known.unwrap_or_else(|| {
                        self.closures.push(closure);
                        self.closures.len() - 1
                    }))
                }
            };
        }
    }
}
