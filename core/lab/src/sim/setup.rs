//! An experiment made ready to run: checked, compiled, and its inline data read.

use std::sync::Arc;

use eddyline_driver::recording::Change;
use eddyline_engine::{Engine, Strategy};
use eddyline_lang::compile::Purpose;
use eddyline_lang::{Header, Limits, Options, Rules};
use eddyline_types::time::Zone;
use eddyline_types::{Batch, names};

use super::event_source::EventSource;
use super::generator::{self, Generator};
use super::inline::Data;
use super::monitor::Monitor;
use super::network::{self, Network};
use crate::experiment::knobs::{bare_rules, rule_parameters};
use crate::experiment::{Error, Experiment, Source};

/// What every run of one experiment starts from. Clones share the data.
#[derive(Clone, Debug)]
pub struct Setup {
    pub(super) rules: Rules,
    pub(super) source: EventSource,
    pub(super) monitor: Monitor,
    /// Where the clock stops, before the end of input closes what is open.
    pub(super) end_us: i64,
    /// Whether more events may come, so that reaching the end closes nothing.
    pub(super) open: bool,
    data: Arc<Data>,
}

impl Experiment {
    /// The rules, with the experiment's parameters and checked against its source.
    pub fn compile(&self) -> Result<Rules, Error> {
        Ok(Setup::new(self)?.rules)
    }
}

impl Setup {
    pub fn new(experiment: &Experiment) -> Result<Setup, Error> {
        Setup::limited(experiment, Limits::default())
    }

    /// The limits come from the caller and not from the experiment, so that a shared link cannot raise them.
    pub fn limited(experiment: &Experiment, limits: Limits) -> Result<Setup, Error> {
        experiment.validate()?;
        Setup::build(experiment, &bare_rules(experiment, limits)?, &|rules| Data::read(experiment, rules).map(Arc::new))
    }

    /// The setup of an experiment with no inline data, `until` or `zone`, whose rules are in the basic dialect. A program
    /// that calls only this links neither the reader, the zone database nor the rest of the language, which keeps the
    /// playground's first download small.
    pub fn simulated(experiment: &Experiment) -> Result<Setup, Error> {
        if !experiment.inputs.is_empty() || !experiment.tables.is_empty() || experiment.until.is_some() {
            return Err(Error::invalid("`inputs`, `tables` and `until` need the reader"));
        }
        if experiment.zone.is_some() {
            return Err(Error::invalid("`zone` needs the zone database"));
        }
        experiment.validate()?;
        let bare = Rules::build_in(Zone::default(), &experiment.rules, &Options::default(), Purpose::Outline)?;
        Setup::build(experiment, &bare, &|_| Ok(Arc::default()))
    }

    /// The setup of a changed experiment. Inline data is read again only if the change can alter how it reads.
    pub fn retuned(&self, experiment: &Experiment) -> Result<Setup, Error> {
        let limits = self.rules.options().limits;
        if self.data.is_valid_for(experiment) {
            experiment.validate()?;
            return Setup::build(experiment, &bare_rules(experiment, limits)?, &|_| Ok(self.data.clone()));
        }
        Setup::limited(experiment, limits)
    }

    fn build(
        experiment: &Experiment,
        bare: &Rules,
        read: &dyn Fn(&Rules) -> Result<Arc<Data>, Error>,
    ) -> Result<Setup, Error> {
        let parameters = rule_parameters(experiment, bare)?;
        let data = read(bare)?;
        let (source, mut headers) = match experiment.source {
            Source::Network => (EventSource::Network(Network::new(experiment, bare)?), network_headers(bare)?),
            Source::Generator => (EventSource::Generator(Generator::new(experiment, bare)?), generator_headers(bare)?),
            Source::Inline => (EventSource::Inline(data.events.clone(), 0), Vec::new()),
        };
        headers.extend_from_slice(&data.headers);
        let mut options = bare.options().clone();
        (options.parameters, options.headers, options.members) = (parameters, headers, data.members);
        let rules = bare.rebuilt(&options, Purpose::Run)?;
        let end_us = source.span().1.max(data.until_us.unwrap_or(i64::MIN));
        Ok(Setup { monitor: Monitor::new(experiment, &rules), rules, source, end_us, open: data.open, data })
    }

    /// The same, with each row naming the events behind it. That adds a field, and so changes the digest.
    pub fn with_members(self) -> Result<Setup, Error> {
        self.with_options(|options| options.members = true)
    }

    pub(super) fn with_options(self, change: impl FnOnce(&mut Options)) -> Result<Setup, Error> {
        let mut options = self.rules.options().clone();
        change(&mut options);
        Ok(Setup { rules: self.rules.rebuilt(&options, Purpose::Run)?, ..self })
    }

    /// The same, with the rows of every stream that a query writes coming out, and not only those of the outputs.
    pub fn with_every_stream(self) -> Result<Setup, Error> {
        Ok(Setup { rules: self.rules.rebuilt(self.rules.options(), Purpose::AllStreams)?, ..self })
    }

    /// Adds inline events, none before the present end, and moves the end on to `end_us`. The input is then left open.
    pub fn extend(&mut self, events: &Batch, end_us: i64) {
        self.source.extend(events);
        (self.end_us, self.open) = (self.end_us.max(self.source.span().1).max(end_us), true);
    }

    /// Whether more events may come, so that no partial batch is closed at the end.
    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// The reader's warnings about the inline data, such as rows that it left out.
    pub fn warnings(&self) -> &[String] {
        &self.data.warnings
    }

    /// The first and last instants of a run.
    pub fn span(&self) -> (i64, i64) {
        (self.source.span().0, self.end_us)
    }

    /// The tables as they are before the first event.
    pub fn tables(&self) -> &[(String, Batch)] {
        &self.data.tables
    }

    /// The tables that were refreshed and the rules that were reloaded during a recording, in order.
    pub fn changes(&self) -> &[Change] {
        &self.data.changes
    }

    /// Makes one of those changes.
    pub fn change(&self, position: usize, engine: &mut Engine) -> Result<(), eddyline_engine::Error> {
        self.data.apply.map_or(Ok(()), |apply| apply(&self.data.changes[position], engine))
    }

    /// An engine with the tables loaded, ready for the first event.
    pub fn engine(&self, strategy: Strategy) -> Result<Engine, Error> {
        let mut engine = Engine::new(&self.rules, strategy);
        self.data.tables.iter().try_for_each(|(name, rows)| engine.load_table(name, rows))?;
        Ok(engine)
    }
}

fn header(stream: &str, fields: [&str; 2]) -> Header {
    let mut header = Header::default();
    (header.stream, header.fields, header.complete) = (Some(stream.into()), fields.map(String::from).into(), true);
    header
}

fn network_headers(rules: &Rules) -> Result<Vec<Header>, Error> {
    let of_input = |name: &str| match network::STREAMS.iter().find(|(stream, _)| names::same(stream, name)) {
        Some(&(_, fields)) => Ok(header(name, fields)),
        None => Err(Error::unknown(
            format!("the rules read `{name}`, which the network does not send"),
            name,
            network::STREAMS.map(|(stream, _)| stream),
        )),
    };
    rules.inputs().iter().map(|input| of_input(&input.name)).collect()
}

fn generator_headers(rules: &Rules) -> Result<Vec<Header>, Error> {
    match rules.inputs() {
        [input] => Ok(vec![header(&input.name, generator::FIELDS)]),
        inputs => Err(Error::invalid(format!("the generator feeds one stream, and the rules read {}", inputs.len()))),
    }
}
