//! What the page knows of the running service.
//!
//! It asks once a second, and only for what is on show. So nothing is queued for a slow page, and there is no
//! connection to restore: after an outage or a restart, the next answer is the whole truth.

use eddyline_messages::{Cell, GetZone, Zone};
use eddyline_web::{Build, Worker, format};
use gloo_timers::callback::Interval;
use js_sys::Date;
use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::api::{self, Alerts, Failure, Health, Rejects, Rows};
use crate::route::{Route, View};

const POLL_MS: u32 = 1000;
pub const ROWS_KEPT: usize = 240;

#[derive(Clone, Copy)]
pub struct Service {
    pub route: Memo<Route>,
    pub health: RwSignal<Health>,
    pub alerts: RwSignal<Alerts>,
    pub rows: RwSignal<Rows>,
    pub rejects: RwSignal<Rejects>,
    /// That of the rules, in which all times are shown.
    pub zone: RwSignal<Zone>,
    /// Why the last poll failed.
    pub failure: RwSignal<Option<Failure>>,
    /// When the last poll that worked ended.
    pub heard_ms: RwSignal<Option<f64>>,
    /// How many alerts of each state the view on show needs.
    pub alerts_wanted: RwSignal<usize>,
    /// The stream whose rows are wanted, or empty for all.
    pub rows_wanted: RwSignal<String>,
    /// The cells of the row that **Why?** was last pressed on, which tell it from others of its time.
    pub asked_cells: StoredValue<Vec<Cell>>,
    is_polling: StoredValue<bool>,
    is_poll_due: StoredValue<bool>,
}

/// Leaves the views alone if nothing has changed.
fn update<T: PartialEq + Send + Sync + 'static>(signal: RwSignal<T>, new: T) {
    if *signal.read_untracked() != new {
        signal.set(new);
    }
}

impl Service {
    pub fn provide() -> Service {
        let service = Service {
            route: Route::current(),
            health: RwSignal::default(),
            alerts: RwSignal::default(),
            rows: RwSignal::default(),
            rejects: RwSignal::default(),
            zone: RwSignal::default(),
            failure: RwSignal::default(),
            heard_ms: RwSignal::default(),
            alerts_wanted: RwSignal::new(crate::alerts::PAGE),
            rows_wanted: RwSignal::default(),
            asked_cells: StoredValue::default(),
            is_polling: StoredValue::new(false),
            is_poll_due: StoredValue::new(false),
        };
        provide_context(service);
        Effect::new(move || {
            service.route.track();
            service.alerts_wanted.track();
            service.rows_wanted.track();
            service.refresh();
        });
        let tick = move || {
            if !service.is_polling.get_value() && service.failure.get_untracked() != Some(Failure::NeedsToken) {
                service.refresh();
            }
        };
        Interval::new(POLL_MS, tick).forget();
        service.follow_zone();
        service
    }

    pub fn get() -> Service {
        expect_context()
    }

    /// Polls at once, or as soon as the poll that is under way has ended.
    pub fn refresh(self) {
        self.is_poll_due.set_value(true);
        if self.is_polling.get_value() {
            return;
        }
        self.is_polling.set_value(true);
        spawn_local(async move {
            while self.is_poll_due.get_value() {
                self.is_poll_due.set_value(false);
                let failure = self.poll().await.err();
                if failure.is_none() {
                    self.heard_ms.set(Some(Date::now()));
                }
                update(self.failure, failure);
            }
            self.is_polling.set_value(false);
        });
    }

    async fn poll(self) -> Result<(), Failure> {
        let view = self.route.read_untracked().view;
        update(self.health, api::get("health", &[]).await?);
        let wanted = if view == View::Alerts { self.alerts_wanted.get_untracked() } else { crate::alerts::PAGE };
        update(self.alerts, api::get("alerts", &[("limit", &wanted.to_string())]).await?);
        match view {
            View::Rows => {
                let (stream, limit) = (self.rows_wanted.get_untracked(), ROWS_KEPT.to_string());
                update(self.rows, api::get("rows", &[("stream", &stream), ("limit", &limit)]).await?);
            }
            View::Health => update(self.rejects, api::get("rejects", &[]).await?),
            _ => {}
        }
        Ok(())
    }

    /// The zone database is in the worker, so the lists and the timeline cannot disagree.
    fn follow_zone(self) {
        let (name, worker) = (Memo::new(move |_| self.health.read().zone.clone()), Worker::new(Build::Whole));
        Effect::new(move || match name.get() {
            Some(name) => worker.ask(GetZone { name }, &[], move |zone| _ = zone.map(|zone| self.zone.set(zone))),
            None => update(self.zone, Zone::default()),
        });
    }

    /// A time of the API, as people read it.
    pub fn time(self, text: &str) -> String {
        api::time_us(text).map_or_else(|| text.into(), |us| format::moment(us, &self.zone.read()))
    }

    /// The same, in whole seconds.
    pub fn second(self, text: &str) -> String {
        api::time_us(text).map_or_else(|| text.into(), |us| self.second_at(us / 1e3))
    }

    pub fn second_at(self, ms: f64) -> String {
        format::moment((ms / 1e3).floor() * 1e6, &self.zone.read())
    }

    /// Opens the explanation of a row, or of a key if there are no `cells`.
    pub fn ask_why(self, question: crate::route::Question, cells: Vec<Cell>) {
        self.asked_cells.set_value(cells);
        Route { view: View::Why, question }.go();
    }

    /// Each output as an option of a `select`.
    pub fn stream_options(self, chosen: RwSignal<String>) -> impl IntoView {
        let outputs = Memo::new(move |_| self.health.read().outputs.clone());
        let option = move |name: String| {
            let (value, label) = (name.clone(), name.clone());
            view! { <option value=value prop:selected=move || chosen.read().eq_ignore_ascii_case(&name)>{label}</option> }
        };
        move || outputs.get().into_iter().map(option).collect_view()
    }
}
