//! What one query leaves behind as it runs: for each group, the newest row to reach each step.
//!
//! A trail only watches the rows between the engine's own operators, so what it tells is what happened. It costs a copy
//! of each row at each step, and holds little more than the query does.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::alert::Streaks;
use super::join::Sides;
use super::key::Sought;
use super::sight::Sight;
use super::window::Contents;
use crate::data::{Frame, Stamp};
use crate::engine::{Chain, Observer};
use crate::explain::Question;
use crate::expr::{Env, Expr};
use crate::operator::{Context, Keyed};
use crate::plan::{Condition, Legend, Query, Step};
use crate::value::Value;

pub(super) struct Trail {
    time_us: i64,
    most_rows: usize,
    /// One for the rows that each step takes, and one for those that the query gives.
    posts: Vec<Post>,
    /// Set if the query has no groups and keeps nothing across rows, so that the rows that mention the key can be
    /// followed apart from the rest. They are the group `true`.
    pub sought: Option<Sought>,
    pub groups: Keyed<Group>,
    /// The step that holds the sources' rows, and what it has held.
    pub holder: Option<(usize, Holder)>,
    /// The alert's step, and the columns that raise and clear it.
    alert: Option<(usize, [usize; 2])>,
}

pub(super) enum Holder {
    Window(Box<Contents>),
    Join(Sides),
}

/// A place between two steps. Its expressions are over the columns there.
struct Post {
    key: Vec<Expr>,
    /// What the next step asks of a row.
    filter: Option<Expr>,
    /// Each subquery with a value that is looked up in it.
    lookups: Vec<(usize, Expr)>,
}

#[derive(Default)]
pub(super) struct Group {
    /// By post.
    pub sights: Vec<Option<Sight>>,
    /// The first step at which it gave a row at the time asked about. Later ones would hide why, and are not followed.
    pub frozen: Option<Stamp>,
    /// The newest of the rows that it gave at that time, and how many there were.
    pub given: VecDeque<(Stamp, Vec<Value>)>,
    pub given_count: u64,
    pub streaks: Streaks,
}

impl Group {
    pub fn stamp(&self, post: usize) -> Option<Stamp> {
        Some(self.sights.get(post)?.as_ref()?.stamp)
    }

    /// The last step at which anything happened to it.
    pub fn newest(&self) -> Option<Stamp> {
        self.sights.iter().flatten().map(|sight| sight.stamp).max()
    }
}

impl Trail {
    pub fn new(query: &Query, legend: &Legend, question: &Question, sought: Option<Sought>) -> Trail {
        let steps = || query.steps.iter().map(|stage| &stage.step).enumerate();
        let post = |post: usize| {
            let lookup = |(_, term): &(_, Expr)| match term {
                Expr::Lookup(subquery, value) => Some((*subquery, legend.local(value, post)?)),
                _ => None,
            };
            Post {
                key: legend.group.iter().map(|part| legend.local(part, post).unwrap_or(Expr::NULL)).collect(),
                filter: match query.steps.get(post).map(|stage| &stage.step) {
                    Some(Step::Select(select)) => Condition::all(&select.filter),
                    _ => None,
                },
                lookups: legend.terms.iter().filter_map(lookup).collect(),
            }
        };
        let holder = steps().find_map(|(position, step)| match step {
            Step::Window(window) if !super::window::is_for_distinct(window) => {
                Some((position, Holder::Window(Contents::new(window, legend, position, question.most_rows).into())))
            }
            Step::Join(join) => Some((position, Holder::Join(Sides::new(join)))),
            _ => None,
        });
        let alert = steps().find_map(|(position, step)| match step {
            Step::Alert(alert) => Some((position, [alert.raise.column, alert.clear.column])),
            _ => None,
        });
        let is_plain = legend.group.is_empty()
            && steps().all(|(_, step)| matches!(step, Step::Select(_) | Step::Prev(_) | Step::Join(_)));
        Trail {
            time_us: question.time_us,
            most_rows: question.most_rows,
            posts: (0..legend.layouts.len()).map(post).collect(),
            sought: sought.filter(|_| is_plain),
            groups: Keyed::default(),
            holder,
            alert,
        }
    }

    /// The group of each row, up to the time asked about.
    fn sort(&mut self, frames: &[Frame<'_>], env: &Env<'_>) -> Vec<Vec<u32>> {
        let Trail { posts, sought, groups, time_us, .. } = self;
        let mentions = sought.as_ref().map(|sought| sought.steps_in(&frames[0]));
        let mut key: SmallVec<[Value; 4]> = SmallVec::new();
        let mut sort = |frame: &Frame<'_>, post: &Post| {
            let group = |row: usize| {
                key.clear();
                key.extend(post.key.iter().map(|part| part.eval(&(frame, row), env)));
                key.extend(mentions.as_ref().map(|steps| steps.binary_search(&frame.stamps[row]).is_ok().into()));
                groups.intern(&key)
            };
            (0..frame.stamps.partition_point(|stamp| stamp.time <= *time_us)).map(group).collect()
        };
        frames.iter().zip(posts.iter()).map(|(frame, post)| sort(frame, post)).collect()
    }

    fn note_given(&mut self, frame: &Frame<'_>, ids: &[u32]) {
        for (row, &id) in ids.iter().enumerate().filter(|&(row, _)| frame.stamps[row].time == self.time_us) {
            let group = &mut self.groups[id];
            group.frozen.get_or_insert(frame.stamps[row]);
            group.given_count += 1;
            group.given.push_back((frame.stamps[row], frame.row(row).collect()));
            if group.given.len() > self.most_rows {
                group.given.pop_front();
            }
        }
    }

    fn note_sights(&mut self, position: usize, frame: &Frame<'_>, ids: &[u32], env: &Env<'_>) {
        let post = &self.posts[position];
        for (row, &id) in ids.iter().enumerate() {
            let (group, stamp) = (&mut self.groups[id], frame.stamps[row]);
            if group.frozen.is_some_and(|frozen| frozen < stamp) {
                continue;
            }
            if let Some((_, columns)) = self.alert.filter(|&(step, _)| step == position) {
                group.streaks.judge(columns.map(|column| frame.columns[column].truth(row)), stamp.time);
            }
            group.sights.resize_with(self.posts.len(), || None);
            let sight = group.sights[position].get_or_insert_with(|| Sight::new(stamp));
            sight.count += 1;
            // Of one step's rows, one that goes on is the one to show.
            let fails = || post.filter.as_ref().is_some_and(|filter| !filter.holds(&(frame, row), env));
            if sight.count == 1 || sight.stamp < stamp || !fails() {
                sight.take(frame, row, &post.lookups, env);
            }
        }
    }
}

impl Observer for Trail {
    fn see(&mut self, input: &Frame<'_>, chain: &mut Chain, cx: &Context<'_>, quietly: bool) {
        let input = Frame { stamps: input.stamps, columns: input.columns.iter().copied().collect() };
        let frames: Vec<Frame<'_>> = std::iter::once(input).chain(chain.iter().map(|(_, rows)| rows.frame())).collect();
        if quietly {
            if let Some((step, Holder::Join(sides))) = &mut self.holder {
                sides.add(&frames[*step], true);
            }
            return;
        }
        if frames.iter().all(|frame| frame.len() == 0) {
            return;
        }
        let (ids, last) = (self.sort(&frames, &cx.env), frames.len() - 1);
        self.note_given(&frames[last], &ids[last]);
        (0..=last).for_each(|post| self.note_sights(post, &frames[post], &ids[post], &cx.env));

        // At the time itself nothing is pruned, since a frozen group's last report is no longer its newest.
        let groups = Some(&self.groups).filter(|_| cx.until.time < self.time_us);
        match &mut self.holder {
            Some((step, Holder::Window(contents))) => {
                contents.add(&frames[*step], &ids[*step]);
                groups.into_iter().for_each(|groups| contents.prune(|id| groups[id].stamp(*step + 1)));
            }
            Some((step, Holder::Join(sides))) => {
                sides.add(&frames[*step], false);
                groups.into_iter().for_each(|groups| sides.prune(groups, *step, cx.until));
            }
            None => {}
        }
    }
}
