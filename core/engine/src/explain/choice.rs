//! Which rows and groups an explanation tells of, and in what order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use eddyline_types::data::Stamp;
use eddyline_types::names;
use eddyline_types::value::Value;

use super::answer::{Answer, Focus};
use super::case::{Case, Subject};
use super::key::Typed;
use super::trail::{Holder, Trail};
use super::words;
use crate::Error;
use crate::state::Key;

/// Up to how many groups of one query the quiet ones are told of.
const MOST_GROUPS: usize = 3;

/// How many of one query's answers go through its clauses. Any further ones have only their verdict and their row.
const MOST_DETAILED: usize = 10;

/// A query that has run.
pub(super) struct Ran<'a> {
    pub of: Subject<'a>,
    pub trail: &'a Trail,
    /// For each row that it gave, the number of that row among its stream's at the time, and how many those are.
    numbers: Vec<(u64, u64)>,
}

/// How much a group matters, most first. Those before `Holding` are never left out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Firing,
    /// Its newest row met the query's condition, which is how a query without an alert fires.
    Passing,
    Gave,
    /// A later query is firing for the same key.
    Feeding,
    Holding,
    Quiet,
}

/// By what their parts are called, the keys that some query is firing for.
type FiringKeys = BTreeMap<Vec<String>, BTreeSet<Key>>;

/// Numbers the rows of each stream as a run gives them: by step, and within one in the order that the queries run.
pub(super) fn numbered<'a>(queries: impl Iterator<Item = (Subject<'a>, &'a Trail)>) -> Vec<Ran<'a>> {
    let mut queries: Vec<Ran<'a>> = queries.map(|(of, trail)| Ran { of, trail, numbers: Vec::new() }).collect();
    let mut rows: Vec<(usize, Stamp, usize)> = Vec::new();
    for (position, Ran { of, trail, .. }) in queries.iter().enumerate() {
        rows.extend(trail.given.iter().map(|(_, row)| (of.query.target, row.stamp, position)));
    }
    rows.sort_unstable();
    for stream in rows.chunk_by(|a, b| a.0 == b.0) {
        (1..).zip(stream).for_each(|(number, row)| queries[row.2].numbers.push((number, stream.len() as u64)));
    }
    queries
}

/// The answers of every query, for the groups that `key` names or else for those that matter most.
pub(super) fn of_groups(queries: &[Ran<'_>], key: Option<&Typed>) -> Vec<Answer> {
    // A sensor's name says nothing of which room to show, so a query that groups by something else shows its own pick.
    let knows_key = |Ran { of, trail, .. }: &&Ran<'_>| {
        let names = |key: &Typed| trail.groups.iter().any(|(id, _)| key.names(trail.groups.key(id)));
        !of.debug_info.group.is_empty() && key.is_some_and(names)
    };
    let meant: Vec<Vec<String>> = queries.iter().filter(knows_key).map(|query| query.of.key_names()).collect();
    let mut firing = FiringKeys::new();
    let answers = |query: &Ran<'_>| {
        let applies = meant.is_empty() || query.of.debug_info.group.is_empty() || meant.contains(&query.of.key_names());
        query.answers(key.filter(|_| applies), firing.entry(query.of.key_names()).or_default())
    };
    let last_first: Vec<Vec<Answer>> = queries.iter().rev().map(answers).collect();
    last_first.into_iter().rev().flatten().collect()
}

/// The answers for one row of a stream, and for the rows of the same instant that other queries gave on its way.
pub(super) fn of_row(queries: &[Ran<'_>], stream: &str, number: u64) -> Result<Vec<Answer>, Error> {
    let writes = |query: &Ran<'_>| names::same(query.of.target(), stream);
    let asked = |query: &Ran<'_>| query.numbers.iter().position(|it| it.0 == number).filter(|_| writes(query));
    let mut wanted: Vec<BTreeSet<usize>> = queries.iter().map(|query| asked(query).into_iter().collect()).collect();
    if wanted.iter().all(BTreeSet::is_empty) {
        let rows: usize = queries.iter().filter(|query| writes(query)).map(|query| query.numbers.len()).sum();
        let rows = words::count(rows as u64, "row");
        return Err(Error::Input(format!("`{stream}` has {rows} at that time, so it has no row {number}")));
    }
    let mut last_first = Vec::new();
    for (position, query) in queries.iter().enumerate().rev() {
        let rows = std::mem::take(&mut wanted[position]);
        let shown = rows.len().min(query.of.question.most_rows.max(1));
        let mut answers = Vec::new();
        for &row in rows.iter().take(shown) {
            let case = query.row_case(row, answers.len());
            for (stream, identity) in case.causes() {
                if let Some((producer, row)) = find(queries, stream, &identity) {
                    wanted[producer].insert(row);
                }
            }
            answers.push(Answer { other_rows: (rows.len() - shown) as u64, ..case.answer() });
        }
        last_first.push(answers);
    }
    Ok(last_first.into_iter().rev().flatten().collect())
}

/// The query that gave a row of a stream, and which of its rows that is, if it did so at the time.
fn find(queries: &[Ran<'_>], stream: &str, identity: &Value) -> Option<(usize, usize)> {
    let (stamp, (producer, place)) = (Stamp::from_value(identity)?, Stamp::origin_of(identity)?);
    let given = &queries.get(producer).filter(|query| query.of.target() == stream)?.trail.given;
    let row = given.partition_point(|(_, row)| row.stamp < stamp) + place;
    (given.get(row)?.1.stamp == stamp).then_some((producer, row))
}

impl<'a> Ran<'a> {
    /// `earlier` is how many of the query's answers come before this one.
    fn row_case(&self, row: usize, earlier: usize) -> Case<'a> {
        let (id, sight) = &self.trail.given[row];
        Case::of_row(self.of, self.trail, *id, sight, self.numbers[row], earlier < MOST_DETAILED)
    }

    fn is_asked_event(&self, stamp: Stamp) -> bool {
        matches!(self.of.question.focus, Focus::Event(number) if stamp.event_number() == Some(number))
    }

    /// There is always one answer at least. `firing` has the keys that later queries are firing for, and gains its own.
    fn answers(&self, key: Option<&Typed>, firing: &mut BTreeSet<Key>) -> Vec<Answer> {
        let (Ran { of, trail, .. }, groups) = (self, &self.trail.groups);
        let is_grouped = !of.debug_info.group.is_empty();
        let is_wanted = |id: &u32| match (&trail.sought, key) {
            (Some(_), Some(_)) => groups.key(*id)[0] == true.into(),
            (None, Some(key)) if is_grouped => key.names(groups.key(*id)),
            _ => true,
        };
        let mut given: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for (row, (id, sight)) in trail.given.iter().enumerate() {
            if of.question.focus == Focus::Instant || self.is_asked_event(sight.stamp) {
                given.entry(*id).or_default().push(row);
            }
        }
        let deciding = of.deciding_filter();
        let standing = |id: u32| {
            let group = &groups[id];
            let passed = |step: usize| Some(group.sight(step + 1)?.is_child_of(group.sight(step)?));
            match () {
                () if group.alert.is_firing => Standing::Firing,
                () if deciding.and_then(passed) == Some(true) => Standing::Passing,
                () if given.contains_key(&id) => Standing::Gave,
                () if firing.contains(groups.key(id)) => Standing::Feeding,
                () if group.alert.since_us.is_some() => Standing::Holding,
                () => Standing::Quiet,
            }
        };
        let all = self.own_groups();
        let mut chosen: Vec<(u32, Standing)> =
            all.iter().copied().filter(is_wanted).map(|id| (id, standing(id))).collect();
        let is_reached = |id: u32| groups[id].last_stamp().is_some_and(|stamp| self.is_asked_event(stamp));
        chosen.sort_by_cached_key(|&(id, standing)| {
            let first_row = given.get(&id).map_or(usize::MAX, |rows| rows[0]);
            (!is_reached(id), standing, first_row, Reverse(groups[id].last_stamp()), groups.key(id).clone())
        });
        let needed = chosen.partition_point(|&(id, standing)| is_reached(id) || standing < Standing::Holding);
        chosen.truncate(if is_grouped { needed.max(MOST_GROUPS) } else { 1 });
        let other_groups = if is_grouped { (all.len() - chosen.len()) as u64 } else { 0 };
        if chosen.is_empty() {
            return vec![Answer { other_groups, ..of.unreached(trail, &all) }];
        }

        let (mut answers, mut other_rows) = (Vec::new(), 0);
        for (id, standing) in chosen {
            firing.extend((standing <= Standing::Passing).then(|| groups.key(id).clone()));
            let Some(rows) = given.get(&id) else {
                answers.push(Case::of_group(*of, trail, id, answers.len() < MOST_DETAILED).answer());
                continue;
            };
            let shown = &rows[..rows.len().min(of.question.most_rows.max(1))];
            other_rows += (rows.len() - shown.len()) as u64;
            for &row in shown {
                let case = self.row_case(row, answers.len());
                answers.push(Case { tells_of_rivals: Some(&row) == shown.last(), ..case }.answer());
            }
        }
        answers.into_iter().map(|answer| Answer { other_groups, other_rows, ..answer }).collect()
    }

    /// Before a join or a pattern, the rows of a source that lacks the key fall into a group with nulls. That is none of
    /// the query's, but is shown while it has newer news than any other.
    fn own_groups(&self) -> Vec<u32> {
        let groups = &self.trail.groups;
        let Some((step, Holder::Join(_) | Holder::Pattern { by_key: false, .. })) = &self.trail.holder else {
            return groups.iter().map(|(id, _)| id).collect();
        };
        let newest = groups.iter().filter_map(|(_, group)| group.stamp(step + 1)).max();
        let is_stray = |id: u32| {
            let group = &groups[id];
            groups.key(id).iter().any(Value::is_null) && group.stamp(step + 1).is_none() && newest >= group.last_stamp()
        };
        groups.iter().map(|(id, _)| id).filter(|&id| !is_stray(id)).collect()
    }
}
