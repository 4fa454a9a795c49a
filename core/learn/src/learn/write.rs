//! A rule as the text of a rules file, with each of its numbers as a parameter.
//!
//! A query has one window. So a condition over several has a `WITH` for each but the last, which adds its statistics
//! to the event and passes it on.

use std::collections::BTreeSet;

use eddyline_lang::syntax::spelt;
use eddyline_types::Value;

use super::durations::in_units;
use super::model::Model;
use super::rule::{Atom, Feature, Form, Rule, Stat, Test, Window};
use super::signals::{ANY, Source, literal};
use crate::numbers::{magnitude, round_to};

/// Names that are not yet taken.
#[derive(Clone)]
pub(super) struct Names(BTreeSet<String>);

impl Names {
    pub fn avoiding(taken: impl IntoIterator<Item = String>) -> Names {
        Names(taken.into_iter().map(|name| name.to_lowercase()).collect())
    }

    /// A plain word like `wanted`.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let lower = wanted.to_lowercase();
        let words: Vec<&str> =
            lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(6).collect();
        let word = Some(words.join("_"))
            .filter(|word| spelt(word) == *word)
            .unwrap_or_else(|| format!("x_{}", words.join("_")));
        let numbered = (1..).map(|number| if number == 1 { word.clone() } else { format!("{word}_{number}") });
        let name = numbered.into_iter().find(|name| !self.0.contains(name)).unwrap_or_default();
        self.0.insert(name.clone());
        name
    }
}

/// What all rules over one history have in common.
#[derive(Clone)]
pub(super) struct Setting {
    /// The input streams, spelt.
    pub streams: Vec<String>,
    /// If there are several, the field that says which an event is from.
    pub stream_field: Option<String>,
    /// Those of the fields and the streams.
    pub names: Names,
}

/// Where an expression must be worked out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// Over all of a key's events.
    Whole,
    Window(Window),
    /// Anywhere, since it has no aggregate.
    Event,
}

struct Writer<'a> {
    model: &'a mut Model,
    rule: &'a Rule,
    names: Names,
    parameter_names: Names,
    parameters: Vec<String>,
    /// Each expression with its alias.
    selected: Vec<(Scope, String, String)>,
    /// The fields that the condition reads as they are.
    shown: Vec<String>,
}

pub(super) fn write(rule: &Rule, model: &mut Model, setting: &Setting) -> String {
    let key = model.timeline().keys.field.as_ref().map(|field| field.spelt());
    let (names, parameter_names) = (setting.names.clone(), Names::avoiding([]));
    let mut writer =
        Writer { model, rule, names, parameter_names, parameters: Vec::new(), selected: Vec::new(), shown: Vec::new() };
    let (output, mut union) = (writer.names.fresh("incident"), String::new());
    let source = match &setting.stream_field {
        None => setting.streams.first().map_or("reading".into(), |stream| spelt(stream)),
        Some(field) => {
            let all = writer.names.fresh("events");
            for stream in &setting.streams {
                union += &format!(
                    "INSERT INTO {all} SELECT *, {} AS {field} FROM {};\n",
                    literal(&stream.as_str().into()),
                    spelt(stream)
                );
            }
            union.push('\n');
            all
        }
    };
    let query = if rule.is_pattern() {
        writer.pattern(&source, key.as_deref())
    } else {
        writer.condition(source, key.as_deref())
    };
    let blank = if writer.parameters.is_empty() { "" } else { "\n" };
    format!("{}{blank}{union}INSERT INTO {output}\n{query};\n", writer.parameters.concat())
}

impl Writer<'_> {
    /// Declares a parameter, and gives its `$name`.
    fn parameter(&mut self, name: &str, value: f64, (low, high): (f64, f64)) -> String {
        let (name, number) = (self.parameter_names.fresh(name), |x: f64| Value::float(x).to_string());
        self.parameters.push(format!(
            "CREATE PARAMETER {name} = {} RANGE {} TO {};\n",
            number(value),
            number(low),
            number(high)
        ));
        format!("${name}")
    }

    fn duration(&mut self, name: &str, us: i64, least: f64) -> String {
        let (count, unit) = in_units(us);
        let parameter = self.parameter(&format!("{name} {unit}"), count as f64, (least, 4.0 * count as f64));
        format!("{parameter} {}", unit.to_uppercase())
    }

    /// A parameter whose range has the usual values of a feature.
    fn threshold(&mut self, name: &str, value: f64, feature: &Feature) -> String {
        let quantiles = &self.model.column(feature).quantiles;
        let at = |percent: usize| quantiles.get(quantiles.len() * percent / 100).copied().unwrap_or(value);
        let (low, high) = (at(1).min(value), at(99).max(value));
        let power = if high > low { magnitude(high - low) } else { 0 };
        let half = libm::pow(10.0, f64::from(power)) / 2.0;
        let (below, above) =
            (round_to(low - half, 1.0, power).min(value), round_to(high + half, 1.0, power).max(value.next_up()));
        self.parameter(name, value, (if low >= 0.0 { below.max(0.0) } else { below }, above))
    }

    /// Selects an expression, and gives its alias.
    fn select(&mut self, scope: Scope, expression: String, name: &str) -> String {
        if let Some((.., alias)) = self.selected.iter().find(|it| it.0 == scope && it.1 == expression) {
            return alias.clone();
        }
        let alias = self.names.fresh(name);
        self.selected.push((scope, expression, alias.clone()));
        alias
    }

    /// A signal's newest value. One that some events lack must be remembered, if it is to meet another.
    fn value(&mut self, signal: usize, is_alone: bool) -> String {
        let signal = &self.model.features.signals[signal];
        let (text, name) = (signal.source.text(""), signal.name.clone());
        match &signal.source {
            _ if signal.has_nulls && !is_alone => {
                return self.select(Scope::Whole, format!("last({text})"), &format!("last {name}"));
            }
            Source::Measure { .. } => return self.select(Scope::Event, text, &name),
            Source::Field(field) | Source::Equals(field, _) | Source::Contains(field, _)
                if !self.shown.contains(field) =>
            {
                self.shown.push(field.clone())
            }
            _ => {}
        }
        text
    }

    /// How a condition reads a feature, and what to name its threshold after.
    fn term(&mut self, feature: &Feature, clock: &str) -> (String, String) {
        let features = &self.model.features;
        let of = |signal: usize| (features.signals[signal].source.text(""), features.signals[signal].name.clone());
        let per = features.per_us() / eddyline_types::time::SECOND;
        let (times, unit) = (
            if per == 1 { String::new() } else { format!(" * {per}") },
            in_units(features.per_us()).1.trim_end_matches('s'),
        );
        let filter =
            |signal: usize| if signal == ANY { String::new() } else { format!(" FILTER (WHERE {})", of(signal).0) };
        let (scope, expression, name) = match *feature {
            Feature::Value(signal) => {
                let name = of(signal).1;
                return (self.value(signal, self.rule.atoms.len() == 1), name);
            }
            Feature::Hour => return (format!("hour({clock})"), "hour".into()),
            Feature::Weekday => return (format!("weekday({clock})"), "day".into()),
            Feature::Since(signal) => {
                let (last, name) = (format!("last(_time){}", filter(signal)), of(signal).1);
                return (
                    format!("_time - {}", self.select(Scope::Whole, last, &format!("last {name}"))),
                    format!("since {name}"),
                );
            }
            Feature::Difference(a, b) | Feature::Ratio(a, b) => {
                let (sign, word) = if matches!(feature, Feature::Ratio(..)) { ('/', "over") } else { ('-', "less") };
                let name = format!("{} {word} {}", of(a).1, of(b).1);
                return (format!("{} {sign} {}", self.value(a, false), self.value(b, false)), name);
            }
            Feature::Change(signal) => {
                (Scope::Event, format!("{0} - prev({0})", of(signal).0), format!("{} change", of(signal).1))
            }
            Feature::Jump(signal) => {
                (Scope::Event, format!("abs({0} - prev({0}))", of(signal).0), format!("{} jump", of(signal).1))
            }
            Feature::Rate(signal) => {
                let rate = format!("({0} - prev({0})) / epoch(_time - prev(_time)){times}", of(signal).0);
                (Scope::Event, rate, format!("{} per {unit}", of(signal).1))
            }
            Feature::Gap => (Scope::Event, "_time - prev(_time)".into(), "gap".into()),
            Feature::Latest(a, b) => (
                Scope::Whole,
                format!("last({0}) FILTER (WHERE {0} OR {1})", of(a).0, of(b).0),
                format!("awaits {}", of(b).1),
            ),
            Feature::Shape(signal, ref shape) => {
                let values: Vec<String> = shape.iter().map(|&x| Value::float(x).to_string()).collect();
                (
                    Scope::Whole,
                    format!("shape_distance({}, [{}])", of(signal).0, values.join(", ")),
                    format!("{} distance", of(signal).1),
                )
            }
            Feature::Windowed(stat, signal, window) => {
                let (x, name) = of(signal);
                let (expression, word) = match stat {
                    Stat::Mean => (format!("avg({x})"), "mean".into()),
                    Stat::Median => (format!("median({x})"), "median".into()),
                    Stat::Sum => (format!("sum({x})"), "total".into()),
                    Stat::Min => (format!("min({x})"), "lowest".into()),
                    Stat::Max => (format!("max({x})"), "highest".into()),
                    Stat::Stddev => (format!("stddev({x})"), "spread".into()),
                    Stat::Range => (format!("max({x}) - min({x})"), "range".into()),
                    Stat::Rise => (format!("{x} - first({x})"), "change".into()),
                    Stat::Climb => (format!("{x} - min({x})"), "rise".into()),
                    Stat::Fall => (format!("max({x}) - {x}"), "fall".into()),
                    Stat::Slope => (format!("regr_slope({x}, _time){times}"), format!("per {unit}")),
                    Stat::Deviation => (format!("{x} - avg({x})"), "deviation".into()),
                    Stat::Zscore => (format!("zscore({x})"), "zscore".into()),
                    Stat::AbsZscore => (format!("abs(zscore({x}))"), "zscore".into()),
                    Stat::Count => (format!("count(*){}", filter(signal)), "count".into()),
                    Stat::Share => (format!("probability({x})"), "share".into()),
                    Stat::Distinct => (format!("count(DISTINCT {x})"), "variety".to_owned()),
                };
                (Scope::Window(window), expression, format!("{name} {word}"))
            }
        };
        let alias = self.select(scope, expression, &name);
        (alias.clone(), alias)
    }

    fn comparison(&mut self, term: &str, name: &str, feature: &Feature, test: Test) -> String {
        let is_above = matches!(test, Test::Above(_));
        let (sign, side) = if is_above { ('>', "above") } else { ('<', "below") };
        match (feature, test) {
            (Feature::Weekday, Test::During(from, to)) => {
                let days = (0..7).map(|day| (from as i32 + day - 1) % 7 + 1).take((to - from).rem_euclid(7.0) as usize);
                format!("{term} IN ({})", days.map(|day| day.to_string()).collect::<Vec<_>>().join(", "))
            }
            (_, Test::During(from, to)) => {
                let is_whole = from.fract() == 0.0 && to.fract() == 0.0;
                let hour = if is_whole {
                    term.into()
                } else {
                    format!("{term} + {} / 60", term.replacen("hour", "minute", 1))
                };
                let ends = [(from, ">=", "from hour"), (to, "<", "until hour")]
                    .into_iter()
                    .filter(|(at, ..)| at % 24.0 != 0.0);
                let ends: Vec<_> = ends
                    .map(|(at, sign, name)| format!("{hour} {sign} {}", self.parameter(name, at, (0.0, 24.0))))
                    .collect();
                if ends.is_empty() { "TRUE".into() } else { ends.join(if from < to { " AND " } else { " OR " }) }
            }
            _ if self.model.features.is_truth(feature) => match (is_above, term.strip_prefix("NOT ")) {
                (true, _) => term.into(),
                (false, Some(plain)) => plain.into(),
                (false, None) => format!("NOT {term}"),
            },
            (Feature::Since(_) | Feature::Gap, Test::Above(us) | Test::Below(us)) => {
                format!(
                    "{term} {} {}",
                    if is_above { ">=" } else { "<" },
                    self.duration(name, (us.round() as i64).max(1), 0.0)
                )
            }
            (Feature::Windowed(Stat::Count | Stat::Distinct, ..), Test::Above(x) | Test::Below(x)) => {
                let count = if is_above { x.floor() + 1.0 } else { x.ceil() - 1.0 };
                let name = format!("{name} {}", if is_above { "at least" } else { "at most" });
                if count == 0.0 && !is_above {
                    format!("{term} = 0")
                } else {
                    format!("{term} {sign}= {}", self.parameter(&name, count, (0.0, 4.0 * count.max(1.0))))
                }
            }
            (_, Test::Above(x) | Test::Below(x)) => {
                format!("{term} {sign} {}", self.threshold(&format!("{name} {side}"), x, feature))
            }
        }
    }

    fn condition(&mut self, mut source: String, key: Option<&str>) -> String {
        // The last query's source has no name yet, so the event's own time is read through an alias.
        let reads_calendar = self.rule.atoms.iter().any(|atom| matches!(atom.test, Test::During(..)));
        let alias = (reads_calendar && !self.model.features.follows_clock()).then(|| self.names.fresh("e"));
        let clock = alias.as_ref().map_or("_time".into(), |alias| format!("{alias}._time"));
        let (rule, mut clear) = (self.rule, None);
        let (inner, outer) = if rule.form == Form::AnyGroup { (" AND ", " OR ") } else { (" OR ", " AND ") };
        let mut groups = Vec::new();
        for members in rule.groups() {
            let mut tests = Vec::new();
            for Atom { feature, test, .. } in members.iter().map(|&place| &rule.atoms[place]) {
                let (term, name) = self.term(feature, &clock);
                tests.push(self.comparison(&term, &name, feature, *test));
                clear = rule.release.map(|release| {
                    self.comparison(&term, &format!("{name} clear"), feature, test.opposite_at(release))
                });
            }
            groups.push(joined(tests, inner));
        }
        let condition = joined(groups, outer);

        let mut scopes: Vec<Scope> =
            self.selected.iter().map(|it| it.0).filter(|&scope| scope != Scope::Event).collect();
        // Only the last query sees rows leave its window between events, which a count needs most.
        let has_count = |scope| {
            rule.atoms.iter().any(
                |it| matches!(it.feature, Feature::Windowed(Stat::Count, _, window) if Scope::Window(window) == scope),
            )
        };
        scopes.sort_by_key(|&scope| (has_count(scope), scope));
        scopes.dedup();
        let (last, mut steps, mut shown) = (scopes.pop(), Vec::new(), Vec::from_iter(key.map(String::from)));
        shown.extend(self.shown.iter().filter(|field| Some(field.as_str()) != key).cloned());
        let group = |separator: &str| key.map(|key| format!("{separator}GROUP BY {key}")).unwrap_or_default();
        for scope in scopes {
            let own = self.selected.iter().filter(|it| it.0 == scope);
            shown.extend(own.clone().map(|it| it.2.clone()));
            let own: Vec<String> = own.map(|(_, expression, alias)| format!("{expression} AS {alias}")).collect();
            let name = self.names.fresh("step");
            steps.push(format!(
                "{name} AS (SELECT *, {} FROM {source}{}{})",
                own.join(", "),
                self.keep(Some(scope)),
                group(" ")
            ));
            source = name;
        }
        shown.extend(
            self.selected
                .iter()
                .filter(|it| it.0 == Scope::Event || Some(it.0) == last)
                .map(|it| format!("{} AS {}", it.1, it.2)),
        );
        if shown.is_empty() {
            shown.push(format!("hour({clock}) AS {}", self.names.fresh("hour")));
        }

        let mut text = if steps.is_empty() { String::new() } else { format!("WITH {}\n", steps.join(",\n     ")) };
        let alias = alias.map(|alias| format!(" {alias}")).unwrap_or_default();
        text += &format!(
            "SELECT {}\nFROM {source}{alias}{}{}\nALERT WHEN {condition}",
            shown.join(", "),
            self.keep(last),
            group("\n")
        );
        if rule.wait_us > 0 {
            text += &format!(" FOR {}", self.duration("hold", rule.wait_us, 0.0));
        }
        if clear.is_some() || rule.stay_us > 0 {
            text += &format!("\nCLEAR WHEN {}", clear.unwrap_or(format!("NOT ({condition})")));
        }
        if rule.stay_us > 0 {
            text += &format!(" FOR {}", self.duration("stay", rule.stay_us, 0.0));
        }
        text
    }

    fn keep(&mut self, scope: Option<Scope>) -> String {
        match scope {
            Some(Scope::Window(Window::Time(us))) => format!(" KEEP {}", self.duration("window", us, 1.0)),
            Some(Scope::Window(Window::Rows(count))) => {
                format!(" KEEP {} ROWS", self.parameter("window rows", count as f64, (1.0, 4.0 * count as f64)))
            }
            _ => String::new(),
        }
    }

    fn pattern(&mut self, source: &str, key: Option<&str>) -> String {
        let (rule, mut sources, mut steps, mut tests) = (self.rule, Vec::new(), Vec::new(), Vec::new());
        let aliases: Vec<String> =
            ["a", "b", "c", "d"].iter().take(rule.atoms.len()).map(|it| self.names.fresh(it).to_uppercase()).collect();
        for (atom, alias) in rule.atoms.iter().zip(&aliases) {
            let Feature::Value(signal) = atom.feature else { continue };
            let signal = &self.model.features.signals[signal];
            let (term, name) = (signal.source.text(&format!("{alias}.")), signal.name.clone());
            tests.push(self.comparison(&term, &name, &atom.feature, atom.test));
            sources.push(format!("{source} {alias}"));
            steps.push(format!("{}{alias}", if atom.is_forbidden { "!" } else { "" }));
        }
        let present = &aliases[usize::from(rule.atoms[0].is_forbidden)];
        // A nested key loses its path when it is selected.
        let name = key.map(|key| if key.contains('.') { self.names.fresh(key) } else { key.into() });
        let (mut selected, mut shown, mut on, mut group) =
            (format!("{present}._time AS {}", self.names.fresh("began")), String::new(), String::new(), String::new());
        if let (Some(key), Some(name)) = (key, name) {
            on =
                format!(" ON {}", aliases.iter().map(|alias| format!("{alias}.{key}")).collect::<Vec<_>>().join(" = "));
            selected = format!("{present}.{key}{}", if name == key { String::new() } else { format!(" AS {name}") });
            (shown, group) = (format!("{name}, "), format!("\nGROUP BY {name}"));
        }
        let policy = if rule.form == (Form::Pattern { reuses_events: true }) { " POLICY RECENT REUSE" } else { "" };
        let (scope, stay) = (self.duration("within", rule.wait_us, 1.0), self.duration("stay", rule.stay_us, 1.0));
        let (matched, count) = (self.names.fresh("matched"), self.names.fresh("matches"));
        let (sources, steps, tests) = (sources.join(", "), steps.join(", "), tests.join(" AND "));
        format!(
            "WITH {matched} AS (\n  SELECT {selected}\n  FROM {sources}\n  MATCHING [{scope}: {steps}]{on}{policy}\n  WHERE {tests})\n\
             SELECT {shown}count(*) AS {count}\nFROM {matched} KEEP {stay}{group}\nALERT WHEN {count} > 0"
        )
    }
}

/// Joins conditions with `AND` or `OR`, and brackets each that has the other.
fn joined(parts: Vec<String>, operator: &str) -> String {
    let other = if operator == " AND " { " OR " } else { " AND " };
    let bracketed =
        |part: &String| if parts.len() > 1 && part.contains(other) { format!("({part})") } else { part.clone() };
    parts.iter().map(bracketed).collect::<Vec<_>>().join(operator)
}
