//! Recognises Flink SQL and Esper's EPL in a statement that does not compile, and writes the equivalent rule.
//!
//! Such a statement has no syntax tree, so this works on its `tokens`, cut into the clauses of a `select`. The advice
//! takes one of three forms: a rule that gives the same rows; the nearest rule, with each way in which it differs; or
//! the reason why there is none. Whatever a translator does not understand leads to the last, and so does a rule that
//! would not compile.

mod esper;
mod esper_pattern;
mod flink;
mod hints;
mod select;
mod tokens;

use self::select::Select;
use self::tokens::Token;

/// A longer statement would not be read in an error message.
const MOST_TOKENS: usize = 600;

/// Why no rule is offered.
type Refusal = &'static str;
type Translated<T> = Result<T, Refusal>;

const UNKNOWN: Refusal = "this form is not translated";

/// Advice for an error at this byte of the rules, if its statement is in another dialect.
pub(super) fn advice(rules: &str, error_at: usize, compiles: impl Fn(&str) -> bool) -> Option<String> {
    let mut all = tokens::read(rules);
    let start = all.iter().rposition(|token| token.is(";") && token.at < error_at).map_or(0, |at| at + 1);
    let statement = all[start..].split_mut(|token| token.is(";")).next()?;
    let (dialect, translate): (_, fn(&Select<'_>) -> Translated<select::Rule>) = if flink::is_in(statement) {
        ("Flink SQL", flink::translate)
    } else if esper::is_in(statement) {
        // Esper has text in double quotes too.
        statement.iter_mut().for_each(|token| token.requote('"', '\''));
        ("Esper's EPL", esper::translate)
    } else {
        return hints::hint(statement, error_at).map(String::from);
    };
    statement.iter_mut().for_each(|token| token.requote('`', '"'));
    let is_same_function = select::rename_functions(statement);
    let earlier = &rules[..statement.first().map_or(0, |token: &Token| token.at)];
    let translated = Select::read(statement).and_then(|select| translate(&select)).and_then(|mut rule| {
        rule.note_if(!is_same_function, "Its functions are left as they were written, and may differ in meaning.");
        let text = rule.to_string();
        // It may need a declaration from earlier in the rules, and those may have errors of their own.
        if compiles(&text) || compiles(&format!("{earlier}{text}")) { Ok((text, rule.notes)) } else { Err(UNKNOWN) }
    });
    Some(match translated {
        Ok((rule, notes)) if notes.is_empty() => format!("this is {dialect}; here, write `{rule}`"),
        Ok((rule, notes)) => format!("this is {dialect}; the nearest rule is `{rule}`. {}", notes.join(" ")),
        Err(why) => format!("this is {dialect}, and {why}; see docs/dialects.md"),
    })
}
