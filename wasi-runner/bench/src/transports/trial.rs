//! One trial: connects a feeder and its consumers, sends at a rate, and accounts for every message.
//!
//! A message starts with its kind and the time at which it was due. Probes go round before the load, until every
//! consumer has had one, and again after it. Each consumer's messages keep their order, so once it has had a closing
//! probe, whatever has not come is lost. No figure depends on a guess at how long to wait.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use eddyline_connectors::brokers::{self, Control, Delivery, Outgoing, Publisher, Session};
use eddyline_connectors::sink::Outcome;
use hdrhistogram::Histogram;

use super::results::Trial;
use super::route::Transport;
use crate::Error;

const OPENING: u8 = b'<';
const LOAD: u8 = b'=';
const CLOSING: u8 = b'>';

/// The kind, and nanoseconds since the trial's origin.
const HEADER_BYTES: usize = 9;

/// A paced feeder sends, at each tick, what falls due in it.
const TICK_NS: u64 = 1_000_000;

/// The most that the feeder hands over at once.
const BATCH: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

/// Archivers work this long past the feeder's end. After it they only count, or an overload would take minutes to
/// clear.
const GRACE: Duration = Duration::from_millis(100);

/// A trial fails if it waits for probes, and nothing at all arrives, for this long.
const SILENCE: Duration = Duration::from_secs(60);

pub enum Load<'a> {
    /// Messages of one size, for a time.
    Filler { bytes: usize, duration: Duration },
    /// These, each once.
    Bodies(&'a [Vec<u8>]),
}

/// What a consumer does with each message.
pub trait Work: Send + 'static {
    /// `message` is all of it, and `body` the part after the header.
    fn take(&mut self, message: &[u8], body: &[u8]) -> Result<(), Error>;
}

struct Clock {
    origin: Instant,
    /// When the consumers stop working.
    closing_ns: AtomicU64,
}

impl Clock {
    fn now_ns(&self) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }
}

struct Consumer<W> {
    /// Taken back when the trial ends.
    work: Option<W>,
    subscribed: bool,
    last_probe: Option<u8>,
    received: u64,
    latencies: Histogram<u64>,
    last_done_ns: u64,
    failure: Option<Error>,
}

impl<W: Work> Consumer<W> {
    fn take(&mut self, delivery: Delivery, clock: &Clock) -> Result<(), Error> {
        let message = match delivery {
            Delivery::Message(message) => message.payload,
            Delivery::Up => {
                self.subscribed = true;
                return Ok(());
            }
            // The trial counts what is lost itself.
            Delivery::Loss(_) | Delivery::Alive => return Ok(()),
            Delivery::Down(reason) | Delivery::Refused(reason) => return Err(Error::Failed(reason)),
        };
        let Some(([kind, due @ ..], body)) = message.split_first_chunk::<HEADER_BYTES>() else { return Ok(()) };
        if *kind != LOAD {
            self.last_probe = Some(*kind);
            return Ok(());
        }
        self.received += 1;
        if let Some(work) = self.work.as_mut().filter(|_| clock.now_ns() < clock.closing_ns.load(Ordering::Relaxed)) {
            work.take(&message, body)?;
            self.last_done_ns = clock.now_ns();
            self.latencies.saturating_record(self.last_done_ns.saturating_sub(u64::from_le_bytes(*due)));
        }
        Ok(())
    }
}

struct Consumers<W>(Vec<Arc<Mutex<Consumer<W>>>>);

fn lock<W>(consumer: &Mutex<Consumer<W>>) -> MutexGuard<'_, Consumer<W>> {
    consumer.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<W> Consumers<W> {
    fn each(&self) -> impl Iterator<Item = MutexGuard<'_, Consumer<W>>> {
        self.0.iter().map(|consumer| lock(consumer))
    }

    fn received(&self) -> u64 {
        self.each().map(|consumer| consumer.received).sum()
    }

    /// Calls `meanwhile` now and then, until `holds` does of every consumer.
    fn wait(
        &self,
        holds: impl Fn(&Consumer<W>) -> bool,
        mut meanwhile: impl FnMut() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut received, mut since) = (self.received(), Instant::now());
        loop {
            self.each().find_map(|consumer| consumer.failure.clone()).map_or(Ok(()), Err)?;
            if self.each().all(|consumer| holds(&consumer)) {
                return Ok(());
            }
            if self.received() > received {
                (received, since) = (self.received(), Instant::now());
            } else if since.elapsed() > SILENCE {
                return Err(Error::failed(format!("a consumer has had nothing for {} s", SILENCE.as_secs())));
            }
            meanwhile()?;
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn probe(&self, kind: u8, feeder: &mut dyn Publisher) -> Result<(), Error> {
        let probe = [kind; HEADER_BYTES];
        let probes: Vec<_> = self.0.iter().map(|_| Outgoing { payload: &probe, ..Outgoing::default() }).collect();
        self.wait(|consumer| consumer.last_probe == Some(kind), || publish(feeder, &probes))
    }
}

fn publish(feeder: &mut dyn Publisher, messages: &[Outgoing<'_>]) -> Result<(), Error> {
    let mut outcomes = vec![Outcome::Pending; messages.len()];
    feeder.publish(messages, &mut outcomes).map_err(|error| Error::Failed(error.reason))?;
    outcomes.into_iter().try_for_each(|outcome| match outcome {
        Outcome::Refused(reason) => Err(Error::failed(format!("a message was refused: {reason}"))),
        _ => Ok(()),
    })
}

/// Runs a trial with a consumer for each of `works`, and gives them back. `offered` is in messages a second.
pub fn run<W: Work>(
    transport: &Transport,
    load: &Load<'_>,
    offered: Option<u32>,
    works: Vec<W>,
) -> Result<(Trial, Vec<W>), Error> {
    let route = transport.route(works.len())?;
    let clock = Arc::new(Clock { origin: Instant::now(), closing_ns: u64::MAX.into() });
    let (mut consumers, mut subscriptions) = (Consumers(Vec::new()), Vec::new());
    for (work, address) in works.into_iter().zip(&route.consumers) {
        let consumer = Arc::new(Mutex::new(Consumer {
            work: Some(work),
            subscribed: false,
            last_probe: None,
            received: 0,
            latencies: histogram(),
            last_done_ns: 0,
            failure: None,
        }));
        consumers.0.push(Arc::clone(&consumer));
        let clock = Arc::clone(&clock);
        let deliver = move |deliveries: Vec<Delivery>, _: &Control| {
            deliveries.into_iter().all(|delivery| {
                let mut consumer = lock(&consumer);
                consumer.failure = consumer.take(delivery, &clock).err();
                consumer.failure.is_none()
            })
        };
        let session = Session::new(address, None);
        subscriptions.push(brokers::subscribe(address, &session, &[], Box::new(deliver))?);
    }
    consumers.wait(|consumer| consumer.subscribed, || Ok(()))?;
    let mut feeder = brokers::publisher(&route.feeder)?;
    consumers.probe(OPENING, &mut *feeder)?;
    let start_ns = clock.now_ns();
    let (sent, span_ns) = feed(&mut *feeder, load, offered, &clock, start_ns)?;
    consumers.probe(CLOSING, &mut *feeder)?;

    let mut latencies = histogram();
    consumers.each().try_for_each(|consumer| latencies.add(&consumer.latencies)).map_err(Error::failed)?;
    let last_done_ns = consumers.each().map(|consumer| consumer.last_done_ns).max().unwrap_or(0);
    let trial = Trial {
        sent,
        lost: sent.saturating_sub(consumers.received()),
        processed: latencies.len(),
        seconds: last_done_ns.saturating_sub(start_ns).max(span_ns).max(1) as f64 / 1e9,
        latency_p50_ns: latencies.value_at_quantile(0.5),
        latency_p99_ns: latencies.value_at_quantile(0.99),
        latency_max_ns: latencies.max(),
        rows_agree: None,
    };
    let works = consumers.each().filter_map(|mut consumer| consumer.work.take()).collect();
    drop(feeder);
    thread::scope(|scope| subscriptions.into_iter().for_each(|one| _ = scope.spawn(move || one.close())));
    Ok((trial, works))
}

/// From a nanosecond to an hour, to three digits.
fn histogram() -> Histogram<u64> {
    Histogram::new_with_bounds(1, 3_600_000_000_000, 3).expect("the bounds are sound")
}

/// Gives the number sent, and how long the load is meant to last.
///
/// A paced message is due when the rate says so, and not when a feeder that is behind gets to it, so that its latency
/// includes that wait.
fn feed(
    feeder: &mut dyn Publisher,
    load: &Load<'_>,
    offered: Option<u32>,
    clock: &Clock,
    start_ns: u64,
) -> Result<(u64, u64), Error> {
    let offset_ns = |index: u64| offered.map(|rate| (u128::from(index) * 1_000_000_000 / u128::from(rate)) as u64);
    let (count, span_ns, end_ns) = match load {
        Load::Filler { duration, .. } => {
            let span_ns = duration.as_nanos() as u64;
            clock.closing_ns.store(start_ns + span_ns + GRACE.as_nanos() as u64, Ordering::Relaxed);
            let count = offered.map(|rate| (duration.as_nanos() * u128::from(rate)).div_ceil(1_000_000_000) as u64);
            (count.unwrap_or(u64::MAX), count.and_then(offset_ns).unwrap_or(span_ns), start_ns + span_ns)
        }
        Load::Bodies(bodies) => (bodies.len() as u64, offset_ns(bodies.len() as u64).unwrap_or(0), u64::MAX),
    };
    // A paced feeder that was held up may still catch up while the consumers work.
    let end_ns = if offered.is_some() { clock.closing_ns.load(Ordering::Relaxed) } else { end_ns };
    let (mut sent, mut bytes, mut ends) = (0, Vec::new(), Vec::new());
    while sent < count {
        let now_ns = clock.now_ns();
        if now_ns >= end_ns && sent > 0 {
            break;
        }
        let due_ns = |index| offset_ns(index).map_or(now_ns, |offset| start_ns + offset / TICK_NS * TICK_NS);
        bytes.clear();
        ends.clear();
        while sent < count && due_ns(sent) <= now_ns && ends.len() < BATCH && bytes.len() < BATCH_BYTES {
            let start = bytes.len();
            bytes.push(LOAD);
            bytes.extend(due_ns(sent).to_le_bytes());
            match load {
                Load::Filler { bytes: size, .. } => fill(&mut bytes, start + size, sent),
                Load::Bodies(bodies) => bytes.extend(&bodies[sent as usize]),
            }
            ends.push(start..bytes.len());
            sent += 1;
        }
        if ends.is_empty() {
            thread::sleep(Duration::from_nanos(due_ns(sent) - now_ns));
        } else {
            let batch: Vec<_> =
                ends.iter().map(|range| Outgoing { payload: &bytes[range.clone()], ..Outgoing::default() }).collect();
            publish(feeder, &batch)?;
        }
    }
    Ok((sent, span_ns))
}

/// Text like a log's, which differs from message to message and compresses as one would.
fn fill(bytes: &mut Vec<u8>, end: usize, seed: u64) {
    let mut state = seed;
    while bytes.len() < end {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let digit = |place: u32| b'0' + ((state >> (64 - 8 * place)) % 10) as u8;
        bytes.extend(b"sensor=");
        bytes.extend([digit(1), digit(2), digit(3)]);
        bytes.extend(b" temp=");
        bytes.extend([digit(4), digit(5), b'.', digit(6), b'\n']);
    }
    bytes.truncate(end);
}
