//! What one query leaves behind as it runs: for each group the newest row to reach each step, and every row that it gave
//! at the time asked about. Each of these knows the row that it was made from, so any one can be followed back.
//!
//! A trail only watches the rows between the engine's own operators, so what it tells is what happened. It costs a copy
//! of each row at each step, and holds those that the query does.

use std::sync::Arc;

use eddyline_lang::expr::{Env, Expr};
use eddyline_lang::plan::{Operation, OutputControl, OutputRule};
use eddyline_types::data::{Frame, Stamp};
use eddyline_types::sets::distinct;
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::case::Subject;
use super::contents::{Contents, is_for_distinct};
use super::group::{Group, Link, Timing};
use super::history::History;
use super::join::Sides;
use super::key::Sought;
use super::sight::Sight;
use crate::engine::{Chain, Observer};
use crate::operator::{Context, Judging};
use crate::state::{Key, Keyed};

pub(super) struct Trail {
    time_us: i64,
    /// One for the rows that each step takes, and one for those that the query gives.
    posts: Vec<Post>,
    /// By step.
    links: Vec<Link>,
    /// Set if the query has no groups and keeps nothing across rows, so that the rows that mention the key can be
    /// followed apart from the rest. They are the group `true`.
    pub sought: Option<Sought>,
    pub groups: Keyed<Group>,
    /// The step that holds the sources' rows, and what it has held.
    pub holder: Option<(usize, Holder)>,
    /// The rows that it gave at the time.
    pub given: Grouped,
}

pub(super) enum Holder {
    Window(Box<Contents>),
    Join(Sides),
    Pattern {
        history: Box<History>,
        /// Whether the query's groups are the pattern's keys, as they are unless it has both `ON` and `GROUP BY`.
        by_key: bool,
    },
}

/// Rows in order, each with its group.
pub(super) type Grouped = Vec<(u32, Arc<Sight>)>;

/// A place between two steps. Its expressions are over the columns there.
struct Post {
    key: Vec<Expr>,
    /// Each subquery with a value that is looked up in it.
    lookups: Vec<(usize, Expr)>,
    /// How many rows have come here.
    rows: u64,
}

impl Trail {
    pub fn new(subject: Subject<'_>, sought: Option<Sought>) -> Trail {
        let Subject { query, debug_info, question, written, .. } = subject;
        let steps = || query.stages.iter().map(|stage| &stage.operation).enumerate();
        let mut lookups = Vec::new();
        for (_, term) in &debug_info.terms {
            term.walk(&mut |part| {
                if let Expr::Lookup(subquery, value) = part {
                    lookups.push((*subquery, Expr::clone(value)));
                }
            });
        }
        let lookups = distinct(lookups);
        let post = |post: usize| Post {
            key: debug_info.group.iter().map(|part| debug_info.local(part, post).unwrap_or(Expr::NULL)).collect(),
            lookups: lookups.iter().filter_map(|(of, value)| Some((*of, debug_info.local(value, post)?))).collect(),
            rows: 0,
        };
        let link = |(position, step): (usize, &Operation)| {
            let before = |expr: &Expr| debug_info.layouts[position].iter().position(|column| column == expr);
            let after = debug_info.layouts[position + 1].iter().enumerate();
            Link {
                copied: after.filter_map(|(column, expr)| Some((before(expr)?, column))).collect(),
                timing: match step {
                    Operation::Alert(alert) => Timing::Alert(alert.clone()),
                    Operation::Output(OutputControl { rule: OutputRule::Debounce(_), .. }) => Timing::Debounce,
                    Operation::Output(OutputControl { rule: OutputRule::AlertCoolDown(_), .. }) => {
                        Timing::AlertCoolDown
                    }
                    _ => Timing::Plain,
                },
            }
        };
        let holder = steps().find_map(|(position, step)| match step {
            Operation::Window(window) if !is_for_distinct(window) => {
                Some((position, Holder::Window(Contents::new(window, debug_info, position, question.most_rows).into())))
            }
            Operation::Pattern(plan) => {
                let by_key = written.group.is_empty() || written.matching.as_ref().is_some_and(|it| it.on.is_empty());
                Some((position, Holder::Pattern { history: History::new(plan, position, &query.input).into(), by_key }))
            }
            Operation::Join(join) => Some((position, Holder::Join(Sides::new(join, subject.identities(0))))),
            _ => None,
        });
        let is_plain = debug_info.group.is_empty()
            && steps().all(|(_, step)| matches!(step, Operation::Select(_) | Operation::Prev(_) | Operation::Join(_)));
        Trail {
            time_us: question.time_us,
            posts: (0..debug_info.layouts.len()).map(post).collect(),
            links: steps().map(link).collect(),
            sought: sought.filter(|_| is_plain),
            groups: Keyed::default(),
            holder,
            given: Vec::new(),
        }
    }

    /// A row of a post's frame, numbered but in no group yet.
    fn sight(&mut self, post: usize, frame: &Frame<'_>, row: usize, env: &Env<'_>) -> Sight {
        let mut sight = Sight::of(post, frame.stamps[row], frame.row(row).collect());
        self.posts[post].rows += 1;
        sight.serial = self.posts[post].rows;
        sight.look_up(&self.posts[post].lookups, env);
        sight
    }

    /// The key of a row's group.
    fn key(&self, sight: &Sight, env: &Env<'_>) -> SmallVec<[Value; 4]> {
        let parts = self.posts[sight.post].key.iter().map(|part| part.eval(&sight.row, env));
        parts.chain(self.sought.as_ref().map(|sought| sought.is_in(&sight.row).into())).collect()
    }

    /// Counts a row in the group with this key, and gives the group.
    fn enter(&mut self, key: &[Value], sight: &mut Sight) -> u32 {
        let id = self.groups.intern(key);
        sight.count = self.groups[id].count(sight.post, self.posts.len());
        id
    }

    /// The rows of a post's frame, once `complete` has told each where it came from.
    fn sort(
        &mut self,
        post: usize,
        frame: &Frame<'_>,
        env: &Env<'_>,
        mut complete: impl FnMut(&mut Trail, u32, &mut Sight),
    ) -> Grouped {
        let grouped = |row: usize| {
            let mut sight = self.sight(post, frame, row, env);
            let id = self.enter(&self.key(&sight, env), &mut sight);
            complete(self, id, &mut sight);
            (id, Arc::new(sight))
        };
        (0..frame.len()).map(grouped).collect()
    }

    /// Follows rows through a step that makes each of its own from one of them.
    fn follow(&mut self, step: usize, taken: Grouped, given: &Frame<'_>, env: &Env<'_>) -> Grouped {
        if let Some((_, Holder::Window(contents))) = self.holder.as_mut().filter(|(at, _)| *at == step) {
            contents.add(&taken);
        }
        taken.iter().for_each(|(id, sight)| self.groups[*id].queue.push_back(sight.clone()));
        let given = self.sort(step + 1, given, env, |Trail { groups, links, holder, .. }, id, sight| match holder {
            Some((at, Holder::Window(contents))) if *at == step => {
                contents.complete((id, &mut groups[id]), sight, &links[step], env);
            }
            _ => groups[id].link(sight, &links[step]),
        });
        taken.iter().for_each(|(id, _)| self.groups[*id].take(usize::MAX, &self.links[step]));
        given
    }

    /// Follows an alert that reads the clock. It sets the clock in each row that it takes, and judges that again as time passes.
    fn follow_clock(
        &mut self,
        step: usize,
        taken: Grouped,
        (judgings, given): (&[Judging], &Frame<'_>),
        env: &Env<'_>,
    ) -> Grouped {
        let (mut taken, mut causes) = (taken.into_iter(), Vec::new());
        for Judging { key, stamp, row, changes } in judgings {
            let held =
                |key: &Key| self.groups.find(key).and_then(|id| Some((id, self.groups[id].sight(step)?.clone())));
            let next = || taken.next().map(|(id, sight)| (id, Arc::unwrap_or_clone(sight)));
            let Some((id, mut judged)) = key.as_ref().map_or_else(next, held) else { continue };
            (judged.stamp, judged.row) = (*stamp, row.clone());
            judged.look_up(&self.posts[step].lookups, env);
            let (judged, group) = (Arc::new(judged), &mut self.groups[id]);
            group.queue.push_back(judged.clone());
            group.take(1, &self.links[step]);
            if *changes {
                group.alert.change();
                causes.push(judged);
            }
        }
        let mut causes = causes.into_iter();
        self.sort(step + 1, given, env, |_, _, change| (change.parent, change.is_prompt) = (causes.next(), true))
    }

    /// Gives the joined rows. Of the rows that the join took, only those that are in none of them are news by themselves.
    fn follow_join(&mut self, step: usize, frames: &[Frame<'_>], env: &Env<'_>) -> Grouped {
        let taken: Vec<Sight> = (0..frames[step].len()).map(|row| self.sight(step, &frames[step], row, env)).collect();
        let given = self.sort(step + 1, &frames[step + 1], env, |_, _, _| {});
        let Some((_, Holder::Join(sides))) = &mut self.holder else { return given };
        for mut sight in sides.add(taken, &given) {
            let id = self.enter(&self.key(&sight, env), &mut sight);
            self.groups[id].set_newest(Arc::new(sight));
        }
        given
    }

    /// Gives the matches.
    fn follow_pattern(&mut self, step: usize, frames: &[Frame<'_>], env: &Env<'_>) -> Grouped {
        let Some((_, Holder::Pattern { history, by_key })) = &mut self.holder else { return Vec::new() };
        let arrivals = history.add(&frames[step], env).into_iter();
        let own_key =
            |key: Option<u32>| key.filter(|_| *by_key).map(|key| history.keys.key(key).iter().cloned().collect());
        let arrivals: Vec<_> = arrivals.map(|(sight, key)| (sight, key, own_key(key))).collect();
        for (sight, pattern_key, group_key) in arrivals {
            let id = self.groups.intern(&group_key.unwrap_or_else(|| self.key(&sight, env)));
            self.groups[id].count(step, self.posts.len());
            self.groups[id].note_key(sight.stamp, pattern_key);
            self.groups[id].set_newest(sight);
        }
        self.sort(step + 1, &frames[step + 1], env, |Trail { groups, holder, .. }, id, found| {
            if let Some((_, Holder::Pattern { history, .. })) = holder {
                let key = history.mark(found, |key| key == &groups.key(id)[..]);
                groups[id].note_key(found.stamp, key);
            }
        })
    }
}

impl Observer for Trail {
    fn see(&mut self, input: &Frame<'_>, chain: &Chain, cx: &Context<'_>, quietly: bool) {
        let input = Frame::new(input.stamps, input.columns.iter().copied());
        let frames: Vec<Frame<'_>> = std::iter::once(input).chain(chain.iter().map(|(_, rows)| rows.frame())).collect();
        if quietly {
            if let Some((step, Holder::Join(sides))) = &mut self.holder {
                sides.add_late(*step, &frames[*step]);
            }
            return;
        }
        // At the end of the input the clock runs on past the time, to close batches.
        let is_idle =
            || frames.iter().all(|frame| frame.len() == 0) && chain.iter().all(|(it, _)| it.judgings().is_empty());
        if cx.until.time > self.time_us || is_idle() {
            return;
        }
        let (first, mut rows) = match self.holder {
            Some((step, Holder::Join(_))) => (step + 1, self.follow_join(step, &frames, &cx.env)),
            Some((step, Holder::Pattern { .. })) => (step + 1, self.follow_pattern(step, &frames, &cx.env)),
            _ => (0, self.sort(0, &frames[0], &cx.env, |_, _, _| {})),
        };
        for step in first..self.links.len() {
            rows = match chain[step].0.judgings() {
                [] => self.follow(step, rows, &frames[step + 1], &cx.env),
                judgings => self.follow_clock(step, rows, (judgings, &frames[step + 1]), &cx.env),
            };
        }
        rows.iter().for_each(|(id, sight)| self.groups[*id].set_newest(sight.clone()));
        self.given.extend(rows.into_iter().filter(|(_, sight)| sight.stamp.time == self.time_us));

        // At the time itself nothing is pruned, since each row that it gives is told of as things stood then.
        match &mut self.holder {
            _ if cx.until.time == self.time_us => {}
            Some((step, Holder::Window(contents))) => contents.prune(&self.groups, *step, cx.until),
            Some((step, Holder::Join(sides))) => sides.prune(&self.groups, *step, cx.until),
            Some((_, Holder::Pattern { history, .. })) => history.prune(),
            None => {}
        }
    }

    fn vacate(&mut self, source: usize, now: Stamp) {
        if let Some((_, Holder::Join(sides))) = &mut self.holder {
            sides.vacate(source, now);
        }
    }
}
