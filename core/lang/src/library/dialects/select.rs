//! The clauses that all the dialects share: a foreign query cut into them, and the rule that is put together from them.

use std::fmt;

use super::tokens::{Token, Tokens, after, cut, read, split, text};
use super::{MOST_TOKENS, Translated, UNKNOWN};
use crate::aggregates::AGGREGATES;

/// A foreign query. A clause that it lacks is empty.
pub(super) struct Select<'a> {
    /// All up to the first item, such as `insert into s select`.
    pub head: Tokens<'a>,
    pub items: Vec<Tokens<'a>>,
    pub sources: Vec<Source<'a>>,
    pub filter: Tokens<'a>,
    pub group: Vec<Tokens<'a>>,
    pub having: Tokens<'a>,
    /// From `output`, `order by` or `limit` on.
    pub tail: Tokens<'a>,
}

pub(super) struct Source<'a> {
    /// The comma or the words, such as `left outer join`, that come before it.
    pub joint: Tokens<'a>,
    pub body: Tokens<'a>,
    pub on: Tokens<'a>,
}

const JOINTS: &str = ", join inner left right full outer cross";

impl<'a> Select<'a> {
    pub fn read(statement: Tokens<'a>) -> Translated<Select<'a>> {
        let (before, select) = cut(statement, "select");
        let (items, mut rest) =
            cut(after(select, "select").filter(|_| statement.len() <= MOST_TOKENS).ok_or(UNKNOWN)?, "from");
        let mut clause = |start: &str, later: &str| {
            let Some(tokens) = after(rest, start) else { return &rest[..0] };
            // `Order` is a common name for a stream.
            let mut end = cut(tokens, later).0.len();
            while after(&tokens[end..], "order").is_some_and(|next| after(next, "by").is_none()) {
                end += 1 + cut(&tokens[end + 1..], later).0.len();
            }
            rest = &tokens[end..];
            &tokens[..end]
        };
        let mut from = clause("from", "where group having output order limit");
        let filter = clause("where", "group having output order limit");
        let group = split(clause("group by", "having output order limit"), ",");
        let having = clause("having", "output order limit");
        let mut sources = Vec::new();
        while !from.is_empty() {
            let (joint, others) = from.split_at(from.iter().take_while(|token| token.is_any(JOINTS)).count());
            let (source, others) = cut(others, JOINTS);
            let (body, on) = cut(source, "on");
            sources.push(Source { joint, body, on: after(on, "on").unwrap_or_default() });
            from = others;
        }
        let (head, items) = (&statement[..=before.len()], split(items, ","));
        Ok(Select { head, items, sources, filter, group, having, tail: rest })
    }

    pub fn is_aggregated(&self) -> bool {
        self.items.iter().chain([&self.having]).any(|tokens| has_aggregate(tokens))
    }
}

impl Source<'_> {
    pub fn is_inner(&self) -> bool {
        self.joint.iter().all(|token| token.is_any(", join inner cross"))
    }

    /// Its part of `FROM`, given what its body and its condition have become.
    pub fn written(&self, body: &str, on: &str) -> String {
        match (text(self.joint).as_str(), on) {
            ("", _) => body.into(),
            (_, "") if self.is_inner() => format!(", {body}"),
            (joint, _) => format!(" {joint} {body} ON {on}"),
        }
    }
}

/// The alias in what follows a source: nothing, `name` or `as name`.
pub(super) fn alias(tokens: Tokens<'_>) -> Translated<Option<&str>> {
    match after(tokens, "as").unwrap_or(tokens) {
        [] => Ok(None),
        [name] if name.is_name() && !name.is("unidirectional") => Ok(Some(&name.text)),
        _ => Err(UNKNOWN),
    }
}

pub(super) fn has_aggregate(tokens: Tokens<'_>) -> bool {
    tokens.windows(2).any(|pair| pair[1].is("(") && AGGREGATES.iter().any(|it| pair[0].is(it.name)))
}

/// Gives the statistics of a sample their names here. Tells whether all other functions are known to mean the same.
pub(super) fn rename_functions(statement: &mut [Token]) -> bool {
    const SAME: &str = "count sum avg min max median first last stddev_pop stddev_samp var_pop var_samp abs coalesce \
        lower upper floor ceil sqrt power exp ln nullif";
    let mut is_same = true;
    for at in 1..statement.len() {
        let is_view = at > 1 && statement[at - 2].is_any("# :");
        if statement[at].is("(") && !is_view {
            let name = &mut statement[at - 1];
            if let Some((_, ours)) =
                [("stddev", "stddev_samp"), ("variance", "var_samp")].iter().find(|it| name.is(it.0))
            {
                name.text = (*ours).into();
            }
            let lower = name.text.to_lowercase();
            let is_function = crate::catalogue::functions().any(|it| it.name == lower)
                || crate::expr::Function::named(&lower).is_some();
            is_same &= name.is_any(SAME) || !(is_function || name.is_any("cast extract"));
        }
    }
    is_same
}

/// A query in the rule language, and a sentence for each way in which it differs from the foreign one.
#[derive(Default)]
pub(super) struct Rule {
    pub head: String,
    pub items: Vec<String>,
    pub from: String,
    pub filter: Vec<String>,
    pub group: Vec<String>,
    pub having: Vec<String>,
    pub tail: String,
    pub notes: Vec<&'static str>,
}

impl Rule {
    pub fn note_if(&mut self, differs: bool, how: &'static str) {
        if differs && !self.notes.contains(&how) {
            self.notes.push(how);
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = |conditions: &[String]| {
            let tests: Vec<&String> = conditions.iter().filter(|test| !test.is_empty()).collect();
            let is_loose = |test: &str| tests.len() > 1 && !cut(&read(test), "or").1.is_empty();
            let bracketed = tests.iter().map(|&test| if is_loose(test) { format!("({test})") } else { test.clone() });
            bracketed.collect::<Vec<_>>().join(" AND ")
        };
        write!(f, "{} {} FROM {}", self.head, self.items.join(", "), self.from)?;
        let clauses = [
            (" WHERE ", all(&self.filter)),
            (" GROUP BY ", self.group.join(", ")),
            (" HAVING ", all(&self.having)),
            (" ", self.tail.clone()),
        ];
        clauses.iter().filter(|(_, body)| !body.is_empty()).try_for_each(|(start, body)| write!(f, "{start}{body}"))
    }
}
