//! The sweeps of the published comparison of ZeroMQ and RabbitMQ, its two findings, and the same two from a run of
//! ours.

use serde::Serialize;

use super::results::{Consumer, Point, Report};

/// The first sweep, at [`FIXED_RATE`] and unlimited.
pub const CONSUMERS: [u32; 5] = [1, 2, 3, 5, 10];
pub const FIXED_RATE: u32 = 20_000;

/// The second sweep, with [`FIXED_CONSUMERS`].
pub const RATES: [u32; 10] = [100, 500, 1000, 2500, 5000, 7500, 10_000, 20_000, 50_000, 100_000];
pub const FIXED_CONSUMERS: u32 = 3;

/// The consumers at which each transport stopped gaining, and the messages a second at which it levelled off.
const FINDINGS: [(&str, u32, f64); 2] = [("zmq", 5, 11_000.0), ("amqp", 3, 4_500.0)];

/// More consumers have stopped gaining once they add less than this share.
const GAIN: f64 = 0.1;

#[derive(Serialize)]
pub struct Ceiling {
    pub transport: &'static str,
    /// The fewest that come near the best throughput of the first sweep, unlimited.
    pub consumers: u32,
    /// The best throughput of the second sweep.
    pub messages_per_second: f64,
    /// Whether even the highest rate was met, so that the true ceiling is higher.
    pub kept_up: bool,
    pub paper_consumers: Option<u32>,
    pub paper_messages_per_second: Option<f64>,
}

impl Report {
    /// One for each transport that ran both sweeps.
    pub(crate) fn ceilings(&self) -> Vec<Ceiling> {
        let ceiling = |transport: &'static str| {
            let cell = |consumers, offered| {
                let point = Point { consumer: Consumer::Archiver, consumers, offered };
                self.results.iter().find(|cell| cell.transport == transport && cell.point == point)
            };
            let rate = |consumers, offered| cell(consumers, offered)?.messages_per_second;
            let by_consumers: Vec<f64> = CONSUMERS.iter().map(|&count| rate(count, None)).collect::<Option<_>>()?;
            let by_rate: Vec<f64> = RATES.iter().map(|&it| rate(FIXED_CONSUMERS, Some(it))).collect::<Option<_>>()?;
            let best = by_consumers.iter().copied().reduce(f64::max)?;
            let finding = FINDINGS.iter().find(|(name, ..)| *name == transport);
            Some(Ceiling {
                transport,
                consumers: CONSUMERS[by_consumers.iter().position(|rate| rate * (1.0 + GAIN) >= best)?],
                messages_per_second: by_rate.into_iter().reduce(f64::max)?,
                kept_up: !cell(FIXED_CONSUMERS, RATES.last().copied())?.overloaded,
                paper_consumers: finding.map(|&(_, consumers, _)| consumers),
                paper_messages_per_second: finding.map(|&(.., rate)| rate),
            })
        };
        self.transports().into_iter().filter_map(ceiling).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::results::{Cell, Trial};
    use super::*;

    #[test]
    fn the_ceilings_of_a_known_system_are_found() {
        let by_rate = RATES.map(|rate| (FIXED_CONSUMERS, Some(rate)));
        let mut report = Report::new([].into(), true);
        // Each consumer takes 1,000 a second, and the broker passes 5,200.
        for (consumers, offered) in by_rate.into_iter().chain(CONSUMERS.map(|count| (count, None))) {
            let mut cell = Cell::new("amqp", Point { consumer: Consumer::Archiver, consumers, offered });
            let processed = offered.unwrap_or(u32::MAX).min(1000 * consumers).min(5200).into();
            cell.record(Ok(Trial { sent: processed, processed, seconds: 1.0, ..Trial::default() }));
            assert_eq!(cell.overloaded, offered.is_none_or(|rate| rate > 3000));
            report.results.push(cell);
        }
        let [ceiling] = &report.ceilings()[..] else { panic!("there is one transport") };
        assert_eq!((ceiling.consumers, ceiling.messages_per_second, ceiling.kept_up), (5, 3000.0, false));
        assert_eq!((ceiling.paper_consumers, ceiling.paper_messages_per_second), (Some(3), Some(4500.0)));
    }
}
