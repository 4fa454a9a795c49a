//! Esper's patterns, such as `pattern [every a=A -> b=B(id = a.id) where timer:within(1 min)]`.
//!
//! The pattern is flattened to a sequence of steps. In Esper a step without `every` takes the first event that fits,
//! and never tries a later one. `MATCHING` would try them all, so such a step gets a negated copy of itself in front:
//! `a, !earlier_b, b, c`. The last step needs none under `POLICY NEXT`, which stops at the first match.
//!
//! A `timer:within` runs from the step before the part that it guards. The scope is the longest time that the guards
//! allow together, and a guard that the scope does not imply becomes a condition on two events' times.

use eddyline_types::time::{DAY, SECOND};

use super::esper::{filtered, qualified};
use super::select::Rule;
use super::tokens::{Tokens, after, bare, bracket, cut, duration, micros, split};
use super::{Translated, UNKNOWN};

/// The scope of a pattern that has no time limit. A duration can be little longer.
const UNLIMITED_US: i64 = 36_500 * DAY;

/// `tag=Stream(filter)`.
#[derive(Clone)]
struct Atom<'a> {
    name: String,
    is_tagged: bool,
    stream: &'a str,
    filter: Tokens<'a>,
}

#[derive(Default)]
struct Step<'a> {
    /// It takes one of these, or all if `takes_all`.
    atoms: Vec<Atom<'a>>,
    takes_all: bool,
    is_every: bool,
    /// The events that must not come between the step before and this one.
    forbidden: Vec<Atom<'a>>,
    /// The length of a `timer:interval`, which stands in place of atoms.
    wait_us: Option<i64>,
}

/// Step `to` must come less than `us` after step `from`.
struct Guard {
    from: usize,
    to: usize,
    us: i64,
}

#[derive(Default)]
struct Sequence<'a> {
    steps: Vec<Step<'a>>,
    guards: Vec<Guard>,
    /// How many steps an `every` around a whole sequence has in it.
    restarted: Option<usize>,
    atoms: usize,
}

/// The length in `timer:kind(length)`.
fn timer(tokens: Tokens<'_>, kind: &str) -> Translated<i64> {
    match after(bare(tokens), "timer :").and_then(|rest| after(rest, kind)).and_then(bracket) {
        Some((length, [])) => micros(length),
        _ => Err(UNKNOWN),
    }
}

impl<'a> Sequence<'a> {
    fn atom(&mut self, tokens: Tokens<'a>) -> Translated<Atom<'a>> {
        self.atoms += 1;
        let (tag, tokens) = match bare(tokens) {
            [tag, equals, rest @ ..] if equals.is("=") => (Some(tag.text.clone()), rest),
            tokens => (None, tokens),
        };
        let (stream, filter, rest) = filtered(tokens)?;
        if !rest.is_empty() || tokens[0].is_any("not every") {
            return Err(UNKNOWN);
        }
        Ok(Atom { is_tagged: tag.is_some(), name: tag.unwrap_or_else(|| format!("e{}", self.atoms)), stream, filter })
    }

    fn push(&mut self, parts: &[Tokens<'a>], takes_all: bool) -> Translated<()> {
        let atoms = parts.iter().map(|part| self.atom(part)).collect::<Translated<_>>()?;
        self.steps.push(Step { atoms, takes_all, ..Step::default() });
        Ok(())
    }

    /// Adds the steps of a pattern. Its operators are tried from the lowest precedence to the highest.
    fn add(&mut self, tokens: Tokens<'a>) -> Translated<()> {
        let (tokens, first) = (bare(tokens), self.steps.len());
        let [sequence, choices, parts] = ["->", "or", "and"].map(|operator| split(tokens, operator));
        if sequence.len() > 1 {
            sequence.into_iter().try_for_each(|part| self.add(part))
        } else if choices.len() > 1 {
            self.push(&choices, false)
        } else if parts.len() > 1 {
            self.add_conjunction(parts)
        } else if let Some(repeated) = after(tokens, "every") {
            self.add_every(bare(repeated))
        } else if let (guarded, [_, guard @ ..]) = cut(tokens, "where") {
            let us = timer(guard, "within")?;
            let from =
                first.checked_sub(1).ok_or("a `timer:within` that starts before the first event has no equivalent")?;
            self.add(guarded)?;
            self.guards.push(Guard { from, to: self.steps.len() - 1, us });
            Ok(())
        } else if let Ok(us) = timer(tokens, "interval") {
            self.steps.push(Step { wait_us: Some(us), ..Step::default() });
            Ok(())
        } else {
            self.push(&[tokens], false)
        }
    }

    fn add_conjunction(&mut self, parts: Vec<Tokens<'a>>) -> Translated<()> {
        let first = self.steps.len();
        let (negated, wanted): (Vec<_>, Vec<_>) =
            parts.into_iter().map(bare).partition(|it| after(it, "not").is_some());
        match wanted[..] {
            _ if first == 0 => return Err(UNKNOWN),
            [only] => self.add(only)?,
            [_, _, ..] if negated.is_empty() => self.push(&wanted, true)?,
            _ => return Err(UNKNOWN),
        }
        for part in negated {
            for step in first..self.steps.len() {
                // An event that never comes has no fields to read, so its tag does not matter.
                let atom = self.atom(&part[1..])?;
                let name = if step == first { atom.name } else { format!("e{}", self.atoms) };
                self.steps[step].forbidden.push(Atom { name, is_tagged: false, ..atom });
            }
        }
        Ok(())
    }

    fn add_every(&mut self, repeated: Tokens<'a>) -> Translated<()> {
        let first = self.steps.len();
        // `every` starts its part again when a guard ends it, so a guard on a single event changes nothing.
        let (guarded, guard) = cut(repeated, "where");
        let is_idle = after(guard, "where").is_some_and(|it| timer(it, "within").is_ok()) && self.atom(guarded).is_ok();
        self.add(if is_idle { guarded } else { repeated })?;
        let is_guarded = self.guards.iter().any(|guard| guard.to >= first);
        match &mut self.steps[first..] {
            [step] if step.forbidden.is_empty() && !step.takes_all && !step.is_every && !is_guarded => {
                step.is_every = true
            }
            steps if first == 0 && steps.iter().all(|step| !step.is_every) => self.restarted = Some(steps.len()),
            _ => return Err(UNKNOWN),
        }
        Ok(())
    }

    /// Refuses what `MATCHING` would read in another way.
    fn check(&self, absence: Option<&Step<'_>>) -> Translated<()> {
        let (steps, last) = (&self.steps, self.steps.len() - 1);
        let all = || steps.iter().chain(absence).flat_map(|step| step.atoms.iter().chain(&step.forbidden));
        let is_read = |atom: &Atom<'_>| {
            all().any(|it| it.filter.windows(2).any(|pair| pair[0].text == atom.name && pair[1].is(".")))
        };
        let is_unsure = |(at, step): (usize, &Step<'_>)| {
            let repeats_stream =
                (1..step.atoms.len()).any(|n| step.atoms[..n].iter().any(|it| it.stream == step.atoms[n].stream));
            let is_simple_end = at == last && absence.is_none() && !self.takes_many();
            step.wait_us.is_some()
                || (step.takes_all && (repeats_stream || !is_simple_end))
                || (repeats_stream && self.takes_many())
                || (step.atoms.len() > 1 && step.atoms.iter().any(is_read))
        };
        let is_refused = steps.iter().enumerate().any(is_unsure)
            || absence.is_some_and(|it| it.forbidden.is_empty() || it.is_every)
            || self.guards.iter().any(|guard| guard.to > last)
            || self.restarted.is_some_and(|count| count != steps.len() + usize::from(absence.is_some()));
        if is_refused { Err(UNKNOWN) } else { Ok(()) }
    }

    /// Whether one first event can start several matches.
    fn takes_many(&self) -> bool {
        self.steps[1..].iter().any(|step| step.is_every)
    }

    /// The longest time from the first step to the last.
    fn longest_us(&self) -> i64 {
        let mut longest = vec![0];
        for step in 1..self.steps.len() {
            let guards = self.guards.iter().filter(|guard| guard.from < step && step <= guard.to);
            longest.push(guards.map(|guard| longest[guard.from] + guard.us).fold(UNLIMITED_US, i64::min));
        }
        longest[self.steps.len() - 1]
    }
}

/// Writes a pattern's sources and conditions into a rule.
pub(super) fn translate(pattern: Tokens<'_>, rule: &mut Rule) -> Translated<()> {
    let mut sequence = Sequence::default();
    sequence.add(pattern)?;
    if let [Step { wait_us: Some(us), is_every: true, .. }] = sequence.steps[..] {
        rule.from = format!("TICK({})", duration(us));
        rule.items.iter_mut().filter(|item| *item == "*").for_each(|item| *item = "_time AS at".into());
        rule.note_if(true, "Ticks are aligned to the clock, and not to the start of the statement.");
        return Ok(());
    }
    let ends_in_wait = sequence.steps.len() > 1 && sequence.steps.last().is_some_and(|step| step.wait_us.is_some());
    let absence = if ends_in_wait { sequence.steps.pop() } else { None };
    sequence.check(absence.as_ref())?;
    let (steps, last, wait_us) =
        (&sequence.steps, sequence.steps.len() - 1, absence.as_ref().and_then(|it| it.wait_us));
    let scope_us = (sequence.longest_us() + wait_us.unwrap_or(0)).min(UNLIMITED_US);
    let tags: Vec<&str> =
        steps.iter().flat_map(|step| &step.atoms).filter(|it| it.is_tagged).map(|it| &*it.name).collect();

    let (mut sources, mut parts) = (Vec::new(), Vec::new());
    let mut declare = |atoms: &[Atom<'_>], operator: &str| {
        for atom in atoms {
            sources.push(format!("{} {}", atom.stream, atom.name));
            let mut filter = atom.filter.to_vec();
            // A filter may name its own event by its tag, which a negated copy must read as itself.
            let own = atom.name.strip_prefix("earlier_");
            for at in 1..filter.len() {
                if filter[at].is(".") && Some(filter[at - 1].text.as_str()) == own {
                    filter[at - 1].text.clone_from(&atom.name);
                }
            }
            rule.filter.extend(qualified(&filter, &atom.name, &[&tags[..], &[&atom.name]].concat()));
        }
        let names = atoms.iter().map(|atom| atom.name.as_str()).collect::<Vec<_>>().join(operator);
        if atoms.len() > 1 { format!("({names})") } else { names }
    };
    for (at, step) in steps.iter().enumerate() {
        let takes_first = at > 0 && !step.is_every && (at < last || absence.is_some() || sequence.takes_many());
        let copies = step.atoms.iter().filter(|_| takes_first);
        let copies = copies.map(|atom| Atom { name: format!("earlier_{}", atom.name), ..atom.clone() });
        let forbidden: Vec<_> = copies.chain(step.forbidden.iter().cloned()).collect();
        parts.extend((!forbidden.is_empty()).then(|| format!("!{}", declare(&forbidden, " | "))));
        parts.push(declare(&step.atoms, if step.takes_all { " & " } else { " | " }));
    }
    if let Some((absence, us)) = absence.as_ref().zip(wait_us) {
        let end = format!("{}, !{}", parts.pop().unwrap_or_default(), declare(&absence.forbidden, " | "));
        parts.push(if last == 0 { end } else { format!("[{}: {end}]", duration(us)) });
    }
    for Guard { from, to, us } in sequence.guards.iter().filter(|guard| guard.us < scope_us) {
        for (start, end) in
            steps[*from].atoms.iter().flat_map(|start| steps[*to].atoms.iter().map(move |end| (start, end)))
        {
            rule.filter.push(format!("{}._time - {}._time < {}", end.name, start.name, duration(*us)));
        }
    }

    let policy = match sequence.restarted {
        Some(_) => "CHRONOLOGICAL",
        None if sequence.takes_many() => "UNRESTRICTED",
        None => "NEXT",
    };
    rule.from = sources.join(", ");
    if sources.len() > 1 {
        let scope = duration(if scope_us == 0 { SECOND } else { scope_us });
        rule.from += &format!(" MATCHING [{scope}: {}] POLICY {policy}", parts.join(", "));
    }
    if rule.items == ["*"] && !tags.is_empty() {
        rule.items = tags.iter().map(|tag| format!("{tag}.*")).collect();
        rule.note_if(true, "It selects the fields of each event, where Esper's `*` gives the events whole.");
    }
    rule.note_if(
        !steps[0].is_every && sequence.restarted.is_none(),
        "Without `every`, Esper makes one attempt only, whereas this rule makes one from each first event.",
    );
    rule.note_if(
        sequence.restarted.is_some(),
        "Esper makes one attempt at a time, whereas here an event that came during a failed attempt can start a match.",
    );
    rule.note_if(
        scope_us == UNLIMITED_US,
        "A pattern needs a time limit here: shorten this one, or it holds its events for a century.",
    );
    Ok(())
}
