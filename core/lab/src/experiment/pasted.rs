//! Undoes what editors, web pages and chat do to the text of an experiment. Every line keeps its number.

const FENCES: [&str; 2] = ["```", "~~~"];

/// The text with plain line ends, out of its Markdown fence, and with plain spaces outside its strings.
pub(super) fn cleaned(text: &str) -> String {
    // Rules and inline data must not depend on how a checkout or an editor ends its lines.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (above, mut rest) = fenced(&text).unwrap_or(("", &text));
    let mut out: String = above.matches('\n').collect();
    while !rest.is_empty() {
        let (bare, after) = rest.split_at(rest.find(['"', '\'', '#']).unwrap_or(rest.len()));
        out.extend(bare.chars().map(|c| if is_odd_space(c) { ' ' } else { c }));
        let (kept, after) = after.split_at(verbatim_length(after));
        out.push_str(kept);
        rest = after;
    }
    out
}

/// What to add to a syntax error on `line`, counted from 1, if pasting is its likely cause.
pub(super) fn advice(text: &str, line: usize) -> &'static str {
    let mut lines = text.lines().skip(line.saturating_sub(1)).peekable();
    if lines.peek().is_some_and(|line| line.contains(['“', '”', '„', '‘', '’'])) {
        "; the line has a curly quote, and only \" and ' open or close a string"
    } else if lines.any(|line| fence(line).is_some()) {
        "; if this comes from Markdown, keep only the lines between its fences"
    } else {
        ""
    }
}

fn fence(line: &str) -> Option<&'static str> {
    FENCES.into_iter().find(|fence| line.trim_start().starts_with(fence))
}

/// If the text is one fenced block, all that is above its first line, and its lines.
fn fenced(text: &str) -> Option<(&str, &str)> {
    let (opening, rest) = text.trim_start().split_once('\n')?;
    let (body, closing) = rest.trim_end().rsplit_once('\n')?;
    (fence(opening)? == fence(closing)?).then(|| (&text[..text.len() - rest.len()], body))
}

/// No-break, typographic and invisible spaces, which TOML and JSON allow only in strings and comments.
fn is_odd_space(c: char) -> bool {
    !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}'))
}

/// The length of the string or comment that the text starts with. JSON's strings are among TOML's.
fn verbatim_length(text: &str) -> usize {
    let Some(quotes) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quotes| text.starts_with(quotes)) else {
        return text.find('\n').unwrap_or(text.len());
    };
    let (bytes, quotes, mut at) = (text.as_bytes(), quotes.as_bytes(), quotes.len());
    while let Some(rest @ [first, ..]) = bytes.get(at..) {
        if rest.starts_with(quotes) {
            // A string of several lines may end in quotes of its own.
            return at + rest.iter().take(2 * quotes.len() - 1).take_while(|&&byte| byte == quotes[0]).count();
        }
        at += if (*first, quotes[0]) == (b'\\', b'"') { 2 } else { 1 };
    }
    text.len()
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
    fn an_odd_space_is_a_plain_one_except_in_a_string() {
        for space in ["\u{a0}", "\u{202f}", "\u{3000}", "\u{200b}"] {
            let read = |text: &str| Experiment::parse(&text.replace('·', space)).unwrap();
            for (written, meant) in [
                (r#""a·\"·#""#, "a·\"·#"),
                (r"'a·\'", r"a·\"),
                ("'''\na·'·\n```\n''''", "a·'·\n```\n'"),
                (r#""""·\"""·""""#, r#"·"""·"#),
                ("''", ""),
            ] {
                let experiment = read(&format!("# it's mine\n·rules·=·{written}·\n·\n[·parameters]·\nx·=·1"));
                assert_eq!(
                    (experiment.rules, experiment.parameters["x"].clone()),
                    (meant.replace('·', space), 1.0.into())
                );
            }
            assert_eq!(read("{\n··\"rules\":·\"a·b\"\n}").rules, format!("a{space}b"));
        }
    }

    #[test]
    fn what_cannot_be_undone_is_named() {
        for (text, cause) in [
            ("Try this:\n```toml\nextends = 'base'\n```", "between its fences"),
            ("```toml\nextends = 'base'\n```\nEnjoy!", "between its fences"),
            ("```toml\nextends = 'base'\n", "between its fences"),
            ("seed = 2\nextends = “base”", "curly quote"),
            ("{\n“extends”: “base”}", "curly quote"),
        ] {
            assert!(refusal(text).contains(cause), "{}", refusal(text));
        }
    }
}
