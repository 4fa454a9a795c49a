//! The language reference tells the truth. Each `sql` block compiles. If a `text` block follows it directly, with CSV
//! events, a `→` line and CSV rows, the rules give those rows.

use eddyline_core::{Rules, Value, catalogue};
use serde_json::Value as Json;

use crate::corpus::Case;

const LANGUAGE: &str = include_str!("../../../docs/language.md");

fn case(rules: &str, example: &str) -> Case {
    let (input, output) = example.split_once("→\n").expect("an example has an arrow");
    let (header, rows) = output.split_once('\n').unwrap();
    let cell = |text: &str| serde_json::from_str(&eddyline_core::value::Json(&Value::infer(text)).to_string()).unwrap();
    let rows: Vec<Vec<Json>> = rows.lines().map(|line| line.split(',').map(cell).collect()).collect();
    let (columns, rows) = (header.replace(',', " "), serde_json::to_string(&rows).ok());
    Case { rules: rules.into(), input: input.into(), columns, rows, ..Case::default() }
}

pub fn check_examples(page: &str) {
    let mut examples = 0;
    for block in page.split("```sql\n").skip(1) {
        let (rules, rest) = block.split_once("```\n").unwrap();
        if let Err(error) = Rules::compile(rules) {
            panic!("{}", error.render(rules, "the manual"));
        }
        if let Some((example, _)) = rest.strip_prefix("```text\n").and_then(|rest| rest.split_once("```")) {
            case(rules, example).check().unwrap_or_else(|got| panic!("{rules}gave\n{got}"));
            examples += 1;
        }
    }
    assert!(examples > 0);
}

#[test]
fn the_reference_s_examples_give_their_rows() {
    check_examples(LANGUAGE);
}

#[test]
fn the_reference_has_every_function() {
    let is_missing = |name: &&str| !LANGUAGE.contains(&format!("`{name}("));
    assert_eq!(catalogue::functions().map(|entry| entry.name).filter(is_missing).collect::<Vec<_>>(), [""; 0]);
}
