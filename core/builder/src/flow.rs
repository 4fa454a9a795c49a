//! Streams with their subscribers, before they run and while they do.

use std::fmt;

use eddyline_engine::{Engine, Error, Strategy};
use eddyline_lang::{Diagnostic, Options, Rules};
use eddyline_types::{Batch, Output, Row, names};
use serde::Serialize;

use crate::Stream;
use crate::writer::{Writer, closure_name};

/// Streams, each with a closure that takes its rows. [`Stream::subscribe`] makes one.
#[derive(Default)]
pub struct Flow<'a> {
    writer: Writer,
    subscribers: Subscribers<'a>,
}

type Subscriber<'a> = Box<dyn FnMut(Row<'_>) + 'a>;

#[derive(Default)]
struct Subscribers<'a> {
    /// The stream of each closure.
    streams: Vec<String>,
    closures: Vec<Subscriber<'a>>,
}

impl Subscribers<'_> {
    fn give(&mut self, output: &Output) {
        for row in output.rows() {
            let subscribers = self.streams.iter().zip(&mut self.closures);
            subscribers.filter(|(stream, _)| names::same(stream, row.stream())).for_each(|(_, closure)| closure(row));
        }
    }
}

impl<'a> Flow<'a> {
    /// Adds a stream and its subscriber.
    pub fn subscribe(mut self, stream: &Stream, subscriber: impl FnMut(Row<'_>) + 'a) -> Flow<'a> {
        self.subscribers.streams.push(self.writer.output(&stream.query));
        self.subscribers.closures.push(Box::new(subscriber));
        self
    }

    /// The rules as text, which is what a [`Diagnostic`] points into.
    pub fn text(&self) -> String {
        self.writer.text(&self.subscribers.streams)
    }

    /// Compiles the rules. Their closures are added to the options' functions, as `closure_1`, `closure_2` and so on.
    pub fn rules(&self, options: &Options) -> Result<Rules, Diagnostic> {
        let mut options = options.clone();
        for (number, closure) in self.writer.closures.iter().enumerate() {
            let code = closure.code.clone();
            options.functions.register(&closure_name(number), closure.arity, move |args| code(args));
        }
        Rules::compile_with(&self.text(), &options)
    }

    /// Compiles the rules with the default options, and starts an engine.
    pub fn start(self, strategy: Strategy) -> Result<Running<'a>, Diagnostic> {
        let rules = self.rules(&Options::default())?;
        Ok(self.attach(Engine::new(&rules, strategy)))
    }

    /// Gives the subscribers the rows of an engine that runs [these rules](Flow::rules): a new one, or one that has been
    /// restored or updated.
    pub fn attach(self, engine: Engine) -> Running<'a> {
        Running { engine, subscribers: self.subscribers }
    }
}

/// An engine with subscribers. Each call gives them its rows, in order, before it returns.
pub struct Running<'a> {
    engine: Engine,
    subscribers: Subscribers<'a>,
}

impl Running<'_> {
    /// As [`Engine::push`].
    pub fn push(&mut self, events: &Batch) -> Result<(), Error> {
        self.engine.push(events).map(|output| self.subscribers.give(output))
    }

    /// As [`Engine::push_event`].
    pub fn push_event(&mut self, stream: &str, time_us: i64, event: &impl Serialize) -> Result<(), Error> {
        self.engine.push_event(stream, time_us, event).map(|output| self.subscribers.give(output))
    }

    /// As [`Engine::advance`].
    pub fn advance(&mut self, time_us: i64) -> Result<(), Error> {
        self.engine.advance(time_us).map(|output| self.subscribers.give(output))
    }

    /// As [`Engine::finish`].
    pub fn finish(mut self) -> Result<(), Error> {
        self.engine.finish().map(|output| self.subscribers.give(output))
    }

    /// The engine, for its tables, statistics and checkpoints. The rows of a call on it do not reach the subscribers.
    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }
}

impl fmt::Debug for Flow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Flow").field(&self.text()).finish()
    }
}

impl fmt::Debug for Running<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Running").field(&self.engine).finish()
    }
}
