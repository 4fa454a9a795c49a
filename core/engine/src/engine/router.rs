//! Where a batch's events are sorted into the inputs that they name.

use std::ops::Range;

use eddyline_lang::Rules;
use eddyline_lang::expr::Env;
use eddyline_lang::plan::StreamKind;
use eddyline_types::Batch;
use eddyline_types::data::{Rows, Stamp};
use eddyline_types::value::Text;

use super::binding::{Entered, InputBinding, same_texts};
use super::part::Part;
use crate::Error;

pub(super) struct Router {
    /// By stream.
    pub bindings: Vec<InputBinding>,
    pub entered: Vec<Entered>,
    /// Values that did not fit their declared field.
    pub overflows: u64,
    /// Set if the engine takes only some of the keys.
    pub part: Option<Part>,
    /// The stream names of the last batch, and the input that each means.
    names: Vec<Text>,
    addresses: Vec<Option<usize>>,
    /// The inputs that have rows in the current pass.
    filled: Vec<usize>,
}

impl Router {
    pub fn new(rules: &Rules) -> Router {
        let streams = &rules.plan().streams;
        Router {
            bindings: streams.iter().map(|stream| InputBinding::new(stream, rules)).collect(),
            entered: streams.iter().map(|stream| Entered::new(stream.fields.len())).collect(),
            overflows: 0,
            part: None,
            names: Vec::new(),
            addresses: Vec::new(),
            filled: Vec::new(),
        }
    }

    /// Finds the input for each stream that a batch names.
    #[inline]
    pub fn address(&mut self, batch: &Batch, rules: &Rules) -> Result<(), Error> {
        if same_texts(&self.names, &batch.streams) { Ok(()) } else { self.address_anew(batch, rules) }
    }

    fn address_anew(&mut self, batch: &Batch, rules: &Rules) -> Result<(), Error> {
        let address = |name: &Text| match rules.inputs() {
            _ if !name.is_empty() => Ok(rules.plan().stream(name, StreamKind::Input)),
            // Rules that read only ticks take events just to move the clock.
            [] => Ok(None),
            [only] => Ok(rules.plan().stream(&only.name, StreamKind::Input)),
            inputs => {
                let names = inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ");
                Err(Error::Input(format!("an event names no stream, and the rules have these inputs: {names}")))
            }
        };
        self.addresses = batch.streams.iter().map(address).collect::<Result<_, _>>()?;
        self.names.clone_from(&batch.streams);
        Ok(())
    }

    /// Sorts some of an addressed batch's events into the inputs. Gives how many belong to none.
    #[inline]
    pub fn admit(&mut self, batch: &Batch, events: Range<usize>, before: u64, rules: &Rules) -> u64 {
        let mut run = batch.runs.partition_point(|&(start, _)| start as usize <= events.start) - 1;
        let (mut start, mut unrouted) = (events.start, 0);
        while start < events.end {
            let end = batch.runs.get(run + 1).map_or(events.end, |&(next, _)| events.end.min(next as usize));
            match self.addresses[batch.runs[run].1 as usize] {
                Some(stream) if self.bindings[stream].pick(start..end) => self.filled.push(stream),
                Some(_) => {}
                None => unrouted += (end - start) as u64,
            }
            (run, start) = (run + 1, end);
        }
        let env = Env::new(&rules.plan().zone);
        let stamp = |row: usize, time| Stamp::event(time, before + 1 + (row - events.start) as u64);
        for &stream in &self.filled {
            self.bindings[stream].read(batch, stamp, &env, &mut self.entered[stream]);
            if let Some(part) = &mut self.part {
                part.keep_own_rows(stream, &mut self.entered[stream], batch);
            }
        }
        self.overflows += env.overflows.get();
        unrouted
    }

    /// Adds the events of a `TICK` to the pass, after those of the batch. They have no fields.
    pub fn admit_ticks(&mut self, stream: usize, ticks: impl Iterator<Item = Stamp>) {
        self.entered[stream].rows.stamps.extend(ticks);
        self.filled.push(stream);
    }

    /// Adds rows that have an input's fields and their stamps already.
    pub fn admit_stamped(&mut self, stream: usize, from: &Rows, rows: Range<usize>) {
        self.entered[stream].rows.extend(&from.frame(), rows);
        self.filled.push(stream);
    }

    /// A table's rows, some of whose columns are the batch's.
    pub fn read_table(&mut self, table: usize, batch: &Batch, now: Stamp, rules: &Rules) -> Entered {
        let mut entered = Entered::new(rules.plan().streams[table].fields.len());
        self.bindings[table].pick(0..batch.len());
        self.bindings[table].read(batch, |_, _| now, &Env::new(&rules.plan().zone), &mut entered);
        entered
    }

    /// Ends a pass.
    #[inline]
    pub fn clear(&mut self) {
        while let Some(stream) = self.filled.pop() {
            self.entered[stream].clear();
        }
    }
}
