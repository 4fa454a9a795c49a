//! Lowers a query with `MATCHING`.

use super::Compiled;
use super::bind::Binder;
use super::tail::Front;
use crate::Diagnostic;
use crate::syntax::ast;

impl<'a> Binder<'_, 'a> {
    pub fn pattern(&mut self, _query: &'a ast::Query, matching: &'a ast::Matching) -> Compiled<Front> {
        Err(Diagnostic::error(matching.pattern.span, "this version has no patterns"))
    }
}
