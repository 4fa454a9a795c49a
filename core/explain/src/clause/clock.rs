//! An alert's condition that reads the clock, as it stands at the time asked about and as the clock will change it.
//!
//! The engine looks at such a condition only when its truth may change, so the row that it last judged has a stale clock.

use eddyline_lang::expr::{Env, Forecast};
use eddyline_lang::plan::Alert;
use eddyline_types::data::Stamp;
use eddyline_types::time;
use eddyline_types::value::Value;

use crate::context::QueryContext;
use crate::row::TracedRow;

pub(super) struct ClockForecast {
    /// The row as last judged, with the clock set to the time.
    pub now: TracedRow,
    /// When the condition next turns true or false if the rest of the row stays, and which of the two it does.
    pub turn: Option<(i64, bool)>,
}

impl ClockForecast {
    /// `None` if the condition that the group awaits does not read the clock, or reads a subquery too.
    pub fn of(context: QueryContext<'_>, alert: &Alert, is_firing: bool, judged: &TracedRow) -> Option<ClockForecast> {
        // A forecast can end early, so it takes several to reach a turn: one for each hour under `hour(_time)`.
        const MOST_FORECASTS: usize = 200;
        let (clock, column) = (alert.clock.as_ref()?, alert.awaited(is_firing).column);
        let (_, test) = clock.derived.iter().find(|(derived, test)| *derived == column && !test.has_lookup())?;
        let (env, time_us) = (&Env::new(&context.rules.plan().zone), context.question.time_us);
        let truth_at = |row: &mut Vec<Value>, us: i64| {
            row[clock.column] = Value::Time(us);
            clock.derived.iter().for_each(|(column, expr)| row[*column] = expr.eval(row, env));
            row[column].as_bool()
        };
        let (truth, mut now) = (judged.values[column].as_bool(), judged.clone());
        now.stamp = now.stamp.max(Stamp::deadline(time_us));
        // An event comes before the clock's judging of its instant, so the engine may have yet to see a turn.
        if truth_at(&mut now.values, time_us) != truth {
            return None;
        }

        let (mut row, mut at, horizon) = (now.values.clone(), time_us, *time::RANGE.end());
        let later = std::iter::from_fn(|| {
            at = (at < horizon)
                .then(|| Forecast { row: &row, clock: clock.column, now: at, horizon, env }.steady_until(test))?;
            (at < horizon).then(|| (at, truth_at(&mut row, at)))
        });
        let turn = later.take(MOST_FORECASTS).find_map(|(us, then)| Some((us, then.filter(|_| then != truth)?)));
        Some(ClockForecast { now, turn })
    }
}
