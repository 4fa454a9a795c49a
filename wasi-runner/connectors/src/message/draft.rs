//! Text in which the data is marked, and its escaping for each place where it can land.
//!
//! The marks are Unicode noncharacters, which are meant for such use inside a program, and are taken out of the data.
//! They are in the text itself so that they survive a template's macros and blocks.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// A value starts with one of these, by whether it is text, null, or other JSON, and ends with [`END`].
const TEXT: char = '\u{fdd0}';
const NULL: char = '\u{fdd1}';
const JSON: char = '\u{fdd2}';
const END: char = '\u{fdd3}';

/// All but the characters that RFC 3986 leaves unreserved.
pub const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// Nothing is escaped.
    Text,
    /// Text for people, in which a value cannot start a line of its own.
    Lines,
    /// A header or a title: one line, whatever the template has.
    Header,
    Json,
    /// HTML or XML, in an element or a quoted attribute.
    Markup,
    Form,
    Slack,
    Discord,
}

/// The most text that a receiver takes.
#[derive(Clone, Copy)]
pub enum Limit {
    Bytes(usize),
    /// Counted in UTF-16, which is never less than any receiver's count.
    Characters(usize),
}

impl Limit {
    pub fn most(self) -> usize {
        let (Limit::Bytes(most) | Limit::Characters(most)) = self;
        most
    }

    pub fn size(self, text: &str) -> usize {
        match self {
            Limit::Bytes(_) => text.len(),
            Limit::Characters(_) => text.encode_utf16().count(),
        }
    }

    /// What is left of it after `used`.
    pub fn less(self, used: usize) -> Limit {
        match self {
            Limit::Bytes(most) => Limit::Bytes(most.saturating_sub(used)),
            Limit::Characters(most) => Limit::Characters(most.saturating_sub(used)),
        }
    }
}

#[derive(Clone, Default)]
pub struct Draft(pub(super) String);

impl Draft {
    /// Adds text of our own, or of a template's author.
    pub fn words(mut self, words: &str) -> Draft {
        self.0.push_str(words);
        self
    }

    /// Adds data.
    pub fn text(self, text: &str) -> Draft {
        self.marked(TEXT, text)
    }

    pub fn value(self, value: &Value) -> Draft {
        match value {
            Value::Null => self.marked(NULL, ""),
            Value::String(text) => self.text(text),
            other => self.marked(JSON, &other.to_string()),
        }
    }

    pub fn then(self, other: &Draft) -> Draft {
        self.words(&other.0)
    }

    fn marked(mut self, start: char, text: &str) -> Draft {
        self.0.push(start);
        self.0.extend(text.chars().filter(|c| !(TEXT..=END).contains(c)));
        self.0.push(END);
        self
    }

    pub fn is_blank(&self) -> bool {
        self.0.chars().all(|c| c.is_whitespace() || (TEXT..=END).contains(&c))
    }

    pub fn finish(&self, place: Place) -> String {
        self.within(place, Limit::Bytes(usize::MAX))
    }

    /// Text that is too long ends in `…`, and is never cut inside an escape.
    pub fn within(&self, place: Place, limit: Limit) -> String {
        let (mut out, mut json, mut kind) = (String::new(), JsonPosition::default(), None);
        let (mut size, mut cut_at) = (0, 0);
        for c in self.0.chars() {
            let before = out.len();
            let is_bare_json = place == Place::Json && !json.is_in_string;
            match (c, kind) {
                (TEXT | NULL | JSON, _) => {
                    kind = Some(c);
                    match c {
                        TEXT if is_bare_json => out.push('"'),
                        NULL if is_bare_json => out.push_str("null"),
                        _ => {}
                    }
                }
                (END, _) => out.extend((kind.take() == Some(TEXT) && is_bare_json).then_some('"')),
                (_, Some(JSON)) if is_bare_json => out.push(c),
                (_, Some(_)) => escape(c, place, &mut out),
                (_, None) if place == Place::Header => escape(c, place, &mut out),
                (_, None) => {
                    json.pass(c);
                    out.push(c);
                }
            }
            size += limit.size(&out[before..]);
            if size > limit.most() {
                out.truncate(cut_at);
                return out + "…";
            }
            if size + limit.size("…") <= limit.most() {
                cut_at = out.len();
            }
        }
        out
    }
}

/// Whether a template's own text has opened a JSON string.
#[derive(Default)]
struct JsonPosition {
    is_in_string: bool,
    is_after_backslash: bool,
}

impl JsonPosition {
    fn pass(&mut self, c: char) {
        self.is_in_string ^= c == '"' && !self.is_after_backslash;
        self.is_after_backslash = c == '\\' && !self.is_after_backslash;
    }
}

fn escape(c: char, place: Place, out: &mut String) {
    // The separators of lines and paragraphs, and the marks that turn the direction of the text after them.
    let disturbs = c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    match (place, c) {
        (Place::Text, _) => out.push(c),
        (Place::Json, '"' | '\\') => out.extend(['\\', c]),
        (Place::Json, '\0'..' ') => out.push_str(&format!("\\u{:04x}", u32::from(c))),
        (Place::Json, _) => out.push(c),
        (Place::Form, _) => out.extend(utf8_percent_encode(c.encode_utf8(&mut [0; 4]), URL_ESCAPED)),
        (Place::Markup | Place::Slack, '&') => out.push_str("&amp;"),
        (Place::Markup | Place::Slack, '<') => out.push_str("&lt;"),
        (Place::Markup | Place::Slack, '>') => out.push_str("&gt;"),
        (Place::Markup, '"' | '\'' | '\n' | '\t') => out.push_str(&format!("&#{};", u32::from(c))),
        (Place::Discord, '\\' | '*' | '_' | '~' | '`' | '|' | '<' | '>' | '#' | '[' | ']') => out.extend(['\\', c]),
        // A backslash does not keep `@everyone` from notifying, and a space of no width does.
        (Place::Discord, '@') => out.push_str("@\u{200b}"),
        _ if disturbs => out.push(' '),
        _ => out.push(c),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_is_escaped_for_its_place_and_the_words_around_it_are_not() {
        let draft = Draft::default().words("<b>*").text("<a>&\"*@x\r\né\u{fdd3}_");
        for (place, want) in [
            (Place::Text, "<b>*<a>&\"*@x\r\né_"),
            (Place::Lines, "<b>*<a>&\"*@x  é_"),
            (Place::Markup, "<b>*&lt;a&gt;&amp;&#34;*@x &#10;é_"),
            (Place::Form, "<b>*%3Ca%3E%26%22%2A%40x%0D%0A%C3%A9_"),
            (Place::Slack, "<b>*&lt;a&gt;&amp;\"*@x  é_"),
            (Place::Discord, "<b>*\\<a\\>&\"\\*@\u{200b}x  é\\_"),
        ] {
            assert_eq!(draft.finish(place), want, "{place:?}");
        }
        assert_eq!(Draft::default().words("a\r\nb").text("\nc").finish(Place::Header), "a  b c");
    }

    #[test]
    fn in_json_a_value_is_whole_outside_a_string_and_a_part_inside_one() {
        for value in [json!("a\"\\\n\0é"), json!(1.5), json!(null), json!(true), json!({"a": ["\""]})] {
            let draft =
                Draft::default().words(r#"["\\", "#).value(&value).words(r#", "\" "#).value(&value).words("\"]");
            let inside = value.as_str().map_or_else(|| value.to_string().replace("null", ""), String::from);
            let read: Value = serde_json::from_str(&draft.finish(Place::Json)).unwrap();
            assert_eq!(read, json!(["\\", value, format!("\" {inside}")]));
        }
    }

    #[test]
    fn a_cut_leaves_no_half_of_an_escape_or_a_character() {
        let draft = Draft::default().text("a&😀b");
        let cut = |most| draft.within(Place::Slack, Limit::Characters(most));
        assert_eq!([9, 8, 7, 6].map(cut), ["a&amp;😀b", "a&amp;…", "a&amp;…", "a…"]);
        assert_eq!(draft.within(Place::Text, Limit::Bytes(6)), "a&…");
    }
}
