//! A sink's topic or routing key, in which `{field}` stands for a row's value.
//!
//! A value never adds a level and is never a wildcard: the characters that could do that are written as `%XX`, and so is
//! `%` itself, so two values never share a topic.

use std::fmt::Write;

use crate::Error;
use crate::message::Fields;
use crate::query::decode;

/// What stands for a value that is null or empty.
const NO_VALUE: &str = "_";

#[derive(Clone, Copy)]
pub struct Syntax {
    separator: char,
    special: &'static str,
    max_bytes: usize,
}

/// A topic that starts with `$` is the broker's own.
pub const MQTT: Syntax = Syntax { separator: '/', special: "/+#$%", max_bytes: 65_535 };
pub const AMQP: Syntax = Syntax { separator: '.', special: ".*#%", max_bytes: 255 };

#[derive(Clone)]
pub struct Topic {
    /// Each field, after the text that comes before it.
    parts: Vec<(String, String)>,
    end: String,
    syntax: Syntax,
}

impl Topic {
    /// `path` is as it was written, so that `%7B` can stand for a brace. `None` if it names no field.
    pub fn parse(path: &str, syntax: Syntax) -> Result<Option<Topic>, Error> {
        let unmatched =
            || Error::invalid("write a field as {NAME}, and a brace that is part of the topic as %7B or %7D");
        let text = |text: &str| if text.contains(['{', '}']) { Err(unmatched()) } else { decode(text) };
        let (mut parts, mut rest) = (Vec::new(), path);
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) = after.split_once('}').filter(|(name, _)| !name.is_empty()).ok_or_else(unmatched)?;
            parts.push((text(before)?, text(name)?));
            rest = after;
        }
        let end = text(rest)?;
        Ok((!parts.is_empty()).then_some(Topic { parts, end, syntax }))
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(_, name)| name.as_str())
    }

    /// The error is why the row is refused.
    pub fn of(&self, row: &Fields<'_>) -> Result<String, String> {
        let mut topic = String::new();
        for (before, name) in &self.parts {
            topic.push_str(before);
            match Fields::text(row.get(name)).as_str() {
                "" => topic.push_str(NO_VALUE),
                NO_VALUE => topic.push_str("%5F"),
                value => value.chars().for_each(|c| self.push(c, &mut topic)),
            }
        }
        topic.push_str(&self.end);
        let most = self.syntax.max_bytes;
        if topic.len() > most { Err(format!("its topic would be longer than {most} bytes")) } else { Ok(topic) }
    }

    fn push(&self, c: char, topic: &mut String) {
        // An MQTT broker hangs up on a control character or a noncharacter.
        let is_noncharacter = matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(c) & 0xfffe == 0xfffe;
        if self.syntax.special.contains(c) || c.is_control() || is_noncharacter {
            c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(topic, "%{byte:02X}"));
        } else {
            topic.push(c);
        }
    }

    /// It with `wildcard` for each level that has a field.
    pub fn filter(&self, wildcard: &str) -> String {
        // No part of a URL holds this character.
        let marked: String = self.parts.iter().flat_map(|(before, _)| [before, "\0"]).chain([&*self.end]).collect();
        let levels =
            marked.split(self.syntax.separator).map(|level| if level.contains('\0') { wildcard } else { level });
        levels.collect::<Vec<_>>().join(&self.syntax.separator.to_string())
    }
}

#[cfg(test)]
mod tests {
    use eddyline_types::Value;

    use super::*;
    use crate::sink::Row;

    fn topic(path: &str, syntax: Syntax, unit: impl Into<Value>) -> Result<String, String> {
        let row = Row::of_fields(0, 1, vec![("Unit".into(), unit.into())]);
        Topic::parse(path, syntax).map_err(|error| error.to_string())?.unwrap().of(&Fields::of(&row, None))
    }

    #[test]
    fn a_value_stays_one_level_and_has_a_topic_of_its_own() {
        for (unit, level) in [("a/#", "a%2F%23"), ("$+", "%24%2B"), ("a%2F", "a%252F"), ("é .*", "é .*"), ("", "_")] {
            assert_eq!(topic("%7B/{unit}/x", MQTT, unit).unwrap(), format!("{{/{level}/x"));
        }
        assert_eq!(topic("{unit}", MQTT, "\0\u{ffff}").unwrap(), "%00%EF%BF%BF");
        assert_eq!(
            [Value::Null, "_".into(), 7.0.into()].map(|it| topic("{unit}", MQTT, it).unwrap()),
            ["_", "%5F", "7"]
        );
        assert_eq!(topic("a.{unit}", AMQP, "b.*/#").unwrap(), "a.b%2E%2A/%23");
        assert!(topic("a.{unit}", AMQP, "x".repeat(254)).unwrap_err().contains("255 bytes"));
    }

    #[test]
    fn braces_must_match() {
        for path in ["a/{", "a/}", "{}", "{{a}}", "{a}}"] {
            assert!(topic(path, MQTT, "").unwrap_err().contains("%7B"), "{path}");
        }
        assert_eq!(Topic::parse("a.shop-{b}.c.{d}", AMQP).unwrap().unwrap().filter("*"), "a.*.c.*");
    }
}
