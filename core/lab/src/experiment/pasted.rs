//! Names the cause of a syntax error in an experiment that was copied from a web page, a word processor or a chat.

use eddyline_formats::fence_of;

/// What to add to a syntax error on `line`, counted from 1, if pasting is its likely cause.
pub(super) fn advice(text: &str, line: usize) -> String {
    let mut lines = text.lines().skip(line.saturating_sub(1)).peekable();
    let faulty = lines.peek().copied().unwrap_or_default();
    if faulty.contains(['“', '”', '„', '‘', '’']) {
        "; the line has a curly quote, and only \" and ' open or close a string".into()
    } else if let Some(space) = faulty.chars().find(|&c| is_unusual_space(c)) {
        format!("; the line has a no-break or invisible space (U+{:04X}), so replace it with a plain one", space as u32)
    } else if lines.any(|line| fence_of(line).is_some()) {
        "; if this comes from Markdown, keep only the lines between its fences".into()
    } else {
        String::new()
    }
}

/// No-break, typographic and invisible spaces, which TOML and JSON allow only in strings and comments.
fn is_unusual_space(c: char) -> bool {
    !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}'))
}

#[cfg(test)]
mod tests {
    use crate::experiment::Experiment;

    fn refusal(text: &str) -> String {
        Experiment::parse(text).unwrap_err().to_string()
    }

    #[test]
    fn every_spelling_is_read_inside_a_fence() {
        let base = Experiment::preset("base").unwrap();
        for text in [base.to_toml(), base.to_link().unwrap(), serde_json::to_string(&base).unwrap(), "base".into()] {
            for (opening, closing) in [("```toml", "```"), ("\r\n ~~~~", " ~~~~\r\n\r\n")] {
                assert_eq!(Experiment::parse(&format!("{opening}\r\n{text}\r\n{closing}")).unwrap(), base, "{text}");
            }
        }
        assert_eq!(Experiment::from_toml("```\nextends = 'base'\n```").unwrap(), base);
        assert!(refusal("\n```\nrules = ''\nsed = 1\n```").starts_with("line 4: there is no key `sed`"));
    }

    #[test]
    fn a_string_keeps_its_spaces_and_fences() {
        assert_eq!(Experiment::parse("rules = '''\na\u{a0}b\n```\n'''").unwrap().rules, "a\u{a0}b\n```\n");
    }

    #[test]
    fn a_broken_paste_is_refused_with_its_cause() {
        for (text, cause) in [
            ("Try this:\n```toml\nextends = 'base'\n```", "between its fences"),
            ("```toml\nextends = 'base'\n```\nEnjoy!", "line 4: "),
            ("seed = 2\nextends\u{a0}= 'base'", "invisible space (U+00A0)"),
            ("seed = 2\n\u{200b}\nextends = 'base'", "invisible space (U+200B)"),
            ("{\n\u{a0}\"extends\": \"base\"}", "invisible space (U+00A0)"),
            ("seed = 2\nextends = “base”", "curly quote"),
            ("{\n“extends”: “base”}", "curly quote"),
        ] {
            assert!(refusal(text).contains(cause), "{}", refusal(text));
        }
    }
}
