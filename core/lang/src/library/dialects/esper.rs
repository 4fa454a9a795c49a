//! Esper's queries over windows, such as `Reading(temp > 8)#time(10 min) as r` or `Reading.win:time(10 min)`.
//!
//! Esper's window comes before its `where` and its `group by`, whereas `KEEP` comes after both. That makes no difference
//! to a window of time, but it does to one that counts rows.

use super::select::{Rule, Select, Source, alias, has_aggregate};
use super::tokens::{Token, Tokens, after, bracket, cut, duration, micros, split, text};
use super::{Translated, UNKNOWN, esper_pattern};

pub(super) fn is_in(statement: Tokens<'_>) -> bool {
    // A `#` that starts a comment has a space on one side at least, or no name of a window after it.
    let is_window = |pair: Tokens<'_>| {
        let is_known = pair[1].is_any("time length time_batch length_batch unique groupwin lastevent keepall");
        pair[0].is("#") && !pair[1].spaced && pair[1].is_name() && (is_known || !pair[0].spaced)
    };
    let is_other = |three: Tokens<'_>| {
        after(three, "from pattern [").is_some()
            || (three[0].is(".") && three[1].is_any("win std ext") && three[2].is(":"))
    };
    statement.windows(2).any(is_window) || statement.windows(3).any(is_other)
}

pub(super) fn translate(select: &Select<'_>) -> Translated<Rule> {
    let mut rule = Rule {
        head: text(select.head),
        items: select.items.iter().map(|item| text(after(item, "istream").unwrap_or(item))).collect(),
        group: select.group.iter().map(|key| text(key)).collect(),
        having: vec![text(select.having)],
        ..Rule::default()
    };
    // These would compile, and mean something else.
    let mut words = select.items.iter().chain([&select.filter, &select.having]).copied().flatten();
    let is_distinct = select.items.first().is_some_and(|item| after(item, "distinct").is_some());
    if is_distinct || words.any(|word| word.is_any("rstream irstream prev select")) {
        return Err(UNKNOWN);
    }
    rule.tail = match after(select.tail, "output first every") {
        Some(period) => {
            rule.note_if(true, "Each pause of `OUTPUT FIRST` starts with a row, and follows no fixed schedule.");
            format!("OUTPUT FIRST EVERY {}", duration(micros(period)?))
        }
        None if after(select.tail, "output").is_some() => {
            return Err("of its `output`, only `first every` is translated");
        }
        None => text(select.tail),
    };
    if let [source] = &select.sources[..]
        && let Some((pattern, rest)) = after(source.body, "pattern").and_then(bracket)
    {
        if select.is_aggregated() || !select.group.is_empty() || !rest.is_empty() {
            return Err("a window or an aggregate over matches needs the pattern in a `WITH` of its own");
        }
        // `WHERE` would steer which events match. Esper's `where` tests the finished match.
        rule.having.insert(0, text(select.filter));
        return esper_pattern::translate(pattern, &mut rule).map(|()| rule);
    }
    for source in &select.sources {
        let body = windowed(select, source, &mut rule)?;
        rule.from += &source.written(&body, &text(source.on));
    }
    rule.filter.push(text(select.filter));
    Ok(rule)
}

/// `Stream` or `Stream(filter)`: the stream, the filter and what follows them.
pub(super) fn filtered(tokens: Tokens<'_>) -> Translated<(&str, Tokens<'_>, Tokens<'_>)> {
    let (stream, rest) = tokens.split_first().filter(|(stream, _)| stream.is_name()).ok_or(UNKNOWN)?;
    let (filter, rest) = bracket(rest).filter(|_| rest[0].is("(")).unwrap_or((&[], rest));
    Ok((&stream.text, filter, rest))
}

/// The conditions of a filter, with `own.` before each of its own fields. `tags` name the other events that it may read.
pub(super) fn qualified(filter: Tokens<'_>, own: &str, tags: &[&str]) -> Vec<String> {
    const KEYWORDS: &str = "and or not in between like is null true false case when then else end";
    let condition = |tokens: Tokens<'_>| {
        let written = tokens.iter().enumerate().map(|(at, token)| {
            let is_next = |symbol| after(&tokens[at + 1..], symbol).is_some();
            let is_field = token.is_name()
                && !(token.is_any(KEYWORDS) || is_next("(") || (is_next(".") && tags.contains(&token.text.as_str())))
                && !tokens[..at].last().is_some_and(|before| before.is_any(". $"));
            Token { text: if is_field { format!("{own}.{}", token.text) } else { token.text.clone() }, ..*token }
        });
        text(&written.collect::<Vec<_>>())
    };
    split(filter, ",").into_iter().map(condition).collect()
}

/// A source with its `KEEP` clauses. Its filter goes into the rule.
fn windowed(select: &Select<'_>, source: &Source<'_>, rule: &mut Rule) -> Translated<String> {
    let (is_join, is_aggregated) = (select.sources.len() > 1, select.is_aggregated());
    let (stream, filter, mut rest) = filtered(source.body)?;
    let (mut keeps, mut keys, mut counts) = (String::new(), Vec::new(), 0);
    while let Some((view, more)) =
        ["#", ". win :", ". std :"].iter().find_map(|start| after(rest, start)).and_then(<[Token]>::split_first)
    {
        let (arguments, more) = bracket(more).unwrap_or((&[], more));
        let (view, listed) = (view.text.to_lowercase(), split(arguments, ",").into_iter().map(text));
        let (mut per, is_batch) = (keys.clone(), view.ends_with("_batch"));
        rest = more;
        let policy = match view.as_str() {
            "groupwin" if keeps.is_empty() => {
                keys.extend(listed);
                continue;
            }
            _ if is_batch && is_join => return Err(UNKNOWN),
            "time_batch" | "length_batch" if !is_aggregated => {
                rule.note_if(true, "Each event comes out at once, and not at the end of its batch.");
                continue;
            }
            "time" => duration(micros(arguments)?),
            "time_batch" => format!("EVERY {}", duration(micros(arguments)?)),
            "length" => format!("{} ROWS", text(arguments)),
            "length_batch" => format!("EVERY {} ROWS", text(arguments)),
            "unique" | "lastevent" => {
                per.extend(listed);
                "LAST".into()
            }
            "keepall" => "ALL".into(),
            _ => return Err("this kind of window is not translated"),
        };
        keeps += &format!(" KEEP {policy}");
        let counts_rows = !view.starts_with("time") && view != "keepall";
        if counts_rows && per.iter().any(|key| is_join || !rule.group.contains(key)) {
            keeps += &format!(" PER ({})", per.join(", "));
        }
        counts += usize::from(counts_rows);
        if is_aggregated {
            note_aggregates(select, &view, counts_rows.then_some(&per), rule);
        }
    }
    let name = alias(rest)?;
    rule.note_if(
        counts > 1,
        "Each `KEEP` goes on counting a row that another has dropped, and Esper's windows do not.",
    );
    if is_join {
        if !filter.is_empty() && (counts > 0 || !source.is_inner()) {
            return Err("a filter before this window of a join needs a `WITH` of its own");
        }
        rule.note_if(is_aggregated, "Its aggregates hold a joined row for as long as the first source's window says.");
        rule.note_if(!source.is_inner(), "Its outer join gives no row when a partner leaves its window.");
        rule.filter.extend(qualified(filter, name.unwrap_or(stream), &[]));
    } else {
        rule.filter.extend(split(filter, ",").into_iter().map(text));
    }
    Ok(format!("{stream}{}{keeps}", name.map(|name| format!(" {name}")).unwrap_or_default()))
}

/// Says how aggregates over a window differ. `counted_by` has the keys by which it counts rows, if it does.
fn note_aggregates(select: &Select<'_>, view: &str, counted_by: Option<&Vec<String>>, rule: &mut Rule) {
    let is_key = |item: Tokens<'_>| rule.group.contains(&text(cut(item, "as").0));
    let is_constant = |item: Tokens<'_>| !cut(item, "as").0.iter().any(|token| token.is_name() || token.is("*"));
    let has_fields = select.items.iter().any(|item| !(has_aggregate(item) || is_key(item) || is_constant(item)));
    let is_shared = counted_by.is_some_and(|keys| rule.group.iter().any(|key| !keys.contains(key)));
    let notes = [
        (
            view == "time" && !has_fields,
            "Esper also gives a row when events leave the window; `OUTPUT ON CHANGE` comes close.",
        ),
        (
            view == "time_batch",
            "Its batches are aligned to the clock, not to the first event, and an empty one gives no row.",
        ),
        (view.ends_with("_batch") && has_fields, "It gives a row for each group of a batch, and not for each event."),
        (
            is_shared,
            "Here each key of `GROUP BY` has a window of its own; to share one as Esper does, use `CREATE WINDOW`.",
        ),
        (
            counted_by.is_some() && !select.filter.is_empty(),
            "An event that fails `WHERE` takes no place in the window here, and does in Esper.",
        ),
    ];
    notes.into_iter().for_each(|(differs, how)| rule.note_if(differs, how));
}
