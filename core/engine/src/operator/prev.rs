//! `prev(x, n)`: each group's last n values of x.

use std::collections::VecDeque;

use eddyline_lang::plan;
use eddyline_types::data::{Frame, Rows};
use eddyline_types::value::Value;

use super::{Context, LimitExceeded, Operator, Persistent, Restoring, Stateful, Usage};
use crate::snapshot;
use crate::state::Keys;
use crate::state::{KeyColumns, Keyed, bytes};

pub(crate) struct Prev {
    plan: plan::Prev,
    /// For each group, a queue for each lag.
    groups: Keyed<Vec<VecDeque<Value>>>,
    ids: Vec<u32>,
}

impl Prev {
    pub fn new(plan: &plan::Prev) -> Prev {
        Prev { plan: plan.clone(), groups: Keyed::default(), ids: Vec::new() }
    }
}

impl Operator for Prev {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        self.groups.intern_all(&KeyColumns::new(input, &self.plan.group), input.len(), &mut self.ids);
        cx.check(LimitExceeded::Keys, self.groups.len())?;
        out.extend(input, 0..input.len());
        for (row, &id) in self.ids.iter().enumerate() {
            let queues = &mut self.groups[id];
            queues.resize_with(self.plan.lags.len(), VecDeque::new);
            let earlier = &mut out.columns[input.columns.len()..];
            for ((queue, &(column, lag)), earlier) in queues.iter_mut().zip(&self.plan.lags).zip(earlier) {
                earlier.push(if queue.len() as u64 == lag {
                    queue.pop_front().unwrap_or_default()
                } else {
                    Value::Null
                });
                queue.push_back(input.columns[column].get(row));
            }
        }
        Ok(())
    }

    fn forget(&mut self, group: &[Value], _: &Context<'_>, _: &mut Rows) -> Result<(), LimitExceeded> {
        self.remove(Keys::Within(group));
        Ok(())
    }
}

impl Stateful for Prev {
    fn usage(&self) -> Usage {
        let values: usize = self.groups.iter().flat_map(|(_, queues)| queues).map(VecDeque::len).sum();
        let bytes = self.groups.bytes(0) + values as u64 * bytes::VALUE;
        Usage { bytes, keys: self.groups.len() as u64, ..Usage::default() }
    }
}

impl Persistent for Prev {
    fn save(&self, keys: Keys<'_>) -> snapshot::State {
        let lag = |queue: &VecDeque<Value>| queue.iter().cloned().collect();
        snapshot::State::Prev(self.groups.save(keys, |queues| queues.iter().map(lag).collect()))
    }

    fn restore(&mut self, state: &snapshot::State, _: Restoring<'_>) -> Option<()> {
        let snapshot::State::Prev(groups) = state else { return None };
        for (key, lags) in groups {
            let queues = lags.iter().zip(&self.plan.lags);
            let queues = queues.map(|(values, &(_, lag))| (values.len() as u64 <= lag).then(|| values.to_vec().into()));
            self.groups.insert_new(key, queues.collect::<Option<_>>()?)?;
        }
        Some(())
    }

    fn index(&mut self, parts: &[usize]) {
        self.groups.index_by(parts, self.plan.group.len());
    }

    fn remove(&mut self, keys: Keys<'_>) {
        self.groups.select(keys).into_iter().for_each(|id| _ = self.groups.remove(id));
    }
}
