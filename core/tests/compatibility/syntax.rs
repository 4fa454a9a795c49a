//! A set's `syntax.ccl` uses the syntax that its release added. Its first line is the digest of its rows.

use std::collections::BTreeSet;

use eddyline_core::{Rules, Strategy};
use eddyline_lang::catalogue;

use crate::checkpoints::{events, rest, started};
use crate::set::{Set, UNRELEASED, sets};

const FILE: &str = "syntax.ccl";

fn with_syntax() -> impl Iterator<Item = Set> {
    sets().into_iter().filter(|set| set.0.join(FILE).exists())
}

#[test]
fn the_rules_compile_and_every_query_gives_its_rows() {
    for set in with_syntax() {
        let (text, events) = (set.text(FILE), events(&set));
        let rules = Rules::compile(&text).unwrap_or_else(|error| panic!("{}", error.render(&text, FILE)));
        for strategy in Strategy::ALL {
            let queries = started(&rules, strategy, &events).stats().queries;
            assert_eq!(queries.iter().find(|query| query.rows_out == 0), None);
            let (_, digest) = rest(started(&rules, strategy, &[]), &events);
            assert_eq!(text.lines().next(), Some(&*format!("-- {digest}")), "{strategy}");
        }
    }
}

#[test]
fn every_keyword_and_function_is_used() {
    let texts: String = with_syntax().map(|set| set.text(FILE)).collect();
    let words: Vec<&str> = texts.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let keywords = catalogue::KEYWORDS.iter().map(|entry| entry.name).filter(|name| !words.contains(name));
    let functions = catalogue::functions().map(|entry| entry.name).filter(|name| !texts.contains(&format!(" {name}(")));
    let listed: BTreeSet<_> = UNRELEASED.iter().copied().collect();
    assert_eq!(
        keywords.chain(functions).collect::<BTreeSet<_>>(),
        listed,
        "`UNRELEASED`, in set.rs, lists those that no set uses"
    );
}
