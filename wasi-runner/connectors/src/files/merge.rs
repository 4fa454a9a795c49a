//! Merges inputs into time order. It always reads the input with the lowest watermark, and releases what lies before that.

use eddyline_driver::{ReorderBuffer, Watermark};
use eddyline_types::Batch;

use super::events::{Events, Next, Opener};
use super::read_log::ReadLog;
use crate::Error;

pub struct MergeInput {
    /// It is called when the merge first needs an event from this input.
    open: Option<Opener>,
    events: Option<Box<dyn Events>>,
    /// No event that is still to come is before this.
    watermark_us: i64,
    max_delay_us: i64,
}

impl MergeInput {
    /// An input with no event before `first_us`, and none more than `max_delay_us` behind an earlier one.
    pub fn new(open: Opener, first_us: i64, max_delay_us: i64) -> MergeInput {
        MergeInput { open: Some(open), events: None, watermark_us: first_us, max_delay_us }
    }

    pub fn sorted(events: impl Events + 'static) -> MergeInput {
        MergeInput::new(Box::new(|| Ok(Box::new(events))), i64::MIN, 0)
    }
}

/// At one instant, an earlier input's events come first.
pub struct Merge {
    /// `None` for one that has ended.
    inputs: Vec<Option<MergeInput>>,
    held: ReorderBuffer<Batch>,
    merged: Batch,
}

impl Merge {
    /// A lone input that is in order needs no merge, and its batches are not copied.
    pub fn of(mut inputs: Vec<MergeInput>) -> Result<Box<dyn Events>, Error> {
        if let [MergeInput { open, max_delay_us: 0, .. }] = &mut inputs[..]
            && let Some(open) = open.take()
        {
            return open();
        }
        let inputs = inputs.into_iter().map(Some).collect();
        Ok(Box::new(Merge { inputs, held: ReorderBuffer::default(), merged: Batch::new() }))
    }

    fn lowest(&self) -> Option<Watermark> {
        let watermark = |(source, input): (usize, &Option<MergeInput>)| {
            input.as_ref().map(|input| Watermark { time_us: input.watermark_us, source })
        };
        self.inputs.iter().enumerate().filter_map(watermark).min()
    }

    fn read(&mut self, source: usize, log: &mut ReadLog) -> Result<Next, Error> {
        let Some(input) = &mut self.inputs[source] else { return Ok(Next::End) };
        if let Some(open) = input.open.take() {
            input.events = Some(open()?);
        }
        let Some(events) = &mut input.events else { return Ok(Next::End) };
        let next = events.next(log)?;
        match next {
            Next::Events => {
                let newest_us = events.batch().times().iter().copied().max().unwrap_or(i64::MIN);
                input.watermark_us = input.watermark_us.max(newest_us.saturating_sub(input.max_delay_us));
                self.held.hold(source, events.batch().clone());
            }
            Next::Idle => {}
            Next::End => self.inputs[source] = None,
        }
        Ok(next)
    }
}

impl Events for Merge {
    fn next(&mut self, log: &mut ReadLog) -> Result<Next, Error> {
        self.merged.clear();
        while self.merged.is_empty() {
            let Some(Watermark { source, .. }) = self.lowest() else { return Ok(Next::End) };
            if self.read(source, log)? == Next::Idle {
                return Ok(Next::Idle);
            }
            self.held.release(self.lowest().unwrap_or(Watermark::at(i64::MAX)), &mut self.merged);
        }
        Ok(Next::Events)
    }

    fn batch(&self) -> &Batch {
        &self.merged
    }
}
