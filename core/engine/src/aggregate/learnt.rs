//! `anomaly` and `forecast`: a [model](crate::model) that has learnt from the rows held, in their order.
//!
//! Adding a row is O(1). Learning cannot be undone, so after a row has left, the next reading learns from all the rows
//! again, in O(n).
//!
//! Their second argument is the rows' time, and the setting of `forecast` is how far ahead it looks.

use std::ops::Range;

use eddyline_exact::Unit;
use eddyline_types::data::Cells;
use eddyline_types::time;
use eddyline_types::value::Value;

use super::sequence::Sequence;
use super::{Accumulation, Accumulator, Args, Arrival, Leaving, Reader, Stat, ewma};
use crate::model::{Detector, Forecaster, Sample};
use crate::snapshot::{self, AccumulatorWriter, Totals};
use crate::state::bytes;

/// A model as an aggregate uses it.
pub(super) trait Model: Default + Send + 'static {
    fn learn(&mut self, sample: Sample, plan: &Accumulation);
    fn result(&self, plan: &Accumulation) -> Option<f64>;
    fn totals(&self) -> Totals;
    /// `None` if they are damaged. The group has `rows` rows.
    fn from_totals(totals: &Totals, rows: u64) -> Option<Self>;
    fn bytes(&self) -> u64;
}

impl Model for Detector {
    fn learn(&mut self, sample: Sample, _: &Accumulation) {
        self.add(sample);
    }

    fn result(&self, _: &Accumulation) -> Option<f64> {
        self.score()
    }

    fn totals(&self) -> Totals {
        Totals::Detector(self.save().into())
    }

    fn from_totals(totals: &Totals, rows: u64) -> Option<Detector> {
        if let Totals::Detector(saved) = totals { Detector::restore(saved, rows) } else { None }
    }

    fn bytes(&self) -> u64 {
        self.words() * bytes::WORD
    }
}

impl Model for Forecaster {
    fn learn(&mut self, sample: Sample, plan: &Accumulation) {
        self.add(sample, plan.duration_us());
    }

    fn result(&self, plan: &Accumulation) -> Option<f64> {
        self.forecast(plan.duration_us())
    }

    fn totals(&self) -> Totals {
        Totals::Forecaster(self.save().into())
    }

    fn from_totals(totals: &Totals, rows: u64) -> Option<Forecaster> {
        if let Totals::Forecaster(saved) = totals { Forecaster::restore(saved, rows) } else { None }
    }

    fn bytes(&self) -> u64 {
        self.words() * bytes::WORD
    }
}

/// A model takes times and intervals as seconds, so that what it says of them needs no conversion.
fn in_seconds((x, time_us): Sample, plan: &Accumulation) -> Sample {
    (if plan.units[0] == Unit::Micros { x / time::SECOND as f64 } else { x }, time_us)
}

/// What the model of an accumulation takes from one row of these columns, if anything.
pub fn model_sample<'a>(plan: &'a Accumulation, column: impl Fn(usize) -> Cells<'a>, row: usize) -> Option<Sample> {
    ewma::sample(&Args::new(plan, column), row).map(|sample| in_seconds(sample, plan))
}

/// `None` if there are no samples.
fn learnt_from<M: Model>(samples: impl Iterator<Item = Sample>, plan: &Accumulation) -> Option<Box<M>> {
    let mut model = None::<Box<M>>;
    samples.for_each(|sample| model.get_or_insert_default().learn(in_seconds(sample, plan), plan));
    model
}

#[derive(Default)]
pub(super) struct Learnt<M> {
    /// It is `None` while there is no value, and from when a row leaves until the next reading.
    model: Option<Box<M>>,
    /// Empty if rows never leave.
    held: Sequence<Sample>,
}

impl<M: Model> Accumulator for Learnt<M> {
    fn scan(args: &Args<'_>, rows: Range<usize>, _: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        let model = learnt_from::<M>(rows.filter_map(|row| ewma::sample(args, row)), args.plan);
        emit(model.and_then(|model| model.result(args.plan)).into());
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        let Some(sample) = ewma::sample(args, arrival.row) else { return };
        if self.model.is_some() || self.held.last().is_none() {
            self.model.get_or_insert_default().learn(in_seconds(sample, args.plan), args.plan);
        }
        if arrival.leaving != Leaving::Never {
            self.held.push(arrival, sample);
        }
    }

    fn remove(&mut self, ordinal: u64) {
        if self.held.remove(ordinal).is_some() {
            self.model = None;
        }
    }

    fn read(&mut self, _: Stat, reader: Reader<'_>) -> Value {
        if self.model.is_none() {
            self.model = learnt_from(self.held.iter().copied(), reader.plan);
        }
        self.model.as_ref().and_then(|model| model.result(reader.plan)).into()
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        self.held.entries().for_each(|(ordinal, &(x, at))| out.row(ordinal, [x.into(), Value::Time(at)]));
        if let Some(model) = &self.model {
            out.totals(|| model.totals());
        }
    }

    fn restore(&mut self, saved: &snapshot::Accumulator, rows: u64, _: Leaving) -> Option<()> {
        if let Some(totals) = &saved.totals {
            self.model = Some(M::from_totals(totals, rows)?.into());
        }
        Some(())
    }

    fn bytes(&self) -> u64 {
        // Where rows leave, the model comes and goes with the readings, and a restored engine must count the same.
        let model = self.model.as_ref().filter(|_| self.held.last().is_none());
        bytes::WORD + model.map_or(0, |model| model.bytes()) + self.held.bytes(2 * bytes::WORD)
    }
}
