//! The client side of the protocol: one typed method for each request.

use std::borrow::Cow;

use eddyline_driver::{AlertList, AlertQuestion, Command, Excerpt, HistoryQuestion, Report};
use eddyline_engine::{Stats, Strategy};
use eddyline_lang::{Limits, Rules};
use eddyline_types::Output;

use super::{Reply, Request, Server};
use crate::experiment::{Error, Experiment};
use crate::sim::{Profile, Response, StepResult, Trial};

/// Carries a request to a [`Server`], and its reply back.
pub trait Transport {
    /// What the server refuses, and whatever else can go wrong on the way.
    type Error: From<Error>;

    fn call(&mut self, request: Request<'_>) -> Result<Reply<'_>, Self::Error>;
}

impl Transport for Server {
    type Error = Error;

    fn call(&mut self, request: Request<'_>) -> Result<Reply<'_>, Error> {
        self.serve(request)
    }
}

/// The methods of [`Engine`](eddyline_engine::Engine), [`Player`](crate::sim::Player) and [`Trace`](crate::sim::Trace), at
/// the other end of a transport.
pub struct Client<L> {
    transport: L,
}

/// Sends a request, and unpacks the one kind of reply that it can have.
macro_rules! ask {
    ($client:ident, $request:expr, $reply:pat => $answer:expr) => {
        match $client.transport.call($request)? {
            $reply => Ok($answer),
            _ => unreachable!("client and server come from one build"),
        }
    };
}

impl<L: Transport> Client<L> {
    pub fn new(transport: L) -> Client<L> {
        Client { transport }
    }

    pub fn open(&mut self, rules: &Rules, strategy: Strategy) -> Result<(), L::Error> {
        let (rules, options) = (rules.text().into(), Cow::Borrowed(rules.options()));
        ask!(self, Request::Open { rules, options, strategy }, Reply::Done => ())
    }

    /// Gives the command's rows, if it is of a kind that has any.
    pub fn execute(&mut self, command: Command<'_>) -> Result<Option<Cow<'_, Output>>, L::Error> {
        let reply = self.transport.call(Request::Execute(command))?;
        Ok(if let Reply::Rows(rows) = reply { Some(rows) } else { None })
    }

    pub fn report(&mut self) -> Result<Report, L::Error> {
        ask!(self, Request::Report, Reply::Report(report) => *report)
    }

    pub fn stats(&mut self) -> Result<Stats, L::Error> {
        ask!(self, Request::Stats, Reply::Stats(stats) => stats)
    }

    pub fn alerts(&mut self, question: &AlertQuestion) -> Result<Option<AlertList>, L::Error> {
        ask!(self, Request::Alerts(Cow::Borrowed(question)), Reply::Alerts(alerts) => alerts)
    }

    pub fn excerpts(&mut self, question: &HistoryQuestion) -> Result<Vec<Excerpt>, L::Error> {
        ask!(self, Request::Excerpts(Cow::Borrowed(question)), Reply::Excerpts(excerpts) => excerpts)
    }

    pub fn save(&mut self) -> Result<Vec<u8>, L::Error> {
        ask!(self, Request::Save, Reply::Saved(saved) => saved)
    }

    pub fn restore(&mut self, saved: &[u8]) -> Result<(), L::Error> {
        ask!(self, Request::Restore(saved.into()), Reply::Done => ())
    }

    pub fn play(&mut self, experiment: &Experiment, limits: Limits, strategy: Strategy) -> Result<(), L::Error> {
        ask!(self, Request::Play { experiment: Cow::Borrowed(experiment), limits, strategy }, Reply::Done => ())
    }

    pub fn step(&mut self, max_events: usize) -> Result<StepResult, L::Error> {
        ask!(self, Request::Step { max_events }, Reply::Step(step) => *step)
    }

    pub fn record(&mut self, experiment: &Experiment, limits: Limits) -> Result<(), L::Error> {
        ask!(self, Request::Record { experiment: Cow::Borrowed(experiment), limits }, Reply::Done => ())
    }

    pub fn profile(&mut self, strategy: Strategy, budget: u64) -> Result<Profile, L::Error> {
        ask!(self, Request::Profile { strategy, budget }, Reply::Profile(profile) => profile)
    }

    pub fn time(&mut self, profile: &Profile, min_sample_ns: u64) -> Result<Trial, L::Error> {
        ask!(self, Request::Time { profile: Cow::Borrowed(profile), min_sample_ns }, Reply::Trial(trial) => trial)
    }

    pub fn respond(&mut self, profile: &Profile, rate: f64) -> Result<Response, L::Error> {
        ask!(self, Request::Respond { profile: Cow::Borrowed(profile), rate }, Reply::Response(response) => response)
    }
}
