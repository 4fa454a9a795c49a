//! The user's recent experiments, which the browser keeps together with their large files.

use eddyline_messages::{Link, Opened};
use js_sys::Promise;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::{Deserialize, Serialize};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::File;

use super::Session;
use super::address::KEPT;
use crate::glue::{self, to_js};

/// `glue/storage.ts` has the same type.
#[derive(Clone, Serialize, Deserialize)]
pub struct Work {
    pub id: String,
    pub title: String,
    text: String,
    fingerprints: Vec<String>,
    pub saved_ms: f64,
}

#[derive(Clone, Copy)]
pub struct Kept {
    /// Fires when the storage has been written to.
    pub changed: Trigger,
    /// Whether the last save failed.
    pub failed: RwSignal<bool>,
}

/// Calls `then` with a promise's value, or with `None` if it fails.
fn when(promise: Promise, then: Box<dyn FnOnce(Option<JsValue>)>) {
    spawn_local(async move { then(JsFuture::from(promise).await.ok()) });
}

impl Kept {
    pub fn new() -> Kept {
        Kept { changed: Trigger::new(), failed: RwSignal::new(false) }
    }

    /// Saves the open experiment, in place of the version with the id `replaces`.
    pub fn save(self, session: Session, opened: &Opened, link: &Link, replaces: Option<String>) {
        let large = opened.files.iter().filter(|_| opened.left_out);
        let mut fingerprints: Vec<String> = large.filter_map(|file| file.fingerprint.clone()).collect();
        fingerprints.dedup();
        let (open, files) = session.copy();
        let file = |fingerprint: &String| {
            let position = open.files.iter().position(|tag| tag.fingerprint.as_ref() == Some(fingerprint));
            position.map_or(JsValue::UNDEFINED, |position| files[position].clone().into())
        };
        let files = fingerprints.iter().map(file).collect();
        let (id, title, text) = (link.id.clone(), opened.title.clone(), link.text.clone());
        let work = Work { id, title, text, fingerprints, saved_ms: js_sys::Date::now() };
        self.write(glue::keep_work(to_js(&work), replaces, files));
    }

    pub fn clear(self) {
        self.write(glue::clear_work());
    }

    fn write(self, writing: Promise) {
        let done = move |result: Option<JsValue>| {
            self.failed.set(result.is_none());
            self.changed.notify();
        };
        when(writing, Box::new(done));
    }
}

/// Keeps an experiment for the playground of the same site, and gives the fragment that opens it there.
pub async fn hand_over(title: String, text: String) -> Option<String> {
    let saved_ms = js_sys::Date::now();
    let id = format!("{:x}{:08x}", saved_ms as u64, (js_sys::Math::random() * f64::from(u32::MAX)) as u32);
    let work = Work { id, title, text, fingerprints: Vec::new(), saved_ms };
    JsFuture::from(glue::keep_work(to_js(&work), None, js_sys::Array::new())).await.ok()?;
    Some(format!("{KEPT}{}", work.id))
}

/// Newest first.
pub fn recent(then: impl FnOnce(Vec<Work>) + 'static) {
    let read = |list: Option<JsValue>| serde_wasm_bindgen::from_value(list?).ok();
    when(glue::recent_work(), Box::new(move |list| then(read(list).unwrap_or_default())));
}

pub fn text(id: &str, then: impl FnOnce(Option<String>) + 'static) {
    when(glue::kept_text(id), Box::new(move |text| then(text.and_then(|text| text.as_string()))));
}

/// Those of some files that are kept, each with its fingerprint.
pub fn files(fingerprints: Vec<String>, then: impl FnOnce(Vec<(File, String)>) + 'static) {
    let all: js_sys::Array = fingerprints.iter().map(|fingerprint| glue::kept_file(fingerprint)).collect();
    let found = move |files: Option<JsValue>| {
        let files = files.map(|files| js_sys::Array::from(&files).to_vec()).unwrap_or_default();
        then(
            files.into_iter().zip(fingerprints).filter_map(|(file, key)| Some((file.dyn_into().ok()?, key))).collect(),
        );
    };
    when(Promise::all(&all), Box::new(found));
}
