//! Several engines that share out the keys of one run. Each is given every event, so all agree on the clock and on the
//! events' numbers.

use eddyline_lang::Rules;
use eddyline_lang::plan::split::Splitting;
use eddyline_types::data::Rows;
use eddyline_types::{Batch, Output};

use super::Engine;
use super::binding::Entered;
use crate::state::KeyColumns;
use crate::{Stats, Strategy};

/// How to spread rules over several engines, and put their rows together again.
pub struct Split {
    rules: Rules,
    splitting: Splitting,
}

/// One engine's share of the keys.
pub(super) struct Part {
    index: u32,
    count: u32,
    /// By stream, the field that decides.
    fields: Vec<Option<usize>>,
    hashes: Vec<u32>,
    picked: Vec<u32>,
    spare: Rows,
}

impl Split {
    /// `None` unless the rules split by key.
    pub fn of(rules: &Rules) -> Option<Split> {
        rules.plan().splitting().map(|splitting| Split { rules: rules.clone(), splitting })
    }

    /// The field that the rules split by, unless they keep no state.
    pub fn field(&self) -> Option<&str> {
        self.splitting.name.as_ref().map(|name| name.text.as_str())
    }

    /// Engines that must all be given the same tables, events and calls. They cannot be saved or updated.
    pub fn engines(&self, count: u32, strategy: Strategy) -> Vec<Engine> {
        let engine = |index| {
            let mut engine = Engine::new(&self.rules, strategy);
            let (fields, spare) = (self.splitting.fields.clone(), Rows::default());
            engine.graph.router.part =
                Some(Part { index, count, fields, hashes: Vec::new(), picked: Vec::new(), spare });
            engine
        };
        (0..count).map(engine).collect()
    }

    /// The rows of one engine, from what each of these gave for the same call.
    pub fn merge(&self, outputs: Vec<Output>) -> Output {
        Output::merge(outputs, |table| self.splitting.orders[table])
    }

    /// The totals of the engines together.
    pub fn stats(engines: &[&Engine]) -> Stats {
        let mut all = engines.first().map(|engine| engine.stats()).unwrap_or_default();
        for engine in engines.iter().skip(1) {
            let more = engine.stats();
            all.rows_touched += more.rows_touched;
            all.rows_held += more.rows_held;
            all.bytes_held += more.bytes_held;
            all.pending += more.pending;
            // Every engine casts every event.
            all.overflows += more.overflows - engine.graph.router.overflows;
            for (query, more) in all.queries.iter_mut().zip(more.queries) {
                query.rows_in += more.rows_in;
                query.rows_out += more.rows_out;
                query.rows_touched += more.rows_touched;
                query.rows_held += more.rows_held;
                query.bytes_held += more.bytes_held;
                query.keys += more.keys;
                query.pending += more.pending;
            }
        }
        all
    }
}

impl Engine {
    /// Takes the rows of the last call, which then need not be copied to outlive the next.
    #[doc(hidden)]
    pub fn take_output(&mut self) -> Output {
        let layouts = self.graph.output.tables().iter().map(|(layout, _)| layout.clone());
        let empty = Output::new(layouts);
        std::mem::replace(&mut self.graph.output, empty)
    }
}

impl Part {
    /// Drops the rows that belong to other engines.
    pub fn sift(&mut self, stream: usize, entered: &mut Entered, batch: &Batch) {
        let Part { index, count, fields, hashes, picked, spare } = self;
        let stamps = &entered.rows.stamps;
        match fields[stream] {
            Some(field) => KeyColumns::one(entered.cells(field, &batch.columns)).hash_all(stamps.len(), hashes),
            None => {
                hashes.clear();
                hashes.extend(stamps.iter().map(|stamp| stamp.event_number().unwrap_or(0) as u32));
            }
        }
        // A table of keys takes most of a hash's bits as they are, so they are mixed again.
        let owner = |hash: u32| (u64::from(hash.wrapping_mul(0x9e37_79b9)) * u64::from(*count)) >> 32;
        eddyline_lang::expr::select(hashes, |hash| owner(hash) == u64::from(*index), picked);
        entered.retain(picked, &batch.columns, spare);
    }
}
