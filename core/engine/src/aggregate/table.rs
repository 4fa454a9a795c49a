//! The accumulator that serves each family of aggregates.

use super::{Accumulation, Accumulator, Family, Stat};
use super::{
    collect, comoments, count, distinct, ends, ewma, extreme, increase, learnt, moments, percentile, shape, time_avg,
    zscore,
};
use crate::model::{Detector, Forecaster};

/// Code that is generic over accumulators.
pub(crate) trait Visitor<T> {
    fn visit<A: Accumulator>(self) -> T;
}

pub(crate) fn accumulator<T>(plan: &Accumulation, visitor: impl Visitor<T>) -> T {
    let squares = plan.readings.iter().any(|stat| matches!(stat, Stat::VarPop | Stat::VarSamp));
    if cfg!(feature = "_base-preset-only") {
        let is_linked = matches!(plan.family, Family::Rows | Family::Count | Family::Moments);
        assert!(is_linked, "this build runs only the preset `base`");
    }
    match plan.family {
        Family::Rows => visitor.visit::<count::Rows>(),
        Family::Count => visitor.visit::<count::Count>(),
        Family::Distinct => visitor.visit::<distinct::Distinct>(),
        Family::Moments if squares => visitor.visit::<moments::Running<true>>(),
        Family::Moments => visitor.visit::<moments::Running<false>>(),
        Family::Comoments => visitor.visit::<comoments::Running>(),
        Family::Min if plan.readings[0] == Stat::AsText => visitor.visit::<extreme::Extreme<false, true>>(),
        Family::Max if plan.readings[0] == Stat::AsText => visitor.visit::<extreme::Extreme<true, true>>(),
        Family::Min => visitor.visit::<extreme::Extreme<false, false>>(),
        Family::Max => visitor.visit::<extreme::Extreme<true, false>>(),
        Family::Ends => visitor.visit::<ends::Ends>(),
        Family::Collect => visitor.visit::<collect::Collect>(),
        Family::Percentile => visitor.visit::<percentile::Halves>(),
        Family::Zscore => visitor.visit::<zscore::Zscore>(),
        Family::Increase => visitor.visit::<increase::Increase>(),
        Family::Ewma => visitor.visit::<ewma::Ewma>(),
        Family::Anomaly => visitor.visit::<learnt::Learnt<Detector>>(),
        Family::Forecast => visitor.visit::<learnt::Learnt<Forecaster>>(),
        Family::Shape => visitor.visit::<shape::Shape>(),
        Family::TimeAvg => visitor.visit::<time_avg::TimeAvg>(),
    }
}
