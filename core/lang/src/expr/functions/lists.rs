//! `[a, b]` and `list[position]`.

use eddyline_types::value::{Type, Value};

use super::bits::whole;
use super::{Function, LONGEST_BYTES, MANY, function};

/// How deep a list that rules build may be nested.
const DEEPEST: usize = 32;

/// A list that is too large or too deep overflows, so that no rule can keep wrapping or doubling one.
pub(crate) static LIST: Function = function("list", "x, …", 0..=MANY, Some(Type::List), "", |args, env| {
    let list = Value::List(args.into());
    env.fit(room_after(&list, LONGEST_BYTES, DEEPEST).map(|_| list))
});

/// Positions count from 1, or from −1 at the end. Text picks a field of a nested event.
pub(crate) static ITEM: Function = function("item", "list, position", 2..=2, Some(Type::Any), "", |args, _| {
    let item = match args {
        [Value::List(items), position] => whole(position).and_then(|position| {
            let index = if position < 0 { items.len() as i64 + position } else { position - 1 };
            items.get(usize::try_from(index).ok()?)
        }),
        [Value::Record(fields), Value::Text(name)] => fields.iter().find(|field| field.0 == *name).map(|it| &it.1),
        _ => None,
    };
    item.cloned().into()
});

/// What is left of `room` once each value and each byte of text has taken one. `None` if it runs out, or `depth` does.
fn room_after(value: &Value, room: usize, depth: usize) -> Option<usize> {
    let (room, inside) = (room.checked_sub(1)?, |room, inner| room_after(inner, room, depth.checked_sub(1)?));
    match value {
        Value::Text(text) => room.checked_sub(text.len()),
        Value::List(items) => items.iter().try_fold(room, inside),
        Value::Record(fields) => fields.iter().map(|(_, field)| field).try_fold(room, inside),
        _ => Some(room),
    }
}
