//! Runs an experiment with both strategies, a slice at a time, and keeps what the views ask about.
//!
//! The page plays back what was kept, so going back costs no more than going on, and playing takes no memory.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use eddyline_core::{Batch, Output, Rules, Stats, Strategy, Text};
use eddyline_driver::{Command, Report};
use eddyline_lab::experiment::{Digest, Error, Experiment, Source};
use eddyline_lab::sim::{self, Player, Setup, Ticket};
use eddyline_lang::plan::{Operation, Stage};
use eddyline_messages::{GetNeighbour, Progress, Zone};

use crate::events::Events;
use crate::incidents::Scoring;
use crate::intermediate::Intermediate;
use crate::live::{LiveRun, Sent};
use crate::rearrange::EventKeys;
use crate::rows::{MOST_KEPT, Rows, Stream};
use crate::series::Series;
use crate::{clock, listing, plot};

/// How long a slice runs before the worker listens again.
pub const SLICE_NS: u64 = 40_000_000;
/// The rows that iterative may touch: a second or two of work.
const BUDGET: u64 = 200_000_000;

/// How many rows these rules can touch in the time that plain aggregates take for `rows`.
pub fn affordable(rows: u64, rules: &Rules) -> u64 {
    /// A row costs `anomaly` and `forecast` about this many times as much.
    const MODEL_COST: u64 = 50;
    let learns = |stage: &Stage| match &stage.operation {
        Operation::Window(window) => window.accumulations.iter().any(|of| of.family.learns()),
        _ => false,
    };
    if rules.plan().queries.iter().any(|query| query.stages.iter().any(learns)) { rows / MODEL_COST } else { rows }
}

/// A strategy's state after a step.
pub struct Sample {
    pub time_us: i64,
    pub events: u64,
    pub rows: u64,
    pub touched: u64,
    pub rows_held: u64,
    pub bytes_held: u64,
    pub digest: Digest,
}

pub struct Runner {
    /// `None` once it has ended, for any reason.
    player: Option<Player>,
    /// One that has reached the end of the input, which may be open.
    waiting: Option<Player>,
    pub samples: Vec<Sample>,
    pub stopped: bool,
}

pub struct Run {
    pub setup: Setup,
    /// Without any large data.
    pub experiment: Experiment,
    /// Reactive, then iterative. Both take the same steps, so their samples pair up.
    pub runners: [Runner; 2],
    pub events: Rc<Events>,
    pub keys: EventKeys,
    pub zone: Zone,
    pub rows: Rows,
    pub intermediate: Intermediate,
    /// These two only for the network: the tickets, and the lines of its charts and each kind of ticket's values.
    pub tickets: Vec<Ticket>,
    series: Vec<(Text, Series)>,
    failure: Option<String>,
    /// The same events in the order of their arrival, if that is known.
    pub live: Option<Box<dyn LiveRun>>,
    /// Set if the experiment has incidents.
    pub scoring: Option<Box<Scoring>>,
    /// The time that the sorted events have taken to run.
    pub spent_ns: u64,
    /// What the views have worked out, and would need again.
    pub plotted: RefCell<plot::Columns>,
    pub filtered: RefCell<listing::Matches>,
    /// Of the outputs' rows, and of the intermediate ones.
    pub members: [OnceCell<Vec<Vec<u32>>>; 2],
}

impl Runner {
    /// One event at a time at first; later, steps stay small beside the history.
    fn step(&mut self, open: bool) -> Result<Option<sim::StepResult>, Error> {
        let Some(player) = &mut self.player else { return Ok(None) };
        let (events, rows) = self.samples.last().map_or((0, 0), |sample| (sample.events, sample.rows));
        let step = player.step(if events < 2000 { 1 } else { (events as usize / 200).min(8192) })?;
        let (status, (rows_held, bytes_held)) = (step.status, player.engine().held());
        let sample = Sample {
            time_us: step.events.times().last().copied().unwrap_or(status.time_us),
            events: status.consumed,
            rows: rows + step.outputs.iter().map(Output::len).sum::<usize>() as u64,
            touched: status.rows_touched,
            rows_held,
            bytes_held,
            digest: status.digest,
        };
        // A live clock that has moved, and no more, leaves the last event's cost on show.
        if !open || !step.events.is_empty() || !step.outputs.is_empty() {
            self.samples.push(sample);
        }
        if status.done {
            self.waiting = self.player.take();
        }
        Ok(Some(step))
    }

    /// How many samples there are up to a moment.
    pub fn reached(&self, us: i64) -> usize {
        self.samples.partition_point(|sample| sample.time_us <= us)
    }
}

impl Run {
    /// `read` is the experiment's data, if it has any.
    pub fn start(setup: Setup, experiment: Experiment, read: Option<&Rc<Events>>) -> Result<Run, Error> {
        let mut reactive = Player::start(&setup, Strategy::Reactive)?;
        if experiment.source == Source::Network {
            reactive = reactive.with_charts()?;
        }
        let players = [reactive, Player::start(&setup, Strategy::Iterative)?];
        Ok(Run {
            runners: players.map(|player| Runner {
                player: Some(player),
                waiting: None,
                samples: Vec::new(),
                stopped: false,
            }),
            events: read.cloned().unwrap_or_default(),
            intermediate: Intermediate::start(&setup)?,
            keys: EventKeys::of(&experiment),
            zone: Zone::default(),
            setup,
            experiment,
            rows: Rows::default(),
            tickets: Vec::new(),
            series: Vec::new(),
            failure: None,
            live: None,
            scoring: None,
            spent_ns: 0,
            plotted: RefCell::default(),
            filtered: RefCell::default(),
            members: Default::default(),
        })
    }

    pub fn rows_complete(&self) -> bool {
        self.runners[0].player.is_none()
    }

    pub fn sent(&self) -> Option<&Sent> {
        self.live.as_ref().map(|live| live.sent())
    }

    pub fn is_all_sent(&self) -> bool {
        self.live.as_ref().is_none_or(|live| live.is_done())
    }

    /// Gives the live run one more command.
    pub fn send(&mut self, command: &Command<'_>) -> Report {
        let report = self.live.as_mut().map(|live| live.execute(command)).transpose();
        report.map_err(|failure| self.fail(failure)).ok().flatten().unwrap_or_default()
    }

    /// The streams, with the periods in which their alerts were firing for receivers.
    pub fn alerts(&self) -> &[Stream] {
        self.sent().map_or(&self.rows.streams, Sent::alerts)
    }

    pub fn fail(&mut self, failure: String) {
        (self.failure, self.runners[0].player, self.runners[0].waiting) = (Some(failure), None, None);
    }

    /// Adds events to a run that has reached the end of an open input, and moves its clock on.
    pub fn extend(&mut self, events: &Batch, clock_us: i64) {
        self.setup.extend(events, clock_us);
        self.members = Default::default();
        for runner in &mut self.runners {
            runner.player = runner.waiting.take().or(runner.player.take());
            runner.player.iter_mut().for_each(|player| player.follow(&self.setup));
        }
    }

    /// When the clock of such a run next gives a row.
    pub fn next_deadline(&self) -> Option<i64> {
        self.runners[0].waiting.as_ref()?.engine().next_deadline()
    }

    /// The engine's counts, once it has had all the events so far.
    pub fn stats(&self) -> Option<Stats> {
        Some(self.runners[0].waiting.as_ref()?.engine().stats())
    }

    /// Records a slice. Reactive goes first, since its rows are what is on show.
    pub fn advance(&mut self) -> Progress {
        let mut now = clock();
        let deadline = now() + SLICE_NS;
        while !self.is_all_sent() && now() < deadline {
            if let Some(Err(failure)) = self.live.as_mut().map(|live| live.step()) {
                self.fail(failure);
            }
        }
        let began = now();
        while !self.rows_complete() && now() < deadline {
            if let Err(failure) = self.step_reactive() {
                self.fail(failure);
            }
        }
        let (budget, [reactive, iterative]) = (affordable(BUDGET, self.setup.rules()), &mut self.runners);
        while reactive.player.is_none() && iterative.player.is_some() && now() < deadline {
            let spent = iterative.samples.last().is_some_and(|sample| sample.touched > budget);
            let caught_up = self.failure.is_some() && iterative.samples.len() >= reactive.samples.len();
            if caught_up || spent || iterative.step(self.setup.is_open()).is_err() {
                (iterative.player, iterative.stopped) = (None, true);
            }
        }
        self.spent_ns += now() - began;
        self.progress()
    }

    fn step_reactive(&mut self) -> Result<(), String> {
        let Some(step) = self.runners[0].step(self.setup.is_open()).map_err(|error| error.to_string())? else {
            return Ok(());
        };
        step.outputs.iter().flat_map(Output::rows).for_each(|row| self.rows.push(row));
        // The first race has no incidents, and the test lets the linker drop all that scores them.
        if let Some(scoring) = self.scoring.as_mut().filter(|_| !cfg!(feature = "opener")) {
            step.outputs.iter().for_each(|output| scoring.add(output));
        }
        self.intermediate.follow(&step, &self.setup);
        if !self.events.is_inline() {
            Rc::make_mut(&mut self.events).append(step.events);
        }
        if self.experiment.source == Source::Network {
            let points = step.points.iter().map(|point| (&point.series, point.time_us, point.value));
            let tickets = step.tickets.iter().map(|ticket| (&ticket.kind, ticket.time_us, ticket.value.unwrap_or(0.0)));
            for (name, time_us, value) in points.chain(tickets) {
                let known = self.series.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
                    self.series.push((name.clone(), Series::default()));
                    self.series.len() - 1
                });
                self.series[known].1.push(time_us, value);
            }
            self.tickets.extend(step.tickets);
        }
        if self.rows.all.len() > MOST_KEPT || (!self.events.is_inline() && self.events.times.len() > MOST_KEPT) {
            return Err("the page keeps three million events or rows. `eddyline simulate` runs it all.".into());
        }
        Ok(())
    }

    /// Whether a stream's rows go only to other queries. Rules that were loaded during a recording may end that.
    pub fn is_intermediate(&self, stream: &str) -> bool {
        self.intermediate.has(stream) && self.rows.stream(stream).is_none()
    }

    /// The rows among which those of a stream are.
    pub fn rows_with(&self, stream: &str) -> &Rows {
        if self.is_intermediate(stream) { &self.intermediate.rows } else { &self.rows }
    }

    pub fn series(&self, name: &str) -> Option<&Series> {
        self.series.iter().find(|(known, _)| known == name).map(|(_, series)| series)
    }

    pub fn span_us(&self) -> (i64, i64) {
        let (start, end) = self.setup.span();
        let reached = self.runners[0].samples.last().map_or(start, |sample| sample.time_us);
        let end = if self.failure.is_some() { reached } else { end };
        let end = self.sent().and_then(|sent| sent.now_us.max(sent.latest_us)).map_or(end, |now_us| now_us.max(end));
        (start, self.rows.all.last().map_or(end, |row| row.time_us.max(end)))
    }

    pub fn progress(&self) -> Progress {
        let (start, end) = self.span_us();
        let share = |runner: &Runner| match (&runner.player, runner.samples.last()) {
            (Some(_), last) => last.map_or(0.0, |last| (last.time_us - start) as f64 / (end - start).max(1) as f64),
            (None, _) => 1.0,
        };
        Progress {
            start_us: start as f64,
            end_us: end as f64,
            events: self.events.times.len() as f64,
            recorded: self.runners.iter().map(share).sum::<f64>() / 2.0,
            done: self.is_all_sent() && self.runners.iter().all(|runner| runner.player.is_none()),
            failure: self.failure.clone(),
        }
    }

    pub fn neighbour(&self, GetNeighbour { from_us, forward }: GetNeighbour) -> Option<f64> {
        let (from, times) = (from_us as i64, &self.events.times);
        let before = |time: i64| if forward { time <= from } else { time < from };
        let beside = |split: usize| if forward { Some(split) } else { split.checked_sub(1) };
        let event = beside(times.partition_point(|time| before(*time))).and_then(|at| times.get(at).copied());
        let row =
            |Rows { all, .. }: &Rows| Some(all.get(beside(all.partition_point(|row| before(row.time_us)))?)?.time_us);
        [event, row(&self.rows), row(&self.intermediate.rows)]
            .into_iter()
            .flatten()
            .min_by_key(|time| time.abs_diff(from))
            .map(|time| time as f64)
    }
}
