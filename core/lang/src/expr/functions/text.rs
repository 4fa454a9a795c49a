//! Text functions. An argument of another type counts as it would print, and positions count characters from 1.

use eddyline_types::value::{Text, Type, Value};

use super::{Function, MANY, function};
use crate::expr::{Comparison, Env};

const STRING: Option<Type> = Some(Type::String);
const BOOLEAN: Option<Type> = Some(Type::Boolean);
const INTEGER: Option<Type> = Some(Type::Integer);

/// Longer text overflows as an INTEGER does, so that no rule can double a string until memory runs out.
pub(crate) const LONGEST_BYTES: usize = 1 << 20;

#[rustfmt::skip]
pub(super) static TABLE: &[Function] = &[
    function("lower", "text", 1..=1, STRING, "The text in lower case.", |args, _| with(args, |[text]| text.to_lowercase().as_str().into())),
    function("upper", "text", 1..=1, STRING, "The text in upper case.", |args, _| with(args, |[text]| text.to_uppercase().as_str().into())),
    function("trim", "text", 1..=1, STRING, "The text without space at either end.", |args, _| with(args, |[text]| text.trim().into())),
    function("ltrim", "text", 1..=1, STRING, "The text without space at its start.", |args, _| with(args, |[text]| text.trim_start().into())),
    function("rtrim", "text", 1..=1, STRING, "The text without space at its end.", |args, _| with(args, |[text]| text.trim_end().into())),
    function("length", "x", 1..=1, INTEGER, "The characters in a text, or the items in a list.", length),
    function("substr", "text, start[, count]", 2..=3, STRING, "The characters from position start, which counts from 1.",
        |args, _| substr(args).into()),
    function("left", "text, count", 2..=2, STRING, "The first characters.", |args, _| end(args, false).into()),
    function("right", "text, count", 2..=2, STRING, "The last characters.", |args, _| end(args, true).into()),
    function("split_part", "text, separator, n", 3..=3, STRING, "The nth piece, from 1; a negative n counts from the end.",
        |args, _| with(args, |[text, separator]| whole(&args[2]).and_then(|n| piece(text, separator, n)).into())),
    function("replace", "text, from, to", 3..=3, STRING, "The text with every from changed to to.", replace),
    function("concat", "x, …", 1..=MANY, STRING, "The arguments as one text. Unlike `||`, it skips nulls.", concat),
    function("lpad", "text, length[, padding]", 2..=3, STRING, "The text, cut or padded on the left to this length.", |args, env| pad(args, true, env).into()),
    function("rpad", "text, length[, padding]", 2..=3, STRING, "The text, cut or padded on the right to this length.", |args, env| pad(args, false, env).into()),
    function("instr", "text, part", 2..=2, INTEGER, "Where part first stands in the text, from 1, or 0.",
        |args, _| with(args, |[text, part]| text.find(part.as_str()).map_or(0, |at| text[..at].chars().count() as i64 + 1).into())),
    function("contains", "x, part", 2..=2, BOOLEAN, "Whether a text has this part, or a list this item.", contains),
    function("starts_with", "text, part", 2..=2, BOOLEAN, "Whether the text starts so.",
        |args, _| with(args, |[text, part]| text.starts_with(part.as_str()).into())),
    function("ends_with", "text, part", 2..=2, BOOLEAN, "Whether the text ends so.",
        |args, _| with(args, |[text, part]| text.ends_with(part.as_str()).into())),
];

pub static JOIN: Function = function("||", "x, …", 1..=MANY, STRING, "", |args, env| {
    if args.iter().any(Value::is_null) { Value::Null } else { concat(args, env) }
});

pub(crate) static LIKE: Function = function("like", "text, pattern", 2..=2, BOOLEAN, "", |args, _| {
    with(args, |[text, pattern]| like(text, pattern).into())
});

/// Applies `f` to the first `N` arguments as text, unless one is null.
fn with<const N: usize>(args: &[Value], f: impl FnOnce(&[Text; N]) -> Value) -> Value {
    if args[..N].iter().any(Value::is_null) { Value::Null } else { f(&std::array::from_fn(|at| args[at].printed())) }
}

fn whole(value: &Value) -> Option<i64> {
    value.as_f64().map(|x| x.clamp(-1e9, 1e9) as i64)
}

fn length(args: &[Value], _: &Env<'_>) -> Value {
    match &args[0] {
        Value::List(items) => Value::Int(items.len() as i64),
        _ => with(args, |[text]| Value::Int(text.chars().count() as i64)),
    }
}

fn slice(args: &[Value], skip: i64, take: i64) -> Value {
    with(args, |[text]| Value::Text(text.chars().skip(skip.max(0) as usize).take(take.max(0) as usize).collect()))
}

fn substr(args: &[Value]) -> Option<Value> {
    let skip = whole(&args[1])? - 1;
    let count = args.get(2).map_or(Some(i64::from(i32::MAX)), whole)?;
    Some(slice(args, skip, count + skip.min(0)))
}

fn end(args: &[Value], right: bool) -> Option<Value> {
    let count = whole(&args[1])?;
    Some(slice(args, if right { args[0].printed().chars().count() as i64 - count } else { 0 }, count))
}

fn pad(args: &[Value], on_left: bool, env: &Env<'_>) -> Option<Value> {
    let length = whole(&args[1]).filter(|_| !args.iter().any(Value::is_null))?.max(0) as usize;
    let (text, padding) = (args[0].printed(), args.get(2).map_or(" ".into(), Value::printed));
    let missing = length.saturating_sub(text.chars().count()).min(LONGEST_BYTES + 1);
    let mut parts =
        [text.chars().cycle().take(length.min(text.chars().count())), padding.chars().cycle().take(missing)];
    parts.rotate_left(on_left.into());
    let padded: Text = parts.into_iter().flatten().collect();
    Some(env.fit((padded.len() <= LONGEST_BYTES).then_some(Value::Text(padded))))
}

fn piece<'a>(text: &'a str, separator: &str, n: i64) -> Option<&'a str> {
    let position = (n.unsigned_abs() as usize).checked_sub(1).filter(|_| !separator.is_empty())?;
    Some(if n > 0 { text.split(separator).nth(position) } else { text.rsplit(separator).nth(position) }.unwrap_or(""))
}

fn replace(args: &[Value], env: &Env<'_>) -> Value {
    with(args, |[text, from, to]| {
        if from.is_empty() {
            return Value::Text(text.clone());
        }
        let growth = text.matches(from.as_str()).count().saturating_mul(to.len().saturating_sub(from.len()));
        let fits = growth == 0 || text.len().saturating_add(growth) <= LONGEST_BYTES;
        env.fit(fits.then(|| Value::Text(text.replace(from, to))))
    })
}

fn concat(args: &[Value], env: &Env<'_>) -> Value {
    let mut text = Text::new();
    let fits = args.iter().filter(|arg| !arg.is_null()).all(|arg| {
        text.push_str(&arg.printed());
        text.len() <= LONGEST_BYTES
    });
    env.fit(fits.then_some(Value::Text(text)))
}

fn contains(args: &[Value], env: &Env<'_>) -> Value {
    match args {
        [Value::List(items), item] if !item.is_null() => {
            items.iter().any(|held| Comparison::Equal.apply(held, item, env.zone) == Some(true)).into()
        }
        _ => with(args, |[text, part]| text.contains(part.as_str()).into()),
    }
}

/// `%` stands for any run of characters and `_` for one; a backslash makes the next character plain.
fn like(text: &str, pattern: &str) -> bool {
    if pattern.bytes().any(|byte| byte == b'_' || byte == b'\\') {
        return like_by_character(text, pattern);
    }
    // Each piece between two `%` is best taken at its first place.
    let mut pieces = pattern.split('%');
    let Some(rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let past = |rest, piece| str::split_once(rest, piece).map(|(_, after)| after);
    rest.strip_suffix(last).and_then(|rest| pieces.try_fold(rest, past)).is_some()
}

fn like_by_character(text: &str, pattern: &str) -> bool {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    // Only the last `%` ever needs to take more, so there is no exponential backtracking.
    let mut retry = None;
    loop {
        let fits = match pattern.next() {
            Some('%') => {
                retry = Some((text.clone(), pattern.clone()));
                true
            }
            Some('_') => text.next().is_some(),
            Some('\\') => text.next() == pattern.next().or(Some('\\')),
            Some(c) => text.next() == Some(c),
            None if text.as_str().is_empty() => return true,
            None => false,
        };
        if !fits {
            let Some((later, rest)) = &mut retry else { return false };
            if later.next().is_none() {
                return false;
            }
            (text, pattern) = (later.clone(), rest.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn like_by_pieces_is_like_by_character(text in "[aé%]{0,6}", pattern in "[aé%]{0,5}") {
            assert_eq!(like(&text, &pattern), like_by_character(&text, &pattern));
        }
    }
}
