//! Which key group each row of a stage belongs to. Saved state relies on that never changing.

use std::collections::BTreeMap;
use std::ops::Range;

use eddyline_engine::Split;
use eddyline_lang::expr::{Env, Vector, equality_class};
use eddyline_lang::plan::section::Distribution;
use eddyline_types::data::{Cells, Frame, Stamp};
use eddyline_types::time::Zone;

use crate::intake::task_of_event;
use crate::job::Stage;

/// The key groups of one task.
#[derive(Clone, Debug)]
pub struct KeyGroups {
    pub own: Range<u32>,
    /// Of all the stage's tasks together.
    pub count: u32,
}

pub(crate) struct Grouper {
    distribution: Distribution,
    count: u32,
    zone: Zone,
    /// Each input's position in the plan, and its key.
    keys: Vec<(usize, Vector)>,
}

impl Grouper {
    pub fn new(stage: &Stage, count: u32) -> Grouper {
        let keys = stage.plan.inputs.iter().map(|input| (input.stream, Vector::new(&input.key))).collect();
        Grouper { distribution: stage.distribution(), count, zone: stage.section.plan().zone.clone(), keys }
    }

    /// Calls `visit` with each of the listed rows of an input, and its key group.
    pub fn each(&mut self, stream: usize, frame: &Frame<'_>, rows: &[u32], mut visit: impl FnMut(u32, u32)) {
        let Grouper { distribution, count, ref zone, ref mut keys } = *self;
        let Some((_, key)) = keys.iter_mut().find(|(input, _)| *input == stream) else { return };
        match distribution {
            Distribution::Single => rows.iter().for_each(|&row| visit(row, 0)),
            Distribution::Stateless => {
                rows.iter().for_each(|&row| visit(row, spread(frame.stamps[row as usize], count)))
            }
            Distribution::Keyed | Distribution::Partitioned => {
                let values = key.eval(frame, &Env::new(zone));
                if let (Distribution::Keyed, Cells::Text(texts)) = (distribution, values) {
                    return rows.iter().for_each(|&row| visit(row, Split::owner_of_text(&texts[row as usize], count)));
                }
                for &row in rows {
                    let value = values.get(row as usize);
                    let value = if distribution == Distribution::Keyed { value } else { equality_class(value, zone) };
                    visit(row, Split::owner(&value, count));
                }
            }
        }
    }

    /// A run of an input's rows, listed by key group.
    pub fn lists(&mut self, stream: usize, frame: &Frame<'_>, rows: Range<usize>) -> BTreeMap<u32, Vec<u32>> {
        let (rows, mut lists) = (Vec::from_iter(rows.start as u32..rows.end as u32), BTreeMap::<_, Vec<_>>::new());
        self.each(stream, frame, &rows, |row, key_group| lists.entry(key_group).or_default().push(row));
        lists
    }
}

/// The events of one intake stay together, so that their rows stay in order. Multiples of the golden ratio spread any
/// number of intakes nearly evenly.
fn spread(stamp: Stamp, count: u32) -> u32 {
    let fraction = task_of_event(stamp.event_number().unwrap_or(0)).wrapping_mul(0x9e37_79b9);
    ((u64::from(fraction) * u64::from(count)) >> 32) as u32
}
