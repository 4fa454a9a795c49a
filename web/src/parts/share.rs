//! The link, the command that repeats it, and the experiment as a file.

use eddyline_messages::{Export, Exported};
use leptos::html::Dialog;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use super::prose;
use crate::state::{Address, State};

/// The longest link that every shell takes as an argument.
const LONGEST_ARGUMENT: usize = 8_000;

#[component]
pub fn Share() -> impl IntoView {
    let (State { session, playback, .. }, address) = (State::get(), Address::get());
    let dialog = NodeRef::<Dialog>::new();
    let (said, saved) = (RwSignal::new(""), RwSignal::new(None::<String>));
    let open = move |_| {
        said.set("");
        saved.set(None);
        session.finish_typing();
        address.link.set(None);
        address.refresh();
        dialog.get().map(|dialog| dialog.show_modal());
    };
    // The name is the experiment's own, so that the command cannot pick up an older file in its place.
    let file_name = move || address.link.read().as_ref().map(|link| format!("experiment-{}.toml", &link.id[..8]));
    let save = move |_| {
        let export = Export { file: Exported::Experiment, filter: String::new(), place: playback.place() };
        let name = file_name();
        session.export(name.clone().unwrap_or_default(), export, move || saved.set(name));
    };
    let save_test = move |_| {
        let name = file_name().unwrap_or_default().replace(".toml", ".test.toml");
        let told = move || said.set("Saved. `eddyline test` on that file checks that the rules still give these rows.");
        session.export(name, Export { file: Exported::Test, ..Export::default() }, told);
    };
    let has_rows = move || address.link.read().is_some() && session.opened.read().plan.is_some();
    let shape = Memo::new(move |_| address.link.read().as_ref().map(|link| (link.whole, link.fragment.is_some())));
    let command = move || {
        let link = address.link.get()?;
        let argument = match link.fragment.filter(|fragment| link.whole && fragment.len() <= LONGEST_ARGUMENT) {
            Some(fragment) => format!("\"{fragment}\""),
            None => saved.get().filter(|name| Some(name) == file_name().as_ref())?,
        };
        Some(format!("eddyline simulate {argument}"))
    };
    let field = move |label: &'static str,
                      button: &'static str,
                      lacking: &'static str,
                      text: Signal<Option<String>>| {
        let text = move || text.get();
        view! {
            <div class="row end">
                <label class="field grow">{label} <input readonly placeholder=move || shape.get().map(|_| lacking) prop:value=move || text().unwrap_or_default() /></label>
                <button disabled=move || text().is_none() on:click=move |_| copy(text().unwrap_or_default(), said)>{button}</button>
            </div>
        }
    };
    let scope = move || match shape.get().map(|(whole, linked)| (whole && linked, linked)).unwrap_or_default() {
        _ if shape.get().is_none() => "There is no link yet. If the run is slow, Stop lets it be made.",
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
                <p class:notice=move || shape.get().is_some_and(|shape| shape != (true, true))>{scope}</p>
                {field("Link", "Copy link", "None", Signal::derive(move || address.url()))}
                {field("The same rows on the command line", "Copy command", "It needs the file, so save that first", Signal::derive(command))}
                <div class="row">
                    <button disabled=move || shape.get().is_none() on:click=save>"Save as a file"</button>
                    <button disabled=move || !has_rows() on:click=save_test>"Save as a test"</button>
                    <span class="grow muted" role="status">{move || prose(said.get())}</span>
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
