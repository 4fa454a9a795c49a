//! Writes a pattern out as strands, within bounds that keep compiling and matching quick.

use eddyline_types::sets::{distinct, intern, set_of};

use super::partial_path::PartialPath;
use crate::Diagnostic;
use crate::compile::Compiled;
use crate::compile::bind::Binder;
use crate::diagnostic::Span;
use crate::syntax::ast::{Pattern, PatternKind};

const MOST_STEPS: usize = 1_000;
const MOST_PATHS: usize = 1_024;
/// Steps, negations and the like, in all the paths together.
const MOST_PARTS: usize = 32_768;

/// A pattern written out. Sets of sources are words, with a bit for each.
#[derive(Default)]
pub(super) struct Shape {
    pub strands: Vec<PartialPath>,
    /// The sources in the order in which they first stand in the pattern.
    pub written: Vec<usize>,
    pub taken: u64,
    pub negated: u64,
    pub repeated: u64,
    /// The sources of each repeated choice, such as `(A | B)+`.
    pub alternatives: Vec<u64>,
    /// The length of each scope, outermost first.
    pub scopes: Vec<i64>,
}

impl PartialPath {
    /// The sources that can have a member.
    pub fn bound(&self) -> u64 {
        set_of(self.path.steps.iter().copied().chain(self.path.loops.iter().map(|open| open.role)))
    }
}

impl<'a> Binder<'_, 'a> {
    pub(super) fn shape(&mut self, pattern: &'a Pattern) -> Compiled<Shape> {
        let mut writer = Writer { binder: self, shape: Shape::default() };
        let mut strands = writer.strands(pattern)?;
        let mut shape = writer.shape;
        strands.retain(|strand| strand.len() > 0);
        for strand in &mut strands {
            strand.close();
            let mut seen = 0;
            for &source in &strand.path.steps {
                shape.repeated |= seen & 1 << source;
                seen |= 1 << source;
            }
            self.spend(strand.weight(), pattern.span)?;
        }
        Ok(Shape { strands, ..shape })
    }

    /// Counts what writing a pattern out adds to the rules.
    pub(super) fn spend(&mut self, nodes: usize, span: Span) -> Compiled<()> {
        self.cx.nodes_left = self.cx.nodes_left.checked_sub(nodes as u64).ok_or_else(|| {
            let error = Diagnostic::error(span, "the rules are too large once their patterns are written out");
            error.with_help("use fewer `|` and `&`, or raise `--limit rule-bytes=N`")
        })?;
        Ok(())
    }
}

struct Writer<'w, 'c, 'a> {
    binder: &'w mut Binder<'c, 'a>,
    shape: Shape,
}

impl<'a> Writer<'_, '_, 'a> {
    fn strands(&mut self, pattern: &'a Pattern) -> Compiled<Vec<PartialPath>> {
        match &pattern.kind {
            PatternKind::Event(_) => {
                Ok(self.choice(pattern, false)?.into_iter().flatten().map(PartialPath::event).collect())
            }
            PatternKind::Not(inner) => {
                let sources = self.choice(inner, true)?.ok_or_else(|| {
                    let error = Diagnostic::error(inner.span, "only an event, or a choice of events, can be negated");
                    error.with_help("match this part in a query of its own, and negate the stream that it writes")
                })?;
                Ok(vec![PartialPath::none_of(&sources, pattern.span)])
            }
            PatternKind::Repeat { .. } | PatternKind::Sequence(_) => self.extend(vec![PartialPath::default()], pattern),
            PatternKind::All(parts) => parts.iter().try_fold(vec![PartialPath::default()], |so_far, part| {
                let part = self.strands(part)?;
                bounded(pairs(&so_far, &part).flat_map(|(a, b)| interleavings(a, b)), pattern.span)
            }),
            PatternKind::Either(parts) => self.either(parts, pattern.span),
            PatternKind::Scope { duration, pattern: inner } => {
                let us = self.binder.cx.duration(duration, 1)?;
                self.shape.scopes.push(us);
                scoped(self.strands(inner)?, us, pattern.span)
            }
        }
    }

    /// The strands, each followed by a pattern.
    fn extend(&mut self, so_far: Vec<PartialPath>, pattern: &'a Pattern) -> Compiled<Vec<PartialPath>> {
        let next = match &pattern.kind {
            PatternKind::Sequence(parts) => return parts.iter().try_fold(so_far, |all, part| self.extend(all, part)),
            PatternKind::Repeat { pattern: inner, least, open } => {
                let least = self.binder.cx.count(least, u64::from(!open))?;
                return self.repeat(so_far, inner, least, *open, pattern.span);
            }
            _ => self.strands(pattern)?,
        };
        bounded(pairs(&so_far, &next).map(|(a, b)| a.then(b)), pattern.span)
    }

    fn repeat(
        &mut self,
        mut so_far: Vec<PartialPath>,
        inner: &'a Pattern,
        least: u64,
        open: bool,
        span: Span,
    ) -> Compiled<Vec<PartialPath>> {
        let sources = self.choice(inner, false)?;
        let once = match &sources {
            Some(sources) => sources.iter().copied().map(PartialPath::event).collect(),
            None if open => {
                let error = Diagnostic::error(span, "only an event, or a choice of events, can repeat without end");
                return Err(error.with_help("give a count such as `{3}`, or match this part in a query of its own"));
            }
            None => self.strands(inner)?,
        };
        if once.iter().any(PartialPath::only_forbids) {
            return Err(Diagnostic::error(span, "a negation cannot be repeated").with_help("write it once"));
        }
        if least > MOST_STEPS as u64 {
            return Err(too_long(span));
        }
        once.iter().for_each(|strand| self.shape.repeated |= strand.bound());
        for _ in 0..least {
            so_far = bounded(pairs(&so_far, &once).map(|(a, b)| a.then(b)), span)?;
        }
        let Some(sources) = sources else { return Ok(so_far) };
        self.shape.alternatives.push(set_of(sources.iter().copied()));
        let opened = |strand: PartialPath| match () {
            () if !open => vec![strand],
            () if least > 0 || strand.ends_in_a_step() => vec![strand.looping(&sources)],
            // With no step to start from, `B*` is `B+` or nothing.
            () => {
                let some = once.iter().map(|first| strand.then(first).looping(&sources));
                some.chain([strand.then(&PartialPath::empty_repetition())]).collect()
            }
        };
        bounded(so_far.into_iter().flat_map(opened), span)
    }

    fn either(&mut self, parts: &'a [Pattern], span: Span) -> Compiled<Vec<PartialPath>> {
        let (mut all, mut sides) = (Vec::new(), Vec::new());
        for part in parts {
            let strands = self.strands(part)?;
            let side = strands.iter().fold(0, |set, strand| set | strand.bound());
            sides.extend(strands.iter().map(|_| side));
            all = bounded(all.into_iter().chain(strands), span)?;
        }
        let others = distinct(sides.iter().copied());
        let chosen = |(mut strand, side): (PartialPath, u64)| {
            strand.choices.extend(others.iter().filter(|&&other| other != side).map(|&other| (side, other)));
            strand
        };
        bounded(all.into_iter().zip(sides).map(chosen), span)
    }

    /// The sources of `A` or of `A | B`, or `None` for any other pattern.
    fn choice(&mut self, pattern: &'a Pattern, negated: bool) -> Compiled<Option<Vec<usize>>> {
        let label = match &pattern.kind {
            PatternKind::Event(label) => label,
            PatternKind::Either(parts) => {
                let parts = parts.iter().map(|part| self.choice(part, negated));
                let sources = parts.collect::<Compiled<Option<Vec<_>>>>()?;
                return Ok(sources.map(|sources| distinct(sources.concat())));
            }
            _ => return Ok(None),
        };
        let source = self.binder.expect_source(label)?;
        let Shape { written, taken, negated: forbidden, .. } = &mut self.shape;
        intern(written, source);
        *if negated { &mut *forbidden } else { &mut *taken } |= 1 << source;
        if *taken & *forbidden != 0 {
            let (name, stream) = (label.text(), &self.binder.entry(source).stream.name);
            let error = Diagnostic::error(label.span, format!("`{name}` is both matched and negated"));
            return Err(error.with_help(format!("read the stream twice: `FROM {stream} {name}, {stream} other`")));
        }
        Ok(Some(vec![source]))
    }
}

fn scoped(mut strands: Vec<PartialPath>, us: i64, span: Span) -> Compiled<Vec<PartialPath>> {
    if strands.iter().any(PartialPath::only_forbids) {
        let error = Diagnostic::error(span, "a scope starts with an event, and this one can match without any");
        return Err(error.with_help("name the event that starts the wait, as in `[5 MINUTES: A, !B]`"));
    }
    if strands.iter().any(|strand| strand.longest_absence() > Some(us)) {
        let error = Diagnostic::error(span, "an absence inside this scope lasts longer than the scope");
        return Err(error.with_help("make the outer scope at least as long as the inner one"));
    }
    // Without an event a scope has no bounds to give a negation.
    strands.retain(|strand| strand.len() > 0 || strand.path.negations.is_empty());
    bounded(strands.into_iter().map(|strand| if strand.len() > 0 { strand.within(us) } else { strand }), span)
}

fn pairs<'s>(
    left: &'s [PartialPath],
    right: &'s [PartialPath],
) -> impl Iterator<Item = (&'s PartialPath, &'s PartialPath)> {
    left.iter().flat_map(move |a| right.iter().map(move |b| (a, b)))
}

/// Every order of the steps of both that keeps the order of each.
fn interleavings<'s>(a: &'s PartialPath, b: &'s PartialPath) -> impl Iterator<Item = PartialPath> {
    let last: Vec<usize> = (a.len()..a.len() + b.len()).collect();
    let earlier = move |places: &Vec<usize>| {
        let floor = |step: usize| step.checked_sub(1).map_or(0, |before| places[before] + 1);
        let moved = (0..places.len()).rfind(|&step| places[step] > floor(step))?;
        let rest = a.len() + moved + 1..a.len() + b.len();
        Some(places[..moved].iter().copied().chain([places[moved] - 1]).chain(rest).collect())
    };
    std::iter::successors(Some(last), earlier).map(|places| a.beside(b, &places))
}

/// Collects strands, and stops as soon as they are too many or too long.
fn bounded(strands: impl Iterator<Item = PartialPath>, span: Span) -> Compiled<Vec<PartialPath>> {
    let (mut all, mut parts) = (Vec::new(), 0);
    for strand in strands {
        parts += strand.weight();
        if strand.len() > MOST_STEPS || strand.weight() > 4 * MOST_STEPS {
            return Err(too_long(span));
        }
        if all.len() == MOST_PATHS || parts > MOST_PARTS {
            let message = format!(
                "written out, this pattern has more than {MOST_PATHS} orders and choices or {MOST_PARTS} parts"
            );
            let help = "match a part of its `&` or `|` in a query of its own, and use the stream that it writes";
            return Err(Diagnostic::error(span, message).with_help(help));
        }
        all.push(strand);
    }
    Ok(all)
}

fn too_long(span: Span) -> Diagnostic {
    let error = Diagnostic::error(span, format!("a pattern can have at most {MOST_STEPS} steps"));
    error.with_help("to count more events, use a window: `KEEP 1 MINUTE HAVING count(*) >= 5000`")
}
