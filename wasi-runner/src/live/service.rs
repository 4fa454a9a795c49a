//! The loop of a live run. Each round goes in this order, which is what the delivery promises rest on:
//!
//! 1. The engine takes the steps. If it fails, nothing below happens, and the input comes again.
//! 2. Rows are printed, and the recording and the rejects are written. After a crash, these may be repeated but never missing.
//! 3. The steps go into the journal, and onto the disk.
//! 4. Rows join the sinks' queues, and messages are acknowledged.

use std::thread;
use std::time::{Duration, Instant};

use eddyline_connectors::files::Tally;
use eddyline_core::{Rules, Stats};
use eddyline_types::wording::{counted, printable};

use super::console::Console;
use super::machine::{Machine, Progress, Step};
use super::metrics::{self, Metrics};
use super::printed::Printed;
use super::record::Recorder;
use super::reload::{Reload, Reloader};
use super::sinks::{Room, Sinks};
use super::sources::{PATIENCE, Source};
use super::state::{Identity, Origin, Round, Snapshot, State};
use super::status::Status;
use crate::failure::Failure;
use crate::signals::Signals;

/// How long the sinks get to take their last rows, once a run is told to stop.
const STOPPING: Duration = Duration::from_secs(5);

const STATUS_EVERY: Duration = Duration::from_millis(500);

/// How long after the first event the fields that none has had are pointed out.
const FIELDS_EXPECTED: Duration = Duration::from_secs(10);

pub struct Service {
    pub identity: Identity,
    pub machine: Machine,
    pub source: Box<dyn Source>,
    pub sinks: Sinks,
    pub printed: Printed,
    pub recorder: Option<Recorder>,
    pub state: Option<State>,
    pub reloader: Option<Reloader>,
    pub metrics: Option<Metrics>,
    pub console: Console,
    pub signals: Signals,
    pub room: Room,
    pub give_up_after: Duration,
    pub seen: Seen,
}

/// What has been told so far.
pub struct Seen {
    /// The counts that an earlier process left.
    before: Progress,
    /// When the status line was drawn, and the events by then.
    drawn: (Instant, u64),
    /// `None` before the first event, and once the fields have been looked at.
    fields_due: Option<Instant>,
}

impl Seen {
    pub fn since(before: Progress) -> Seen {
        Seen { before, drawn: (Instant::now(), 0), fields_due: None }
    }
}

/// How a run has ended.
pub struct Ending {
    pub rules: Rules,
    pub stats: Stats,
    pub status: Status,
    /// What reading came to, if the input came to its end.
    pub tally: Option<Tally>,
    /// A failure that comes after the summary, such as rows that a sink never took.
    pub outcome: Result<(), Failure>,
}

impl Service {
    pub fn run(mut self, first: Vec<Step>) -> Result<Ending, Failure> {
        // The sinks go first, since on a full disk it is their queues that can make room.
        let started = self.sinks.start(&self.console).and_then(|()| self.save()).and_then(|()| self.source.start());
        let served = started.and_then(|()| self.serve(first));
        let served = served.map_err(|failure| match failure {
            Failure::ClosedPipe if !self.sinks.is_empty() => {
                Failure::data("nothing reads the printed rows any more, so the run has stopped, for its sinks too")
            }
            failure => failure,
        });
        let tally = self.source.close();
        // The rows before a failure are sound.
        let drained = self.drain(served == Ok(true));
        let closed = self.sinks.close();
        self.console.clear();
        if served.is_err() {
            [tally.as_ref().err(), closed.as_ref().err()].iter().flatten().for_each(|also| note!("error: {also}"));
        }
        let (ended, tally) = (served?, tally?);
        let (stats, status) = (self.machine.session.stats()?, self.status());
        let refused: u64 = status.sinks.iter().map(|sink| sink.health.refused).sum();
        let outcome = match self.identity.origin {
            Origin::Files if !ended && self.state.is_none() => {
                Err(Failure::Interrupted("the rest is not read; with `--state DIR` a run can be taken up again".into()))
            }
            _ if ended && refused > 0 => Err(Failure::data(format!("{} could not be sent", counted(refused, "row")))),
            _ => self.printed.complete(),
        };
        let outcome = match (drained, closed) {
            (Err(drained), Err(closed)) => Err(Failure::data(format!("{drained}; {closed}"))),
            (drained, closed) => drained.and(closed).and(outcome),
        };
        Ok(Ending { rules: self.machine.rules, stats, status, tally, outcome })
    }

    /// Whether the input came to its end, as against being told to stop.
    fn serve(&mut self, first: Vec<Step>) -> Result<bool, Failure> {
        self.round(first, false)?;
        let ended = loop {
            // A stop has one more round, for what has been received and may never come again. A state keeps the rest.
            // Without one there are as many rounds as that takes, even if the input is held back.
            let is_stopping = self.signals.should_stop();
            if is_stopping {
                self.source.stop();
            }
            self.attend()?;
            self.reload()?;
            let wanted = !self.is_held_back()? || (is_stopping && self.state.is_none());
            let turn = self.source.next(&mut self.machine, wanted)?;
            self.round(turn.steps, turn.has_moved)?;
            self.source.acknowledge()?;
            if turn.ended || (is_stopping && (self.state.is_some() || !turn.has_more)) {
                break turn.ended;
            }
        };
        if self.state.is_none() && self.machine.held() > 0 {
            self.round(vec![Step::Release(i64::MAX)], false)?;
        }
        self.machine.record_clock();
        self.commit(Vec::new(), true)?;
        self.save().map(|()| ended)
    }

    fn round(&mut self, steps: Vec<Step>, has_moved: bool) -> Result<(), Failure> {
        let before = self.machine.progress;
        if let Err(failure) = steps.iter().try_for_each(|step| self.apply(step)) {
            return self.printed.flush(&self.console, false).and(Err(failure));
        }
        let after = self.machine.progress;
        if after.late > before.late && before.late == self.seen.before.late {
            self.console.say("warning: an event was behind the clock, and is taken at the clock's time; `--max-delay` waits for such events");
        }
        if after.events > before.events && before.events == self.seen.before.events {
            self.seen.fields_due = self.reloader.as_ref().map(|_| Instant::now() + FIELDS_EXPECTED);
        }
        // Nothing outside depends on a step of the clock that gives no rows.
        let sync = has_moved || after.rows > before.rows || steps.iter().any(|step| !matches!(step, Step::Clock(_)));
        self.commit(steps, sync)
    }

    fn apply(&mut self, step: &Step) -> Result<(), Failure> {
        let Service { machine, printed, sinks, .. } = self;
        machine.apply(step, &mut |output, before| {
            printed.write(output, sinks);
            sinks.write(output, before);
        })?;
        if matches!(step, Step::Reload(..)) {
            printed.adopt(&machine.rules, sinks);
        }
        Ok(())
    }

    fn commit(&mut self, steps: Vec<Step>, sync: bool) -> Result<(), Failure> {
        let sync = sync && self.state.is_some();
        self.printed.flush(&self.console, sync)?;
        if sync {
            self.console.sync_rejects()?;
        }
        if let (Some(recorder), Some(lines)) = (&mut self.recorder, &mut self.machine.recorded) {
            recorder.write(lines, sync)?;
            lines.clear();
        }
        if let Some(state) = self.state.as_mut().filter(|_| sync || !steps.is_empty()) {
            let recorded = self.recorder.as_ref().map(|recorder| recorder.recorded.clone());
            state.commit(&Round { steps, position: self.source.position(false), recorded }, sync)?;
        }
        self.sinks.commit()?;
        if self.state.as_ref().is_some_and(State::wants_snapshot) { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<(), Failure> {
        let Some(state) = &mut self.state else { return Ok(()) };
        state.save(&Snapshot {
            identity: self.identity.clone(),
            rules: self.machine.rules.text().into(),
            options: self.machine.rules.options().clone(),
            machine: self.machine.save()?,
            position: self.source.position(true),
            recorded: self.recorder.as_ref().map(|recorder| recorder.recorded.clone()),
            sinks: self.sinks.records()?,
        })
    }

    fn is_held_back(&mut self) -> Result<bool, Failure> {
        self.room
            .look(&self.sinks.statuses())
            .iter()
            .for_each(|warning| self.console.say(format!("warning: {warning}")));
        if self.room.is_full && self.identity.origin == Origin::Files {
            self.check_patience()?;
        }
        Ok(self.room.is_full)
    }

    fn check_patience(&self) -> Result<(), Failure> {
        for sink in self.sinks.statuses() {
            if let Some((_, reason)) = sink.health.down.filter(|(since, _)| since.elapsed() >= self.give_up_after) {
                let kept = self.state.as_ref().map(|state| format!("; its rows wait in {}", state.folder().display()));
                return Err(Failure::data(format!("gave up on {}: {reason}{}", sink.name, kept.unwrap_or_default())));
            }
        }
        Ok(())
    }

    /// Waits for the sinks to take their rows: all of them if the input has `ended`, and otherwise for a moment.
    fn drain(&mut self, ended: bool) -> Result<(), Failure> {
        let mut stopping = (!ended).then(Instant::now);
        loop {
            self.attend()?;
            stopping = stopping.or_else(|| self.signals.should_stop().then(Instant::now));
            let mut busy = self.sinks.statuses().into_iter().filter(|sink| sink.waiting.items > 0);
            match stopping {
                Some(since) if since.elapsed() > STOPPING || busy.clone().all(|sink| sink.health.down.is_some()) => {
                    return Ok(());
                }
                Some(_) => {}
                None if busy.next().is_none() => return Ok(()),
                None => self.check_patience()?,
            }
            thread::sleep(PATIENCE / 20);
        }
    }

    fn reload(&mut self) -> Result<(), Failure> {
        let Some(reloader) = &mut self.reloader else { return Ok(()) };
        let Reload { steps, news } = reloader.poll(self.signals.should_reload(), &mut self.machine);
        if steps.iter().any(|step| step.rules_text().is_some()) {
            self.printed.adopt(&self.machine.rules, &self.sinks);
        }
        if !steps.is_empty() {
            steps.iter().filter(|step| step.rules_text().is_none()).try_for_each(|step| self.apply(step))?;
            self.commit(steps, true)?;
        }
        news.into_iter().for_each(|news| self.console.say(news));
        Ok(())
    }

    /// Answers for the run: to the sinks' threads, the terminal and Prometheus.
    fn attend(&mut self) -> Result<(), Failure> {
        if let Some(failure) = self.sinks.statuses().into_iter().find_map(|sink| sink.health.failure) {
            return Err(failure);
        }
        if let Some(answer) = self.metrics.as_ref().and_then(Metrics::request) {
            let _ = answer.send(metrics::page(&self.status(), &self.machine.session.stats()?));
        }
        if self.console.shows_status() && self.seen.drawn.0.elapsed() >= STATUS_EVERY {
            let (status, (then, events)) = (self.status(), self.seen.drawn);
            self.console.show(status.line((status.progress.events - events) as f64 / then.elapsed().as_secs_f64()));
            self.seen.drawn = (Instant::now(), status.progress.events);
        }
        if self.seen.fields_due.take_if(|due| *due <= Instant::now()).is_some() {
            for field in self.machine.session.stats()?.unseen_fields {
                self.console.say(format!("warning: no message has had `{}` so far, so it is null", printable(&field)));
            }
        }
        Ok(())
    }

    fn status(&self) -> Status {
        let (now, before) = (self.machine.progress, self.seen.before);
        Status {
            intake: self.source.intake(),
            progress: Progress {
                events: now.events - before.events,
                late: now.late - before.late,
                rows: now.rows - before.rows,
                ..now
            },
            held: self.machine.held(),
            sinks: self.sinks.statuses(),
            reloads: self.reloader.as_ref().map_or(0, |reloader| reloader.reloads),
            is_behind: self.reloader.as_ref().is_some_and(|reloader| reloader.is_behind),
            held_back: self.room.is_full,
        }
    }
}
