//! Drops what a trace knows of groups that the query itself has forgotten, so that it does not grow with every key.
//!
//! A group goes once no operator has state for it, unless an answer is likely to be about it: the question names it, its
//! newest row passed the deciding condition, or it is among the most recently active. Only a hash of its key stays, by
//! which it is still counted.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use eddyline_engine::internals::{Chain, keys_with_state};
use eddyline_types::typed_key::TypedKey;
use eddyline_types::value::Value;

use super::{QueryTrace, StageLog};
use crate::context::QueryContext;

/// So many of the most recently active groups always stay.
const RECENT_GROUPS: usize = 1_000;

pub(crate) struct Forgetting {
    asked: Option<TypedKey>,
    deciding_filter: Option<usize>,
    /// The stages that have state, and how many parts a group's key has. Their keys may have more.
    stages: Vec<usize>,
    parts: usize,
    hashes: BTreeSet<u64>,
    /// The number of keys at which to look again.
    due_at: usize,
}

fn hash(key: &[Value]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(key)
}

impl Forgetting {
    pub fn new(query: QueryContext<'_>) -> Forgetting {
        Forgetting {
            asked: query.question.key.as_deref().map(TypedKey::new),
            deciding_filter: query.deciding_filter(),
            stages: (0..).zip(&query.plan.stages).filter(|(_, it)| it.operation.has_state()).map(|it| it.0).collect(),
            parts: query.debug_info.group.len(),
            hashes: BTreeSet::new(),
            due_at: 2 * RECENT_GROUPS,
        }
    }
}

impl QueryTrace {
    /// How many groups there have been beside those in [`QueryTrace::groups`].
    pub fn forgotten_groups(&self) -> usize {
        let hashes = &self.forgetting.hashes;
        hashes.len() - self.groups.iter().filter(|(id, _)| hashes.contains(&hash(self.groups.key(*id)))).count()
    }

    fn keys(&self) -> usize {
        self.groups.len() + if let Some((_, StageLog::Pattern(log))) = &self.log { log.keys.len() } else { 0 }
    }

    /// Looks for groups to drop once the keys have doubled, which costs constant time for each.
    pub(super) fn forget(&mut self, chain: &Chain, now_us: i64) {
        if self.keys() < self.forgetting.due_at {
            return;
        }
        let QueryTrace { groups, forgetting, log, joined_window, .. } = self;
        let mut has_state = vec![false; groups.capacity()];
        for &stage in &forgetting.stages {
            keys_with_state(&*chain[stage].0, |key| {
                key.get(..forgetting.parts).and_then(|it| groups.find(it)).inspect(|&id| has_state[id as usize] = true);
            });
        }
        let mut ids: Vec<u32> = groups.iter().map(|(id, _)| id).collect();
        ids.sort_by_cached_key(|&id| Reverse(groups[id].last_stamp()));
        for id in ids.into_iter().skip(RECENT_GROUPS).filter(|&id| !has_state[id as usize]) {
            let is_asked = forgetting.asked.as_ref().is_some_and(|asked| asked.names(groups.key(id)));
            if !is_asked && !forgetting.deciding_filter.is_some_and(|stage| groups[id].has_passed(stage)) {
                forgetting.hashes.insert(hash(groups.key(id)));
                groups.remove(id);
            }
        }
        for (_, log) in log.iter_mut().chain(joined_window) {
            match log {
                StageLog::Window(window) => window.retain(|key| groups.find(&key[..forgetting.parts]).is_some()),
                StageLog::Pattern(pattern) => {
                    pattern.forget(&groups.iter().filter_map(|(_, it)| Some(it.pattern_key?.1)).collect(), now_us);
                }
                StageLog::Recognize(recognize) => recognize.retain(|id| groups.get(id).is_some()),
                StageLog::Join(_) => {}
            }
        }
        // Listing the keys with state reads the rows that they hold, so those put the next time off too.
        let rows: usize = self.logs().map(|(_, log)| log.len()).sum();
        self.forgetting.due_at = 2 * self.keys().max(RECENT_GROUPS) + rows / 8;
    }
}

#[cfg(test)]
mod tests {
    use eddyline_lang::Rules;
    use eddyline_types::Batch;

    use super::*;
    use crate::{Explainer, Question};

    #[test]
    fn groups_that_the_query_has_forgotten_are_counted_but_not_kept() {
        let rules = Rules::compile(
            "SELECT k FROM r KEEP 1 MINUTE GROUP BY k ALERT WHEN sum(x) > 1 CLEAR WHEN count(*) > 9;
             SELECT k, time_avg(x) FROM r KEEP 9 SECONDS GROUP BY k EXPIRE AFTER 1 MINUTE HAVING count(*) > 5;
             SELECT k FROM r A, r B MATCHING [1 MINUTE: A, B] GROUP BY k;",
        );
        let (rules, mut events) = (rules.unwrap(), Batch::new());
        // The key 7 fires, and the key 9 comes back after it has been forgotten.
        let key_at = |second: i64| if second == 7_900 { 9 } else { second };
        (0..8_000)
            .for_each(|it| _ = events.event(it * 1_000_000).set("k", key_at(it)).set("x", i64::from(it == 7) * 2));
        for asked in [None, Some("5")] {
            let question = Question { key: asked.map(String::from), ..Question::at(7_999_000_000) };
            let mut explainer = Explainer::new(&rules, question).unwrap();
            explainer.push(&events).unwrap();
            for trace in (0..3).map(|query| explainer.engine.observer::<QueryTrace>(query).unwrap()) {
                let rows: usize = trace.logs().map(|(_, log)| log.len()).sum();
                assert!(trace.groups.len() < 3_500 && rows < 3_500, "{} groups, {rows} rows", trace.groups.len());
                assert_eq!(trace.groups.len() + trace.forgotten_groups(), 7_999);
            }
            let answers = explainer.finish().unwrap().answers;
            assert_eq!((answers[0].is_firing, answers.len()), if asked.is_some() { (false, 3) } else { (true, 9) });
            assert_eq!(answers[0].other_groups, if asked.is_some() { 7_998 } else { 7_996 });
            assert!(asked.is_none() || answers[1].verdict.ends_with("expired at 00:01:05."), "{}", answers[1].verdict);
        }
    }
}
