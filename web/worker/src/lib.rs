//! The playground's worker: it owns the engine, and answers the page's questions one at a time.

mod catalogue;
mod changes;
mod data_files;
mod decode;
mod document;
mod events;
mod incidents;
mod inputs;
mod intake;
mod intermediate;
mod lab;
mod labels;
mod listener;
mod listing;
mod live;
mod network;
mod parameters;
mod plan;
mod plot;
mod race;
mod reading;
mod rearrange;
mod rows;
mod run;
mod seeker;
mod series;
mod starter;
mod subscription;
mod timeline;
mod view;
mod warnings;
mod why;
mod workspace;
mod zone;

use eddyline_lab::sim::Setup;
use eddyline_messages::{
    Advance, GetCatalogue, GetCounts, GetLink, GetNeighbour, GetRace, Open, Question, Request, Time,
};
use js_sys::{Array, Uint8Array};
use lab::Lab;
use seeker::Seeker;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use wasm_bindgen::prelude::*;
use web_sys::{Blob, DedicatedWorkerGlobalScope, FileReaderSync, MessageEvent};
use workspace::Workspace;

/// What is wrong, in words for the user.
type Refusal = String;

/// Reads one of the files that came with the request, by its position.
type ReadFile<'a> = &'a dyn Fn(usize) -> Result<Vec<u8>, Refusal>;

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

/// A monotonic clock, in nanoseconds.
fn clock() -> impl FnMut() -> u64 {
    let performance = scope().performance().expect("workers have a clock");
    move || (performance.now() * 1e6) as u64
}

fn read_file(file: &JsValue) -> Result<Vec<u8>, Refusal> {
    // The text, the events and the rows must fit together in WebAssembly's 4 GB.
    const LARGEST_BYTES: f64 = 300e6;
    let file: &Blob = file.dyn_ref().ok_or("no file was given")?;
    if file.size() > LARGEST_BYTES {
        return Err("the file is over 300 MB, which is too large for a browser; `eddyline run` takes any size".into());
    }
    let bytes = FileReaderSync::new().and_then(|reader| reader.read_as_array_buffer(file));
    Ok(Uint8Array::new(&bytes.map_err(|_| "the file cannot be read, or has changed; choose it again")?.into()).to_vec())
}

/// Answers a question with the type of answer that it is tied to.
fn answer<Q: Question>(question: Q, work: impl FnOnce(Q) -> Result<Q::Answer, Refusal>) -> Result<JsValue, Refusal> {
    serde_wasm_bindgen::to_value(&work(question)?).map_err(|error| error.to_string())
}

/// All that a worker holds.
#[derive(Default)]
pub struct State {
    workspace: Workspace,
    lab: Lab,
    seeker: Seeker,
}

/// Answers any request.
pub fn serve(state: &mut State, request: Request, file: ReadFile<'_>) -> Result<JsValue, Refusal> {
    let State { workspace, lab, seeker } = state;
    match request {
        Request::Open(it) => answer(it, |open| workspace.open(open, file)),
        Request::GetReading(it) => {
            answer(it, |get| Ok(reading::describe(&workspace.document, workspace.run.as_ref(), get.part)))
        }
        Request::GetWarnings(it) => answer(it, |_| workspace.with_run(warnings::of)),
        Request::GetTables(it) => answer(it, |_| workspace.with_run(listing::tables)),
        Request::GetEvent(it) => answer(it, |get| Ok(timeline::find(workspace.run.as_ref(), get.key))),
        Request::GetFindings(it) => answer(it, |get| lab::findings(&get, file)),
        Request::Hear(it) => answer(it, |hear| workspace.hear(hear, file)),
        Request::GetNetwork(it) => {
            answer(it, |get| workspace.with_run(|run| network::network(run, get.moment_us as i64)))
        }
        Request::GetPlot(it) => answer(it, |get| workspace.with_run(|run| plot::plot(run, workspace.history(), get))),
        Request::GetTable(it) => answer(it, |get| workspace.with_run(|run| listing::page(run, &get))),
        Request::Export(it) => answer(it, |export| workspace.export(&export)),
        Request::GetTimeline(it) => answer(it, |get| workspace.with_run(|run| timeline::lanes(run, &get))),
        Request::GetWhy(it) => answer(it, |get| workspace.with_run(|run| why::why(run, &get))),
        Request::FindRow(it) => answer(it, |find| workspace.with_run(|run| timeline::find_row(run, &find))),
        Request::GetChanges(it) => answer(it, |_| Ok(workspace.changes())),
        Request::GetZone(it) => answer(it, |get| Ok(zone::described(Some(&get.name)))),
        Request::Time(it) => answer(it, |time| lab.time(time.open, file)),
        Request::Sweep(it) => answer(it, |sweep| lab.sweep(sweep, file)),
        Request::GetIncidents(it) => answer(it, |_| {
            Ok(incidents::describe(&workspace.document, workspace.labelled.as_ref(), workspace.run.as_ref()))
        }),
        Request::Seek(it) => answer(it, |seek| Ok(seeker.seek(seek, workspace))),
        Request::GetCatalogue(it) => serve_opening(workspace, Opening::GetCatalogue(it), file),
        Request::GetLink(it) => serve_opening(workspace, Opening::GetLink(it), file),
        Request::Advance(it) => serve_opening(workspace, Opening::Advance(it), file),
        Request::GetNeighbour(it) => serve_opening(workspace, Opening::GetNeighbour(it), file),
        Request::GetRace(it) => serve_opening(workspace, Opening::GetRace(it), file),
        Request::GetCounts(it) => serve_opening(workspace, Opening::GetCounts(it), file),
    }
}

/// The [`Request`]s that open the first preset, and play and time its race. The small worker can read no others, which
/// keeps the code for reading them out of it.
#[derive(Deserialize)]
pub enum Opening {
    GetCatalogue(GetCatalogue),
    Open(IgnoredAny),
    Time(IgnoredAny),
    GetLink(GetLink),
    Advance(Advance),
    GetNeighbour(GetNeighbour),
    GetRace(GetRace),
    GetCounts(GetCounts),
}

pub fn serve_opening(workspace: &mut Workspace, request: Opening, _: ReadFile<'_>) -> Result<JsValue, Refusal> {
    match request {
        Opening::GetCatalogue(it) => answer(it, |_| Ok(catalogue::catalogue())),
        Opening::Open(_) => answer(Open::default(), |_| workspace.open_first()),
        Opening::Time(_) => answer(Time::default(), |_| lab::race(Setup::simulated(&catalogue::first()))),
        Opening::GetLink(it) => answer(it, |get| Ok(workspace.document.link(&get.place))),
        Opening::Advance(it) => answer(it, |_| Ok(workspace.advance())),
        Opening::GetNeighbour(it) => answer(it, |step| Ok(workspace.run.as_ref().and_then(|run| run.neighbour(step)))),
        Opening::GetRace(it) => answer(it, |get| workspace.with_run(|run| race::race(run, get.moment_us as i64))),
        Opening::GetCounts(it) => answer(it, |get| workspace.with_run(|run| plan::counts(run, get.moment_us as i64))),
    }
}

/// Serves the page's requests from now on.
pub fn listen<S, R>(serve: fn(&mut S, R, ReadFile<'_>) -> Result<JsValue, Refusal>)
where
    S: Default + 'static,
    R: DeserializeOwned + 'static,
{
    console_error_panic_hook::set_once();
    let mut state = S::default();
    let listen = Closure::<dyn FnMut(MessageEvent)>::new(move |event: MessageEvent| {
        let message = Array::from(&event.data());
        let request = serde_wasm_bindgen::from_value(message.get(0)).map_err(|error| error.to_string());
        let reply = match request
            .and_then(|request| serve(&mut state, request, &|at| read_file(&message.get(1 + at as u32))))
        {
            Ok(answer) => Array::of1(&answer),
            Err(refusal) => Array::of2(&JsValue::UNDEFINED, &refusal.into()),
        };
        _ = scope().post_message(&reply);
    });
    scope().set_onmessage(Some(listen.into_js_value().unchecked_ref()));
    _ = scope().post_message(&JsValue::NULL);
}
