//! Remembers an expression of one column for each text that the column has held. Names recur, so that
//! `lower(sensor) LIKE '%north%'` or a regular expression on a topic costs one look-up a row.

use eddyline_types::value::{Text, Value};
use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::{Env, Expr, Scope};

/// Past this many texts it starts again, or gives up if most of them never came twice.
const MOST_TEXTS: usize = 4096;

/// A longer text is seldom a name, and a longer result is not worth its memory.
const LONGEST_BYTES: usize = 256;

pub(super) struct Memo {
    pub column: usize,
    expr: Expr,
    values: HashMap<Text, Value, FixedState>,
    hits: usize,
    pub has_given_up: bool,
}

/// A row in which every column has this value.
struct Only(Value);

impl Scope for Only {
    fn get(&self, _: usize) -> Value {
        self.0.clone()
    }
}

impl Memo {
    /// `None` unless the expression calls a function, and depends on one column alone.
    pub fn new(expr: &Expr) -> Option<Memo> {
        let mut has_call = false;
        expr.walk(&mut |part| has_call |= matches!(part, Expr::Call(..) | Expr::Linked(..) | Expr::Case(..)));
        let column = *expr.columns().first().filter(|_| has_call)?;
        expr.depends_only_on(|part| *part == Expr::Column(column)).then(|| Memo {
            column,
            expr: expr.clone(),
            values: HashMap::default(),
            hits: 0,
            has_given_up: false,
        })
    }

    #[inline]
    pub fn eval(&mut self, text: Option<&Text>, env: &Env<'_>) -> Value {
        match text.and_then(|text| self.values.get(text)) {
            Some(value) => {
                self.hits = self.hits.saturating_add(1);
                value.clone()
            }
            None => self.work_out(text, env),
        }
    }

    #[inline(never)]
    fn work_out(&mut self, text: Option<&Text>, env: &Env<'_>) -> Value {
        let overflows = env.overflows.get();
        let value = self.expr.eval(&Only(text.cloned().map_or(Value::Null, Value::Text)), env);
        let is_small = match &value {
            Value::List(_) | Value::Record(_) => false,
            other => other.as_str().is_none_or(|text| text.len() <= LONGEST_BYTES),
        };
        // An overflow is counted for each row.
        let is_kept = is_small && env.overflows.get() == overflows && !self.has_given_up;
        if let Some(text) = text.filter(|text| is_kept && text.len() <= LONGEST_BYTES) {
            self.values.insert(text.clone(), value.clone());
            if self.values.len() > MOST_TEXTS {
                (self.has_given_up, self.hits, self.values) = (self.hits < MOST_TEXTS, 0, HashMap::default());
            }
        }
        value
    }
}
