//! A section's key, as it is read from the events of each input.

use eddyline_types::names;
use eddyline_types::sets::distinct;
use eddyline_types::value::{Type, Value};

use crate::expr::Expr;
use crate::plan::key_flow::Variables;
use crate::plan::{Field, Plan, StreamKind, hidden};

pub struct Key {
    /// For messages, such as `site, sensor`.
    pub name: String,
    /// By stream, for each input that the section reads.
    pub streams: Vec<Option<StreamKey>>,
}

/// How the events of one input give their key.
#[derive(PartialEq)]
pub struct StreamKey {
    pub fields: Vec<Field>,
    /// An expression of `fields`. It is null for a key without parts, and a list for one with several.
    pub value: Expr,
}

impl StreamKey {
    pub(super) fn new(plan: &Plan, variables: &Variables, stream: usize, term: &Expr) -> StreamKey {
        // In the order that the term reads them, which does not depend on the other queries.
        let mut positions = Vec::new();
        term.walk(&mut |part| {
            positions.extend(if let Expr::Column(variable) = part { variables.field(stream, *variable) } else { None });
        });
        let positions = distinct(positions);
        let column = |variable| positions.iter().position(|&it| Some(it) == variables.field(stream, variable));
        let mut value = term.clone();
        value.substitute(&|variable| Some(column(variable).map_or(Expr::NULL, Expr::Column)));
        StreamKey { fields: positions.iter().map(|&it| plan.streams[stream].fields[it].clone()).collect(), value }
    }

    pub(super) fn may_read_zone(&self) -> bool {
        let mut found = self.fields.iter().any(|field| field.kind == Type::Timestamp);
        let is_plain =
            |part: &Expr| matches!(part, Expr::Column(_) | Expr::Literal(_) | Expr::List(_) | Expr::Member(..));
        self.value.walk(&mut |part| found |= !is_plain(part));
        found
    }
}

impl Key {
    pub(super) fn new(plan: &Plan, variables: &Variables, parts: &[Expr]) -> Key {
        let whole = match parts {
            [] => Expr::NULL,
            [only] => only.clone(),
            _ => Expr::List(parts.to_vec()),
        };
        let of_stream = |stream: usize| StreamKey::new(plan, variables, stream, &whole);
        let is_read = |stream: usize| plan.streams[stream].kind == StreamKind::Input && plan.reads(stream);
        Key {
            name: describe_all(parts, variables),
            streams: (0..plan.streams.len()).map(|stream| is_read(stream).then(|| of_stream(stream))).collect(),
        }
    }

    /// Whether the keys of two sections, which have these plans, give each event that both read the same value.
    pub(super) fn agrees_with(&self, plan: &Plan, other: &Key, other_plan: &Plan) -> bool {
        let agrees = |(key, stream): (&Option<StreamKey>, &crate::plan::Stream)| {
            let theirs = other_plan.stream(&stream.name, StreamKind::Input).and_then(|it| other.streams[it].as_ref());
            key.as_ref().zip(theirs).is_none_or(|(key, theirs)| {
                let is_same = |(a, b): (&Field, &Field)| a.kind == b.kind && names::same(&a.name.text, &b.name.text);
                key.value == theirs.value && key.fields.iter().zip(&theirs.fields).all(is_same)
            })
        };
        names::same(&self.name, &other.name) && self.streams.iter().zip(&plan.streams).all(agrees)
    }
}

fn describe_all(exprs: &[Expr], variables: &Variables) -> String {
    exprs.iter().map(|expr| describe(expr, variables)).collect::<Vec<_>>().join(", ")
}

fn describe(term: &Expr, variables: &Variables) -> String {
    match term {
        Expr::Column(variable) => variables.names[*variable].text.to_string(),
        Expr::Member(record, name) => match describe(record, variables).as_str() {
            hidden::REST => name.text.to_string(),
            record => format!("{record}.{}", name.text),
        },
        Expr::Cast(inner, _) => describe(inner, variables),
        Expr::Call(function, args) => format!("{}({})", function.name, describe_all(args, variables)),
        _ => match term.constant() {
            Some(Value::Text(text)) => format!("'{text}'"),
            Some(value) => value.to_string(),
            None => {
                let fields: Vec<Expr> = term.columns().into_iter().map(Expr::Column).collect();
                format!("an expression of {}", describe_all(&fields, variables))
            }
        },
    }
}
