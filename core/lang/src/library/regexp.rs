//! Regular expressions. A search takes time in proportion to the text times the pattern, and never backtracks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use eddyline_types::value::{Text, Value};
use regex::{Regex, RegexBuilder};

use super::BadArgument;
use crate::expr::functions::LONGEST_BYTES;
use crate::expr::{Env, Expr, Linked};

const LONGEST_PATTERN_BYTES: usize = 10_000;

/// A compiled pattern does not tell its size. So these limits are tried in turn, and it counts as the first that fits.
/// A `\w` takes about 50 KiB, since it has the letters of every script.
const SIZE_LIMITS: [usize; 7] = [16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 8 << 20, 32 << 20];
const MOST_BYTES_IN_ALL: usize = 256 << 20;
const SMALLER: &str = "`+` is far smaller than a count, and `[A-Za-z0-9_]` than `\\w`";

/// Each search of a replacement may read all the rest of the text, so this bounds the sum of those rests.
const MOST_BYTES_SEARCHED: usize = 1 << 28;

/// The patterns of one set of rules, each compiled once.
#[derive(Default)]
pub(super) struct Patterns {
    constant: Mutex<Cache>,
    from_rows: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    compiled: BTreeMap<Text, Result<Arc<Regex>, String>>,
    bytes: usize,
}

impl Cache {
    fn get(&mut self, pattern: Text) -> Result<Arc<Regex>, String> {
        if pattern.len() > LONGEST_PATTERN_BYTES {
            return Err(format!("a regular expression can be at most {LONGEST_PATTERN_BYTES} bytes long"));
        }
        let compile = |pattern: &Text| {
            for limit in SIZE_LIMITS {
                match RegexBuilder::new(pattern).size_limit(limit).build() {
                    Err(regex::Error::CompiledTooBig(_)) => {}
                    built => {
                        self.bytes += limit;
                        return built.map(Arc::new).map_err(|error| describe(&error));
                    }
                }
            }
            self.bytes += SIZE_LIMITS[0];
            Err(format!(
                "this regular expression takes more than 32 MiB once its repetitions are written out; {SMALLER}"
            ))
        };
        self.compiled.entry(pattern).or_insert_with_key(compile).clone()
    }
}

/// The last line of a syntax error. Those before it repeat the pattern.
fn describe(error: &regex::Error) -> String {
    let text = error.to_string();
    format!(
        "this is not a regular expression: {}",
        text.lines().last().unwrap_or_default().trim_start_matches("error: ")
    )
}

impl Patterns {
    pub fn link(&self, name: &str, args: &[Expr]) -> Result<Linked, BadArgument> {
        let apply: fn(&Regex, &str, Option<&Value>, &Env<'_>) -> Value = match name {
            "regexp_like" => |regex, text, _, _| regex.is_match(text).into(),
            "regexp_extract" => |regex, text, group, _| extract(regex, text, group).into(),
            _ => |regex, text, with, env| env.fit(replace(regex, text, &with.map(Value::printed).unwrap_or_default())),
        };
        let constant = args[1].constant().map(|pattern| self.constant(pattern).map_err(|why| (1, why))).transpose()?;
        if let ("regexp_extract", Some(regex), Some(group)) = (name, &constant, args.get(2).and_then(Expr::constant))
            && group_number(regex, group).is_none()
        {
            return Err((2, format!("the regular expression has no group `{group}`")));
        }
        if let ("regexp_replace", Some(regex), Some(with)) = (name, &constant, args.get(2).and_then(Expr::constant)) {
            let mut missing = None;
            expand(&with.printed(), &mut String::new(), |group| {
                let number = group_number(regex, &group.parse().map_or_else(|_| group.into(), Value::Int));
                missing = missing
                    .take()
                    .or(number.is_none().then(|| format!("the regular expression has no group `{group}`")));
                ""
            });
            missing.map_or(Ok(()), |why| Err((2, why)))?;
        }
        let from_rows = self.from_rows.clone();
        Ok(Linked::new(name, move |args, env| {
            if args.iter().any(Value::is_null) {
                return Value::Null;
            }
            let regex = constant.clone().or_else(|| {
                let mut cache = from_rows.lock().unwrap_or_else(PoisonError::into_inner);
                if cache.bytes > MOST_BYTES_IN_ALL {
                    *cache = Cache::default();
                }
                cache.get(args[1].printed()).ok()
            });
            regex.map(|regex| apply(&regex, &args[0].printed(), args.get(2), env)).into()
        }))
    }

    fn constant(&self, pattern: &Value) -> Result<Arc<Regex>, String> {
        let mut cache = self.constant.lock().unwrap_or_else(PoisonError::into_inner);
        let regex = cache.get(pattern.printed())?;
        if cache.bytes > MOST_BYTES_IN_ALL {
            return Err(format!("the regular expressions of these rules take more than 256 MiB together; {SMALLER}"));
        }
        Ok(regex)
    }
}

fn group_number(regex: &Regex, group: &Value) -> Option<usize> {
    match group.as_f64() {
        Some(n) => (n.fract() == 0.0 && (0.0..regex.captures_len() as f64).contains(&n)).then_some(n as usize),
        None => regex.capture_names().position(|name| name.is_some() && name == group.as_str()),
    }
}

fn extract<'t>(regex: &Regex, text: &'t str, group: Option<&Value>) -> Option<&'t str> {
    let found = match group {
        Some(group) => regex.captures(text)?.get(group_number(regex, group)?),
        None => regex.find(text),
    };
    found.map(|found| found.as_str())
}

/// `None` if the result is too long, or finding it could take too long.
fn replace(regex: &Regex, text: &str, replacement: &str) -> Option<Value> {
    let (mut out, mut copied, mut budget) = (String::new(), 0, MOST_BYTES_SEARCHED);
    for captures in regex.captures_iter(text) {
        let found = captures.get(0)?;
        budget = budget.checked_sub(text.len() - copied + replacement.len())?;
        out.push_str(&text[copied..found.start()]);
        expand(replacement, &mut out, |name| {
            let group = name.parse().map_or_else(|_| captures.name(name), |number| captures.get(number));
            group.map_or("", |group| group.as_str())
        })?;
        copied = found.end();
    }
    out.push_str(&text[copied..]);
    (out.len() <= LONGEST_BYTES.max(text.len())).then(|| out.into())
}

/// Appends a replacement, in which `$1` and `${name}` are groups and `$$` is a dollar. `Captures::expand` would read
/// `$1x` as a name, and cannot be stopped when the text grows too long.
fn expand<'t>(mut replacement: &str, out: &mut String, mut group: impl FnMut(&str) -> &'t str) -> Option<()> {
    while let Some((before, after)) = replacement.split_once('$') {
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let braced = after.strip_prefix('{').and_then(|inner| {
            let (name, rest) = inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && c != '_')?);
            Some((name, rest.strip_prefix('}')?))
        });
        out.push_str(before);
        replacement = match braced.or((digits > 0).then(|| after.split_at(digits))) {
            Some((name, rest)) => {
                out.push_str(group(name));
                rest
            }
            None => {
                out.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
        (out.len() <= LONGEST_BYTES).then_some(())?;
    }
    out.push_str(replacement);
    (out.len() <= LONGEST_BYTES).then_some(())
}
