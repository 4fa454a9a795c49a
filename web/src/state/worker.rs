//! A worker that answers questions. It starts when first asked, and can be ended in the middle of anything.
//!
//! A request is `[request, ...files]`. Replies come in the same order, each `[answer]` or `[undefined, message]`, after
//! one `null` that says the worker is listening.

use std::collections::VecDeque;

use eddyline_messages::{Question, Request};
use js_sys::Array;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{File, MessageEvent};

use crate::glue::to_js;

#[derive(Clone, PartialEq)]
pub enum Unanswered {
    /// The worker's reason.
    Refused(String),
    /// The worker did not load, or ran out of memory. The next question starts another.
    Crashed,
    /// [`Worker::end`] was called.
    Ended,
}

impl Unanswered {
    /// What to tell the user, unless they caused it.
    pub fn message(self) -> Option<String> {
        match self {
            Unanswered::Refused(message) => Some(message),
            Unanswered::Crashed => Some("The engine stopped: it ran out of memory, or could not be loaded.".into()),
            Unanswered::Ended => None,
        }
    }
}

type Reply = Box<dyn FnOnce(Result<JsValue, Unanswered>)>;

struct Running {
    worker: web_sys::Worker,
    /// Requests made before it was listening.
    unsent: Option<Vec<Array>>,
    waiting: VecDeque<Reply>,
}

#[derive(Clone, Copy)]
pub struct Worker(StoredValue<Option<Running>, LocalStorage>, Build);

/// The worker comes in two builds, so that little is fetched before the user acts.
#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    /// Small, and able only to play and time the first race.
    Opener,
    Whole,
}

impl Worker {
    pub fn new(build: Build) -> Worker {
        Worker(StoredValue::new_local(None), build)
    }

    pub fn build(self) -> Build {
        self.1
    }

    pub fn ask<Q: Question>(
        self,
        question: Q,
        files: &[File],
        then: impl FnOnce(Result<Q::Answer, Unanswered>) + 'static,
    ) {
        let read = |answer| serde_wasm_bindgen::from_value(answer).map_err(|_| Unanswered::Crashed);
        self.send(question.into(), files, Box::new(move |reply| then(reply.and_then(read))));
    }

    /// Asks, and leaves the answer as JavaScript has it: copying a large one into the page would stall it.
    pub fn send(self, request: Request, files: &[File], reply: Reply) {
        self.post(&to_js(&request), files, reply);
    }

    /// [`Worker::send`] for a request that is JavaScript data already.
    pub fn post(self, request: &JsValue, files: &[File], reply: Reply) {
        if self.0.with_value(Option::is_none) {
            self.0.set_value(self.start());
        }
        let message = Array::of1(request);
        files.iter().for_each(|file| _ = message.push(file));
        let mut slot = self.0.write_value();
        let Some(running) = slot.as_mut() else {
            drop(slot);
            return reply(Err(Unanswered::Crashed));
        };
        running.waiting.push_back(reply);
        match &mut running.unsent {
            Some(unsent) => unsent.push(message),
            None => _ = running.worker.post_message(&message),
        }
    }

    pub fn is_busy(self) -> bool {
        self.0.with_value(|running| running.as_ref().is_some_and(|running| !running.waiting.is_empty()))
    }

    pub fn end(self) {
        self.fail(Unanswered::Ended);
    }

    fn fail(self, why: Unanswered) {
        let Some(running) = self.0.try_update_value(Option::take).flatten() else { return };
        running.worker.set_onmessage(None);
        running.worker.set_onerror(None);
        running.worker.terminate();
        running.waiting.into_iter().for_each(|reply| reply(Err(why.clone())));
    }

    fn start(self) -> Option<Running> {
        let script = if self.1 == Build::Opener { "eddyline-opener_loader.js" } else { "eddyline-worker_loader.js" };
        let worker = web_sys::Worker::new(script).ok()?;
        let message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| self.receive(event.data()));
        let error = Closure::<dyn Fn()>::new(move || self.fail(Unanswered::Crashed));
        worker.set_onmessage(Some(message.into_js_value().unchecked_ref()));
        worker.set_onerror(Some(error.into_js_value().unchecked_ref()));
        Some(Running { worker, unsent: Some(Vec::new()), waiting: VecDeque::new() })
    }

    fn receive(self, data: JsValue) {
        let mut slot = self.0.write_value();
        let Some(running) = slot.as_mut() else { return };
        if let Some(unsent) = running.unsent.take() {
            return unsent.iter().for_each(|message| _ = running.worker.post_message(message));
        }
        let (reply, data) = (running.waiting.pop_front(), Array::from(&data));
        // The callback may send another request, so the borrow must end first.
        drop(slot);
        if let Some(reply) = reply {
            reply(data.get(1).as_string().map_or_else(|| Ok(data.get(0)), |why| Err(Unanswered::Refused(why))));
        }
    }
}
