//! The side of the protocol that owns the engine.

use std::borrow::Cow;

use eddyline_driver::{Runner, Start};
use eddyline_lang::Rules;

use super::{Clock, Reply, Request};
use crate::experiment::Error;
use crate::sim::{Player, Setup, Trace};

/// Answers requests, and keeps what they build.
pub struct Server {
    clock: Clock,
    engine: Option<Runner>,
    player: Option<Player>,
    trace: Option<Trace>,
}

impl Server {
    pub fn new(clock: Clock) -> Server {
        Server { clock, engine: None, player: None, trace: None }
    }

    pub fn serve(&mut self, request: Request<'_>) -> Result<Reply<'_>, Error> {
        Ok(match request {
            Request::Hello => Reply::Done,
            Request::Open { rules, options, strategy } => {
                self.engine = Some(Runner::start(Start::Fresh(&Rules::compile_with(&rules, &options)?, strategy))?);
                Reply::Done
            }
            Request::Execute(command) => {
                self.engine()?.run(&command)?.map_or(Reply::Done, |rows| Reply::Rows(Cow::Borrowed(rows)))
            }
            Request::Report => Reply::Report(Box::new(self.engine()?.report())),
            Request::Stats => Reply::Stats(self.engine()?.stats()),
            Request::Alerts(question) => Reply::Alerts(self.engine()?.alerts(&question)?),
            Request::Excerpts(question) => Reply::Excerpts(self.engine()?.excerpts(&question)),
            Request::Save => Reply::Saved(self.engine()?.save()?),
            Request::Restore(saved) => {
                self.engine = Some(Runner::start(Start::Saved(&saved))?);
                Reply::Done
            }
            Request::Play { experiment, limits, strategy } => {
                self.player = Some(Player::start(&Setup::limited(&experiment, limits)?, strategy)?);
                Reply::Done
            }
            Request::Step { max_events } => {
                let player = self.player.as_mut().ok_or_else(|| Error::invalid("no experiment is playing"))?;
                Reply::Step(Box::new(player.step(max_events)?))
            }
            Request::Record { experiment, limits } => {
                self.trace = Some(Trace::of(&Setup::limited(&experiment, limits)?)?);
                Reply::Done
            }
            Request::Profile { strategy, budget } => Reply::Profile(recorded(&self.trace)?.profile(strategy, budget)?),
            Request::Time { profile, min_sample_ns } => {
                Reply::Trial(recorded(&self.trace)?.time(&profile, min_sample_ns, &mut self.clock)?)
            }
            Request::Respond { profile, rate } => {
                Reply::Response(recorded(&self.trace)?.respond(&profile, rate, &mut self.clock)?)
            }
        })
    }

    fn engine(&mut self) -> Result<&mut Runner, Error> {
        self.engine.as_mut().ok_or_else(|| Error::invalid("no rules are open"))
    }
}

fn recorded(trace: &Option<Trace>) -> Result<&Trace, Error> {
    trace.as_ref().ok_or_else(|| Error::invalid("no experiment is recorded"))
}
