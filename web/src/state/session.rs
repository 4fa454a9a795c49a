//! The open experiment: its edits on their way to the worker, and what the worker last said of it.

use std::sync::Arc;

use eddyline_messages::{
    Advance, Catalogue, Edit, Export, FileTag, GetCatalogue, Open, Opened, Plan, Progress, Question, Source,
};
use leptos::prelude::*;
use web_sys::File;

use super::{Build, Unanswered, Worker};
use crate::files;

/// What the page opens when its address holds nothing.
const FIRST_PRESET: &str = "base";

/// What is still to be sent. Nothing leaves it until the worker has answered, so ending the worker loses no edit.
#[derive(Default)]
struct Outbox {
    text: String,
    /// Whether `text` is another experiment than the one on show.
    arriving: bool,
    edits: Vec<Edit>,
    /// Whether the worker's run is of something else.
    stale: bool,
    asking: bool,
    /// Counts what has been opened, so that a late answer about an earlier experiment is dropped.
    generation: u32,
    file: Option<(FileTag, File)>,
}

#[derive(Clone, Copy)]
pub struct Session {
    worker: StoredValue<Worker>,
    /// Takes over from the opener as soon as more is wanted than the first race.
    whole: Worker,
    outbox: StoredValue<Outbox, LocalStorage>,
    pub catalogue: RwSignal<Catalogue>,
    pub opened: RwSignal<Arc<Opened>>,
    /// The plan of the run on show, which outlasts an error in the rules.
    pub plan: RwSignal<Plan>,
    pub progress: RwSignal<Progress>,
    /// Counts the experiments and files that have arrived, as against edits.
    pub arrivals: RwSignal<u32>,
    /// Why a link, a file or an edit was not taken.
    pub notice: RwSignal<Option<String>>,
    pub working: RwSignal<bool>,
    pub stopped: RwSignal<bool>,
    /// Fires when the user ends all work.
    pub stopping: Trigger,
}

impl Session {
    pub fn new() -> Session {
        Session {
            worker: StoredValue::new(Worker::new(Build::Opener)),
            whole: Worker::new(Build::Whole),
            outbox: StoredValue::new_local(Outbox::default()),
            catalogue: RwSignal::default(),
            opened: RwSignal::default(),
            plan: RwSignal::default(),
            progress: RwSignal::default(),
            arrivals: RwSignal::new(0),
            notice: RwSignal::new(None),
            working: RwSignal::new(false),
            stopped: RwSignal::new(false),
            stopping: Trigger::new(),
        }
    }

    fn worker(self) -> Worker {
        self.worker.get_value()
    }

    /// Moves the run to the whole worker, if it is not there yet.
    pub fn need_whole(self) {
        if self.worker().build() == Build::Opener && !self.stopped.get_untracked() {
            self.resume();
        }
    }

    pub fn source(self) -> Source {
        self.opened.read().source
    }

    /// Opens a link or an example; with an empty text, the first preset.
    pub fn open(self, text: &str) {
        if self.outbox.read_value().asking {
            self.worker().end();
        }
        self.outbox.update_value(|outbox| {
            outbox.text = if text.is_empty() { FIRST_PRESET } else { text }.into();
            outbox.edits.clear();
            outbox.arriving = true;
            outbox.generation += 1;
        });
        self.notice.set(None);
        self.resume();
    }

    pub fn edit(self, edit: Edit) {
        self.outbox.write_value().edits.push(edit);
        self.notice.set(None);
        self.resume();
    }

    /// Takes in a file of data or rules, or an experiment.
    pub fn load(self, file: File) {
        self.outbox.update_value(|outbox| {
            let serial = outbox.file.as_ref().map_or(0, |(tag, _)| tag.serial + 1);
            outbox.file = Some((FileTag { name: file.name(), serial }, file));
        });
        self.edit(Edit::Load);
    }

    /// Ends whatever the engine is doing.
    pub fn stop(self) {
        self.stopped.set(true);
        self.worker().end();
        self.stopping.notify();
    }

    /// Runs the experiment from its start.
    pub fn resume(self) {
        if self.stopped.get_untracked() {
            self.stopped.set(false);
        }
        let opening = self.outbox.with_value(|outbox| {
            outbox.generation == 1 && outbox.text == FIRST_PRESET && !outbox.asking && outbox.edits.is_empty()
        });
        if !opening && self.worker().build() == Build::Opener {
            let opener = self.worker();
            self.worker.set_value(self.whole);
            opener.end();
        }
        if self.catalogue.read_untracked().examples.is_empty() {
            self.worker()
                .ask(GetCatalogue {}, None, move |answer| _ = answer.map(|catalogue| self.catalogue.set(catalogue)));
        }
        self.outbox.write_value().stale = true;
        self.pump();
    }

    /// What another worker needs to open the same experiment.
    pub fn copy(self) -> (Open, Option<File>) {
        let (tag, file) = self.outbox.read_value().file.clone().unzip();
        (Open { text: self.opened.read_untracked().document.clone(), file: tag, ..Open::default() }, file)
    }

    /// Sends the next request: edits first, then more of the run.
    fn pump(self) {
        let mut outbox = self.outbox.write_value();
        if outbox.asking {
            return;
        }
        let (stale, generation) = (std::mem::take(&mut outbox.stale), outbox.generation);
        outbox.asking = !self.stopped.get_untracked() && (stale || !self.progress.read_untracked().done);
        let (tag, file) = outbox.file.clone().unzip();
        let open =
            Open { text: outbox.text.clone(), edits: outbox.edits.clone(), file: tag, keep_run: !outbox.arriving };
        let asking = outbox.asking;
        drop(outbox);
        self.working.set(asking);
        if asking && stale {
            let (sent, loaded) = (open.edits.len(), open.edits.contains(&Edit::Load));
            self.worker().ask(open, file.as_ref(), move |answer| {
                self.settle(generation, answer, |opened| self.show(opened, sent, loaded))
            });
        } else if asking {
            self.worker().ask(Advance {}, None, move |answer| {
                self.settle(generation, answer, |progress| self.progress.set(progress))
            });
        }
    }

    fn settle<A>(self, generation: u32, answer: Result<A, Unanswered>, take: impl FnOnce(A)) {
        self.outbox.write_value().asking = false;
        match answer {
            Err(Unanswered::Ended) => return self.working.set(false),
            _ if generation != self.outbox.read_value().generation => {}
            Ok(answer) => take(answer),
            Err(Unanswered::Refused(why)) => {
                // What was on show comes back, or else the first preset: the page is never blank.
                let shown = self.opened.read_untracked().document.clone();
                let fallback = if shown.is_empty() { FIRST_PRESET.into() } else { shown };
                self.outbox.update_value(|outbox| {
                    (outbox.stale, outbox.edits) = (outbox.text != fallback, Vec::new());
                    outbox.text = fallback;
                });
                self.progress.write().done = true;
                self.notice
                    .set(Some(format!("That could not be opened: {why}. Pick an example, or ask for the link again.")));
            }
            Err(crash) => {
                self.stopped.set(true);
                self.notice.set(crash.message());
            }
        }
        self.pump();
    }

    fn show(self, opened: Opened, edits_made: usize, loaded: bool) {
        let mut outbox = self.outbox.write_value();
        outbox.text.clone_from(&opened.document);
        outbox.edits.drain(..edits_made);
        let arrived = std::mem::take(&mut outbox.arriving) || (loaded && opened.refused.is_none());
        drop(outbox);
        if opened.refused.is_some() {
            self.notice.set(opened.refused.clone());
        }
        if arrived || opened.plan.is_some() {
            self.plan.set(opened.plan.clone().unwrap_or_default());
        }
        self.progress.set(opened.progress.clone());
        self.opened.set(Arc::new(opened));
        if arrived {
            self.arrivals.update(|count| *count += 1);
        }
    }

    /// Asks about the run, unless it is stopped.
    pub fn ask<Q: Question>(self, question: Q, then: impl FnOnce(Option<Q::Answer>) + 'static) {
        if self.stopped.get_untracked() {
            return then(None);
        }
        self.worker().ask(question, None, move |answer| {
            if let Err(Unanswered::Crashed) = answer {
                self.stopped.set(true);
                self.notice.set(Unanswered::Crashed.message());
            }
            then(answer.ok());
        });
    }

    /// The answer to a question, kept up as the question and the run change. One request is out at a time, so a slow
    /// worker skips frames and never builds a queue.
    pub fn watch<Q>(self, question: impl Fn() -> Q + 'static) -> ReadSignal<Q::Answer>
    where
        Q: Question,
        Q::Answer: Default + PartialEq,
    {
        let (answer, set_answer) = signal(Q::Answer::default());
        let (retry, asking, changed) = (Trigger::new(), StoredValue::new(false), StoredValue::new(false));
        Effect::new(move || {
            retry.track();
            self.progress.track();
            let question = question();
            changed.set_value(asking.get_value());
            if asking.get_value() {
                return;
            }
            asking.set_value(true);
            self.ask(question, move |new| {
                // The view may have closed meanwhile.
                let Some(changed) = changed.try_get_value() else { return };
                asking.set_value(false);
                if let Some(new) = new.filter(|new| *new != *answer.read_untracked()) {
                    set_answer.set(new);
                }
                if changed {
                    retry.notify();
                }
            });
        });
        answer
    }

    /// Saves something of the run as a file.
    pub fn export(self, name: String, export: Export) {
        if self.stopped.get_untracked() {
            return self.notice.set(Some("The run is stopped. Run it again to save from it.".into()));
        }
        self.need_whole();
        let save = move |answer: Result<_, Unanswered>| match answer {
            Ok(content) => files::download(&name, &content),
            Err(why) => self.notice.set(why.message()),
        };
        self.worker().send(export.into(), None, Box::new(save));
    }
}
