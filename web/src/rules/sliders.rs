//! A slider for each parameter, with a box for values beyond its ends.

use eddyline_messages::{Edit, Plan, Slider};
use leptos::prelude::*;

use crate::format;
use crate::state::State;

const STEPS: f64 = 200.0;

/// Whether the rules have so few sliders that the race shows them above its lanes.
pub fn beside_race(plan: &Plan) -> bool {
    (1..=2).contains(&plan.sliders.iter().filter(|slider| slider.of_rules).count())
}

#[component]
pub fn Sliders(of_rules: bool) -> impl IntoView {
    let session = State::get().session;
    let names = Memo::new(move |_| {
        let plan = session.plan.read();
        let sliders = plan.sliders.iter().filter(|slider| slider.of_rules == of_rules);
        (session.arrivals.get(), sliders.map(|slider| slider.name.clone()).collect::<Vec<_>>())
    });
    view! { <div class="sliders">{move || names.get().1.into_iter().map(|name| view! { <Row name=name /> }).collect_view()}</div> }
}

/// Where values lie along a slider. A range of many powers of ten is spread evenly over them.
#[derive(Clone, Copy, Default, PartialEq)]
struct Track {
    low: f64,
    high: f64,
    whole: bool,
}

impl Track {
    fn is_log(self) -> bool {
        self.low > 0.0 && self.high / self.low >= 500.0
    }

    /// The slider's own least value, greatest value and step.
    fn bounds(self) -> [f64; 3] {
        let step = 10_f64.powf(((self.high - self.low) / STEPS * 4.0).log10().floor());
        match self.is_log() {
            true => [self.low.log10(), self.high.log10(), 0.05],
            false => [self.low, self.high, if self.whole { step.max(1.0) } else { step }],
        }
    }

    fn position(self, value: f64) -> f64 {
        if self.is_log() { value.max(self.low).log10() } else { value }
    }

    fn text(self, position: f64) -> String {
        match (self.is_log(), self.whole) {
            (true, true) => format::significant(10_f64.powf(position).round(), 2),
            (true, false) => format::significant(10_f64.powf(position), 2),
            (false, _) => format::significant(position, 12),
        }
    }
}

#[component]
fn Row(name: String) -> impl IntoView {
    let session = State::get().session;
    let key = StoredValue::new(name.clone());
    let slider = Memo::new(move |_| {
        let plan = session.plan.read();
        plan.sliders.iter().find(|slider| slider.name == *key.read_value()).cloned().unwrap_or_default()
    });
    let track = Memo::new(move |_| {
        let Slider { range, whole, .. } = slider.get();
        range.map(|(low, high)| Track { low, high, whole }).unwrap_or_default()
    });
    // While the slider is being dragged it keeps its own value, so that a late reply does not pull it back.
    let (text, held) = (RwSignal::new(String::new()), RwSignal::new(false));
    Effect::new(move || {
        let (settled, known) = (!session.working.get(), slider.get().text);
        let broken = session.opened.with_untracked(|opened| opened.plan.is_none() && !opened.refused);
        if !held.get_untracked() || (settled && !broken) {
            held.set(false);
            text.set(known);
        }
    });
    let set = move |value: String| {
        held.set(true);
        text.set(value.clone());
        session.edit(Edit::Parameter { name: key.get_value(), text: value });
    };
    // A memo, so that the slider is not reset when a key press moves it too little to change the value.
    let shown = Memo::new(move |_| text.get());
    let slide = move |event| set(track.get().text(format::number(&event_target_value(&event)).unwrap_or(0.0)));
    let position = move || track.get().position(format::number(&shown.get()).unwrap_or(0.0));
    let bound = move |index: usize| move || track.get().bounds()[index];
    let (id, box_label) = (format!("slider-{name}"), format!("{name}, as text"));
    view! {
        <label for=id.clone() title=move || slider.get().help>{name}</label>
        <input id=id type="range" style:visibility=move || if slider.read().range.is_some() { "visible" } else { "hidden" }
            min=bound(0) max=bound(1) step=bound(2) aria-valuetext=shown prop:value=position on:input=slide />
        <input aria-label=box_label prop:value=shown on:change=move |event| set(event_target_value(&event)) />
    }
}
