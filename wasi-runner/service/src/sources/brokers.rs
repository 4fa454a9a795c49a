//! Brokers as the source of a run: their subscriptions, the state of their connections, and the clock between their messages.

use std::time::{Duration, Instant};

use eddyline_connectors::brokers::{self, Address, Bookmark, Delivery, Session, SkipReason, Subscription};
use eddyline_connectors::files::Tally;
use eddyline_driver::{Command, Event, Moment, RunningClock};
use eddyline_lang::Rules;
use eddyline_types::time::SECOND;
use eddyline_types::wording::{counted, printable};
use log::Level;

use super::backlog::{Backlog, Taken};
use super::decoder::{Decoder, Policy};
use super::history::{History, Stop};
use super::records::{self, SourceRecord};
use super::source::{PATIENCE, Position, Received, Source, SourceStatus, Turn};
use super::spool::{Arrival, Spool};
use super::topic::Topic;
use crate::Driver;
use crate::error::Error;
use crate::rejects::{Reject, Rejects};
use crate::store::{self, Store};
use crate::system::wall_clock_us;

/// After a restart, and beside files, what the brokers have kept is waited for before the clock runs on: this long after
/// all are subscribed to, and at most this long in all.
const BACKLOG: Duration = Duration::from_secs(1);
const LONGEST_START: Duration = Duration::from_secs(5);

/// The clock steps at most this often, since a step that gives rows costs a commit.
const TICK: Duration = Duration::from_millis(5);

/// The spool is warned of at this many messages, and each time that they double.
const NOTABLE_SPOOL: u64 = 100_000;

/// One of this run's sources.
struct Subscribed {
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
    sources: Vec<Subscribed>,
    subscriptions: Vec<Subscription>,
    records: Vec<SourceRecord>,
    /// Whether the journal's are behind.
    have_records_changed: bool,
    backlog: Backlog,
    /// The number of the last message that has been decoded, and of the last that is committed.
    taken: u64,
    committed: u64,
    /// What stops the run, once the messages before it are committed.
    failure: Option<Error>,
    /// What to say once the round is committed.
    news: Vec<(Level, String)>,
    notable_spool: u64,
    decoder: Decoder,
    clock: RunningClock,
    history: Option<History>,
    /// Whether the files have events that are due. The messages then wait.
    is_history_behind: bool,
    is_stopping: bool,
    store: Store,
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
        history: Option<History>,
        rejects: &Rejects,
    ) -> Result<Brokers, Error> {
        let Position { consumed, newest, fingerprints, sources, conventions, .. } = position;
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
        warnings.iter().for_each(|warning| log::warn!("{warning}"));
        let now = Moment { wall_us: wall_clock_us(), steady_us: 0 };
        let since = |time_us: i64| Bookmark::Since((time_us / SECOND).unsigned_abs());
        let subscribed = |(topic, place): (&Topic, usize)| {
            let saved = &mut records[place].session;
            if let Some(came_us) = unrecorded_us {
                (saved.is_established, saved.bookmark) = (true, Some(since(came_us)));
            }
            let mut session = saved.clone();
            session.bookmark = spooled.get(place).copied().flatten().or(saved.bookmark);
            saved.bookmark.get_or_insert(since(now.wall_us));
            let status = SourceStatus { name: topic.address.to_string(), ..SourceStatus::default() };
            Subscribed {
                place,
                address: topic.address.clone(),
                session,
                has_been_up: false,
                is_unrecorded: unrecorded_us.is_some(),
                status,
            }
        };
        Ok(Brokers {
            sources: topics.iter().zip(places).map(subscribed).collect(),
            subscriptions: Vec::new(),
            records,
            have_records_changed: false,
            backlog: Backlog::new(spool, consumed)?,
            taken: consumed,
            committed: consumed,
            failure: None,
            news: Vec::new(),
            notable_spool: NOTABLE_SPOOL,
            decoder: Decoder::new(policy, &fingerprints, conventions.unwrap_or_default(), rejects)?,
            is_history_behind: false,
            is_stopping: false,
            clock: RunningClock::new(policy.timing, policy.max_delay_us, newest, now),
            store: store.clone(),
            started: Instant::now(),
            runs_from: if newest.is_some() || history.is_some() { LONGEST_START } else { Duration::ZERO },
            history,
        })
    }

    fn now(&self) -> Moment {
        Moment { wall_us: wall_clock_us(), steady_us: self.started.elapsed().as_micros() as i64 }
    }

    fn take_notice(&mut self, place: usize, notice: Delivery) -> Result<(), Error> {
        let Some(source) = self.sources.iter_mut().find(|source| source.place == place) else { return Ok(()) };
        let name = &source.status.name;
        match notice {
            Delivery::Up => {
                self.news.push((
                    Level::Info,
                    format!("{name}: subscribed{}", if source.has_been_up { " again" } else { "" }),
                ));
                (source.status.up, source.has_been_up) = (true, true);
                self.have_records_changed |= !std::mem::replace(&mut self.records[place].session.is_established, true);
                if self.sources.iter().all(|source| source.status.up) {
                    self.runs_from = self.runs_from.min(self.started.elapsed() + BACKLOG);
                }
            }
            Delivery::Refused(reason) if !source.has_been_up => {
                return Err(Error::failed(format!("{name}: {}", printable(&reason))));
            }
            Delivery::Down(reason) | Delivery::Refused(reason) => {
                self.news.push((Level::Warn, format!("{name}: {}; trying again", printable(&reason))));
                source.status.up = false;
            }
            Delivery::Loss(reason) => {
                let doubt = ". Or the URL has changed in this upgrade, and the old release's session still has them";
                let doubt = if source.is_unrecorded && !source.has_been_up { doubt } else { "" };
                self.news.push((Level::Warn, format!("{name}: {}{doubt}", printable(&reason))));
                source.status.losses += 1;
            }
            Delivery::Message(_) => {}
        }
        Ok(())
    }

    /// The events of the messages, up to one that stops the run.
    fn decode(&mut self, taken: &Taken, rules: &Rules, now: Moment) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        for arrival in taken.arrivals() {
            let place = arrival.source as usize;
            let record = self.records.get_mut(place).ok_or_else(|| Error::failed("the spool is of another state"))?;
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
                event.time_us =
                    self.clock.observe(event.time_us, event.stamped, if event.stamped { came } else { now });
            }
            if arrival.message.bookmark.is_some() {
                (record.session.bookmark, self.have_records_changed) = (arrival.message.bookmark, true);
            }
            if let Some(source) = self.sources.iter_mut().find(|source| source.place == place) {
                source.status.messages += u64::from(arrival.message.skip != Some(SkipReason::Internal));
            }
            self.taken = arrival.number;
        }
        Ok(events)
    }

    /// Adds the events of the files that are due, and gives how far the watermark may then go. `has_caught_up` says that
    /// no message is known to wait.
    fn read_history(
        &mut self,
        driver: &Driver,
        (now, has_caught_up): (Moment, bool),
        commands: &mut Vec<Command<'static>>,
    ) -> Result<Option<i64>, Error> {
        let watermark_us = self.clock.watermark(has_caught_up.then_some(now));
        let Some(history) = &mut self.history else { return Ok(watermark_us) };
        history.follow(driver.rules())?;
        // Until there is a message, the files are taken up to the present.
        let has_no_message = watermark_us.is_none() || self.taken == 0;
        let until_us =
            if has_no_message { has_caught_up.then(|| self.clock.watermark_at(now.wall_us)) } else { watermark_us };
        let until_us = until_us.filter(|_| !self.is_stopping);
        let stop = until_us.map(|until_us| history.take(until_us, driver.progress().clock_us, commands)).transpose()?;
        let last_us = history.position.map(|(time_us, _)| time_us);
        self.is_history_behind = stop == Some(Stop::Behind);
        if let (Some(Stop::Ended), true, Some(last_us)) = (stop, has_no_message, last_us) {
            self.clock.observe(last_us, false, now);
        }
        Ok(if matches!(stop, Some(Stop::Ahead | Stop::Ended)) { watermark_us } else { watermark_us.min(last_us) })
    }

    fn warn_of_spool(&mut self) {
        match self.backlog.spool().waiting().items {
            0 => self.notable_spool = NOTABLE_SPOOL,
            items if items >= self.notable_spool => {
                self.notable_spool = 2 * items;
                log::warn!("the run is behind, and {} wait on disk", counted(items, "message"));
            }
            _ => {}
        }
    }

    /// Without a state, the spool goes with the run, and the brokers have let its messages go.
    fn rescue(&self) -> Result<(), Error> {
        let (spool, mut count) = (self.backlog.spool(), 0);
        if spool.last() <= self.committed {
            return Ok(());
        }
        let path = store::rescue("unread", |file| {
            spool.export(|Arrival { number, source, message, .. }| {
                if *number <= self.committed || message.skip == Some(SkipReason::Internal) {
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
        Err(Error::failed(format!(
            "the run did not get to {messages}, now in {}; with `--state DIR` the next run would take them",
            path.display()
        )))
    }
}

impl Source for Brokers {
    fn start(&mut self) -> Result<(), Error> {
        self.backlog.spool().tidy()?;
        let sessions: Vec<_> = self.sources.iter().map(|source| source.session.clone()).collect();
        for Subscribed { place, address, session, .. } in &self.sources {
            let subscription = brokers::subscribe(address, session, &sessions, self.backlog.handler(*place as u32))?;
            self.backlog.register(subscription.control());
            self.subscriptions.push(subscription);
        }
        Ok(())
    }

    fn next(&mut self, driver: &mut Driver, wanted: bool) -> Result<Turn<'_>, Error> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.warn_of_spool();
        let deadline_us = driver.executor().next_deadline()?;
        let due_us = deadline_us.into_iter().chain(driver.sequencer().first_held_us()).min();
        let wait_us = due_us.and_then(|due_us| self.clock.until(due_us, self.now()));
        let wait = wait_us.map_or(PATIENCE, |us| Duration::from_micros(us.max(0) as u64).clamp(TICK, PATIENCE));
        let mut taken = match wanted {
            true if self.is_history_behind => self.backlog.take(false, Duration::ZERO)?,
            true => self.backlog.take(true, wait)?,
            false => self.backlog.take(false, PATIENCE / 10)?,
        };
        for (place, notice) in std::mem::take(&mut taken.notices) {
            self.take_notice(place as usize, notice)?;
        }

        let now = self.now();
        let events = self.decode(&taken, driver.rules(), now)?;
        let has_more = taken.has_more || self.failure.is_some();
        let mut turn =
            Turn { has_more, has_moved: self.have_records_changed || self.taken > self.committed, ..Turn::default() };
        if !wanted {
            return Ok(turn);
        }
        let (has_caught_up, mut commands) = (self.started.elapsed() >= self.runs_from && !has_more, Vec::new());
        // The messages that have been decoded still get their round.
        let watermark_us = self.read_history(driver, (now, has_caught_up), &mut commands);
        let watermark_us = watermark_us.map_err(|error| self.failure = Some(error)).unwrap_or_default();
        turn.round = driver.sequencer().plan(events, watermark_us, deadline_us);
        turn.round.commands.splice(0..0, commands);
        Ok(turn)
    }

    fn position(&mut self, whole: bool) -> Position {
        Position {
            consumed: self.taken,
            newest: self.clock.save(self.now()),
            fingerprints: self.decoder.repeats.save(whole),
            sources: (whole || self.have_records_changed).then(|| self.records.clone()),
            conventions: self.decoder.save_conventions(whole),
            history: self.history.as_ref().and_then(|history| history.position),
            known_files: self.history.as_mut().and_then(|history| history.save_known(whole)),
        }
    }

    fn acknowledge(&mut self) -> Result<(), Error> {
        self.news.drain(..).for_each(|(level, news)| log::log!(level, "{news}"));
        (self.committed, self.have_records_changed) = (self.taken, false);
        self.backlog.commit(self.committed)
    }

    fn received(&self) -> Received {
        let sources = self.sources.iter().map(|source| source.status.clone()).collect();
        Received { sources, skipped: self.decoder.skipped, spooled: self.backlog.spool().waiting().items }
    }

    fn stop(&mut self) {
        (self.is_stopping, self.is_history_behind) = (true, false);
        self.backlog.close();
    }

    fn close(&mut self) -> Result<Option<Tally>, Error> {
        self.backlog.close();
        let kept = if self.store.is_temporary() { self.rescue() } else { self.backlog.keep() };
        self.subscriptions.drain(..).for_each(Subscription::close);
        kept.and_then(|()| self.history.take().map(History::close).transpose())
    }
}
