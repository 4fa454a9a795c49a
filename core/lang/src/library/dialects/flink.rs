//! Flink's windows: the table functions, such as `TABLE(TUMBLE(TABLE r, DESCRIPTOR(t), INTERVAL '1' MINUTE))`, and the
//! older `GROUP BY TUMBLE(t, INTERVAL '1' MINUTE)`.
//!
//! Flink gives each event its window's bounds as columns, and a query groups by them. Here the window does the
//! grouping, and the bounds are functions.

use eddyline_types::time::{DAY, HOUR, MINUTE, SECOND, WEEK};

use super::select::{Rule, Select, alias};
use super::tokens::{Token, Tokens, after, bare, bracket, cut, duration, micros, split, text};
use super::{Translated, UNKNOWN};

/// Each function, with its parameters in order. Those of `GROUP BY` lack the first.
const FUNCTIONS: [(&str, &str); 4] = [
    ("tumble", "data timecol size offset"),
    ("hop", "data timecol slide size offset"),
    ("cumulate", "data timecol step size offset"),
    ("session", "data timecol gap"),
];

const COLUMNS: [&str; 3] = ["window_start", "window_end", "window_time"];

pub(super) fn is_in(statement: Tokens<'_>) -> bool {
    let is_call = |tokens: Tokens<'_>| {
        FUNCTIONS.iter().any(|(name, _)| tokens[0].is(name))
            && tokens[1].is("(")
            && tokens[2].is_name()
            && (tokens[2].is_any("table data timecol size slide step gap")
                || (tokens[3].is(",") && tokens[4].is("interval")))
    };
    statement.windows(5).any(is_call) || statement.windows(3).any(|it| after(it, ", descriptor (").is_some())
}

#[derive(Default)]
struct Window<'a> {
    function: &'static str,
    /// `TABLE name [PARTITION BY keys]`.
    data: Tokens<'a>,
    /// The size, or a session's gap.
    size_us: i64,
    slide_us: Option<i64>,
    offset_us: i64,
}

impl<'a> Window<'a> {
    /// Reads a call that lacks its first `skipped` parameters, and gives what follows it too.
    fn read(tokens: Tokens<'a>, skipped: usize) -> Translated<(Window<'a>, Tokens<'a>)> {
        let named = |&(name, parameters)| Some((name, parameters, bracket(after(tokens, name)?)?));
        let (function, parameters, (arguments, rest)): (_, &str, _) =
            FUNCTIONS.iter().find_map(named).ok_or(UNKNOWN)?;
        let mut window = Window { function, ..Window::default() };
        for (position, argument) in split(arguments, ",").into_iter().enumerate() {
            let mut names = parameters.split(' ');
            let (name, value) = match argument {
                [name, arrow, value @ ..] if arrow.is("=>") => (names.find(|it| name.is(it)), value),
                _ => (names.nth(skipped + position), argument),
            };
            match name.ok_or(UNKNOWN)? {
                "data" => window.data = value,
                "timecol" => {}
                "slide" | "step" => window.slide_us = Some(micros(value)?),
                "offset" => window.offset_us = micros(value)?,
                _ => window.size_us = micros(value)?,
            }
        }
        if window.size_us > 0 && window.slide_us.is_none_or(|us| us > 0) { Ok((window, rest)) } else { Err(UNKNOWN) }
    }

    /// Reads a source, and gives its stream and alias as rules write them too.
    fn source(body: Tokens<'a>) -> Translated<(Window<'a>, String)> {
        // A window join has `(SELECT * FROM TABLE(…)) name`.
        let (body, outer) = match bracket(body) {
            Some((inside, rest)) => (after(inside, "select * from").ok_or(UNKNOWN)?, rest),
            None => (body, &body[..0]),
        };
        let (call, wrapped) = after(body, "table").and_then(bracket).unwrap_or((body, &[]));
        let (window, rest) = Window::read(call, 0)?;
        let stream = text(after(cut(window.data, "partition").0, "table").ok_or(UNKNOWN)?);
        let name = alias(outer)?.or(alias(wrapped)?).or(alias(rest)?);
        Ok((window, name.map_or(stream.clone(), |name| format!("{stream} {name}"))))
    }

    fn keep(&self, rule: &mut Rule) -> String {
        let period_us = self.slide_us.filter(|_| self.function == "hop").unwrap_or(self.size_us);
        let (size, offset_us) = (duration(self.size_us), self.offset_us.rem_euclid(period_us));
        if self.function == "session" {
            rule.note_if(true, "An event that comes exactly the gap after the last starts a new session here.");
            return format!("KEEP SESSION {size}");
        }
        rule.note_if(
            self.function == "cumulate",
            "It gives only the last of the growing windows, and no row at the earlier steps.",
        );
        if self.function != "hop" && period_us == DAY && offset_us != 0 && offset_us % SECOND == 0 {
            let (hour, minute, second) = (offset_us / HOUR, offset_us % HOUR / MINUTE, offset_us % MINUTE / SECOND);
            return format!("KEEP UNTIL ('{hour:02}:{minute:02}:{second:02}')");
        }
        rule.note_if(offset_us != 0, "It leaves out the offset, so its windows start at other times.");
        rule.note_if(period_us % WEEK == 0, "Weeks start on Monday here, and on Thursday in Flink.");
        rule.note_if(
            self.size_us % period_us != 0,
            "Its windows end at multiples of the slide, whereas Flink's start at them.",
        );
        if self.function == "hop" {
            format!("KEEP {size} EVERY {}", duration(period_us))
        } else {
            format!("KEEP EVERY {size}")
        }
    }

    /// The start and the end of the tumbling window that a time is in.
    fn bounds_of(&self, time: &str) -> Translated<[String; 2]> {
        if self.function != "tumble" || self.size_us % SECOND != 0 || self.offset_us % SECOND != 0 {
            return Err("only a window that is in `GROUP BY`, or `TUMBLE`, is translated");
        }
        let (size, offset) = (self.size_us / SECOND, self.offset_us.rem_euclid(self.size_us) / SECOND);
        let time = if offset == 0 { format!("epoch({time})") } else { format!("(epoch({time}) - {offset})") };
        Ok([offset, offset + size].map(|plus| {
            let plus = if plus == 0 { String::new() } else { format!(" + {plus}") };
            format!("to_timestamp(floor({time} / {size}) * {size}{plus})")
        }))
    }
}

/// If the tokens start with a window's column, as in `t.window_end` or `HOP_END(…)`, its place in [`COLUMNS`] and what
/// follows it.
fn column(tokens: Tokens<'_>) -> Option<(usize, Tokens<'_>)> {
    let (name, rest) = after(tokens.get(1..)?, ".").unwrap_or(tokens).split_first()?;
    if let Some(column) = COLUMNS.iter().position(|column| name.is(column)) {
        return Some((column, rest));
    }
    let is_call = |part: &&str| FUNCTIONS.iter().any(|(function, _)| name.is(&format!("{function}_{part}")));
    Some((["start", "end", "rowtime"].iter().position(is_call)?, bracket(rest)?.1))
}

/// An expression with these bounds in place of the window's columns.
fn with_bounds(mut tokens: Tokens<'_>, [start, end]: &[String; 2]) -> String {
    let mut written: Vec<Token> = Vec::new();
    while let Some((first, rest)) = tokens.split_first() {
        let found = column(tokens).filter(|_| !written.last().is_some_and(|last| last.is("as")));
        let (text, rest) = match found {
            Some((0, rest)) => (start.clone(), rest),
            Some((1, rest)) => (end.clone(), rest),
            Some((_, rest)) => (format!("({end} - 1 MILLISECOND)"), rest),
            None => (first.text.clone(), rest),
        };
        written.push(Token { text, ..*first });
        tokens = rest;
    }
    text(&written)
}

pub(super) fn translate(select: &Select<'_>) -> Translated<Rule> {
    let mut rule = Rule { head: text(select.head), ..Rule::default() };
    // Flink applies these to the whole result, and not to each window.
    let is_distinct = select.items.first().is_some_and(|item| after(item, "distinct").is_some());
    if is_distinct || !select.tail.is_empty() {
        return Err(UNKNOWN);
    }
    let bounds = match &select.sources[..] {
        [source] if !select.group.is_empty() => grouped(select, source.body, &mut rule)?,
        _ if select.is_aggregated() || !select.group.is_empty() => return Err(UNKNOWN),
        _ => ungrouped(select, &mut rule)?,
    };
    for &item in &select.items {
        let name = column(item).filter(|(_, rest)| rest.is_empty()).map(|(it, _)| format!(" AS {}", COLUMNS[it]));
        rule.items.push(with_bounds(item, &bounds) + &name.unwrap_or_default());
        rule.note_if(item.last().is_some_and(|it| it.is("*")), "Here `*` does not include the window's bounds.");
    }
    rule.filter.push(with_bounds(select.filter, &bounds));
    rule.having.push(with_bounds(select.having, &bounds));
    Ok(rule)
}

/// Writes the source and the keys of a query that groups by its window. Gives the window's bounds.
fn grouped(select: &Select<'_>, body: Tokens<'_>, rule: &mut Rule) -> Translated<[String; 2]> {
    let is_window = |key: &Tokens<'_>| column(key).is_some_and(|it| it.1.is_empty()) || Window::read(key, 1).is_ok();
    rule.group = select.group.iter().filter(|key| !is_window(key)).map(|key| text(key)).collect();
    if rule.group.len() == select.group.len() {
        return Err(UNKNOWN);
    }
    let (window, stream) = match select.group.iter().find_map(|key| Window::read(key, 1).ok()) {
        Some((window, _)) => (window, text(body)),
        None => Window::source(body)?,
    };
    if window.function == "session" && !window.data.is_empty() {
        let keys = split(bare(after(cut(window.data, "partition").1, "partition by").unwrap_or_default()), ",");
        let is_same = keys.len() == rule.group.len() && keys.iter().all(|key| rule.group.contains(&text(key)));
        rule.note_if(!is_same, "Its sessions are by the keys of `GROUP BY`, and not by those of `PARTITION BY`.");
    }
    rule.from = format!("{stream} {}", window.keep(rule));
    Ok(["window_start()".into(), "window_end()".into()])
}

/// Writes the sources of a query that gives a row for each event, or for each pair in a window. Gives the bounds.
fn ungrouped(select: &Select<'_>, rule: &mut Rule) -> Translated<[String; 2]> {
    let (first, stream) = Window::source(select.sources.first().ok_or(UNKNOWN)?.body)?;
    if select.sources.len() == 1 {
        rule.from = stream;
        return first.bounds_of("_time");
    }
    let time = format!("{}._time", stream.rsplit(' ').next().unwrap_or_default());
    let bounds = first.bounds_of(&time)?;
    let is_same_window = |test: &Tokens<'_>| {
        let Some((left, rest)) = column(test) else { return false };
        after(rest, "=").and_then(column).is_some_and(|(right, rest)| left == right && rest.is_empty())
    };
    for source in &select.sources {
        let (window, stream) = Window::source(source.body)?;
        let (same, others): (Vec<_>, Vec<_>) = split(source.on, "and").into_iter().partition(is_same_window);
        let is_paired = source.joint.is_empty() || (!same.is_empty() && cut(source.on, "or").1.is_empty());
        if !is_paired || !source.is_inner() || window.bounds_of(&time)? != bounds {
            return Err("only an inner join on equal `TUMBLE` windows is translated");
        }
        let on = others.iter().map(|test| with_bounds(test, &bounds)).collect::<Vec<_>>().join(" AND ");
        let body = format!("{stream} {}", window.keep(rule));
        rule.from += &source.written(&body, &on);
    }
    rule.note_if(true, "Each pair comes out at once, and not at the end of its window.");
    Ok(bounds)
}
