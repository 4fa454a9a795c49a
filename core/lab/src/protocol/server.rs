//! The side of the protocol that owns the engine.

use std::borrow::Cow;

use eddyline_engine::Engine;
use eddyline_lang::Rules;

use super::{Clock, Reply, Request};
use crate::experiment::Error;
use crate::sim::{Player, Setup, Trace};

/// Answers requests, and keeps what they build.
pub struct Server {
    clock: Clock,
    engine: Option<Engine>,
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
                self.engine = Some(Engine::new(&Rules::compile_with(&rules, &options)?, strategy));
                Reply::Done
            }
            Request::Execute(command) => {
                command.run_on(self.engine()?)?.map_or(Reply::Done, |rows| Reply::Rows(Cow::Borrowed(rows)))
            }
            Request::NextDeadline => Reply::Deadline(self.engine()?.next_deadline()),
            Request::Stats => Reply::Stats(self.engine()?.stats()),
            Request::Save => Reply::Saved(self.engine()?.save()),
            Request::Restore(saved) => {
                self.engine = Some(Engine::restore(&saved)?);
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

    fn engine(&mut self) -> Result<&mut Engine, Error> {
        self.engine.as_mut().ok_or_else(|| Error::invalid("no rules are open"))
    }
}

fn recorded(trace: &Option<Trace>) -> Result<&Trace, Error> {
    trace.as_ref().ok_or_else(|| Error::invalid("no experiment is recorded"))
}
