//! Play, pause, step, scrub, speed and Stop.

use leptos::prelude::*;

use super::Icon;
use crate::format;
use crate::state::{Connection, State};

const SPEEDS: [f64; 6] = [0.1, 0.25, 0.5, 1.0, 2.0, 4.0];
const SCRUB_STEPS: f64 = 1000.0;

#[component]
pub fn Transport() -> impl IntoView {
    let State { session, playback, .. } = State::get();
    let playing = Memo::new(move |_| playback.playing.get() && !session.stopped.get());
    let verb = move || if playing.get() { "Pause" } else { "Play" };
    let share = move || {
        let (start, end) = playback.span_us.get();
        if end > start { (playback.moment_us.get() - start) / (end - start) } else { 1.0 }
    };
    let scrub = move |event| {
        let (start, end) = playback.span_us.get();
        playback.seek(start + (end - start) * format::number(&event_target_value(&event)).unwrap_or(0.0) / SCRUB_STEPS);
    };
    // During playback the position has more digits than are useful, so it is rounded.
    let clock = move || {
        let (start, end) = playback.span_us.get();
        let unit = 10_f64.powf((end - start).max(1e3).log10().floor() - 3.0).min(1e6);
        let ticking = session.live.connection.get() != Connection::Off && playback.moment_us.get() >= end;
        let unit = if ticking { 1e6 } else { unit };
        session.moment((playback.moment_us.get() / unit).floor() * unit)
    };
    let speed = move |speed: f64| view! { <option value=speed selected=speed == 1.0>{format!("{speed}×")}</option> };
    let stop = move |_| {
        playback.playing.set(false);
        session.stop();
    };
    view! {
        <div class="transport" role="group" aria-label="Playback">
            <button aria-label="Step back" title="Step back" on:click=move |_| playback.step(false)>{Icon::Back.draw()}</button>
            <button aria-label=verb title=verb on:click=move |_| playback.play_or_pause()>
                {move || if playing.get() { Icon::Pause } else { Icon::Play }.draw()}
            </button>
            <button aria-label="Step forward" title="Step forward" on:click=move |_| playback.step(true)>{Icon::Forward.draw()}</button>
            <input type="range" aria-label="Moment" aria-valuetext=clock min="0" max=SCRUB_STEPS prop:value=move || share() * SCRUB_STEPS on:input=scrub />
            <span class="clock">{clock}</span>
            <select aria-label="Speed" on:change=move |event| playback.speed.set(format::number(&event_target_value(&event)).unwrap_or(1.0))>
                {SPEEDS.map(speed).collect_view()}
            </select>
            <button title="End the run and all measuring" disabled=move || session.stopped.get() && !session.working.get() on:click=stop>"Stop"</button>
        </div>
        <div class="working" class:on=session.working style:width=move || {
            let progress = session.progress.read();
            format!("{}%", if progress.done { 100.0 } else { 5.0 + 95.0 * progress.recorded }.round())
        }></div>
    }
}
