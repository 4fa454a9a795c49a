//! Rule text to a syntax tree, by recursive descent with one function for each rule of the grammar.
//!
//! Keywords are ordinary words that the grammar looks for, so nearly all of them stay usable as field names.

pub(crate) mod ast;
mod cursor;
mod expression;
mod lexer;
mod pattern;
mod query;
mod statement;

use crate::{Diagnostic, Limits};

pub(crate) use cursor::too_deep;
pub(crate) use expression::unit_named;

pub(crate) fn parse(text: &str, limits: &Limits) -> Result<Vec<ast::Statement>, Diagnostic> {
    if text.len() as u64 > limits.rule_bytes {
        let message = format!("the rules are {} bytes long, and the limit is {}", text.len(), limits.rule_bytes);
        return Err(Diagnostic::error(None, message).with_help("raise it with `--limit rule-bytes=N`"));
    }
    cursor::Parser::new(text, lexer::tokens(text)?, limits).statements()
}
