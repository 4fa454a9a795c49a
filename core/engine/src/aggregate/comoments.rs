//! Covariance, correlation and regression, over the rows where both arguments are present: O(1) for each row.

use std::ops::Range;

use eddyline_exact::{Comoments, Statistic};
use eddyline_types::value::{Number, Value};

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Leaving, Reader, Stat};
use crate::snapshot::{self, AccumulatorWriter, Totals};
use crate::state::bytes;

#[derive(Default)]
pub(super) struct Running {
    sums: Comoments,
    held: Sequence<(Number, Number)>,
}

fn pair(args: &Args<'_>, row: usize) -> Option<(Number, Number)> {
    args.number(0, row).zip(args.number(1, row))
}

fn read(sums: &Comoments, stat: Stat, reader: Reader<'_>) -> Value {
    let [y_unit, x_unit] = reader.plan.units;
    let y = |statistic| sums.y().round(statistic, y_unit);
    let x = |statistic| sums.x().round(statistic, x_unit);
    let covariance = sums.covariance(stat == Stat::CovarSamp, (y_unit, x_unit));
    let slope = || covariance / x(Statistic::VarPop);
    let corr = || {
        let corr = covariance / (y(Statistic::VarPop).sqrt() * x(Statistic::VarPop).sqrt());
        if corr.is_finite() { corr.clamp(-1.0, 1.0) } else { f64::NAN }
    };
    Value::float(match stat {
        Stat::Corr => corr(),
        Stat::Slope => slope(),
        Stat::Intercept => y(Statistic::Mean) - slope() * x(Statistic::Mean),
        Stat::R2 if y(Statistic::VarPop) == 0.0 && x(Statistic::VarPop) > 0.0 => 1.0,
        Stat::R2 => corr() * corr(),
        _ => covariance,
    })
}

impl Accumulator for Running {
    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        let mut sums = Comoments::default();
        rows.filter_map(|row| pair(args, row)).for_each(|(y, x)| sums.add(y, x));
        reader.each(emit, |stat| read(&sums, stat, reader));
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        if let Some((y, x)) = pair(args, arrival.row) {
            self.sums.add(y, x);
            self.held.push(arrival, (y, x));
        }
    }

    fn remove(&mut self, ordinal: u64) {
        if let Some((y, x)) = self.held.remove(ordinal) {
            self.sums.remove(y, x);
        }
    }

    fn read(&mut self, stat: Stat, reader: Reader<'_>) -> Value {
        read(&self.sums, stat, reader)
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        self.held.entries().for_each(|(ordinal, &(y, x))| out.row(ordinal, [y.into(), x.into()]));
        out.totals(|| {
            let [y, x] = [self.sums.y(), self.sums.x()].map(|side| snapshot::Moments::of(side).into());
            Totals::Comoments { y, x, products: self.sums.products().into() }
        });
    }

    fn restore(&mut self, saved: &snapshot::Accumulator, _: u64, _: Leaving) -> Option<()> {
        if let Some(totals) = saved.totals.as_deref() {
            let Totals::Comoments { y, x, products } = totals else { return None };
            self.sums = Comoments::from_totals(y.restore()?, x.restore()?, &products.into())?;
        }
        Some(())
    }

    fn bytes(&self) -> u64 {
        24 * bytes::WORD + self.sums.heap_bytes() + self.held.bytes(4 * bytes::WORD)
    }
}
