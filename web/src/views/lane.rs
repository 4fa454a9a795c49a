//! One stream's lane of the timeline: its marks as buttons, or their density where they are too many.

use eddyline_messages::{Edit, EventEdit, Lane, Mark, NOT_SENT};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent, MouseEvent, PointerEvent};

use super::timeline::{Pick, Timeline};
use crate::format;
use crate::state::State;

pub const SHELF_PX: f64 = 28.0;
const MOST_SHELVES: usize = 8;
const LETTER_PX: f64 = 7.5;

fn tagged(mark: &Mark) -> String {
    if mark.tag.is_empty() { mark.label.clone() } else { format!("{} · {}", mark.label, mark.tag) }
}

/// Stacks the marks so that none overlap, and returns each one's level. Returns `None` if that needs too many levels,
/// in which case the marks are drawn without labels.
pub fn shelves(timeline: Timeline, marks: &[Mark]) -> Option<Vec<usize>> {
    let (width, mut ends) = (timeline.width_px.get(), Vec::<f64>::new());
    let most = if marks.len() > 14 { 2 } else { MOST_SHELVES };
    let shelve = |mark: &Mark| {
        let half = (tagged(mark).chars().count() as f64 * LETTER_PX + 16.0).max(24.0) / 2.0;
        let x = timeline.share(mark.time_us) * width;
        let left = mark.start_us.map_or(x, |start| timeline.share(start) * width - 6.0).min(x - half);
        let shelf = ends.iter().position(|end| *end <= left).unwrap_or(ends.len());
        ends.resize(ends.len().max(shelf + 1), 0.0);
        ends[shelf] = x + half;
        (shelf < most).then_some(shelf)
    };
    marks.iter().map(shelve).collect()
}

fn density_path(density: &[u32]) -> String {
    let most = f64::from(density.iter().copied().max().unwrap_or(1));
    let bars = density.iter().enumerate().filter(|(_, count)| **count > 0);
    bars.map(|(x, count)| format!("M{x} 20v-{}h1V20z", (4.0 + 14.0 * f64::from(*count) / most).round())).collect()
}

#[component]
pub fn LaneView(index: usize) -> impl IntoView {
    let (session, timeline) = (State::get().session, expect_context::<Timeline>());
    let lane = Memo::new(move |_| timeline.lanes.read().get(index).cloned().unwrap_or_default());
    let shelves = Memo::new(move |_| shelves(timeline, &lane.read().marks));
    let height = move || {
        let count = shelves.get().and_then(|shelves| shelves.into_iter().max()).unwrap_or(0) + 1;
        format!("{}px", count as f64 * SHELF_PX + 12.0)
    };
    let pick_at = move |at_us: f64, mark: Option<Mark>| {
        lane.with(|lane| Pick { stream: lane.stream.clone(), input: lane.input, at_us, mark, event: None })
    };
    let picked = Memo::new(move |_| timeline.pick.get().filter(|pick| pick.stream == lane.read().stream));
    let click = move |event: MouseEvent| {
        let (at_us, density) = (timeline.time_at(&event), lane.get().density);
        let crowded =
            density.get((timeline.share(at_us) * density.len() as f64) as usize).is_some_and(|count| *count > 0);
        match (timeline.dragged.get_value(), crowded) {
            (true, _) => {}
            (_, true) => timeline.playback.zoom_by(1.0 / 8.0, at_us),
            (_, false) => {
                // A click beside a row can snap to its time, where there is no gap to explain.
                let at_us = timeline.snapped_time_at(&event);
                let row =
                    lane.with(|lane| lane.marks.iter().rfind(|mark| !lane.input && mark.time_us == at_us).cloned());
                timeline.choose(pick_at(at_us, row));
            }
        }
    };
    // The lane is one stop for Tab, and the arrow keys go through its marks.
    let keys = move |event: KeyboardEvent| {
        let now = timeline.playback.moment_us.get();
        let (marks, chosen) = (lane.get().marks, picked.get().unwrap_or_default());
        let position = marks.iter().position(|mark| chosen.is_on(mark));
        let next = match event.key().as_str() {
            "ArrowRight" => {
                marks.get(position.map_or_else(|| marks.partition_point(|mark| mark.time_us < now), |at| at + 1))
            }
            "ArrowLeft" => position
                .unwrap_or_else(|| marks.partition_point(|mark| mark.time_us <= now))
                .checked_sub(1)
                .map(|at| &marks[at]),
            "Home" => marks.first(),
            "End" => marks.last(),
            "Enter" => return timeline.choose(pick_at(now, None)),
            _ => return,
        };
        event.prevent_default();
        next.into_iter().for_each(|mark| timeline.choose(pick_at(mark.time_us, Some(mark.clone()))));
    };
    let mark_count = Memo::new(move |_| lane.read().marks.len());
    let marble = move |position: usize| {
        let mark = Memo::new(move |_| lane.read().marks.get(position).cloned().unwrap_or_default());
        let shelf = Signal::derive(move || shelves.read().as_ref().and_then(|shelves| shelves.get(position).copied()));
        view! { <Marble lane=lane mark=mark shelf=shelf picked=picked /> }
    };
    let firing = move || {
        let stretches = lane.get().firing_us.into_iter();
        stretches.map(|range| view! { <div class="firing" style=timeline.across(range)></div> }).collect_view()
    };
    let density = move || {
        let density = lane.get().density;
        (!density.is_empty()).then(|| view! {
            <svg viewBox=format!("0 0 {} 20", density.len()) preserveAspectRatio="none" aria-hidden="true"><path d=density_path(&density) /></svg>
        })
    };
    let gap = move || {
        let gap = picked.get().filter(|pick| pick.mark.is_none());
        gap.map(|pick| view! { <span class="gap" style=timeline.at(pick.at_us) aria-hidden="true">{if pick.input { "+" } else { "?" }}</span> })
    };
    let carried = move || {
        let lane = lane.read();
        let count = format::counted(lane.count, if lane.input { "event" } else { "row" });
        match lane.cut_us {
            Some(us) => format!("{count}, kept up to {}", session.moment(us)),
            None if lane.intermediate => format!("{count}, passed on"),
            None => count,
        }
    };
    let label = move || format!("{}. Arrow keys go through it; Enter picks the current moment.", lane.read().stream);
    view! {
        <div class="lane" style:order=(2 * index).to_string() class:output=move || !lane.read().input class:intermediate=move || lane.read().intermediate data-stream=move || lane.read().stream.clone()>
            <div class="name">
                <b title=move || lane.read().stream.clone()>{move || lane.read().stream.clone()}</b>
                <span class="muted">{carried}</span>
            </div>
            <div class="track" id=format!("track-{index}") class:crowded=move || !lane.read().density.is_empty() tabindex="0" role="group" aria-label=label style:height=height on:click=click on:keydown=keys>
                {firing} {density} {gap} {move || (0..mark_count.get()).map(marble).collect_view()}
            </div>
        </div>
    }
}

#[component]
fn Marble(
    lane: Memo<Lane>,
    mark: Memo<Mark>,
    shelf: Signal<Option<usize>>,
    picked: Memo<Option<Pick>>,
) -> impl IntoView {
    let (session, timeline) = (State::get().session, expect_context::<Timeline>());
    let input = move || lane.read().input;
    let movable = move || input() && session.plan.read().editable;
    let pick_at = move |at_us: f64| Pick {
        stream: lane.get().stream,
        input: input(),
        at_us,
        mark: Some(mark.get()),
        event: None,
    };
    // Where the pointer went down, and the time that the event has been dragged to.
    let (grabbed, moved_us) = (StoredValue::new(None::<i32>), RwSignal::new(None::<f64>));
    Effect::watch(move || (session.opened.track(), mark.track()), move |_, _, _| moved_us.set(None), false);
    // This button stands for a position in the lane, so a drag ends if another event takes that position.
    let key = Memo::new(move |_| mark.read().key);
    Effect::watch(move || key.get(), move |_, _, _| grabbed.set_value(None), false);
    let grab = move |event: PointerEvent| {
        if movable() {
            event.stop_propagation();
            timeline.dragged.set_value(false);
            grabbed.set_value(Some(event.client_x()));
            event.target().map(|target| target.unchecked_into::<Element>().set_pointer_capture(event.pointer_id()));
        }
    };
    let drag = move |event: PointerEvent| {
        if grabbed.get_value().is_some_and(|x| timeline.dragged.get_value() || (event.client_x() - x).abs() > 3) {
            timeline.dragged.set_value(true);
            moved_us.set(Some(timeline.snapped_time_at(&event)));
        }
    };
    let release = move |_| {
        grabbed.set_value(None);
        if let Some(to_us) = moved_us.get() {
            timeline.pick.set(Some(pick_at(to_us)));
            timeline.playback.seek(f64::INFINITY);
            session.edit(Edit::Event(EventEdit::Move { event: mark.get().key, to_us }));
        }
    };
    let cancel = move |_| {
        grabbed.set_value(None);
        moved_us.set(None);
    };
    let click = move |event: MouseEvent| {
        event.stop_propagation();
        if !timeline.dragged.get_value() {
            timeline.choose(pick_at(mark.get().time_us));
        }
    };
    let class = move || {
        let (mark, why) = (mark.read(), timeline.why.read());
        let among = |events: &[u32]| input() && events.binary_search(&mark.id).is_ok();
        let traits = [
            (shelf.get().is_none(), " bare"),
            (movable(), " movable"),
            (among(&why.members) || (why.about.stream == lane.read().stream && why.sequels.contains(&mark)), " member"),
            (among(&why.blockers), " blocker"),
            (mark.tag == NOT_SENT, " unsent"),
            (mark.firing == Some(true), " fires"),
            (mark.firing == Some(false), " resolves"),
        ];
        traits.iter().filter(|(has, _)| *has).fold("marble".to_string(), |class, (_, name)| class + name)
    };
    let top = move || format!(";top:{}px", shelf.get().unwrap_or(0) as f64 * SHELF_PX + 20.0);
    let scope = move || {
        let Mark { start_us, time_us, members_us, .. } = mark.get();
        let dots = members_us.into_iter().map(|us| view! { <i style=timeline.at(us) + &top()></i> }).collect_view();
        start_us
            .filter(|_| shelf.get().is_some())
            .map(|start| view! { <div class="scope" style=timeline.across((start, time_us)) + &top()></div> {dots} })
    };
    let variable = move || {
        let (id, why) = (mark.read().id, timeline.why.read());
        let (_, name) = why.variables.iter().find(|(event, _)| *event == id && input())?;
        Some(if why.blockers.contains(&id) { format!("not {name}") } else { name.clone() })
    };
    let words = move || {
        let (mark, variable) = (mark.read(), variable().map(|name| format!(" ({name})")).unwrap_or_default());
        format!("{}{variable} at {}: {}", tagged(&mark), session.moment(mark.time_us), mark.fields)
    };
    let pressed = move || picked.with(|pick| pick.as_ref().is_some_and(|pick| pick.is_on(&mark.read()))).to_string();
    view! {
        {scope}
        <button class=class tabindex="-1" title=words aria-label=words aria-pressed=pressed data-variable=variable
            style=move || timeline.at(moved_us.get().unwrap_or(mark.read().time_us)) + &top()
            on:pointerdown=grab on:pointermove=drag on:pointerup=release on:pointercancel=cancel on:click=click>
            {move || shelf.get().map(|_| tagged(&mark.read()))}
        </button>
    }
}
