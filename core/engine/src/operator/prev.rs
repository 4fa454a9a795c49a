//! `prev(x, n)`: each group's last n values of x.

use std::collections::VecDeque;

use eddyline_lang::plan;
use eddyline_types::data::{Frame, Rows};
use eddyline_types::value::Value;

use super::{Context, LimitExceeded, Operator, Stateful, Usage};
use crate::state::{KeyColumns, Keyed, bytes, decode, encode};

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
}

impl Stateful for Prev {
    fn save(&self) -> Vec<u8> {
        encode(&self.groups)
    }

    fn restore(&mut self, saved: &[u8]) -> postcard::Result<()> {
        decode(&mut self.groups, saved)
    }

    fn usage(&self) -> Usage {
        let values: usize = self.groups.iter().flat_map(|(_, queues)| queues).map(VecDeque::len).sum();
        let bytes = self.groups.bytes(0) + values as u64 * bytes::VALUE;
        Usage { bytes, keys: self.groups.len() as u64, ..Usage::default() }
    }
}
