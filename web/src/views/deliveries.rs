//! The lane under a stream's own that shows when its events arrived, or when its rows were corrected.

use eddyline_messages::{Edit, EventEdit, Mark};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, KeyboardEvent, PointerEvent};

use super::lane::{SHELF_PX, shelves};
use super::timeline::Timeline;
use crate::format;
use crate::state::State;

/// An arrow key moves an arrival by this many of the steps that a drag snaps to.
const KEY_STEPS: f64 = 5.0;

#[component]
pub fn DeliveryLane(index: usize) -> impl IntoView {
    let timeline = expect_context::<Timeline>();
    let kind = Memo::new(move |_| {
        let lanes = timeline.lanes.read();
        lanes.get(index).filter(|lane| lane.deliveries.is_some()).map(|lane| (lane.stream.clone(), lane.input))
    });
    move || kind.get().map(|(stream, input)| lane(index, stream, input))
}

fn lane(index: usize, stream: String, input: bool) -> impl IntoView {
    let (session, timeline) = (State::get().session, expect_context::<Timeline>());
    let all = Memo::new(move |_| {
        timeline.lanes.read().get(index).and_then(|lane| lane.deliveries.clone()).unwrap_or_default()
    });
    let shelves = Memo::new(move |_| shelves(timeline, &all.read().marks));
    let height = move || {
        let count = shelves.get().and_then(|shelves| shelves.into_iter().max()).unwrap_or(0) + 1;
        format!("{}px", count as f64 * SHELF_PX + 12.0)
    };
    // The id of the correction whose words are shown.
    let chosen = RwSignal::new(None::<u32>);
    let words = move |mark: &Mark| {
        let (row, sent) = (session.moment(mark.start_us.unwrap_or_default()), session.moment(mark.time_us));
        let what = if mark.label == "late" { "went out late," } else { &format!("was {}", mark.label) };
        format!("The row of {row} {what} at {sent}: {}.", mark.fields)
    };
    let count = Memo::new(move |_| all.read().marks.len());
    let marble = move |position: usize| {
        let mark = Memo::new(move |_| all.read().marks.get(position).cloned().unwrap_or_default());
        let shelf = Signal::derive(move || shelves.read().as_ref().and_then(|shelves| shelves.get(position).copied()));
        if input {
            return view! { <Arrival mark=mark shelf=shelf /> }.into_any();
        }
        let pressed = move || (chosen.get() == Some(mark.read().id)).to_string();
        view! {
            {move || journey(timeline, &mark.read(), mark.read().time_us, shelf.get())}
            <button class=move || format!("marble {}", mark.read().label) class:bare=move || shelf.get().is_none() tabindex="-1"
                title=move || words(&mark.read()) aria-label=move || words(&mark.read()) aria-pressed=pressed
                style=move || place(timeline, mark.read().time_us, shelf.get()) on:click=move |_| chosen.set(Some(mark.read().id))>
                {move || shelf.get().map(|_| mark.get().label)}
            </button>
        }
        .into_any()
    };
    let keys = move |event: KeyboardEvent| {
        let marks = all.get().marks;
        let position = marks.iter().position(|mark| Some(mark.id) == chosen.get());
        let next = match event.key().as_str() {
            _ if input => return,
            "ArrowRight" => marks.get(position.map_or(0, |at| at + 1)),
            "ArrowLeft" => position.unwrap_or(marks.len()).checked_sub(1).map(|at| &marks[at]),
            "Home" => marks.first(),
            "End" => marks.last(),
            _ => return,
        };
        event.prevent_default();
        next.inspect(|mark| chosen.set(Some(mark.id)));
    };
    let caption = move || all.read().marks.iter().find(|mark| Some(mark.id) == chosen.get()).map(words);
    let (name, label) = match input {
        true => ("arrives", format!("When the events of {stream} arrive")),
        false => ("corrections", format!("The corrections of {stream}. Arrow keys go through them.")),
    };
    let about =
        move || if input { "drag to delay".into() } else { format!("{} sent", format::count(all.read().count)) };
    view! {
        <div class="lane deliveries" class:corrections=!input style:order=(2 * index).to_string() data-deliveries=stream>
            <div class="name"><span>{name}</span> <span class="muted">{about}</span></div>
            <div class="track" tabindex=(!input).then_some("0") role="group" aria-label=label style:height=height on:keydown=keys>
                {move || (0..count.get()).map(marble).collect_view()}
            </div>
            <p class="caption" aria-live="polite">{caption}</p>
        </div>
    }
}

fn top(shelf: Option<usize>) -> String {
    format!(";top:{}px", shelf.unwrap_or(0) as f64 * SHELF_PX + 20.0)
}

fn place(timeline: Timeline, us: f64, shelf: Option<usize>) -> String {
    timeline.at(us) + &top(shelf)
}

/// A line from a mark's own time to where it stands.
fn journey(timeline: Timeline, mark: &Mark, at_us: f64, shelf: Option<usize>) -> impl IntoView + use<> {
    mark.start_us.filter(|start_us| *start_us < at_us).map(|start_us| {
        view! {
            <div class="scope" style=timeline.across((start_us, at_us)) + &top(shelf)></div>
            <i style=place(timeline, start_us, shelf)></i>
        }
    })
}

#[component]
fn Arrival(mark: Memo<Mark>, shelf: Signal<Option<usize>>) -> impl IntoView {
    let (session, timeline) = (State::get().session, expect_context::<Timeline>());
    let own_us = move || mark.read().start_us.unwrap_or_default();
    // Where the pointer went down, and the time that the arrival has been dragged to.
    let (grabbed, moved_us) = (StoredValue::new(None::<i32>), RwSignal::new(None::<f64>));
    Effect::watch(move || (session.opened.track(), mark.track()), move |_, _, _| moved_us.set(None), false);
    let at_us = move || moved_us.get().unwrap_or(mark.read().time_us);
    let change = move |edit: EventEdit| {
        timeline.playback.seek(f64::INFINITY);
        session.edit(Edit::Event(edit));
    };
    let grab = move |event: PointerEvent| {
        event.stop_propagation();
        grabbed.set_value(Some(event.client_x()));
        event.target().map(|target| target.unchecked_into::<HtmlElement>().set_pointer_capture(event.pointer_id()));
    };
    let drag = move |event: PointerEvent| {
        if grabbed.get_value().is_some_and(|x| moved_us.get().is_some() || (event.client_x() - x).abs() > 3) {
            moved_us.set(Some(timeline.snapped_time_at(&event).max(own_us())));
        }
    };
    let release = move |_| {
        grabbed.set_value(None);
        moved_us.get().inspect(|&at_us| change(EventEdit::Arrive { event: mark.get().key, at_us }));
    };
    let cancel = move |_| {
        grabbed.set_value(None);
        moved_us.set(None);
    };
    let keys = move |pressed: KeyboardEvent| {
        let (event, by_us) = (mark.get().key, KEY_STEPS * timeline.snap_us());
        change(match pressed.key().as_str() {
            "ArrowRight" | "ArrowUp" => EventEdit::Delay { event, by_us },
            "ArrowLeft" | "ArrowDown" => EventEdit::Delay { event, by_us: -by_us },
            "Home" => EventEdit::Arrive { event, at_us: own_us() },
            "End" => EventEdit::Arrive { event, at_us: timeline.playback.span_us.get().1 },
            _ => return,
        });
        pressed.prevent_default();
    };
    let seconds = move |us: f64| ((us - own_us()) / 1e6).to_string();
    let name = move || format!("Arrival of {} at {}", mark.read().label, session.moment(own_us()));
    let delay = move || if at_us() > own_us() { format!("{} s late", seconds(at_us())) } else { "on time".into() };
    view! {
        {move || journey(timeline, &mark.read(), at_us(), shelf.get())}
        <div class="marble movable" class:bare=move || shelf.get().is_none() role="slider" tabindex="0" aria-label=name title=delay
            aria-valuemin="0" aria-valuemax=move || seconds(timeline.playback.span_us.get().1) aria-valuenow=move || seconds(at_us())
            aria-valuetext=delay style=move || place(timeline, at_us(), shelf.get())
            on:pointerdown=grab on:pointermove=drag on:pointerup=release on:pointercancel=cancel on:keydown=keys>
            {move || shelf.get().map(|_| mark.get().label)}
        </div>
    }
}
