//! Brokers as the source of a run: their subscriptions, what they have to say, and the clock between their messages.

use std::time::{Duration, Instant};

use eddyline_connectors::brokers::{self, Address, Bookmark, Delivery, Flaw, Session, Subscription};
use eddyline_connectors::files::Tally;
use eddyline_core::Rules;
use eddyline_driver::recording::Event;
use eddyline_formats::{Settings, Timing};
use eddyline_types::time::SECOND;
use eddyline_types::wording::{counted, printable};

use super::backlog::{Backlog, Taken};
use super::decoder::Decoder;
use super::pace::{Moment, Pace};
use super::records::{self, SourceRecord};
use super::spool::{Arrival, Spool};
use super::topic::Topic;
use super::{Intake, PATIENCE, Position, Source, SourceStatus, Turn, wall_clock_us};
use crate::failure::Failure;
use crate::live::console::{Console, Reject};
use crate::live::machine::{Machine, Step};
use crate::live::store::{self, Store};

/// After a restart, what the brokers have kept goes before the clock runs on: this long after all are subscribed to,
/// and at most this long in all.
const BACKLOG: Duration = Duration::from_secs(1);
const LONGEST_START: Duration = Duration::from_secs(5);

/// The clock steps at most this often, since a step that gives rows costs a commit.
const TICK: Duration = Duration::from_millis(5);

/// The spool is warned of at this many messages, and each time that they double.
const NOTABLE_SPOOL: u64 = 100_000;

/// How messages are taken.
pub struct Policy {
    pub read: Settings,
    pub timing: Timing,
    pub max_delay_us: i64,
    pub retained: bool,
}

/// One of this run's sources.
struct Named {
    /// The place of its record.
    place: usize,
    address: Address,
    /// Where the subscription starts, which is ahead of the record by what is in the spool.
    session: Session,
    has_been_up: bool,
    /// Whether the state is of version 1, which does not say if the URL has changed.
    is_unrecorded: bool,
    status: SourceStatus,
}

pub struct Brokers {
    sources: Vec<Named>,
    subscriptions: Vec<Subscription>,
    records: Vec<SourceRecord>,
    /// Whether the journal's are behind.
    have_records_changed: bool,
    backlog: Backlog,
    /// The number of the last message that has been made into steps, and of the last that is committed.
    taken: u64,
    committed: u64,
    /// What stops the run, once the messages before it are committed.
    failure: Option<Failure>,
    /// What to say once the round is committed.
    news: Vec<String>,
    notable_spool: u64,
    decoder: Decoder,
    pace: Pace,
    store: Store,
    console: Console,
    started: Instant,
    /// When the clock may start to run on, counted from `started`.
    runs_from: Duration,
}

impl Brokers {
    /// `seed` is the state's own number. With a state, the brokers keep our messages while we are away.
    pub fn new(
        topics: &[Topic],
        policy: &Policy,
        (store, seed): (&Store, u64),
        position: Position,
        console: &Console,
    ) -> Result<Brokers, Failure> {
        let Position { consumed, newest, fingerprints, sources, conventions } = position;
        // A state of version 1 has had messages, and has no records.
        let unrecorded_us = newest.filter(|_| sources.is_none()).map(|(_, came_us)| came_us);
        let mut records = sources.unwrap_or_default();
        let mut spooled = vec![None; records.len()];
        let spool = Spool::open(store, seed, |Arrival { number, source, message, .. }| {
            if let Some(last) = spooled.get_mut(*source as usize).filter(|_| *number > consumed) {
                *last = message.bookmark.or(*last);
            }
        })?;
        let (places, warnings) = records::adopt(&mut records, topics, (!store.is_temporary()).then_some(seed));
        warnings.iter().for_each(|warning| console.say(format!("warning: {warning}")));
        let now = Moment { wall_us: wall_clock_us(), steady_us: 0 };
        let since = |time_us: i64| Bookmark::Since((time_us / SECOND).unsigned_abs());
        let named = |(topic, place): (&Topic, usize)| {
            let saved = &mut records[place].session;
            if let Some(came_us) = unrecorded_us {
                (saved.is_established, saved.bookmark) = (true, Some(since(came_us)));
            }
            let mut session = saved.clone();
            session.bookmark = spooled.get(place).copied().flatten().or(saved.bookmark);
            saved.bookmark.get_or_insert(since(now.wall_us));
            let status = SourceStatus { name: topic.address.to_string(), ..SourceStatus::default() };
            Named {
                place,
                address: topic.address.clone(),
                session,
                has_been_up: false,
                is_unrecorded: unrecorded_us.is_some(),
                status,
            }
        };
        Ok(Brokers {
            sources: topics.iter().zip(places).map(named).collect(),
            subscriptions: Vec::new(),
            records,
            have_records_changed: false,
            backlog: Backlog::new(spool, consumed)?,
            taken: consumed,
            committed: consumed,
            failure: None,
            news: Vec::new(),
            notable_spool: NOTABLE_SPOOL,
            decoder: Decoder::new(policy, &fingerprints, conventions.unwrap_or_default(), console)?,
            pace: Pace::new(policy.timing, policy.max_delay_us, newest, now),
            store: store.clone(),
            console: console.clone(),
            started: Instant::now(),
            runs_from: if newest.is_some() { LONGEST_START } else { Duration::ZERO },
        })
    }

    fn now(&self) -> Moment {
        Moment { wall_us: wall_clock_us(), steady_us: self.started.elapsed().as_micros() as i64 }
    }

    fn hear(&mut self, place: usize, notice: Delivery) -> Result<(), Failure> {
        let Some(source) = self.sources.iter_mut().find(|source| source.place == place) else { return Ok(()) };
        let name = &source.status.name;
        match notice {
            Delivery::Up => {
                self.news.push(format!("{name}: subscribed{}", if source.has_been_up { " again" } else { "" }));
                (source.status.up, source.has_been_up) = (true, true);
                self.have_records_changed |= !std::mem::replace(&mut self.records[place].session.is_established, true);
                if self.sources.iter().all(|source| source.status.up) {
                    self.runs_from = self.runs_from.min(self.started.elapsed() + BACKLOG);
                }
            }
            Delivery::Refused(reason) if !source.has_been_up => {
                return Err(Failure::data(format!("{name}: {}", printable(&reason))));
            }
            Delivery::Down(reason) | Delivery::Refused(reason) => {
                self.news.push(format!("warning: {name}: {}; trying again", printable(&reason)));
                source.status.up = false;
            }
            Delivery::Loss(reason) => {
                let doubt = ". Or the URL has changed in this upgrade, and the old release's session still has them";
                let doubt = if source.is_unrecorded && !source.has_been_up { doubt } else { "" };
                self.news.push(format!("warning: {name}: {}{doubt}", printable(&reason)));
                source.status.losses += 1;
            }
            Delivery::Message(_) => {}
        }
        Ok(())
    }

    /// The events of the messages, up to one that stops the run.
    fn decode(&mut self, taken: &Taken, rules: &Rules, now: Moment) -> Result<Vec<Event>, Failure> {
        let mut events = Vec::new();
        for arrival in taken.arrivals() {
            let place = arrival.source as usize;
            let record = self.records.get_mut(place).ok_or_else(|| Failure::data("the spool is of another state"))?;
            let first = events.len();
            match self.decoder.decode(arrival, record, rules) {
                Ok(mut decoded) => events.append(&mut decoded),
                Err(failure) => {
                    self.failure = Some(failure);
                    break;
                }
            }
            // A stamp is the time of arrival, however long the message has waited. A time of the sender's own starts to
            // run on only now, since its successors may still be at the broker.
            let came =
                Moment { wall_us: arrival.at_us, steady_us: now.steady_us - (now.wall_us - arrival.at_us).max(0) };
            for event in &mut events[first..] {
                event.time_us = self.pace.observe(event.time_us, event.stamped, if event.stamped { came } else { now });
            }
            if arrival.message.bookmark.is_some() {
                (record.session.bookmark, self.have_records_changed) = (arrival.message.bookmark, true);
            }
            if let Some(source) = self.sources.iter_mut().find(|source| source.place == place) {
                source.status.messages += u64::from(arrival.message.flaw != Some(Flaw::Ours));
            }
            self.taken = arrival.number;
        }
        Ok(events)
    }

    fn warn_of_spool(&mut self) {
        match self.backlog.spool().waiting().items {
            0 => self.notable_spool = NOTABLE_SPOOL,
            items if items >= self.notable_spool => {
                self.notable_spool = 2 * items;
                self.console.say(format!("warning: the run is behind, and {} wait on disk", counted(items, "message")));
            }
            _ => {}
        }
    }

    /// Without a state, the spool goes with the run, and the brokers have let its messages go.
    fn rescue(&self) -> Result<(), Failure> {
        let (spool, mut count) = (self.backlog.spool(), 0);
        if spool.last() <= self.committed {
            return Ok(());
        }
        let path = store::rescue("unread", |file| {
            spool.export(|Arrival { number, source, message, .. }| {
                if *number <= self.committed || message.flaw == Some(Flaw::Ours) {
                    return Ok(());
                }
                count += 1;
                let (place, topic) = (&self.records[*source as usize].name, Some(message.topic.as_str()));
                file.write_all(
                    Reject { place, topic, reason: "the run ended first", text: &message.payload }.line().as_bytes(),
                )
            })
        });
        let (messages, path) = (counted(count, "message"), path.map_err(|error| self.store.failure(error))?);
        Err(Failure::data(format!(
            "the run did not get to {messages}, now in {}; with `--state DIR` the next run would take them",
            path.display()
        )))
    }
}

impl Source for Brokers {
    fn start(&mut self) -> Result<(), Failure> {
        self.backlog.spool().tidy()?;
        let sessions: Vec<_> = self.sources.iter().map(|source| source.session.clone()).collect();
        for Named { place, address, session, .. } in &self.sources {
            let subscription = brokers::subscribe(address, session, &sessions, self.backlog.inlet(*place as u32))?;
            self.backlog.govern(subscription.control());
            self.subscriptions.push(subscription);
        }
        Ok(())
    }

    fn next(&mut self, machine: &mut Machine, wanted: bool) -> Result<Turn, Failure> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.warn_of_spool();
        let deadline_us = machine.session.next_deadline()?;
        let due_us = deadline_us.into_iter().chain(machine.first_held_us()).min();
        let wait_us = due_us.and_then(|due_us| self.pace.until(due_us, self.now()));
        let wait = wait_us.map_or(PATIENCE, |us| Duration::from_micros(us.max(0) as u64).clamp(TICK, PATIENCE));
        let mut taken = self.backlog.take(wanted, if wanted { wait } else { PATIENCE / 10 })?;
        for (place, notice) in std::mem::take(&mut taken.notices) {
            self.hear(place as usize, notice)?;
        }

        let now = self.now();
        let events = self.decode(&taken, &machine.rules, now)?;
        let has_more = taken.has_more || self.failure.is_some();
        let mut turn =
            Turn { has_more, has_moved: self.have_records_changed || self.taken > self.committed, ..Turn::default() };
        if !wanted {
            return Ok(turn);
        }
        let horizon_us = self.pace.horizon((self.started.elapsed() >= self.runs_from && !has_more).then_some(now));
        // Late events wait at the clock, which may be past the horizon.
        let until_us = horizon_us.max(machine.progress.clock_us);
        let any_due =
            |until_us: &i64| !events.is_empty() || machine.first_held_us().is_some_and(|first| first <= *until_us);
        let release = until_us.filter(any_due).map(Step::Release);
        // The clock moves only for a deadline, so that as few events as possible are behind it.
        let clock =
            horizon_us.filter(|&horizon| deadline_us.is_some_and(|deadline| deadline <= horizon)).map(Step::Clock);
        let hold = (!events.is_empty()).then_some(Step::Hold(events));
        turn.steps.extend([hold, release, clock].into_iter().flatten());
        Ok(turn)
    }

    fn position(&mut self, whole: bool) -> Position {
        Position {
            consumed: self.taken,
            newest: self.pace.save(self.now()),
            fingerprints: self.decoder.repeats.save(whole),
            sources: (whole || self.have_records_changed).then(|| self.records.clone()),
            conventions: self.decoder.save_conventions(whole),
        }
    }

    fn acknowledge(&mut self) -> Result<(), Failure> {
        self.news.drain(..).for_each(|news| self.console.say(news));
        (self.committed, self.have_records_changed) = (self.taken, false);
        self.backlog.commit(self.committed)
    }

    fn intake(&self) -> Intake {
        let sources = self.sources.iter().map(|source| source.status.clone()).collect();
        Intake { sources, skipped: self.decoder.skipped, spooled: self.backlog.spool().waiting().items }
    }

    fn stop(&mut self) {
        self.backlog.close();
    }

    fn close(&mut self) -> Result<Option<Tally>, Failure> {
        self.backlog.close();
        let kept = if self.store.is_temporary() { self.rescue() } else { self.backlog.keep() };
        self.subscriptions.drain(..).for_each(Subscription::close);
        kept.map(|()| None)
    }
}
