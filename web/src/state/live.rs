//! A subscription to a broker: its connection, and the recording that grows from it.

use eddyline_messages::{Broker, SUBSCRIPTION_FILE, Tally};
use gloo_timers::callback::Interval;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::File;

use crate::glue::{self, Subscription, to_js};

/// How often messages go to the worker.
const TICK_MS: u32 = 250;

#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    Off,
    /// Until the broker first answers, the experiment on show stays as it is.
    Connecting,
    Up,
    Down,
    /// Closed, with the last messages still to be run.
    Ending,
}

/// What a subscription reports to the session.
pub enum News {
    /// With the fingerprint of the recording.
    Began(Broker, String),
    Due,
}

struct Active {
    subscription: Subscription,
    _ticks: Interval,
    fingerprint: String,
    due: bool,
    /// Whether the recording has grown since it was last given as a file.
    grown: bool,
}

#[derive(Clone, Copy)]
pub struct Live {
    active: StoredValue<Option<Active>, LocalStorage>,
    pub connection: RwSignal<Connection>,
    pub tally: RwSignal<Tally>,
    /// Why the last subscription ended or never began, unless the user ended it.
    pub failure: RwSignal<Option<String>>,
}

impl Live {
    pub(super) fn new() -> Live {
        Live {
            active: StoredValue::new_local(None),
            connection: RwSignal::new(Connection::Off),
            tally: RwSignal::default(),
            failure: RwSignal::new(None),
        }
    }

    /// `typed` is the broker as the user gave it, which may include secrets.
    pub fn start(self, typed: &Broker, user: &str, password: &str, tell: impl Fn(News) + Copy + 'static) {
        let broker: Broker = match glue::public_broker(to_js(typed)) {
            Ok(broker) => serde_wasm_bindgen::from_value(broker).unwrap_or_default(),
            Err(error) => return self.failure.set(Some(error.message().into())),
        };
        let fingerprint = format!("live-{}-{}", js_sys::Date::now(), (js_sys::Math::random() * 1e9) as u32);
        let named = fingerprint.clone();
        let changed = move |state: String, why: String| match (state.as_str(), self.connection.get_untracked()) {
            ("Up", Connection::Connecting) => {
                self.connection.set(Connection::Up);
                tell(News::Began(broker.clone(), named.clone()));
            }
            ("Down", Connection::Connecting) => self.fail(format!(
                "Could not connect to {}. Check the address, and that the broker listens for WebSocket there.",
                broker.url
            )),
            ("Up", _) => self.connection.set(Connection::Up),
            ("Down", _) => self.connection.set(Connection::Down),
            _ => self.fail(why),
        };
        let tick = move || {
            self.with(|active| active.due = true);
            tell(News::Due);
        };
        let changed = Closure::<dyn Fn(String, String)>::new(changed).into_js_value();
        let subscription = Subscription::new(to_js(typed), user, password, &fingerprint, changed);
        self.active.set_value(Some(Active {
            subscription,
            _ticks: Interval::new(TICK_MS, tick),
            fingerprint,
            due: false,
            grown: false,
        }));
        self.failure.set(None);
        self.tally.set(Tally::default());
        self.connection.set(Connection::Connecting);
    }

    fn with<T>(self, act: impl FnOnce(&mut Active) -> T) -> Option<T> {
        self.active.write_value().as_mut().map(act)
    }

    /// Whether the experiment's data is the growing recording.
    pub fn is_recording(self) -> bool {
        !matches!(self.connection.get_untracked(), Connection::Off | Connection::Connecting)
    }

    /// The messages that have come, if it is time to run them.
    pub fn take(self) -> Option<File> {
        let due = self.is_recording() && self.with(|active| std::mem::take(&mut active.due))?;
        self.with(|active| due.then(|| active.subscription.take()))?
    }

    pub fn keep(self, lines: &str) {
        if !lines.is_empty() {
            self.with(|active| (active.subscription.keep(lines), active.grown = true));
        }
    }

    /// The recording and its fingerprint, if it has grown since the last call.
    pub fn recording(self) -> Option<(File, String)> {
        self.with(|active| {
            std::mem::take(&mut active.grown)
                .then(|| (active.subscription.recording(SUBSCRIPTION_FILE), active.fingerprint.clone()))
        })?
    }

    pub fn fail(self, why: String) {
        self.failure.set(Some(why));
        self.end();
    }

    /// Closes the connection, and leaves what has come to be run.
    pub fn end(self) {
        if !self.is_recording() {
            return self.drop();
        }
        self.with(|active| active.subscription.close());
        self.connection.set(Connection::Ending);
    }

    /// Ends at once.
    pub fn drop(self) {
        if let Some(active) = self.active.try_update_value(Option::take).flatten() {
            active.subscription.close();
            self.connection.set(Connection::Off);
        }
    }
}
