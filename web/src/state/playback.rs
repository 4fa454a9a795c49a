//! Where the user is in the run: the view, the moment, and the stretch of time that is zoomed into.

use eddyline_messages::{GetNeighbour, Mark, Place, Source};
use gloo_timers::callback::Interval;
use leptos::prelude::*;

use super::{Session, reduced_motion};

const TICK_MS: u32 = 50;
/// At 1×, a run plays at this many events a second, but takes no less and no more than these times.
const EVENTS_PER_SECOND: f64 = 8.0;
const PLAYING_SECONDS: (f64, f64) = (8.0, 45.0);
const LONG_RACE: f64 = 2000.0;
const GATHERING_SECONDS: f64 = 5.0;
/// How long the end of a run stays on show before it plays again.
const REST_TICKS: u32 = 4_000 / TICK_MS;

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Race,
    Network,
    Timeline,
    Data,
    Lab,
    Gallery,
}

impl View {
    pub const ALL: [View; 6] = [View::Race, View::Network, View::Timeline, View::Data, View::Lab, View::Gallery];

    pub fn label(self) -> &'static str {
        ["Race", "Network", "Timeline", "Data", "Lab", "Gallery"][self as usize]
    }
}

/// What the timeline is to explain: a row, or else what a stream has for a key at a time.
#[derive(Clone)]
pub struct Asked {
    pub stream: String,
    pub at_us: f64,
    pub row: Option<Mark>,
    pub key: String,
}

#[derive(Clone, Copy)]
pub struct Playback {
    session: Session,
    pub view: RwSignal<View>,
    pub playing: RwSignal<bool>,
    pub speed: RwSignal<f64>,
    /// The requested playback position. It is infinite at the end, so that it stays there if an edit lengthens the run.
    wanted_us: RwSignal<f64>,
    pub moment_us: Memo<f64>,
    pub span_us: Memo<(f64, f64)>,
    pub zoom_us: RwSignal<Option<(f64, f64)>>,
    pub column: RwSignal<Option<String>>,
    pub asked: RwSignal<Option<Asked>>,
    /// Whether the whole run is shown with a wide margin, as a small example always is.
    pub has_margin: RwSignal<bool>,
}

impl Playback {
    pub fn new(session: Session) -> Playback {
        let span_us = Memo::new(move |_| session.progress.with(|run| (run.start_us, run.end_us.max(run.start_us))));
        let wanted_us = RwSignal::new(f64::INFINITY);
        let playback = Playback {
            session,
            view: RwSignal::new(View::Race),
            playing: RwSignal::new(false),
            speed: RwSignal::new(1.0),
            wanted_us,
            moment_us: Memo::new(move |_| span_us.with(|(start, end)| wanted_us.get().min(*end).max(*start))),
            span_us,
            zoom_us: RwSignal::new(None),
            column: RwSignal::new(None),
            asked: RwSignal::new(None),
            has_margin: RwSignal::new(false),
        };
        Effect::watch(move || session.arrivals.get(), move |_, _, _| playback.arrive(), false);
        Effect::new(move |_| {
            let mut rested = 0;
            let runs = playback.playing.get() && !session.stopped.get();
            runs.then(|| Interval::new(TICK_MS, move || playback.tick(&mut rested)))
        });
        playback
    }

    /// Goes to the view and position that a link holds, or else to the experiment's default ones.
    fn arrive(self) {
        let opened = self.session.opened.get_untracked();
        let (place, shown) = (&opened.place, self.view.get_untracked());
        let named =
            View::ALL.into_iter().find(|view| place.view.as_deref() == Some(&view.label().to_ascii_lowercase()));
        // The user may have chosen a view while the engine was starting.
        let chosen = Some(shown).filter(|shown| *shown != View::Race && self.session.arrivals.get_untracked() == 1);
        let fitting = match (opened.source, shown) {
            _ if !opened.missing.is_empty() => View::Data,
            (Source::Network, View::Network) | (Source::Network | Source::Generator, View::Lab) => shown,
            (Source::Network | Source::Generator, _) => View::Race,
            (Source::Events, _) => View::Timeline,
            (Source::File, _) => View::Data,
        };
        let simulated = matches!(opened.source, Source::Network | Source::Generator);
        let playing = !reduced_motion() && (place.playing || (simulated && place.moment_us.is_none()));
        // Someone who goes through the presets in the lab stays there.
        let stays = opened.example.is_some() && fitting == View::Lab && place.moment_us.is_none();
        self.view.set(chosen.or(named.filter(|_| opened.missing.is_empty() && !stays)).unwrap_or(fitting));
        self.playing.set(playing);
        self.wanted_us.set(place.moment_us.unwrap_or(if playing { f64::NEG_INFINITY } else { f64::INFINITY }));
        self.zoom_us.set(place.zoom_us);
        self.column.set(place.column.clone());
    }

    fn tick(self, rested: &mut u32) {
        let ((start, end), now) = (self.span_us.get_untracked(), self.moment_us.get_untracked());
        if now < end {
            let events = self.session.progress.read_untracked().events;
            let seconds = (events / EVENTS_PER_SECOND).clamp(PLAYING_SECONDS.0, PLAYING_SECONDS.1);
            let mut pace = (end - start) / seconds;
            if self.view.get_untracked() == View::Race && events > LONG_RACE {
                // The strategies' costs diverge in the first few hundred events, so a long race starts slowly and
                // speeds up.
                pace = ((end - start) * EVENTS_PER_SECOND / events).max((now - start) / GATHERING_SECONDS);
            }
            return self.go_to(now + (pace * self.speed.get_untracked() * f64::from(TICK_MS) / 1e3).ceil());
        }
        *rested += 1;
        if *rested >= REST_TICKS {
            *rested = 0;
            self.go_to(start);
        }
    }

    fn go_to(self, us: f64) {
        self.wanted_us.set(if us >= self.span_us.get_untracked().1 { f64::INFINITY } else { us.round() });
    }

    /// Goes on to a later moment, and keeps playing.
    pub fn skip_to(self, us: f64) {
        if us > self.moment_us.get_untracked() {
            self.go_to(us);
        }
    }

    /// Pauses at a moment.
    pub fn seek(self, us: f64) {
        self.playing.set(false);
        self.go_to(us);
    }

    pub fn play_or_pause(self) {
        let playing = self.session.stopped.get_untracked() || !self.playing.get_untracked();
        if self.session.stopped.get_untracked() {
            self.session.resume();
        }
        if playing && self.wanted_us.get_untracked() == f64::INFINITY {
            self.wanted_us.set(f64::NEG_INFINITY);
        }
        self.playing.set(playing);
    }

    /// Pauses at the next or the previous event or row.
    pub fn step(self, forward: bool) {
        self.playing.set(false);
        let step = GetNeighbour { from_us: self.moment_us.get_untracked(), forward };
        self.session.ask(step, move |to| to.flatten().into_iter().for_each(|us| self.go_to(us)));
    }

    /// The stretch of time on show: the zoom, or the whole run with a margin.
    pub fn range_us(self) -> (f64, f64) {
        self.zoom_us.get().unwrap_or_else(|| self.whole_us())
    }

    fn whole_us(self) -> (f64, f64) {
        let (start, end) = self.span_us.get();
        // A few events are drawn with labels, which need room at both ends.
        let has_labels = self.session.plan.read().editable || self.has_margin.get();
        let share = if has_labels { 0.12 } else { 0.01 };
        let margin = if end > start { (end - start) * share } else { 1e6 };
        (start - margin, end + margin)
    }

    /// Shows a stretch of time, moved or cut to lie within the run.
    pub fn zoom_to(self, from_us: f64, to_us: f64) {
        const NARROWEST_US: f64 = 1e3;
        let ((start, end), width) = (untrack(|| self.whole_us()), (to_us - from_us).max(NARROWEST_US));
        let from = from_us.min(end - width).max(start);
        self.zoom_us.set((width < 0.999 * (end - start)).then(|| (from.round(), (from + width).round())));
    }

    /// Scales the stretch on show, keeping `around_us` in place.
    pub fn zoom_by(self, factor: f64, around_us: f64) {
        let (from, to) = untrack(|| self.range_us());
        self.zoom_to(around_us - (around_us - from) * factor, around_us + (to - around_us) * factor);
    }

    pub fn ask_why(self, stream: String, row: Mark) {
        self.ask(Asked { stream, at_us: row.time_us, row: Some(row), key: String::new() });
    }

    /// Opens the timeline on a question, near enough to tell the events apart.
    pub fn ask(self, asked: Asked) {
        const EVENTS_ON_SHOW: f64 = 80.0;
        let (start, end) = self.span_us.get_untracked();
        let width = (end - start) * EVENTS_ON_SHOW / self.session.progress.read_untracked().events.max(1.0);
        let (at_us, start_us) = (asked.at_us, asked.row.as_ref().and_then(|row| row.start_us));
        let width = width.max(2.0 * (at_us - start_us.unwrap_or(at_us)));
        self.zoom_to(at_us - 0.7 * width, at_us + 0.3 * width);
        self.asked.set(Some(asked));
        self.view.set(View::Timeline);
        window().scroll_to_with_x_and_y(0.0, 0.0);
    }

    /// The place for a link. It changes with the moment only while paused.
    pub fn place(self) -> Place {
        let playing = self.playing.get();
        let wanted = if playing { self.wanted_us.get_untracked() } else { self.wanted_us.get() };
        let (start, end) = self.span_us.get_untracked();
        Place {
            view: Some(self.view.get().label().to_ascii_lowercase()),
            moment_us: Some(wanted.min(end).max(start)),
            playing,
            zoom_us: self.zoom_us.get(),
            column: self.column.get(),
        }
    }
}
