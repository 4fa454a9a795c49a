//! Response time under an open-loop load: events arrive on a schedule that does not wait for the engine.
//!
//! Each event is pushed alone and timed. Those service times are then fed to a simulated queue, in which an event
//! starts once it has arrived and the one before has finished. A stall therefore delays every event behind it, which
//! avoids coordinated omission. Idle time is simulated, so a low rate takes no longer to measure than a high one.

use std::collections::BTreeMap;

use eddyline_types::Batch;
use serde::{Deserialize, Serialize};

use super::random::Random;
use super::{Clock, Profile, Trace, Trial};
use crate::experiment::Error;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Response {
    /// Arrivals per second.
    pub rate: f64,
    /// How many times faster than virtual time that is.
    pub speed_up: f64,
    /// Engine time over the time that the arrivals take. Above 1 the queue only grows.
    pub utilisation: f64,
    /// Engine time for an event that is pushed alone, on average.
    pub service_ns: f64,
    /// Whether service times come from counted work, not from a clock.
    pub modelled: bool,
    /// Over every input.
    pub all: Latency,
    /// By kind of ticket. A complex event counts from the arrival of the input that brought it.
    pub tickets: BTreeMap<String, Latency>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub count: u64,
    pub mean_ns: f64,
    pub p50_ns: f64,
    pub p99_ns: f64,
    pub max_ns: f64,
}

impl Latency {
    /// Percentiles are by nearest rank, so each is a time that some event took.
    fn of(mut times_ns: Vec<f64>) -> Latency {
        times_ns.sort_unstable_by(f64::total_cmp);
        let count = times_ns.len() as u64;
        let percentile =
            |p: u64| times_ns.get((count * p).div_ceil(100).saturating_sub(1) as usize).copied().unwrap_or(0.0);
        let mean_ns = times_ns.iter().sum::<f64>() / count.max(1) as f64;
        Latency { count, mean_ns, p50_ns: percentile(50), p99_ns: percentile(99), max_ns: percentile(100) }
    }
}

/// One server, first come first served, with Poisson arrivals. Every queue draws the same schedule.
pub(crate) struct Queue {
    random: Random,
    mean_gap_ns: f64,
    last_response_ns: f64,
}

impl Queue {
    pub fn new(rate: f64) -> Queue {
        Queue { random: Random::new(0, u64::MAX), mean_gap_ns: 1e9 / rate, last_response_ns: 0.0 }
    }

    /// The response time of the next arrival, by Lindley's recursion.
    pub fn serve(&mut self, service_ns: f64) -> f64 {
        let wait_ns = (self.last_response_ns - self.mean_gap_ns * self.random.exponential()).max(0.0);
        self.last_response_ns = wait_ns + service_ns;
        self.last_response_ns
    }
}

impl Trace {
    /// Measures response time over the events that `profile` covers, at `rate` arrivals a second.
    pub fn respond(&self, profile: &Profile, rate: f64, clock: Clock<'_>) -> Result<Response, Error> {
        self.drive(profile, rate, clock, |elapsed_ns, _| elapsed_ns as f64)
    }

    /// Response time for a clock that is too coarse to time one event. Each event gets a share of a trial's time, in
    /// proportion to the rows that it touched.
    pub fn model_response(&self, profile: &Profile, rate: f64, trial: &Trial) -> Result<Response, Error> {
        let unit_ns = trial.replay_ns / (profile.events + profile.rows_touched).max(1) as f64;
        let response = self.drive(profile, rate, &mut || 0, |_, rows_touched| (1 + rows_touched) as f64 * unit_ns)?;
        Ok(Response { modelled: true, ..response })
    }

    /// `service_ns` gives an event's cost from the time that it took and the rows that it touched.
    fn drive(
        &self,
        profile: &Profile,
        rate: f64,
        clock: Clock<'_>,
        service_ns: impl Fn(u64, u64) -> f64,
    ) -> Result<Response, Error> {
        if !(1e-6..=1e12).contains(&rate) {
            return Err(Error::invalid(format!("the rate must be from 10⁻⁶ to 10¹² events a second, not {rate}")));
        }
        let (monitor, events) = (&self.setup.monitor, profile.events.min(self.events()));
        let (mut engine, mut queue) = (self.setup.engine(profile.strategy)?, Queue::new(rate));
        let (mut all, mut by_kind, mut busy_ns) = (Vec::new(), BTreeMap::<String, Vec<f64>>::new(), 0.0);
        let mut kinds: Vec<eddyline_types::Text> = Vec::new();
        for number in 0..events {
            let event: &Batch = &self.piece(number, number + 1);
            let (touched, started) = (engine.rows_touched(), clock());
            let output = engine.push(event)?;
            let elapsed_ns = clock().saturating_sub(started);
            kinds.extend(monitor.complex(output).map(|row| monitor.kind(row.stream()).into()));
            kinds.push(monitor.kind(event.stream(0)).into());
            let service_ns = service_ns(elapsed_ns, engine.rows_touched() - touched);
            let response_ns = queue.serve(service_ns);
            busy_ns += service_ns;
            all.push(response_ns);
            kinds.drain(..).for_each(|kind| by_kind.entry(kind.to_string()).or_default().push(response_ns));
        }
        let service_ns = busy_ns / events.max(1) as f64;
        Ok(Response {
            rate,
            speed_up: rate * profile.simulated_s / events.max(1) as f64,
            utilisation: service_ns * rate / 1e9,
            service_ns,
            modelled: false,
            all: Latency::of(all),
            tickets: by_kind.into_iter().map(|(kind, times_ns)| (kind, Latency::of(times_ns))).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queue_follows_pollaczek_and_khinchine() {
        // With a fixed service time s at utilisation ρ, the mean wait is ρs / 2(1 − ρ).
        let mut queue = Queue::new(500_000.0);
        let mean_ns = (0..200_000).map(|_| queue.serve(1000.0)).sum::<f64>() / 200_000.0;
        assert!((mean_ns - 1500.0).abs() < 15.0, "{mean_ns}");
    }

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let latency = Latency::of((1..=200).rev().map(f64::from).collect());
        assert_eq!(latency, Latency { count: 200, mean_ns: 100.5, p50_ns: 100.0, p99_ns: 198.0, max_ns: 200.0 });
        assert_eq!(Latency::of(Vec::new()), Latency::default());
    }
}
