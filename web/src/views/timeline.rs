//! A lane for each stream along one axis of time, to zoom into, pick from and, in a small example, rearrange.

use eddyline_messages::{Band, GetEvent, GetTimeline, GetWhy, Lane, Listing, Mark, Why, Zone, is_simulated};
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, MouseEvent, PointerEvent, WheelEvent};

use super::deliveries::DeliveryLane;
use super::lane::LaneView;
use super::why::Picked;
use crate::format;
use crate::parts::{Listed, Tables, Zoom};
use crate::state::{Asked, Playback, State};

/// The least width of a mark and of a tick's label, in pixels.
const MARK_PX: f64 = 3.0;
const TICK_PX: f64 = 90.0;
const TICK_LETTER_PX: f64 = 7.0;

/// What the user has clicked.
#[derive(Clone, Default, PartialEq)]
pub struct Pick {
    pub stream: String,
    pub input: bool,
    pub at_us: f64,
    /// `None` where there is no event or row.
    pub mark: Option<Mark>,
    /// The key of an event that the user has asked what came of, which may share its time with others.
    /// In an input's lane, that of an event which is being added.
    pub event: Option<u32>,
}

impl Pick {
    /// Whether this is the pick of a mark in its lane.
    pub fn is_on(&self, mark: &Mark) -> bool {
        self.mark.as_ref().is_some_and(|own| if self.input { own.key == mark.key } else { own == mark })
    }
}

/// What the lanes and the panel among them share.
#[derive(Clone, Copy)]
pub struct Timeline {
    pub playback: Playback,
    axis: NodeRef<Div>,
    pub width_px: RwSignal<f64>,
    pub lanes: ReadSignal<Vec<Lane>>,
    pub pick: RwSignal<Option<Pick>>,
    pub key: RwSignal<String>,
    /// Empty until the answer about the present pick has come.
    pub why: Memo<Why>,
    /// Whether the pointer has moved so far since it went down that its click is the end of a drag.
    pub dragged: StoredValue<bool>,
}

impl Timeline {
    /// How far along the axis a time is, from 0 to 1.
    pub fn share(self, us: f64) -> f64 {
        let (from, to) = self.playback.range_us();
        (us - from) / (to - from)
    }

    /// CSS that places something at a time.
    pub fn at(self, us: f64) -> String {
        format!("left:{:.3}%", self.share(us) * 100.0)
    }

    /// CSS that spreads something over a stretch of time.
    pub fn across(self, (from_us, to_us): (f64, f64)) -> String {
        let [from, to] = [from_us, to_us].map(|us| self.share(us).clamp(-0.01, 1.01) * 100.0);
        format!("left:{from:.3}%;width:{:.3}%", to - from)
    }

    /// The round length of time that a click or a drag snaps to.
    pub fn snap_us(self) -> f64 {
        let (from, to) = untrack(|| self.playback.range_us());
        format::round_step((to - from) / 100.0)
    }

    /// The time under the pointer.
    pub fn time_at(self, event: &MouseEvent) -> f64 {
        let (from, to) = untrack(|| self.playback.range_us());
        let Some(axis) = self.axis.get_untracked().map(|axis| axis.get_bounding_client_rect()) else { return from };
        from + (to - from) * ((f64::from(event.client_x()) - axis.left()) / axis.width()).clamp(0.0, 1.0)
    }

    pub fn snapped_time_at(self, event: &MouseEvent) -> f64 {
        (self.time_at(event) / self.snap_us()).round() * self.snap_us()
    }

    /// The position of the lane that was picked in.
    pub fn picked_lane(self) -> Option<usize> {
        let pick = self.pick.read();
        let pick = pick.as_ref()?;
        self.lanes.read().iter().position(|lane| lane.stream == pick.stream)
    }

    /// Moves the focus to that lane, from a button of the panel that is about to go.
    pub fn focus_lane(self) {
        let track =
            untrack(|| self.picked_lane()).and_then(|index| document().get_element_by_id(&format!("track-{index}")));
        track.map(|track| track.unchecked_into::<HtmlElement>().focus());
    }

    pub fn choose(self, pick: Pick) {
        self.playback.seek(pick.at_us);
        self.pick.set(Some(pick));
    }
}

#[component]
pub fn TimelineView() -> impl IntoView {
    let State { session, playback, .. } = State::get();
    let (axis, width_px) = (NodeRef::<Div>::new(), RwSignal::new(600.0));
    let (pick, key) = (RwSignal::new(None::<Pick>), RwSignal::new(String::new()));
    let lanes =
        session.watch(move || GetTimeline { range_us: playback.range_us(), room: (width_px.get() / MARK_PX) as u32 });
    let question = Memo::new(move |_| match pick.get().filter(|pick| !pick.input) {
        Some(Pick { stream, at_us, mark, event, .. }) => {
            GetWhy { stream, at_us, row: mark.map(|mark| mark.id), event, key: key.get() }
        }
        None => GetWhy::default(),
    });
    let answer = session.watch(move || question.get());
    let why = Memo::new(move |_| Some(answer.get()).filter(|why| why.about == *question.read()).unwrap_or_default());
    let timeline = Timeline { playback, axis, width_px, lanes, pick, key, why, dragged: StoredValue::new(false) };
    provide_context(timeline);

    let measure =
        move || axis.get().into_iter().for_each(|axis| width_px.set(f64::from(axis.client_width()).max(100.0)));
    Effect::new(measure);
    let resizing = window_event_listener(leptos::ev::resize, move |_| measure());
    on_cleanup(move || resizing.remove());
    Effect::watch(move || session.arrivals.get(), move |_, _, _| pick.set(None), false);
    Effect::new(move || {
        if let Some(Asked { stream, at_us, row, key: asked_key }) = playback.asked.get() {
            playback.asked.set(None);
            key.set(asked_key);
            timeline.choose(Pick { stream, input: false, at_us, mark: row, event: None });
        }
    });
    follow_event(timeline);
    // An edit renumbers rows, so a picked row is found again by its time.
    Effect::new(move || {
        let (lanes, Some(mut picked)) = (lanes.read(), pick.get_untracked()) else { return };
        if lanes.is_empty() {
            return;
        }
        let Some(lane) = lanes.iter().find(|lane| lane.stream == picked.stream) else { return pick.set(None) };
        let seen = lane.density.is_empty() && (0.0..=1.0).contains(&untrack(|| timeline.share(picked.at_us)));
        // A row at that time may be another key's.
        let is_for_key = picked.mark.is_none() && !key.read_untracked().is_empty();
        if seen && !picked.input && !is_for_key && !picked.mark.as_ref().is_some_and(|mark| lane.marks.contains(mark)) {
            let is_meant = |mark: &&Mark| picked.event.is_none_or(|event| mark.cause == Some(event));
            let there = || lane.marks.iter().filter(|mark| mark.time_us == picked.at_us).filter(is_meant);
            let same = there().find(|mark| picked.mark.as_ref().is_some_and(|old| old.fields == mark.fields));
            picked.mark = same.or(there().next_back()).cloned();
            pick.set(Some(picked));
        }
    });

    let lane_count = Memo::new(move |_| lanes.read().len());
    let band = move |Band { label, range_us }| view! { <div class="band" style=timeline.across(range_us)><span>{label}</span></div> };
    let zone = move || {
        let name = Some(session.zone.read().name.clone()).filter(|name| !name.is_empty());
        (!is_simulated(playback.span_us.get().0)).then(|| name.unwrap_or("UTC".into()))
    };
    let hint = move || match session.plan.read().editable {
        true => "Click a row to see why, or a gap to see why not. Drag an event, or add one.",
        false => "Click a row to see why, or a gap to see why not. Ctrl+wheel zooms; drag to pan.",
    };
    view! {
        <section class="card stack" aria-label="Timeline">
            <div class="row"><p class="grow muted">{hint}</p> <Zoom /></div>
            <Panning>
                <div class="lane axis">
                    <div class="muted zone">{zone}</div>
                    <div class="track" node_ref=axis on:click=move |event| playback.seek(timeline.snapped_time_at(&event))>{move || ticks(timeline, &session.zone.read())}</div>
                </div>
                {move || (0..lane_count.get()).map(|index| view! { <LaneView index=index /> <DeliveryLane index=index /> }).collect_view()}
                <div class="overlay">
                    {move || why.get().bands.into_iter().map(band).collect_view()}
                    <div class="now" style=move || timeline.across((playback.moment_us.get(), f64::INFINITY))></div>
                </div>
                <Picked />
            </Panning>
        </section>
        <Tables />
        <Listed listing=Listing::Rows />
    }
}

/// Keeps the pick on its event, wherever edits take that, and on an event that has just been added.
fn follow_event(Timeline { playback, pick, .. }: Timeline) {
    let session = State::get().session;
    let key = Memo::new(move |_| {
        pick.read()
            .as_ref()
            .filter(|pick| pick.input)
            .and_then(|pick| pick.mark.as_ref().map(|mark| mark.key).or(pick.event))
    });
    let found = session.watch(move || GetEvent { key: key.get().unwrap_or(0) });
    Effect::new(move || {
        let (found, Some(picked)) = (found.get(), pick.get_untracked()) else { return };
        if Some(found.key) != key.get_untracked() {
            return;
        }
        let Some(event) = found.event else { return pick.set(None) };
        let ((from, to), at_us) = (untrack(|| playback.range_us()), event.time_us);
        if at_us != picked.at_us && !(from..=to).contains(&at_us) {
            playback.zoom_to(at_us - (to - from) / 2.0, at_us + (to - from) / 2.0);
        }
        pick.set(Some(Pick { at_us, mark: Some(event), event: None, ..picked }));
    });
    let added = move |key: &Option<u32>, _: Option<&_>, _| {
        if let (Some(key), Some(gap)) = (*key, pick.get_untracked().filter(|pick| pick.input && pick.mark.is_none())) {
            pick.set(Some(Pick { event: Some(key), ..gap }));
        }
    };
    Effect::watch(move || session.opened.read().added, added, false);
}

fn ticks(timeline: Timeline, zone: &Zone) -> impl IntoView + use<> {
    let (from, to) = timeline.playback.range_us();
    let step = format::round_step((to - from) * TICK_PX / timeline.width_px.get());
    // Ticks are round on the zone's clocks.
    let east = |us: f64| if is_simulated(us) { 0.0 } else { zone.at(us).0 };
    let local = (0..100).map(|n| (((from + east(from)) / step).ceil() + f64::from(n)) * step);
    let times = local.map(|local| local - east(local - east(local))).take_while(|us| *us <= to);
    let room_px = |us: f64| (to - us) / (to - from) * timeline.width_px.get();
    let fits = |us: &f64| room_px(*us) >= format::tick(*us, step, zone).len() as f64 * TICK_LETTER_PX;
    times
        .filter(fits)
        .map(|us| view! { <span style=timeline.at(us)>{format::tick(us, step, zone)}</span> })
        .collect_view()
}

/// Dragging pans, and the wheel with Ctrl, or a pinch, zooms.
#[component]
fn Panning(children: Children) -> impl IntoView {
    let timeline: Timeline = expect_context();
    let playback = timeline.playback;
    let grabbed = StoredValue::new(None::<(i32, (f64, f64))>);
    let grab = move |event: PointerEvent| {
        timeline.dragged.set_value(false);
        grabbed.set_value(Some((event.client_x(), playback.range_us())));
    };
    let pan = move |event: PointerEvent| {
        let Some((x, (from, to))) = grabbed.get_value().filter(|_| event.buttons() == 1) else {
            return grabbed.set_value(None);
        };
        if timeline.dragged.get_value() || (event.client_x() - x).abs() > 4 {
            timeline.dragged.set_value(true);
            let by = (to - from) * f64::from(x - event.client_x()) / timeline.width_px.get();
            playback.zoom_to(from + by, to + by);
        }
    };
    let wheel = move |event: WheelEvent| {
        if event.ctrl_key() || event.meta_key() {
            event.prevent_default();
            playback.zoom_by((event.delta_y().clamp(-50.0, 50.0) / 150.0).exp(), timeline.time_at(&event));
        }
    };
    let release = move |_| grabbed.set_value(None);
    view! { <div class="timeline" on:pointerdown=grab on:pointermove=pan on:pointerup=release on:wheel=wheel>{children()}</div> }
}
