//! The experiment as the user edits it, with the files that its data came from.
//!
//! Data too large for a link is left out of the document that the page keeps, and out of the link, which names the files
//! instead. It is put back from those files whenever the page has them.

use std::mem;
use std::rc::Rc;

use eddyline_core::Value;
use eddyline_driver::recording::{self, Program};
use eddyline_driver::{Command, Retention};
use eddyline_lab::experiment::{Experiment, Inline, Intervention, Source};
use eddyline_messages::{self as messages, Broker, Edit, Link, Notice, Open, Opened, Place, SUBSCRIPTION_FILE};
use eddyline_types::time::Zone;

use crate::catalogue::EXAMPLES;
use crate::data_files::{self, Origin, Posted, is_experiment, parts};
use crate::events::Events;
use crate::inputs::Read;
use crate::parameters::{self, rewrite};
use crate::view::{self, EVENT_KEYS, LEFT_OUT, at, take_place};
use crate::{ReadFile, Refusal, plan, rearrange, starter, zone};

/// Data beyond this cannot fit a link, so it is not even tried.
const LINKABLE_BYTES: usize = 1 << 20;
const SPIKE_DEGREES: f64 = 40.0;
const SILENCE_SECONDS: f64 = 20.0;

#[derive(Default)]
pub struct Document {
    pub experiment: Experiment,
    /// For each input and then each table, the file that it came from.
    pub origins: Vec<Option<Origin>>,
    pub posted: Posted,
    /// The parsed inputs, with every column.
    pub read: Option<Read>,
    /// Whether data that was left out has still to be put back.
    pub left_out: bool,
    /// The user's own rules when files were last loaded. They stay on offer for as long as a first rule is in their place.
    pub own_rules: Option<String>,
    /// Whether the data is left out of links.
    too_large: bool,
    /// Whether the data is a recording that is still growing.
    live: bool,
}

impl Document {
    /// Leaves the plan, the problems and the progress for the caller to fill in.
    pub fn open(&mut self, open: Open, file: ReadFile<'_>) -> Result<Opened, Refusal> {
        let example = EXAMPLES.iter().find(|(name, _)| *name == open.text).map(|(_, example)| example.clone());
        self.adopt(example.map_or_else(|| Experiment::parse(&open.text), Ok).map_err(|error| error.to_string())?);
        self.live = open.live;
        self.posted.receive(open.files);
        let begins = open.edits.iter().any(|edit| matches!(edit, Edit::Subscribe { .. }));
        let (mut refusal, mut news) = (self.restore_data(file).err(), Opened::default());
        for edit in open.edits {
            refusal = self.edit(edit, &mut news, file).err().or(refusal);
        }
        self.reread();
        let begun = self.experiment.inputs.first().filter(|_| begins).map(|input| input.text.clone());
        let opened = self.describe()?;
        Ok(Opened {
            recording: begun.unwrap_or_default(),
            refused: refusal.is_some(),
            notice: refusal
                .map(|why| Notice { text: format!("That did not work: {why}."), offer: None })
                .or(news.notice),
            added: news.added,
            example: self.example(),
            inputs: self.events().map(|events| plan::inputs(events)).unwrap_or_default(),
            zone: zone::described(self.experiment.zone.as_deref()),
            ..opened
        })
    }

    /// Makes an experiment the document.
    pub fn adopt(&mut self, mut experiment: Experiment) {
        self.origins = data_files::take_origins(&mut experiment);
        self.left_out = experiment.view.remove(LEFT_OUT).is_some();
        self.experiment = experiment;
        if !self.left_out && !self.replays_reloads() {
            parameters::write_overrides(&mut self.experiment);
        }
    }

    /// Whether the data is a recording with reloads, which are followed only while the rules are those recorded.
    pub fn replays_reloads(&self) -> bool {
        self.experiment
            .inputs
            .iter()
            .any(|input| recording::is_one(&input.text) && input.text.contains("\n{\"_reload\""))
    }

    /// The name of the example that this experiment is, if it has not been edited.
    pub fn example(&self) -> Option<String> {
        let same = |(_, example): &&(&str, Experiment)| {
            example.title == self.experiment.title && {
                let mut example = example.clone();
                example.view.clone_from(&self.experiment.view);
                parameters::write_overrides(&mut example);
                example == self.experiment
            }
        };
        EXAMPLES.iter().find(same).map(|(name, _)| name.to_string())
    }

    /// The names of the files that the experiment waits for.
    pub fn missing(&self) -> Vec<String> {
        let parts = self.experiment.inputs.iter().chain(&self.experiment.tables).zip(&self.origins);
        let empty = parts.filter(|(inline, _)| self.left_out && inline.text.is_empty());
        let mut names: Vec<_> = empty.filter_map(|(_, origin)| Some(origin.as_ref()?.name.clone())).collect();
        names.dedup();
        names
    }

    /// What the page shows of an experiment that has just been opened.
    pub fn describe(&mut self) -> Result<Opened, Refusal> {
        // Without its data there is no run to have a place in, so the place waits in the document.
        let place = match self.left_out {
            true => take_place(&mut self.experiment.view.clone()),
            false => take_place(&mut self.experiment.view),
        };
        let bytes: usize = parts(&mut self.experiment).map(|inline| inline.text.len()).sum();
        let origins = || self.origins.iter().flatten();
        self.too_large = origins().next().is_some()
            && (self.left_out || self.live || bytes > LINKABLE_BYTES || self.whole().to_link().is_err());
        let bare = self.bare();
        Ok(Opened {
            document: serde_json::to_string(&bare).map_err(|error| error.to_string())?,
            source: match bare.source {
                Source::Network => messages::Source::Network,
                Source::Generator => messages::Source::Generator,
                _ if origins().any(|origin| self.too_large || !is_experiment(&origin.name)) => messages::Source::File,
                _ => messages::Source::Events,
            },
            files: origins().map(|origin| self.posted.describe(origin)).collect(),
            left_out: self.too_large,
            missing: self.missing(),
            broker: view::broker(&bare.view),
            interventions: bare.interventions.len() as u32,
            title: bare.title,
            look_for: bare.look_for,
            rules: bare.rules,
            place,
            ..Opened::default()
        })
    }

    /// The experiment with the origins of its data.
    fn whole(&self) -> Experiment {
        let mut whole = self.experiment.clone();
        data_files::store_origins(&self.origins, &mut whole.view);
        whole.view.extend(self.left_out.then(|| (LEFT_OUT.into(), true.into())));
        whole
    }

    /// The experiment without data that is too large for a link.
    pub fn bare(&self) -> Experiment {
        let mut bare = self.whole();
        if self.too_large {
            let from_files = parts(&mut bare).zip(&self.origins).filter(|(_, origin)| origin.is_some());
            from_files.for_each(|(inline, _)| inline.text = String::new());
            bare.view.insert(LEFT_OUT.into(), true.into());
        }
        bare
    }

    pub fn events(&self) -> Option<&Rc<Events>> {
        self.read.as_ref().map(|read| &read.events)
    }

    pub fn forget_event_keys(&mut self) {
        self.experiment.view.remove(EVENT_KEYS);
    }

    /// The encoding that was asked for and the one that was found, if the part's file can be decoded again.
    pub fn encoding(&self, part: usize) -> Option<(String, String)> {
        let origin = self.origins.get(part)?.as_ref().filter(|origin| origin.part.is_none())?;
        let file = self.posted.decoded(self.posted.find(origin)?)?;
        Some((origin.encoding.clone().unwrap_or_default(), file.detected.clone()))
    }

    /// An experiment as it is shared.
    fn placed(&self, mut experiment: Experiment, place: &Place) -> Experiment {
        experiment.view.remove(EVENT_KEYS);
        if self.left_out { experiment } else { at(experiment, place) }
    }

    pub fn link(&self, place: &Place) -> Link {
        let json = |experiment: &Experiment| serde_json::to_string(experiment).unwrap_or_default();
        let bare = self.bare();
        let id = data_files::fingerprint(json(&self.placed(bare.clone(), &Place::default())).as_bytes());
        let placed = self.placed(bare, place);
        Link { fragment: placed.to_link().ok(), whole: !self.too_large, text: json(&placed), id }
    }

    /// The whole experiment as TOML.
    pub fn file(&self, place: &Place) -> String {
        self.placed(self.whole(), place).to_toml()
    }

    /// Adds lines to the recording that is the data.
    pub fn append(&mut self, lines: &str) {
        let (Some(input), Some(read)) = (self.experiment.inputs.first_mut(), &mut self.read) else { return };
        input.text.push_str(lines);
        read.append(lines);
    }

    pub fn reread(&mut self) {
        let present = self.experiment.source == Source::Inline && !self.left_out;
        let earlier =
            self.read.take().filter(|read| present && (self.live || !read.grown) && read.is_of(&self.experiment));
        self.read = earlier.or_else(|| present.then(|| Read::of(&self.experiment)));
    }

    /// Fills in the data that was left out, as far as the posted files hold it.
    pub fn restore_data(&mut self, file: ReadFile<'_>) -> Result<(), Refusal> {
        if !self.left_out {
            return Ok(());
        }
        let mut complete = true;
        for (inline, origin) in parts(&mut self.experiment).zip(&self.origins) {
            let Some(origin) = origin.as_ref().filter(|_| inline.text.is_empty()) else { continue };
            match self.posted.find(origin) {
                Some(_) => inline.text = self.posted.part(origin, file)?,
                None => complete = false,
            }
        }
        self.left_out = !complete;
        if complete && !self.replays_reloads() {
            parameters::write_overrides(&mut self.experiment);
        }
        Ok(())
    }

    /// Sets in `news` what the page should hear of the edit.
    fn edit(&mut self, edit: Edit, news: &mut Opened, file: ReadFile<'_>) -> Result<(), Refusal> {
        // An intervention is placed just after the playback position, so that it changes nothing already shown.
        let seconds = |us: f64| (us.max(0.0) / 1e3 + 1.0).floor() / 1e3;
        let experiment = &mut self.experiment;
        match edit {
            Edit::Rules(text) => rewrite(experiment, text),
            Edit::Parameter { name, text } => parameters::set(experiment, &name, Value::infer(text.trim()))?,
            Edit::Load { files, mode } => news.notice = self.load(&files, mode, file)?,
            Edit::Feed { part, target } => self.feed(part, target)?,
            Edit::Remove { part } => self.remove(part),
            Edit::Subscribe { broker, keep_rules, fingerprint } => self.subscribe(&broker, keep_rules, fingerprint),
            Edit::Flag { part, name, value } => self.set_flag(part, &name, &value, file)?,
            Edit::Spike { sensor, at_us } => {
                experiment.interventions.push(Intervention::spike(seconds(at_us), sensor, SPIKE_DEGREES))
            }
            Edit::Silence { sensor, at_us } => {
                experiment.interventions.push(Intervention::silence(seconds(at_us), sensor, SILENCE_SECONDS))
            }
            Edit::ClearInterventions => experiment.interventions.clear(),
            Edit::Mark(stretch) => self.mark(stretch)?,
            Edit::Unmark(stretch) => self.unmark(stretch)?,
            Edit::Event(edit) => {
                news.added = rearrange::edit(experiment, edit)?;
                // No file holds the events as they now are.
                self.origins = vec![None; parts(experiment).count()];
            }
        }
        Ok(())
    }

    fn subscribe(&mut self, broker: &Broker, keep_rules: bool, fingerprint: String) {
        let earlier = mem::take(&mut self.experiment);
        let origin =
            Origin { name: SUBSCRIPTION_FILE.into(), fingerprint: Some(fingerprint), encoding: None, part: None };
        self.origins.splice(..earlier.inputs.len(), [Some(origin)]);
        self.left_out = false;
        let experiment = &mut self.experiment;
        let filters: Vec<&str> = broker.topics.iter().map(|(_, filter)| filter.as_str()).collect();
        experiment.source = Source::Inline;
        experiment.title = format!("Messages on {}", filters.join(" and ")).chars().take(200).collect();
        view::store_broker(broker, &mut experiment.view);
        if keep_rules {
            (experiment.parameters, experiment.tables, experiment.zone) =
                (earlier.parameters, earlier.tables, earlier.zone);
        }
        rewrite(experiment, if keep_rules { earlier.rules } else { starter::FOR_A_BROKER.into() });
        let program = Program {
            rules: experiment.rules.clone(),
            parameters: experiment.parameters.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect(),
            zone: experiment.zone.clone(),
            ..Program::default()
        };
        let mut writer = recording::Writer::default();
        writer.start_live(&program);
        writer.command(&Command::Correct { retention: Retention::default(), rows: 0 });
        experiment.inputs = vec![Inline::new("", writer.lines)];
        self.origins.truncate(1 + experiment.tables.len());
    }

    fn set_flag(&mut self, part: usize, name: &str, value: &str, file: ReadFile<'_>) -> Result<(), Refusal> {
        let had_starter = self.has_starter();
        let given = Some(value.trim().to_owned()).filter(|value| !value.is_empty());
        let inline = parts(&mut self.experiment).nth(part).ok_or("there is no data")?;
        match name {
            "encoding" => {
                let origin = Origin { encoding: given, ..self.origins[part].clone().ok_or("there is no file")? };
                inline.text = self.posted.part(&origin, file)?;
                self.origins[part] = Some(origin);
            }
            // As with `--zone`, one zone serves the reader and the rules.
            "zone" if given.as_deref().is_some_and(|zone| Zone::named(zone).is_none()) => {
                return Err(format!("`{value}` is not a time zone; write one as Europe/Berlin or +02:00"));
            }
            "zone" => {
                parts(&mut self.experiment).for_each(|inline| inline.read.zone = None);
                self.experiment.zone = given;
            }
            _ => inline.read.set(name, value)?,
        }
        self.forget_event_keys();
        if had_starter {
            self.write_starter();
        }
        Ok(())
    }
}
