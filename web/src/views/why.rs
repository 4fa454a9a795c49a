//! The panel under the lane that was clicked: the reasons for a row or a gap, or the fields of an event.

use eddyline_messages::{Edit, EventEdit, Mark, NOT_SENT, Reason};
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{ScrollIntoViewOptions, ScrollLogicalPosition};

use super::timeline::{Pick, Timeline};
use crate::parts::prose;
use crate::state::State;

#[component]
pub fn Picked() -> impl IntoView {
    let (session, timeline) = (State::get().session, expect_context::<Timeline>());
    let kind = Memo::new(move |_| timeline.pick.read().as_ref().map(|pick| pick.input));
    let (pick, panel) = (Signal::derive(move || timeline.pick.get().unwrap_or_default()), NodeRef::<Div>::new());
    let lane = Memo::new(move |_| timeline.picked_lane());
    Effect::new(move |_| {
        timeline.why.track();
        let reveal = move || {
            let options = ScrollIntoViewOptions::new();
            options.set_block(ScrollLogicalPosition::Nearest);
            panel
                .try_get_untracked()
                .flatten()
                .inspect(|panel| panel.scroll_into_view_with_scroll_into_view_options(&options));
        };
        lane.get().inspect(|_| request_animation_frame(reveal));
    });
    let close = move |_| {
        timeline.focus_lane();
        timeline.pick.set(None);
    };
    let heading = move || {
        let Pick { stream, input, at_us, mark, event } = pick.get();
        let at = session.moment(at_us);
        match (input, mark) {
            (true, Some(mark)) => format!("Event {} of {stream}, at {at}", mark.id),
            (true, None) => format!("{stream} at {at}"),
            (false, Some(_)) => format!("Why {stream} has this row at {at}"),
            (false, None) if event.is_some() => format!("What came of the event at {at} in {stream}"),
            (false, None) if timeline.why.read().gave => format!("Why {stream} has a row at {at}"),
            (false, None) if timeline.why.read().about.stream.is_empty() => format!("{stream} at {at}"),
            (false, None) => format!("Why {stream} has no row at {at}"),
        }
    };
    let body = move |input: bool| {
        view! {
            <div class="picked stack">
                <div class="row"><h3 class="grow">{heading}</h3> <button on:click=close>"Close"</button></div>
                {if input { view! { <Event pick=pick /> }.into_any() } else { view! { <Reasons pick=pick /> }.into_any() }}
            </div>
        }
    };
    let order = move || lane.get().map_or(usize::from(u16::MAX), |lane| 2 * lane + 1).to_string();
    // A drag in the panel selects text, and must not pan the lanes.
    view! { <div class="answer" aria-live="polite" node_ref=panel style:order=order on:pointerdown=|event| event.stop_propagation()>{move || kind.get().map(body)}</div> }
}

#[component]
fn Reasons(pick: Signal<Pick>) -> impl IntoView {
    let (session, timeline) = (State::get().session, expect_context::<Timeline>());
    let sequels = Memo::new(move |_| {
        let own = pick.get().mark;
        timeline.why.get().sequels.into_iter().filter(|row| Some(row) != own.as_ref()).collect::<Vec<_>>()
    });
    let sequel = move |row: Mark| {
        let label = format!("{} at {}", row.label, session.moment(row.time_us));
        let choose = move |_| {
            timeline.focus_lane();
            timeline.choose(Pick { at_us: row.time_us, mark: Some(row.clone()), event: None, ..pick.get() });
        };
        view! { <button on:click=choose>{label}</button> }
    };
    let reason = move |Reason { subject, key, verdict, details }| {
        let details = details.iter().map(|detail| view! { <li>{prose(detail)}</li> }).collect_view();
        let show = key.map(|key| {
            let label = format!("Show {subject}");
            view! { " " <button class="link" aria-label=label on:click=move |_| timeline.key.set(key.clone())>"Show"</button> }
        });
        view! { <div class="reason"><p><b>{subject}</b> " " {prose(&verdict)} {show}</p> <ul class="notes">{details}</ul></div> }
    };
    view! {
        {move || pick.get().mark.map(|mark| view! { <pre>{mark.fields}</pre> })}
        <p hidden=move || pick.read().mark.as_ref().is_none_or(|mark| mark.tag != NOT_SENT)>
            "Receivers have not had this row. The sorted events give it, but its own sender's clock has not reached it, or nobody was listening then."
        </p>
        <div class="row sequels" hidden=move || sequels.read().is_empty()>
            <b>"It took part in"</b> <div class="chips">{move || sequels.get().into_iter().map(sequel).collect_view()}</div>
        </div>
        {move || timeline.why.get().reasons.into_iter().map(reason).collect_view()}
        <label class="row muted" hidden=move || pick.read().mark.is_some()>
            "Only for the key" <input prop:value=timeline.key on:change=move |event| timeline.key.set(event_target_value(&event)) />
        </label>
    }
}

#[component]
fn Event(pick: Signal<Pick>) -> impl IntoView {
    let (session, timeline) = (State::get().session, expect_context::<Timeline>());
    let editable = move || session.plan.read().editable;
    let change = move |edit: EventEdit| {
        // The whole output then follows the edit.
        timeline.playback.seek(f64::INFINITY);
        session.edit(Edit::Event(edit));
    };
    let with_mark =
        move |edit: &dyn Fn(Mark) -> EventEdit| pick.get().mark.into_iter().for_each(|mark| change(edit(mark)));
    let nudge = move |steps: f64| {
        with_mark(&|mark| EventEdit::Shift { event: mark.key, by_us: steps * timeline.snap_us() * 5.0 })
    };
    let delete = move |_| {
        with_mark(&|mark| EventEdit::Delete { event: mark.key });
        timeline.focus_lane();
        timeline.pick.set(None);
    };
    let retype = move |event| with_mark(&|mark| EventEdit::Set { event: mark.key, fields: event_target_value(&event) });
    let add = move |_| {
        change(EventEdit::Add { stream: pick.get().stream, at_us: pick.get().at_us });
        timeline.focus_lane();
    };
    let outputs = Memo::new(move |_| {
        let lanes = timeline.lanes.read();
        lanes
            .iter()
            .filter(|lane| !lane.input && !lane.intermediate)
            .map(|lane| lane.stream.clone())
            .collect::<Vec<_>>()
    });
    let ask = move |stream: String| {
        let (label, at_us) = (stream.clone(), move || pick.get().at_us);
        let choose = move |_| {
            let lanes = timeline.lanes.get();
            let mut marks = lanes.into_iter().filter(|lane| lane.stream == stream).flat_map(|lane| lane.marks);
            let event = pick.get().mark.map(|event| event.key);
            let mark = marks.find(|mark| mark.cause == event);
            timeline.key.set(String::new());
            timeline.choose(Pick { stream: stream.clone(), input: false, at_us: at_us(), mark, event });
            timeline.focus_lane();
        };
        view! { <button on:click=choose>{label}</button> }
    };
    // A memo, so that an answer about the same fields does not undo what is being typed.
    let fields = Memo::new(move |_| pick.get().mark.map(|mark| (mark.key, mark.fields)).unwrap_or_default());
    let on_event = move || pick.read().mark.is_some();
    view! {
        <div class="row end" hidden=move || !on_event()>
            <label class="field grow">"Fields, as JSON"
                <input class="code" readonly=move || !editable() prop:value=move || fields.get().1 on:change=retype />
            </label>
            <div class="row" hidden=move || !editable()>
                <button on:click=move |_| nudge(-1.0)>"Earlier"</button>
                <button on:click=move |_| nudge(1.0)>"Later"</button>
                <button on:click=delete>"Delete"</button>
            </div>
        </div>
        <div class="row" hidden=move || !on_event()>
            <span class="muted">"What came of it in"</span>
            <div class="chips">{move || outputs.get().into_iter().map(ask).collect_view()}</div>
        </div>
        <div class="row" hidden=on_event>
            <button class="primary" hidden=move || !editable() on:click=add>"Add an event here"</button>
            <p class="muted" hidden=editable>"Zoom in until events stand apart, and click one to see its fields."</p>
        </div>
    }
}
