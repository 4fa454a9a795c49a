//! The open experiment: the edits that are queued for the worker, and the worker's last reply about it.

use std::sync::Arc;

use eddyline_messages::{
    Advance, Broker, Catalogue, Edit, Export, FIRST_PRESET, FileTag, GetCatalogue, Hear, Heard, Open, Opened, Plan,
    Progress, Question, Source,
};
use leptos::prelude::*;
use web_sys::File;

use super::live::{Live, News};
use super::{Build, Connection, Unanswered, Worker};
use crate::files;

/// What is still to be sent. Nothing leaves it until the worker has answered, so ending the worker loses no edit.
#[derive(Default)]
struct Outbox {
    text: String,
    /// Whether `text` is another experiment than the one on show.
    arriving: bool,
    edits: Vec<Edit>,
    /// Whether the worker's run is out of date.
    stale: bool,
    asking: bool,
    /// Counts what has been opened, so that a late answer about an earlier experiment is dropped.
    generation: u32,
    file: Option<(FileTag, File)>,
    /// The file before it, which is wanted again if the newer one holds no data.
    earlier_file: Option<File>,
}

impl Outbox {
    fn hold(&mut self, file: File) {
        let serial = self.file.as_ref().map_or(0, |(tag, _)| tag.serial + 1);
        self.earlier_file = self.file.replace((FileTag { name: file.name(), serial }, file)).map(|(_, file)| file);
    }
}

#[derive(Clone, Copy)]
pub struct Session {
    worker: StoredValue<Worker>,
    /// The full build of the worker. It replaces the small one as soon as anything but the first race is needed.
    whole: Worker,
    outbox: StoredValue<Outbox, LocalStorage>,
    pub live: Live,
    pub catalogue: RwSignal<Catalogue>,
    pub opened: RwSignal<Arc<Opened>>,
    /// The plan of the run that is shown. It is kept while the rules have an error.
    pub plan: RwSignal<Plan>,
    pub progress: RwSignal<Progress>,
    /// Counts the experiments and files that have been opened. Edits do not count.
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
            live: Live::new(),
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

    /// The build that the run is on.
    pub fn build(self) -> Build {
        self.worker().build()
    }

    /// Moves the run to the full build of the worker, if it is not there yet.
    pub fn need_whole(self) {
        if self.build() == Build::Opener && !self.stopped.get_untracked() {
            self.resume();
        }
    }

    pub fn source(self) -> Source {
        self.opened.read().source
    }

    /// Opens a link or an example; with an empty text, the first preset.
    pub fn open(self, text: &str) {
        self.drop_subscription();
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
        self.drop_subscription();
        self.outbox.write_value().hold(file);
        let awaited = self.opened.read_untracked().missing_file.is_some();
        self.edit(Edit::Load { awaited });
    }

    /// Connects to a broker. Once that has worked, its messages are the experiment's data.
    pub fn subscribe(self, broker: &Broker, user: &str, password: &str, keep_rules: bool) {
        self.live.start(broker, user, password, move |news| match news {
            News::Began(broker) => self.edit(Edit::Subscribe { broker, keep_rules }),
            News::Due => self.pump(),
        });
    }

    /// Ends a subscription at once, and keeps its recording as the file.
    fn drop_subscription(self) {
        self.file();
        self.live.drop();
    }

    /// Ends whatever the engine is doing.
    pub fn stop(self) {
        self.drop_subscription();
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
        if !opening && self.build() == Build::Opener {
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

    /// The file that the experiment's data may be in, as it now stands.
    fn file(self) -> Option<(FileTag, File)> {
        let mut outbox = self.outbox.write_value();
        self.live.recording().into_iter().for_each(|recording| outbox.hold(recording));
        outbox.file.clone()
    }

    /// What another worker needs to open the same experiment.
    pub fn copy(self) -> (Open, Option<File>) {
        let (tag, file) = self.file().unzip();
        (Open { text: self.opened.read_untracked().document.clone(), file: tag, ..Open::default() }, file)
    }

    /// Sends the next request: edits first, then more of the run, then what a broker has sent.
    fn pump(self) {
        let (asking, stale, generation) =
            self.outbox.with_value(|outbox| (outbox.asking, outbox.stale, outbox.generation));
        if asking {
            return;
        }
        let running = !self.stopped.get_untracked();
        let working = running && (stale || !self.progress.read_untracked().done);
        let messages = (running && !working).then(|| self.live.take()).flatten();
        self.outbox.update_value(|outbox| (outbox.asking, outbox.stale) = (working || messages.is_some(), false));
        if working != self.working.get_untracked() {
            self.working.set(working);
        }
        if working && stale {
            let (file, live) = (self.file(), self.live.is_recording());
            let (tag, file) = file.unzip();
            let open = self.outbox.with_value(|outbox| Open {
                text: outbox.text.clone(),
                edits: outbox.edits.clone(),
                file: tag,
                keep_run: !outbox.arriving,
                live,
            });
            let (sent, loaded) = (open.edits.len(), open.edits.iter().any(|edit| matches!(edit, Edit::Load { .. })));
            self.worker().ask(open, file.as_ref(), move |answer| {
                self.settle(generation, answer, |opened| self.show(opened, sent, loaded))
            });
        } else if working {
            self.worker().ask(Advance {}, None, move |answer| {
                self.settle(generation, answer, |progress| self.progress.set(progress))
            });
        } else if messages.is_some() {
            let last = self.live.connection.get_untracked() == Connection::Ending;
            self.worker().ask(Hear { now_us: js_sys::Date::now() * 1e3, last }, messages.as_ref(), move |answer| {
                self.settle(generation, answer, |heard| self.take_heard(heard, last))
            });
        }
    }

    fn take_heard(self, Heard { lines, tally, new_fields, full, progress }: Heard, last: bool) {
        if !self.live.is_recording() {
            return;
        }
        self.live.keep(&lines);
        self.live.tally.set(tally);
        self.progress.set(progress);
        if last {
            // Opened again, a small recording goes into the link like any other data.
            self.drop_subscription();
            self.notice.set(self.live.failure.try_update(Option::take).flatten());
        } else if full {
            self.live.fail(
                "The subscription has ended, since the page keeps no more. `eddyline run` has no such limit.".into(),
            );
        }
        self.outbox.write_value().stale |= last || new_fields;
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
                self.notice.set(Some(format!("That could not be opened: {why}.")));
            }
            Err(Unanswered::Crashed) => self.crashed(),
        }
        self.pump();
    }

    fn crashed(self) {
        self.drop_subscription();
        self.stopped.set(true);
        self.notice.set(Unanswered::Crashed.message());
    }

    fn show(self, opened: Opened, edits_made: usize, loaded: bool) {
        let mut outbox = self.outbox.write_value();
        outbox.text.clone_from(&opened.document);
        outbox.edits.drain(..edits_made);
        let earlier = outbox.earlier_file.take_if(|file| loaded && Some(file.name()) == opened.missing_file);
        let wanted_back = earlier.map(|file| outbox.hold(file)).is_some();
        outbox.stale |= wanted_back;
        let began = (loaded && opened.refused.is_none()) || !opened.recording.is_empty();
        let arrived = !wanted_back && (std::mem::take(&mut outbox.arriving) || began);
        drop(outbox);
        self.live.keep(&opened.recording);
        if opened.refused.is_some() {
            self.notice.set(opened.refused.clone());
        }
        if wanted_back {
            return;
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
                self.crashed();
            }
            then(answer.ok());
        });
    }

    /// The answer to a question, updated as the question and the run change. Only one request is in flight, so a slow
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
