//! The results of tests as JUnit XML, which CI servers show.

use eddyline_types::wording::push_printable;

/// One test's result.
#[derive(Clone, Debug)]
pub struct CaseReport {
    /// The test file.
    pub file: String,
    pub name: String,
    pub seconds: f64,
    /// How its rows differed, if they did; or why it could not run.
    pub result: Result<Option<String>, String>,
}

/// A suite for each file. The cases of one file must be next to each other.
pub fn junit(cases: &[CaseReport]) -> String {
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"eddyline\" {}>\n", totals(cases));
    for suite in cases.chunk_by(|a, b| a.file == b.file) {
        let file = escaped(&suite[0].file);
        xml += &format!("  <testsuite name=\"{file}\" {}>\n", totals(suite));
        for CaseReport { name, seconds, result, .. } in suite {
            xml += &format!(
                "    <testcase name=\"{}\" classname=\"{file}\" file=\"{file}\" time=\"{seconds:.3}\"",
                escaped(name)
            );
            let (tag, text) = match result {
                Ok(None) => {
                    xml += "/>\n";
                    continue;
                }
                Ok(Some(difference)) => ("failure", difference),
                Err(error) => ("error", error),
            };
            let message = escaped(text.lines().next().unwrap_or_default());
            xml += &format!(">\n      <{tag} message=\"{message}\">{}</{tag}>\n    </testcase>\n", escaped(text));
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn totals(cases: &[CaseReport]) -> String {
    let failures = cases.iter().filter(|case| matches!(case.result, Ok(Some(_)))).count();
    let errors = cases.iter().filter(|case| case.result.is_err()).count();
    let seconds = cases.iter().fold(0.0, |sum, case| sum + case.seconds);
    format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{seconds:.3}\"", cases.len())
}

/// XML cannot hold most control characters, even as references, so those are spelt out.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '"' => out += "&quot;",
            '\n' => out.push(c),
            '\u{fffe}' | '\u{ffff}' => out.push('\u{fffd}'),
            _ => push_printable(&mut out, c),
        }
    }
    out
}
