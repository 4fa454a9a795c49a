//! One group's accumulator to and from a snapshot. It is found by a downcast, for the reason in `engine/persistent.rs`.

use std::any::Any;

use super::accumulators::{Accumulators, GroupAccumulators};
use crate::aggregate::{Accumulation, Accumulator, Args, Arrival, Leaving, Visitor, accumulator};
use crate::snapshot::{self, AccumulatorWriter, Ordinals};

const SAME_TYPE: &str = "the accumulators were made from this plan";

pub(super) fn save(
    plan: &Accumulation,
    all: &dyn GroupAccumulators,
    group: u32,
    ordinals: Ordinals<'_>,
) -> snapshot::Accumulator {
    struct Save<'a>(&'a dyn Any, u32, Ordinals<'a>);
    impl Visitor<snapshot::Accumulator> for Save<'_> {
        fn visit<A: Accumulator>(self) -> snapshot::Accumulator {
            let Save(all, group, ordinals) = self;
            let mut out = AccumulatorWriter::new(ordinals);
            all.downcast_ref::<Accumulators<A>>().expect(SAME_TYPE).groups[group as usize].save(&mut out);
            out.saved
        }
    }
    accumulator(plan, Save(all, group, ordinals))
}

/// Fills an empty group that has `rows` rows, whose ordinals are their positions. `None` if the state is damaged.
pub(super) fn restore(
    plan: &Accumulation,
    all: &mut dyn GroupAccumulators,
    group: u32,
    saved: &snapshot::Accumulator,
    rows: u64,
) -> Option<()> {
    struct Restore<'a>(&'a mut dyn Any, u32, &'a snapshot::Accumulator, u64);
    impl Visitor<Option<()>> for Restore<'_> {
        fn visit<A: Accumulator>(self) -> Option<()> {
            let Restore(all, group, saved, rows) = self;
            let Accumulators { plan, leaving, groups, .. } = all.downcast_mut::<Accumulators<A>>().expect(SAME_TYPE);
            groups.pad(group as usize + 1);
            let (state, leaving) = (&mut groups[group as usize], *leaving);
            if !saved.arguments.is_empty() {
                let args = Args::from_columns(plan, saved.arguments.iter().map(snapshot::Column::cells))?;
                saved.rows().for_each(|(row, ordinal)| state.add(&args, Arrival { row, ordinal, leaving }));
            }
            state.restore(saved, rows, leaving).filter(|()| saved.totals.is_none() || leaving == Leaving::Never)
        }
    }
    accumulator(plan, Restore(all, group, saved, rows))
}
