//! All that a task must know of the rules, and the stages that they are cut into.

use eddyline_engine::Error;
use eddyline_engine::section::Section;
use eddyline_lang::plan::section::{Distribution, StagePlan};
use eddyline_lang::{Options, Rules};
use eddyline_types::Batch;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::saved;

/// Every task compiles the rules again, so a job is only ever read by the release that wrote it.
const RELEASE: &str = concat!("Eddyline ", env!("CARGO_PKG_VERSION"), " job\n");

pub struct Job {
    pub rules: Rules,
    /// Each comes after the one that it reads.
    pub stages: Vec<Stage>,
    /// Tables that are known before the job starts.
    pub tables: Vec<(String, Batch)>,
    /// The time to which the clock runs on after the last event.
    pub until_us: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Definition {
    text: String,
    options: Options,
    tables: Vec<(String, Batch)>,
    until_us: Option<i64>,
}

pub struct Stage {
    pub(crate) plan: StagePlan,
    pub(crate) section: Section,
}

impl Job {
    pub fn new(rules: &Rules) -> Result<Job, Error> {
        if rules.options().members {
            return Err(Error::Input("on a cluster, events have no numbers for `_members` to list".into()));
        }
        let stage = |plan: StagePlan| Stage { section: Section::of(plan.section.clone()), plan };
        let stages = StagePlan::all(rules).into_iter().map(stage).collect();
        Ok(Job { rules: rules.clone(), stages, tables: Vec::new(), until_us: None })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (text, options) = (self.rules.text().into(), self.rules.options().clone());
        let definition = Definition { text, options, tables: self.tables.clone(), until_us: self.until_us };
        saved::seal(RELEASE.into(), &definition)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Job, Error> {
        let refusal = || Error::Input(format!("the job is damaged, or is not an {}", RELEASE.trim_end()));
        let Definition { text, options, tables, until_us } =
            saved::unseal(bytes, RELEASE.as_bytes()).ok_or_else(refusal)?;
        until_us.map_or(Ok(()), Error::check_time)?;
        Ok(Job { tables, until_us, ..Job::new(&Rules::compile_with(&text, &options)?)? })
    }

    /// Events that were decoded before the job started, as bytes for its source.
    pub fn store_events(events: &Batch) -> Vec<u8> {
        saved::seal(Vec::new(), events)
    }

    pub fn stored_events(bytes: &[u8]) -> Result<Batch, Error> {
        saved::unseal(bytes, &[]).ok_or_else(|| Error::Input("the job's events are damaged".into()))
    }

    /// Tells the state of these rules from that of any others. Limits are left out, so that one can be raised.
    pub(crate) fn identity(&self) -> u64 {
        let parameters = Vec::from_iter(self.rules.parameters().iter().map(|it| (&it.name, it.value.to_string())));
        let stage = |stage: &Stage| {
            let streams = &stage.section.plan().streams;
            let fields = stage.plan.inputs.iter().flat_map(|input| &streams[input.stream].fields);
            let fields = Vec::from_iter(fields.map(|field| field.name.text.clone()));
            (stage.key().to_owned(), stage.section.query_names(), fields)
        };
        let stages = Vec::from_iter(self.stages.iter().map(stage));
        xxh3_64(&saved::seal(Vec::new(), &(self.rules.text(), &self.rules.options().zone, parameters, stages)))
    }
}

impl Stage {
    pub fn distribution(&self) -> Distribution {
        self.plan.distribution
    }

    /// The earlier stage whose rows it reads. With `None`, it reads events.
    pub fn upstream(&self) -> Option<usize> {
        self.plan.upstream
    }

    /// The name of its key, which is empty if it has none.
    pub fn key(&self) -> &str {
        self.section.key_name()
    }

    pub fn reads_table(&self, name: &str) -> bool {
        self.section.reads_table(name)
    }

    /// One line, such as `by sensor: hourly, too_warm`.
    pub fn describe(&self) -> String {
        let how = match self.distribution() {
            Distribution::Stateless => "without state".into(),
            Distribution::Keyed => format!("by {}", self.key()),
            Distribution::Partitioned => format!("joined by {}", self.key()),
            Distribution::Single => "in one task".into(),
        };
        format!("{how}: {}", self.section.query_names().join(", "))
    }

    /// What the user should know, if more tasks cannot make it faster.
    pub fn note(&self) -> Option<String> {
        let names = self.section.outputs().iter().map(|output| format!("`{}`", output.query));
        let names = names.collect::<Vec<_>>().join(", ");
        (self.distribution() == Distribution::Single)
            .then(|| format!("one task runs all of {names}, since no key shares out that work"))
    }
}
