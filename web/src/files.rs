//! Files to and from the user's disk.

use eddyline_messages::PASTED_FILE;
use gloo_timers::callback::Timeout;
use js_sys::Array;
use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Blob, File, FileList, HtmlAnchorElement, HtmlInputElement, Url};

/// Saves a file, from the text or the `Blob` that it holds.
pub fn download(name: &str, content: &JsValue) {
    let Ok(blob) = Blob::new_with_blob_sequence(&Array::of1(content)) else { return };
    let (Ok(url), Ok(anchor)) = (Url::create_object_url_with_blob(&blob), document().create_element("a")) else {
        return;
    };
    let anchor: HtmlAnchorElement = anchor.unchecked_into();
    anchor.set_href(&url);
    anchor.set_download(name);
    anchor.click();
    Timeout::new(60_000, move || drop(Url::revoke_object_url(&url))).forget();
}

/// Pasted text, which is then read like any file. It stays a JavaScript string, since it may be large.
pub fn from_text(text: &JsValue) -> Option<File> {
    File::new_with_str_sequence(&Array::of1(text), PASTED_FILE).ok()
}

pub fn listed(files: Option<FileList>) -> Vec<File> {
    files.map(|files| (0..files.length()).filter_map(|index| files.get(index)).collect()).unwrap_or_default()
}

/// A button that asks for at least one file.
#[component]
pub fn FileButton(
    label: &'static str,
    chosen: impl Fn(Vec<File>) + 'static,
    #[prop(optional)] multiple: bool,
) -> impl IntoView {
    let change = move |event| {
        let input: HtmlInputElement = event_target(&event);
        let files = listed(input.files());
        if !files.is_empty() {
            chosen(files);
        }
        // Without this reset, choosing the same file again would not fire a change event.
        input.set_value("");
    };
    view! { <label class="button">{label} <input class="unseen" type="file" multiple=multiple on:change=change /></label> }
}
