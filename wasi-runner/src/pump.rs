//! Moves the events of files and pipes through the engine, and its rows to the writer.

use std::borrow::Cow;

use eddyline_connectors::files::{Feed, Step};
use eddyline_connectors::output::RowWriter;
use eddyline_core::{Batch, Stats, Value};
use eddyline_host::Session;

use crate::failure::Failure;

pub enum Call<'a> {
    Push(Cow<'a, Batch>),
    Advance(i64),
    Finish,
}

impl Call<'_> {
    pub fn into_owned(self) -> Call<'static> {
        match self {
            Call::Push(events) => Call::Push(Cow::Owned(events.into_owned())),
            Call::Advance(time_us) => Call::Advance(time_us),
            Call::Finish => Call::Finish,
        }
    }
}

/// One engine, or several that act as one.
pub trait Engines {
    /// The call's rows are written in their turn, which may be during a later call.
    fn call(&mut self, call: Call<'_>, writer: &mut RowWriter) -> Result<(), Failure>;

    /// Writes the rows of every call so far.
    fn drain(&mut self, _writer: &mut RowWriter) -> Result<(), Failure> {
        Ok(())
    }

    fn into_stats(self: Box<Self>) -> Result<Stats, Failure>;
}

impl Engines for Session {
    fn call(&mut self, call: Call<'_>, writer: &mut RowWriter) -> Result<(), Failure> {
        match call {
            Call::Push(events) => Ok(writer.write(self.push(&events)?)?),
            Call::Advance(time_us) => Ok(writer.write(self.advance(time_us)?)?),
            Call::Finish => Ok(writer.write(self.finish()?)?),
        }
    }

    fn into_stats(mut self: Box<Self>) -> Result<Stats, Failure> {
        Ok(self.stats()?)
    }
}

/// Runs to the end of the feed, and then the clock on to `until`.
pub fn pump(
    feed: &mut Feed,
    engines: &mut dyn Engines,
    writer: &mut RowWriter,
    until: Option<i64>,
) -> Result<(), Failure> {
    let called = make_calls(feed, engines, writer, until);
    // The rows before a failure are sound, and whoever reads a pipe should get them.
    let (drained, flushed) = (engines.drain(writer), writer.flush().map_err(Failure::from));
    drained.and(called).and(flushed)
}

fn make_calls(
    feed: &mut Feed,
    engines: &mut dyn Engines,
    writer: &mut RowWriter,
    until: Option<i64>,
) -> Result<(), Failure> {
    loop {
        match feed.step()? {
            Step::Events => engines.call(Call::Push(Cow::Borrowed(feed.batch())), writer)?,
            Step::Idle => engines.drain(writer).and_then(|()| Ok(writer.flush()?))?,
            Step::End => break,
        }
    }
    if let Some(until) = until.filter(|&until| check_until(until, feed.clock_us())) {
        engines.call(Call::Advance(until), writer)?;
    }
    engines.call(Call::Finish, writer)
}

/// Whether `--until` can run the clock on from where the events have left it. Warns if it cannot.
pub fn check_until(until_us: i64, clock_us: Option<i64>) -> bool {
    let passed = clock_us.filter(|&clock_us| until_us < clock_us).map(Value::Time);
    passed.inspect(|clock| note!("warning: `--until` has no effect, since the events run on to {clock}")).is_none()
}
