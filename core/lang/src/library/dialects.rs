//! Recognises the windows and patterns of Flink SQL and Esper in a statement that does not compile, and writes the
//! equivalent rule.
//!
//! This works on the text, since such a statement has no syntax tree. The rewritten statement is offered only if it
//! parses. Otherwise the advice is just the clause that replaces the foreign one.

use std::ops::Range;

use regex::{Captures, Regex};

use crate::{Limits, syntax};

/// A longer statement would not be read in an error message.
const LONGEST_STATEMENT_BYTES: usize = 2_000;

/// A foreign construct, and what takes its place.
struct Translation {
    dialect: &'static str,
    place: Range<usize>,
    clause: String,
    /// Filters that stood inside it, and belong in `WHERE`.
    conditions: Vec<String>,
}

/// Advice for an error at this byte of the rules, if that is in a foreign construct.
pub(super) fn advice(rules: &str, error_at: usize) -> Option<String> {
    let start = rules.get(..error_at)?.rfind(';').map_or(0, |at| at + 1);
    let statement = rules[start..].split(';').next().filter(|text| text.len() <= LONGEST_STATEMENT_BYTES)?;
    let translators = [flink_window_table, flink_group_window, esper_pattern, esper_window];
    let Translation { dialect, place, clause, conditions } = translators.iter().find_map(|it| it(statement))?;
    if !(place.start..=place.end).contains(&(error_at - start)) {
        return None;
    }
    let whole = [&statement[..place.start], &clause, &with_conditions(&statement[place.end..], &conditions)].concat();
    let whole = regex(r"(?m)^\s*(--|//).*$").replace_all(&whole, "");
    let whole = if dialect == FLINK { without_window_columns(&whole) } else { whole.into() };
    let rule = if syntax::parse(&whole, &Limits::default()).is_ok() { whole } else { clause };
    Some(format!("this is {dialect}; here, write `{}`", rule.split_whitespace().collect::<Vec<_>>().join(" ")))
}

const FLINK: &str = "Flink SQL";
const ESPER: &str = "Esper's EPL";

/// Ignores case. A space in the pattern stands for any amount of space, or none.
fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){}", pattern.replace(' ', r"\s*").replace(r"\w", "[a-z0-9_]")))
        .expect("the pattern is valid")
}

fn group<'t>(captures: &Captures<'t>, name: &str) -> &'t str {
    captures.name(name).map_or("", |group| group.as_str().trim())
}

/// The lengths of time in some text, such as `INTERVAL '5' MINUTE` or `5 min`, as the rules write them.
fn durations(text: &str) -> Vec<String> {
    const UNITS: [(&str, &str); 7] = [
        ("ms", "MILLISECOND"),
        ("milli", "MILLISECOND"),
        ("min", "MINUTE"),
        ("h", "HOUR"),
        ("d", "DAY"),
        ("w", "WEEK"),
        ("mon", "MONTH"),
    ];
    let duration = |captures: Captures<'_>| {
        let (amount, unit) = (group(&captures, "amount"), group(&captures, "unit").to_lowercase());
        let unit = UNITS.iter().find(|(start, _)| unit.starts_with(start)).map_or("SECOND", |(_, ours)| ours);
        format!("{amount} {unit}{}", if amount == "1" { "" } else { "S" })
    };
    regex(r"\b(?<amount>[0-9]+(\.[0-9]+)?)'? (?<unit>[a-z]*)").captures_iter(text).map(duration).collect()
}

fn flink_keep(kind: &str, arguments: &str) -> Option<String> {
    match (kind.to_uppercase().as_str(), &durations(arguments)[..]) {
        ("TUMBLE", [size]) => Some(format!("KEEP EVERY {size}")),
        ("HOP", [slide, size]) => Some(format!("KEEP {size} EVERY {slide}")),
        ("SESSION", [gap]) => Some(format!("KEEP SESSION {gap}")),
        _ => None,
    }
}

/// `TABLE(TUMBLE(TABLE r, DESCRIPTOR(t), INTERVAL '1' MINUTE))`.
fn flink_window_table(statement: &str) -> Option<Translation> {
    let call = r"(?<kind>TUMBLE|HOP|SESSION) \( TABLE\s+(?<stream>\w+)[^;]*?DESCRIPTOR \([^)]*\)(?<sizes>[^)]*)\)";
    let found =
        [format!(r"\bTABLE \( {call} \)"), format!(r"\b{call}")].iter().find_map(|it| regex(it).captures(statement))?;
    let clause = format!("{} {}", group(&found, "stream"), flink_keep(group(&found, "kind"), group(&found, "sizes"))?);
    Some(Translation { dialect: FLINK, place: found.get(0)?.range(), clause, conditions: Vec::new() })
}

/// `FROM r … GROUP BY TUMBLE(t, INTERVAL '1' MINUTE)`. The call gives way to a column that is dropped later.
fn flink_group_window(statement: &str) -> Option<Translation> {
    let pattern = r"(?s)^(?<head>.*?\bFROM\s+\w+)(?<rest>.*\bGROUP\s+BY\b.*?)\b(?<kind>TUMBLE|HOP|SESSION) \([^,]*(?<sizes>[^)]*)\)";
    let found = regex(pattern).captures(statement)?;
    let keep = flink_keep(group(&found, "kind"), group(&found, "sizes"))?;
    let head = regex(r"\b(?:TUMBLE|HOP|SESSION)_(START|END) \([^)]*\)")
        .replace_all(&found["head"], |it: &Captures<'_>| format!("window_{}()", it[1].to_lowercase()));
    let clause = format!("{head} {keep} {} window_start", group(&found, "rest"));
    Some(Translation { dialect: FLINK, place: found.get(0)?.range(), clause, conditions: Vec::new() })
}

/// Flink groups by a window's bounds, and selects them as columns. Here the window groups, and they are functions.
fn without_window_columns(statement: &str) -> String {
    let steps = [
        (r"(?s)(\bGROUP\s+BY\b.*?), window_(?:start|end|time)\b(?: , window_(?:start|end|time)\b)*", "$1"),
        (r"(\bGROUP\s+BY\s+)window_(?:start|end|time) ,", "$1"),
        (r"\bGROUP\s+BY\s+window_(?:start|end|time)\b", ""),
        (r"((?:\bSELECT|,) )\b(window_(?:start|end))\b( (?:,|\bFROM\b))", "$1$2() AS $2$3"),
        (r"((?:\bSELECT|,) )\b(window_(?:start|end))\b( (?:,|\bFROM\b))", "$1$2() AS $2$3"),
    ];
    // The last step comes twice because neighbouring columns share a comma, so their matches overlap.
    steps.iter().fold(statement.into(), |text, (pattern, with)| regex(pattern).replace_all(&text, *with).into())
}

/// `Reading(temp > 8)#time(10 min) as r`, or with `.win:time`.
fn esper_window(statement: &str) -> Option<Translation> {
    let view = r"(?:#|\.\w+:)(?<view>\w+)(?: \((?<size>[^)]*)\))?";
    let unnamed = view.replace("?<view>", "").replace("?<size>", "");
    let pattern =
        format!(r"\b(?<stream>\w+)(?: \((?<filter>[^()]*)\))?(?<views>(?:{unnamed})+)(?:\s+as\s+(?<alias>\w+))?");
    let found = regex(&pattern).captures(statement)?;
    let keep = |view: Captures<'_>| {
        let size = group(&view, "size");
        Some(match group(&view, "view").to_lowercase().as_str() {
            "time" => format!("KEEP {}", durations(size).first()?),
            "time_batch" => format!("KEEP EVERY {}", durations(size).first()?),
            "length" => format!("KEEP {size} ROWS"),
            "length_batch" => format!("KEEP EVERY {size} ROWS"),
            "unique" => format!("KEEP LAST PER ({size})"),
            "lastevent" => "KEEP LAST".into(),
            "keepall" => "KEEP ALL".into(),
            _ => return None,
        })
    };
    let keeps: Vec<String> = regex(view).captures_iter(group(&found, "views")).map(keep).collect::<Option<_>>()?;
    let clause = format!("{} {} {}", group(&found, "stream"), group(&found, "alias"), keeps.join(" "));
    let conditions = found.name("filter").map(|filter| filter.as_str().replace(',', " AND ")).into_iter().collect();
    Some(Translation { dialect: ESPER, place: found.get(0)?.range(), clause, conditions })
}

/// `pattern [every a=A -> b=B(id = a.id) where timer:within(1 min)]`. Anything but a plain sequence gets a model.
fn esper_pattern(statement: &str) -> Option<Translation> {
    let found = regex(r"(?s)\bpattern \[(?<body>.*)\]").captures(statement)?;
    let (clause, conditions) = esper_sequence(group(&found, "body")).unwrap_or_else(|| {
        ("A a, B b, C c MATCHING [1 MINUTE: a, !b, c] ON a.id = b.id = c.id POLICY NEXT".into(), Vec::new())
    });
    let place = found.get(0)?.range();
    Some(Translation { dialect: ESPER, place, clause, conditions })
}

fn esper_sequence(body: &str) -> Option<(String, Vec<String>)> {
    let timer = regex(r"(?:\bwhere\s+timer:within|\btimer:interval) \(([^)]*)\)(?: and\b)?");
    let scope = timer.captures(body).and_then(|timer| durations(&timer[1]).pop()).unwrap_or_else(|| "1 HOUR".into());
    let step = regex(
        r"^[\s(]*(?:every\b[\s(]*)?(?<not>not\s+)?(?:(?<tag>\w+) = )?(?<stream>\w+) (?:\((?<filter>[^()]*)\))?(?:[\s)]|\band\b)*$",
    );
    let (and, field) = (regex(r",|\band\b"), regex(r"^[a-z_]\w*(?:[^a-z0-9_.(]|$)"));
    let (mut sources, mut steps, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
    for text in timer.replace_all(body, "").split("->") {
        let found = step.captures(text)?;
        let tag = found.name("tag").map_or(format!("e{}", steps.len() + 1), |tag| tag.as_str().into());
        sources.push(format!("{} {tag}", group(&found, "stream")));
        steps.push(format!("{}{tag}", if found.name("not").is_some() { "!" } else { "" }));
        let tests = and.split(group(&found, "filter")).map(str::trim).filter(|test| !test.is_empty());
        conditions.extend(tests.map(|test| if field.is_match(test) { format!("{tag}.{test}") } else { test.into() }));
    }
    Some((format!("{} MATCHING [{scope}: {}] POLICY NEXT", sources.join(", "), steps.join(", ")), conditions))
}

/// The rest of a statement after its sources, with more conditions in its `WHERE`.
fn with_conditions(rest: &str, conditions: &[String]) -> String {
    let bracketed =
        |test: &str| if regex(r"\bor\b").is_match(test) { format!("({})", test.trim()) } else { test.into() };
    if conditions.is_empty() {
        return rest.into();
    }
    let (own, later) = rest
        .split_at(regex(r"\b(group\s+by|having|output|order\s+by)\b").find(rest).map_or(rest.len(), |it| it.start()));
    let mut own = regex(r"\bwhere\b").splitn(own, 2).map(String::from).collect::<Vec<_>>().into_iter();
    let sources = own.next().unwrap_or_default();
    let tests: Vec<String> = conditions.iter().cloned().chain(own).map(|test| bracketed(&test)).collect();
    format!("{sources} WHERE {} {later}", tests.join(" AND "))
}
