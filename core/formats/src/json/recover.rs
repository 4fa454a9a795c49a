//! What to say of a row of JSON that is broken, and where reading can go on.

use eddyline_types::scan::json::JsonError;
use eddyline_types::wording::quoted;

use crate::record::{Buffer, Piece, Scanned};
use crate::settings::ReadLimits;

/// The bad row that starts at `at`, or `None` if more text is needed to tell.
pub(super) fn bad_row(buffer: Buffer<'_>, at: usize, error: JsonError, depth: u64, in_list: bool) -> Scanned {
    if error == JsonError::Partial && !buffer.last {
        return None;
    }
    let end = bad_row_end(buffer, at, in_list)?;
    let reason = match error {
        JsonError::TooDeep => ReadLimits::passed(&format!("it nests more than {depth} deep"), "nesting").message,
        JsonError::Expected(what, place)
            if let Some(found) = buffer.text.get(place..end).and_then(|found| found.lines().next())
                && !found.is_empty() =>
        {
            format!("the JSON needs {what} at {}", quoted(found))
        }
        _ => "the JSON is cut short".to_owned(),
    };
    Some((Piece::Bad(reason), end))
}

fn bad_row_end(buffer: Buffer<'_>, at: usize, in_list: bool) -> Option<usize> {
    let bytes = buffer.text.as_bytes();
    let (mut depth, mut in_string, mut escaped, mut spans_lines) = (0u64, false, false, false);
    for (place, &byte) in bytes.iter().enumerate().skip(at) {
        match byte {
            b'\n' => {
                // A row that is laid out over lines has nothing after its first bracket.
                spans_lines = spans_lines || matches!(buffer.text[at..place].trim_end(), "{" | "[");
                if !spans_lines || depth == 0 || bytes.get(place + 1) == Some(&b'{') {
                    return Some(place + 1);
                }
                (in_string, escaped) = (false, false);
            }
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' => depth += 1,
            b',' | b']' if depth == 0 && in_list && place > at => return Some(place),
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    buffer.last.then_some(bytes.len())
}
