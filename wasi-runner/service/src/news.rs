//! Tells the user what the rules report of a live run, and counts it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use eddyline_driver::{Reloaded, Report, Trouble};
use eddyline_types::Value;
use eddyline_types::wording::{counted, printable};

/// A query that keeps passing a limit is named at most this often.
const TROUBLE_PERIOD: Duration = Duration::from_secs(10);

/// Queries that a reload names, at most.
const QUERIES_NAMED: usize = 20;

#[derive(Default)]
pub struct News {
    pub counts: Counts,
    named: BTreeMap<String, Instant>,
}

/// Of this process.
#[derive(Clone, Default)]
pub struct Counts {
    pub corrections: u64,
    pub history_bytes: u64,
    /// How often each query has passed each limit.
    pub troubles: BTreeMap<(String, String), u64>,
}

impl News {
    pub fn tell(&mut self, report: &Report) {
        if report.corrections > 0 && self.counts.corrections == 0 && report.reloaded.is_none() {
            log::info!("an event came late, so rows are being corrected: see `_late`, `_replaces` and `_withdrawn`");
        }
        self.counts.corrections += report.corrections;
        self.counts.history_bytes = report.history_bytes;
        for Trouble { query, key, limit, message, .. } in &report.troubles {
            *self.counts.troubles.entry((query.clone(), limit.clone())).or_default() += 1;
            if self.named.get(query).is_none_or(|named| named.elapsed() > TROUBLE_PERIOD) {
                self.named.insert(query.clone(), Instant::now());
                let whose =
                    key.as_ref().map(|key| format!(" for the key `{}`", key.chars().take(100).collect::<String>()));
                let whose = whose.unwrap_or_default();
                log::error!("{}", printable(&format!("{message}. It starts afresh{whose}, and all else goes on")));
            }
        }
        report.reloaded.iter().for_each(|reloaded| log::info!("{}", printable(&describe(reloaded))));
    }
}

fn describe(Reloaded { kept, rebuilt, stateless, removed, events, since_us, fired, resolved }: &Reloaded) -> String {
    let names = |verb: &str, queries: &[String]| {
        let named: Vec<_> = queries.iter().take(QUERIES_NAMED).map(|query| format!("`{query}`")).collect();
        let more = queries.len().checked_sub(QUERIES_NAMED + 1).map(|more| format!(" and {} more", more + 1));
        (!queries.is_empty()).then(|| format!("{verb} {}{}", named.join(", "), more.unwrap_or_default()))
    };
    let since = since_us.map(|since_us| format!(" since {}", Value::Time(since_us))).unwrap_or_default();
    let parts = [
        names("kept", kept),
        names("rebuilt", rebuilt).map(|names| format!("{names} from {}{since}", counted(*events, "event"))),
        names("no state to keep in", stateless),
        names("removed", removed),
        (*fired > 0).then(|| format!("{} fired", counted(*fired, "alert"))),
        (*resolved > 0).then(|| format!("{} resolved", counted(*resolved, "alert"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
