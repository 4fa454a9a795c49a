//! The link, the command that repeats it, and the experiment as a file.

use eddyline_messages::{Export, Exported};
use leptos::html::Dialog;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use crate::state::State;

const FILE_NAME: &str = "experiment.toml";
/// The longest link that every shell takes as an argument.
const LONGEST_ARGUMENT: usize = 8_000;

#[component]
pub fn Share() -> impl IntoView {
    let State { session, playback, address, .. } = State::get();
    let dialog = NodeRef::<Dialog>::new();
    let (said, fresh) = (RwSignal::new(""), RwSignal::new(false));
    // Until the worker has answered once, a missing link does not mean that the experiment is too large.
    let answered = RwSignal::new(false);
    Effect::watch(move || address.link.track(), move |_, _, _| [fresh, answered].map(|flag| flag.set(true)), false);
    let open = move |_| {
        said.set("");
        fresh.set(session.stopped.get_untracked());
        address.refresh();
        dialog.get().map(|dialog| dialog.show_modal());
    };
    let save = move |_| {
        let export = Export { file: Exported::Experiment, filter: String::new(), place: playback.place() };
        session.export(FILE_NAME.into(), export);
    };
    let whole = move || address.link.with(|link| link.whole && link.fragment.is_some());
    let command = move || {
        let fragment = address.link.get().fragment.filter(|fragment| whole() && fragment.len() <= LONGEST_ARGUMENT);
        Some(format!("eddyline simulate {}", fragment.map_or(FILE_NAME.into(), |fragment| format!("\"{fragment}\""))))
    };
    let field = move |label: &'static str, button: &'static str, text: Signal<Option<String>>| {
        let text = move || text.get().filter(|_| fresh.get());
        view! {
            <div class="row end">
                <label class="field grow">{label} <input readonly prop:value=move || text().unwrap_or_default() /></label>
                <button disabled=move || text().is_none() on:click=move |_| copy(text().unwrap_or_default(), said)>{button}</button>
            </div>
        }
    };
    let scope = move || match (whole(), address.link.read().fragment.is_some()) {
        _ if !answered.get() => "There is no link yet. It is made while the experiment runs.",
        (false, true) if session.live.is_recording() => {
            "The link holds the rules and the broker's address, but no messages and no password. A file holds the messages too."
        }
        (true, _) => "The link holds the rules, parameters, data, view and moment. Nothing is stored on a server.",
        (false, true) => {
            "The data is too large for a link, which holds only the rest. Save the experiment as a file to send it whole."
        }
        (false, false) => "This experiment is too large for a link. Save it as a file to send it.",
    };
    view! {
        <button class="primary" on:click=open>"Share"</button>
        <dialog node_ref=dialog aria-labelledby="share-title">
            <div class="stack">
                <h2 id="share-title">"Share this experiment"</h2>
                <p class:notice=move || answered.get() && !whole()>{scope}</p>
                {field("Link", "Copy link", Signal::derive(move || address.url()))}
                {field("The same rows on the command line", "Copy command", Signal::derive(command))}
                <div class="row">
                    <button on:click=save>"Save as a file"</button>
                    <span class="grow muted" role="status">{said}</span>
                    <button on:click=move |_| dialog.get().iter().for_each(|dialog| dialog.close())>"Close"</button>
                </div>
            </div>
        </dialog>
    }
}

fn copy(text: String, said: RwSignal<&'static str>) {
    spawn_local(async move {
        // There is no clipboard on a page served over plain HTTP from another machine.
        let clipboard = window().navigator().clipboard();
        let copied = !clipboard.is_undefined() && JsFuture::from(clipboard.write_text(&text)).await.is_ok();
        said.set(if copied { "Copied." } else { "The browser did not allow it. Select the text and copy it." });
    });
}
