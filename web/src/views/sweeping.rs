//! A strategy's window as a grid of rows, with those that it touches lit.

use eddyline_messages::Race;
use gloo_timers::callback::Interval;
use leptos::html::Canvas;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

use crate::state::{State, reduced_motion};
use crate::{format, glue};

const FRAME_MS: u32 = 33;
/// One sweep is slowed down to this many frames, so that the eye can follow it.
const SWEEP_FRAMES: u32 = 24;
/// Beyond this, a cell stands for several rows.
const MOST_CELLS: f64 = 600.0;

fn rows_per_cell(race: &Race) -> f64 {
    (race.widest / MOST_CELLS).ceil().max(1.0)
}

#[component]
pub fn Sweeping(index: usize, race: ReadSignal<Race>) -> impl IntoView {
    let State { session, playback, theme, .. } = State::get();
    let (canvas, frame) = (NodeRef::<Canvas>::new(), RwSignal::new(None::<u32>));
    let inks = Memo::new(move |_| {
        theme.dark.track();
        [glue::colour(["reactive", "iterative"][index]), glue::colour("cell")]
    });
    Effect::new(move |_| {
        frame.set(None);
        let moving = index == 1 && playback.playing.get() && !session.stopped.get() && !reduced_motion();
        moving.then(|| {
            Interval::new(FRAME_MS, move || {
                frame.update(|frame| *frame = Some(frame.map_or(0, |n| (n + 1) % SWEEP_FRAMES)))
            })
        })
    });
    let resized = Trigger::new();
    let resizing = window_event_listener(leptos::ev::resize, move |_| resized.notify());
    on_cleanup(move || resizing.remove());
    Effect::new(move || {
        resized.track();
        let swept = frame.get().map(|frame| f64::from(frame + 1) / f64::from(SWEEP_FRAMES));
        canvas.get().and_then(|canvas| paint(&canvas, &race.read(), index, swept, &inks.read()));
    });
    let caption = move || {
        let race = race.read();
        let scale = Some(rows_per_cell(&race)).filter(|rows| *rows > 1.0);
        let scale = scale.map(|rows| format!(", {} to a cell", format::count(rows))).unwrap_or_default();
        match race.full_us {
            Some(full_us) if playback.moment_us.get() < full_us => {
                format!("Filling: {} of {}{scale}", format::count(race.window), format::counted(race.widest, "row"))
            }
            _ => format!("{} in the windows{scale}", format::counted(race.window, "row")),
        }
    };
    view! { <figure><canvas node_ref=canvas aria-hidden="true"></canvas> <figcaption class="muted">{caption}</figcaption></figure> }
}

/// `swept` is how far through its rows a sweep has got; `None` shows it finished.
fn paint(canvas: &HtmlCanvasElement, race: &Race, index: usize, swept: Option<f64>, inks: &[String; 2]) -> Option<()> {
    let ratio = window().device_pixel_ratio();
    let (width, height) = (f64::from(canvas.client_width()) * ratio, f64::from(canvas.client_height()) * ratio);
    canvas.set_width(width as u32);
    canvas.set_height(height as u32);
    let pen: CanvasRenderingContext2d = canvas.get_context("2d").ok()??.unchecked_into();

    let (runner, scale) = (&race.runners[index], rows_per_cell(race));
    let (cells, room) = ((race.window / scale).ceil(), (race.widest / scale).ceil().max(24.0));
    let fitting = |lines: u32| (height / f64::from(lines)).min(width / (room / f64::from(lines)).ceil());
    let side = (1..=30).map(fitting).fold(1.0, f64::max).floor();
    let (across, gap) = ((width / side).floor().max(1.0), (side / 6.0).ceil());
    let touched = if runner.stopped { 0.0 } else { (runner.touched_now / scale).ceil().min(cells) };
    let head = cells - touched + touched * swept.unwrap_or(1.0);
    for cell in (0..room as u32).map(f64::from) {
        let (x, y, size) = (cell % across * side, (cell / across).floor() * side, side - gap);
        let lit = match index {
            _ if cell >= cells || touched == 0.0 => 0.0,
            0 => f64::from(cell == cells - 1.0 || (cell == 0.0 && race.sliding)),
            _ if cell < cells - touched || cell >= head => 0.0,
            _ if swept.is_none() => 0.85,
            // Brightest at the head, with a fading trail.
            _ => (1.0 - 2.5 * (head - cell) / touched).max(0.4),
        };
        pen.set_global_alpha(if cell < cells { 1.0 } else { 0.22 });
        pen.set_fill_style_str(&inks[1]);
        pen.fill_rect(x, y, size, size);
        if lit > 0.0 {
            pen.set_global_alpha(lit);
            pen.set_fill_style_str(&inks[0]);
            pen.fill_rect(x, y, size, size);
            if index == 0 {
                // A plus on the row that comes in, and a minus on the one that leaves.
                let (arm, thick) = (size * 0.6, (size / 7.0).ceil());
                pen.clear_rect(x + (size - arm) / 2.0, y + (size - thick) / 2.0, arm, thick);
                if cell == cells - 1.0 {
                    pen.clear_rect(x + (size - thick) / 2.0, y + (size - arm) / 2.0, thick, arm);
                }
            }
        }
    }
    Some(())
}
