//! Sources of events, and the two ways to put them in time order as they come: waiting a while, and merging.

use eddyline_types::Batch;

use super::log::Log;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// There is a new batch.
    Events,
    /// A live source has nothing for now, and the next step will wait for it. It is time to flush.
    Idle,
    End,
}

pub trait Events: Send {
    /// Not to be called again after [`Step::End`].
    fn next(&mut self, log: &mut Log) -> Result<Step, Error>;

    /// The events of the last step. There is at least one.
    fn batch(&self) -> &Batch;
}

/// Holds each event until one has come that is `max_delay_us` newer. Its source rejects those that come after that.
pub struct Reorder<E> {
    source: E,
    max_delay_us: i64,
    held: Batch,
    /// How many of the held events were there at the last release.
    kept: usize,
    ready: Batch,
    /// What the source last said, if that is still to be passed on.
    owed: Option<Step>,
}

impl<E: Events> Reorder<E> {
    pub fn new(source: E, max_delay_us: i64) -> Reorder<E> {
        Reorder { source, max_delay_us, held: Batch::new(), kept: 0, ready: Batch::new(), owed: None }
    }

    fn release(&mut self, all: bool) {
        self.held.sort();
        let (times, newest) = (self.held.times(), self.held.times().last().copied().unwrap_or_default());
        let due = times.partition_point(|&time| all || time <= newest - self.max_delay_us);
        self.ready.clear();
        if due > 0 {
            self.ready.append(&self.held, 0..due);
            self.held = self.held.slice(due..self.held.len());
        }
        self.kept = self.held.len();
    }
}

impl<E: Events> Events for Reorder<E> {
    fn next(&mut self, log: &mut Log) -> Result<Step, Error> {
        loop {
            if let Some(step) = self.owed.take() {
                return Ok(step);
            }
            let step = self.source.next(log)?;
            if step == Step::Events {
                self.held.append(self.source.batch(), 0..self.source.batch().len());
                // A release costs as much as all that is held, so it waits until a fair share of that is new.
                if self.held.len() < self.kept + self.kept / 2 {
                    continue;
                }
            } else {
                self.owed = Some(step);
            }
            self.release(step == Step::End);
            if !self.ready.is_empty() {
                return Ok(Step::Events);
            }
        }
    }

    fn batch(&self) -> &Batch {
        &self.ready
    }
}

/// Opens a source when its turn comes, so that a year of daily logs takes the memory and the handle of one.
pub type Opener = Box<dyn FnOnce() -> Result<Box<dyn Events>, Error> + Send>;

/// Gives the events of one source after those of another, in no order of time, with one open at once.
pub struct Chain {
    closed: std::vec::IntoIter<Opener>,
    open: Option<Box<dyn Events>>,
    nothing: Batch,
}

impl Chain {
    pub fn new(sources: Vec<Opener>) -> Chain {
        Chain { closed: sources.into_iter(), open: None, nothing: Batch::new() }
    }
}

impl Events for Chain {
    fn next(&mut self, log: &mut Log) -> Result<Step, Error> {
        loop {
            if let Some(step) =
                self.open.as_mut().map(|open| open.next(log)).transpose()?.filter(|&step| step != Step::End)
            {
                return Ok(step);
            }
            self.open = self.closed.next().map(|open| open()).transpose()?;
            if self.open.is_none() {
                return Ok(Step::End);
            }
        }
    }

    fn batch(&self) -> &Batch {
        self.open.as_ref().map_or(&self.nothing, |open| open.batch())
    }
}

pub enum Lane {
    /// It has no event before this time.
    Closed(i64, Opener),
    /// With the number of events in its batch that are still to be taken.
    Open(Box<dyn Events>, usize),
    Ended,
}

impl Lane {
    /// The time before which all of its events are at hand.
    fn horizon(&self) -> Option<i64> {
        match self {
            Lane::Closed(first_us, _) => Some(*first_us),
            Lane::Open(source, _) => source.batch().times().last().copied(),
            Lane::Ended => None,
        }
    }
}

/// Merges ordered sources by time. At one instant, an earlier source's events come first.
pub struct Merge {
    lanes: Vec<Lane>,
    merged: Batch,
}

impl Merge {
    pub fn of(mut lanes: Vec<Lane>) -> Result<Box<dyn Events>, Error> {
        Ok(match lanes.pop() {
            Some(Lane::Closed(_, open)) if lanes.is_empty() => open()?,
            Some(Lane::Open(source, _)) if lanes.is_empty() => source,
            last => Box::new(Merge { lanes: lanes.into_iter().chain(last).collect(), merged: Batch::new() }),
        })
    }
}

impl Events for Merge {
    fn next(&mut self, log: &mut Log) -> Result<Step, Error> {
        self.merged.clear();
        while self.merged.is_empty() {
            for lane in &mut self.lanes {
                if let Lane::Open(source, left @ 0) = lane {
                    match source.next(log)? {
                        Step::Events => *left = source.batch().len(),
                        Step::Idle => return Ok(Step::Idle),
                        Step::End => *lane = Lane::Ended,
                    }
                }
            }
            let horizons = self.lanes.iter().enumerate().filter_map(|(place, lane)| Some((lane.horizon()?, place)));
            let Some(nearest) = horizons.min() else { return Ok(Step::End) };
            for (place, lane) in self.lanes.iter_mut().enumerate() {
                if let Lane::Open(source, left) = lane {
                    let (batch, start) = (source.batch(), source.batch().len() - *left);
                    let due = batch.times()[start..].partition_point(|&time| (time, place) <= nearest);
                    if due > 0 {
                        self.merged.append(batch, start..start + due);
                        *left -= due;
                    }
                }
            }
            let lane = &mut self.lanes[nearest.1];
            *lane = match std::mem::replace(lane, Lane::Ended) {
                Lane::Closed(_, open) => Lane::Open(open()?, 0),
                other => other,
            };
        }
        self.merged.sort();
        Ok(Step::Events)
    }

    fn batch(&self) -> &Batch {
        &self.merged
    }
}
