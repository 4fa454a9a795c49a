//! Chooses the key by which a whole section has clocks.

use super::{Key, SectionOutput};
use crate::expr::Expr;
use crate::plan::Plan;
use crate::plan::key_flow::{KeyAnalysis, Variables};

/// The rows of some outputs each depend on the events of one value of this key, and on events that do not have it.
pub struct ClockKey {
    pub key: Key,
    /// For each output, the column with each part of the key. There are none if its rows may depend on any event.
    pub columns: Vec<Vec<usize>>,
}

impl ClockKey {
    /// The finest key of the first output that has one, and whose rows the clock causes if there is such an output. Each
    /// output comes with the position of its query in the plan of all the rules.
    pub(super) fn find(
        (plan, own): (&Plan, &Plan),
        variables: &Variables,
        outputs: &[(usize, &SectionOutput)],
    ) -> Option<ClockKey> {
        let follow = |&(query, output): &(usize, &SectionOutput), part: &Expr| {
            let analysis = KeyAnalysis::of_clock(plan, variables, part, &plan.closure(query))?;
            Some((analysis.key_column(query, &output.group)?, analysis.output(query)?.is_clock_driven()))
        };
        let mut best: Vec<Expr> = Vec::new();
        for output in outputs {
            let candidates = KeyAnalysis::clock_candidates(plan, variables, &plan.closure(output.0)).into_iter();
            let parts: Vec<_> = candidates.filter_map(|part| Some((follow(output, &part)?.1, part))).collect();
            let is_clock_driven = parts.iter().any(|(is_clock_driven, _)| *is_clock_driven);
            if best.is_empty() || is_clock_driven {
                best = parts.into_iter().map(|(_, part)| part).collect();
            }
            if is_clock_driven {
                break;
            }
        }
        let columns = |output| best.iter().map(|part| Some(follow(output, part)?.0)).collect::<Option<Vec<_>>>();
        (!best.is_empty()).then(|| ClockKey {
            key: Key::new(own, variables, &best),
            columns: outputs.iter().map(|output| columns(output).unwrap_or_default()).collect(),
        })
    }
}
