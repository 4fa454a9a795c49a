//! The page's side of the panel of incidents. The panel itself is `glue/incidents-panel.ts`, so that it is no part of the
//! first download.

use eddyline_messages::{Export, Exported, LoadMode};
use js_sys::{Array, Function};
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use crate::state::{Connection, State};
use crate::{format, glue};

#[derive(Clone, Copy)]
pub struct Incidents {
    pub parent: NodeRef<Div>,
    panel: StoredValue<glue::Incidents, LocalStorage>,
}

/// What the panel can do to the page, in the order of `Host` in `glue/incidents.ts`.
fn host(State { session, playback, .. }: State) -> Array {
    let number = |value: JsValue| value.as_f64().unwrap_or_default();
    let action = |act: Box<dyn Fn(JsValue, JsValue)>| Closure::wrap(act).into_js_value();
    let text = |get: Box<dyn Fn(JsValue) -> String>| Closure::wrap(get).into_js_value();
    let labels = || Export { file: Exported::Labels, ..Export::default() };
    Array::from_iter([
        action(Box::new(move |request, then| {
            session.relay(request, move |answer| _ = then.unchecked_ref::<Function>().call1(&JsValue::NULL, &answer))
        })),
        action(Box::new(move |edit, _| {
            serde_wasm_bindgen::from_value(edit).into_iter().for_each(|it| session.edit(it))
        })),
        action(Box::new(move |file, _| session.load(vec![file.unchecked_into()], LoadMode::Labels))),
        action(Box::new(move |_, _| session.export("labels.csv".into(), labels(), || {}))),
        action(Box::new(move |from, to| playback.zoom_to(number(from), number(to)))),
        text(Box::new(move |_| session.rules())),
        text(Box::new(move |us| session.moment(number(us)))),
    ])
}

impl Incidents {
    pub fn new() -> Incidents {
        let state @ State { session, .. } = State::get();
        let this =
            Incidents { parent: NodeRef::new(), panel: StoredValue::new_local(glue::Incidents::new(host(state))) };
        Effect::new(move || {
            let Some(parent) = this.parent.get() else { return };
            let (start_us, end_us) = session.progress.with(|run| (run.start_us, run.end_us));
            let has_sliders = session.plan.read().sliders.iter().any(|it| it.of_rules && it.range.is_some());
            let (arrivals, stopped) = (session.arrivals.get(), session.stopped.get());
            let is_live = session.live.connection.get() != Connection::Off;
            this.panel.read_value().update(&parent, start_us, end_us, arrivals, stopped, is_live, has_sliders);
        });
        on_cleanup(move || _ = this.panel.try_with_value(glue::Incidents::destroy));
        this
    }

    /// Marks a stretch that was dragged over, in a chart that is `width_us` across. False if a drag is to zoom.
    pub fn take_drag(self, from_us: f64, to_us: f64, width_us: f64) -> bool {
        self.panel.read_value().take_drag(from_us, to_us, format::round_step(width_us / 2000.0))
    }
}
