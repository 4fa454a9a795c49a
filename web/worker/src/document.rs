//! The experiment as the user edits it, with the file that its data came from.
//!
//! Data too large for a link is left out of the document that the page keeps, and out of the link, which names the file
//! instead. It is put back from that file whenever the page has it.

use std::mem;
use std::rc::Rc;

use eddyline_core::{Options, Rules, Value};
use eddyline_driver::recording::{self, Program};
use eddyline_formats::decode_text;
use eddyline_lab::experiment::{Experiment, Inline, Intervention, Setting, Settings, Source};
use eddyline_messages::{self as messages, Broker, Edit, FileTag, Link, Open, Opened, Place, SUBSCRIPTION_FILE};
use eddyline_types::names;

use crate::catalogue::EXAMPLES;
use crate::decode::decode;
use crate::events::Events;
use crate::inputs::Read;
use crate::view::{self, ENCODING, FILE, LEFT_OUT, at, take_place};
use crate::{ReadFile, Refusal, rearrange, starter};

/// Data beyond this cannot fit a link, so it is not even tried.
const LINKABLE_BYTES: usize = 1 << 20;
const SPIKE_DEGREES: f64 = 40.0;
const SILENCE_SECONDS: f64 = 20.0;

/// A file that has been read.
struct LoadedFile {
    tag: FileTag,
    encoding: Option<String>,
    /// The encoding that it turned out to have.
    detected: String,
    text: String,
}

#[derive(Default)]
pub struct Document {
    pub experiment: Experiment,
    held: Option<LoadedFile>,
    /// The parsed inputs, with every column.
    pub read: Option<Read>,
    /// Whether the data is left out of links.
    too_large: bool,
    /// Whether the data is a recording that is still growing.
    live: bool,
}

fn text_of(view: &Settings, key: &str) -> Option<String> {
    view.get(key).map(Setting::to_string)
}

fn is_experiment(file_name: &str) -> bool {
    file_name.to_lowercase().ends_with(".toml")
}

fn data(experiment: &mut Experiment) -> impl Iterator<Item = &mut Inline> {
    experiment.inputs.iter_mut().chain(&mut experiment.tables)
}

impl Document {
    /// Leaves the plan, the problems and the progress for the caller to fill in.
    pub fn open(&mut self, open: Open, file: ReadFile<'_>) -> Result<Opened, Refusal> {
        let example = EXAMPLES.iter().find(|(name, _)| *name == open.text).map(|(_, example)| example.clone());
        self.experiment =
            example.map_or_else(|| Experiment::parse(&open.text), Ok).map_err(|error| error.to_string())?;
        self.live = open.live;
        let (tag, begins) = (open.file.as_ref(), open.edits.iter().any(|edit| matches!(edit, Edit::Subscribe { .. })));
        let mut refused = self.restore_data(tag, file).err();
        for edit in open.edits {
            refused = self.edit(edit, tag, file).err().or(refused);
        }
        self.reread();
        let begun = self.experiment.inputs.first().filter(|_| begins).map(|input| input.text.clone());
        let opened = Opened { recording: begun.unwrap_or_default(), ..self.describe()? };
        Ok(Opened {
            refused: refused.map(|why| format!("That did not work: {why}.")),
            example: self.example(),
            ..opened
        })
    }

    /// The name of the example that this experiment is, if it has not been edited.
    fn example(&self) -> Option<String> {
        let same = |(_, example): &&(&str, Experiment)| {
            example.rules == self.experiment.rules && {
                let mut example = example.clone();
                take_place(&mut example.view);
                example == self.experiment
            }
        };
        EXAMPLES.iter().find(same).map(|(name, _)| name.to_string())
    }

    /// What the page shows of an experiment that has just been opened.
    pub fn describe(&mut self) -> Result<Opened, Refusal> {
        let place = take_place(&mut self.experiment.view);
        let view = &self.experiment.view;
        let (name, missing) = (text_of(view, FILE), view.contains_key(LEFT_OUT));
        let broker = view::broker(view);
        let bytes: usize = data(&mut self.experiment).map(|inline| inline.text.len()).sum();
        self.too_large = name.is_some()
            && (self.live || bytes > LINKABLE_BYTES || (bytes > 0 && self.experiment.to_link().is_err()));
        let bare = self.bare();
        Ok(Opened {
            document: serde_json::to_string(&bare).map_err(|error| error.to_string())?,
            source: match bare.source {
                Source::Network => messages::Source::Network,
                Source::Generator => messages::Source::Generator,
                _ if name.as_ref().is_some_and(|name| self.too_large || !is_experiment(name)) => messages::Source::File,
                _ => messages::Source::Events,
            },
            missing_file: name.filter(|_| missing),
            broker,
            interventions: bare.interventions.len() as u32,
            title: bare.title,
            look_for: bare.look_for,
            rules: bare.rules,
            place,
            ..Opened::default()
        })
    }

    /// The experiment without data that is too large for a link.
    pub fn bare(&self) -> Experiment {
        let mut bare = self.experiment.clone();
        if self.too_large {
            // Tables can be left out only if they came in an experiment file, since only that file can restore them.
            let in_file =
                if self.file_name().is_some_and(|name| is_experiment(&name)) { usize::MAX } else { bare.inputs.len() };
            data(&mut bare).take(in_file).for_each(|inline| inline.text = String::new());
            bare.view.insert(LEFT_OUT.into(), true.into());
        }
        bare
    }

    pub fn events(&self) -> Option<&Rc<Events>> {
        self.read.as_ref().map(|read| &read.events)
    }

    pub fn file_name(&self) -> Option<String> {
        text_of(&self.experiment.view, FILE)
    }

    /// The encoding that was asked for and the one that was found, if the file is still available to decode again.
    pub fn encoding(&self) -> Option<(String, String)> {
        let held = self
            .held
            .as_ref()
            .filter(|held| Some(&held.tag.name) == self.file_name().as_ref() && !is_experiment(&held.tag.name))?;
        Some((held.encoding.clone().unwrap_or_default(), held.detected.clone()))
    }

    pub fn link(&self, place: &Place) -> Link {
        let bare = at(self.bare(), place);
        Link { fragment: bare.to_link().ok(), whole: !bare.view.contains_key(LEFT_OUT) }
    }

    /// The whole experiment as TOML.
    pub fn file(&self, place: &Place) -> String {
        at(self.experiment.clone(), place).to_toml()
    }

    /// Adds lines to the recording that is the data, and gives its size in bytes.
    pub fn append(&mut self, lines: &str) -> usize {
        let (Some(input), Some(read)) = (self.experiment.inputs.first_mut(), &mut self.read) else { return 0 };
        input.text.push_str(lines);
        read.append(lines);
        input.text.len()
    }

    fn reread(&mut self) {
        let present = self.experiment.source == Source::Inline && !self.experiment.view.contains_key(LEFT_OUT);
        let earlier =
            self.read.take().filter(|read| present && (self.live || !read.grown) && read.is_of(&self.experiment));
        self.read = earlier.or_else(|| present.then(|| Read::of(&self.experiment)));
    }

    fn hold(&mut self, tag: &FileTag, encoding: Option<String>, file: ReadFile<'_>) -> Result<&str, Refusal> {
        let held = match self.held.take().filter(|held| held.tag == *tag && held.encoding == encoding) {
            Some(held) => held,
            None => {
                let (text, detected) = decode(&file()?, encoding.as_deref())?;
                LoadedFile { tag: tag.clone(), encoding, detected, text }
            }
        };
        Ok(&self.held.insert(held).text)
    }

    /// Fills in the data that was left out, if `tag` is the file that it came from.
    fn restore_data(&mut self, tag: Option<&FileTag>, file: ReadFile<'_>) -> Result<(), Refusal> {
        let wanted = self.file_name().filter(|_| self.experiment.view.contains_key(LEFT_OUT));
        let Some(tag) = tag.filter(|tag| Some(&tag.name) == wanted.as_ref()) else { return Ok(()) };
        let text = self.hold(tag, text_of(&self.experiment.view, ENCODING), file)?;
        let texts = if is_experiment(&tag.name) {
            let mut whole = Experiment::from_toml(text).map_err(|error| error.to_string())?;
            data(&mut whole).map(|inline| mem::take(&mut inline.text)).collect()
        } else {
            vec![text.to_owned()]
        };
        data(&mut self.experiment).zip(texts).for_each(|(inline, text)| inline.text = text);
        self.experiment.view.remove(LEFT_OUT);
        Ok(())
    }

    fn edit(&mut self, edit: Edit, tag: Option<&FileTag>, file: ReadFile<'_>) -> Result<(), Refusal> {
        // An intervention is placed just after the playback position, so that it changes nothing already shown.
        let seconds = |us: f64| (us.max(0.0) / 1e3 + 1.0).floor() / 1e3;
        let experiment = &mut self.experiment;
        match edit {
            Edit::Rules(text) => rewrite(experiment, text),
            Edit::Parameter { name, text } => {
                experiment.set(&name, Value::infer(text.trim())).map_err(|error| error.to_string())?
            }
            Edit::Load { awaited } => self.load(tag.ok_or("no file was given")?, awaited, file)?,
            Edit::Subscribe { broker, keep_rules } => self.subscribe(&broker, keep_rules),
            Edit::Flag { name, value } => self.set_flag(&name, &value, tag, file)?,
            Edit::Spike { sensor, at_us } => {
                experiment.interventions.push(Intervention::spike(seconds(at_us), sensor, SPIKE_DEGREES))
            }
            Edit::Silence { sensor, at_us } => {
                experiment.interventions.push(Intervention::silence(seconds(at_us), sensor, SILENCE_SECONDS))
            }
            Edit::ClearInterventions => experiment.interventions.clear(),
            Edit::Event(edit) => rearrange::edit(experiment, edit)?,
        }
        Ok(())
    }

    fn subscribe(&mut self, broker: &Broker, keep_rules: bool) {
        let earlier = mem::take(&mut self.experiment);
        let experiment = &mut self.experiment;
        let filters: Vec<&str> = broker.topics.iter().map(|(_, filter)| filter.as_str()).collect();
        experiment.source = Source::Inline;
        experiment.title = format!("Messages on {}", filters.join(" and ")).chars().take(200).collect();
        experiment.view.insert(FILE.into(), SUBSCRIPTION_FILE.into());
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
        writer.start(&program);
        experiment.inputs = vec![Inline::new("", writer.lines)];
    }

    fn load(&mut self, tag: &FileTag, awaited: bool, file: ReadFile<'_>) -> Result<(), Refusal> {
        if [".ccl", ".sql"].iter().any(|ending| tag.name.to_lowercase().ends_with(ending)) {
            rewrite(&mut self.experiment, decode_text(&file()?).map_err(|error| error.to_string())?);
            return Ok(());
        }
        let same_file = self.file_name().as_ref() == Some(&tag.name);
        if awaited && same_file {
            // The file's data has been restored. Any rules in it are ignored, because the link's are newer.
            return Ok(());
        }
        let encoding = text_of(&self.experiment.view, ENCODING).filter(|_| same_file);
        let text = self.hold(tag, encoding, file)?.to_owned();
        if is_experiment(&tag.name) {
            self.experiment = Experiment::from_toml(&text).map_err(|error| format!("{}: {error}", tag.name))?;
            self.experiment.view.remove(ENCODING);
            // Data can be left out of a link, and restored later, only if its file's name is recorded.
            if data(&mut self.experiment).next().is_some() && !self.experiment.view.contains_key(LEFT_OUT) {
                self.experiment.view.insert(FILE.into(), tag.name.as_str().into());
            }
            return Ok(());
        }
        let program = recording::is_one(&text).then(|| Program::of_recording(&text)).transpose();
        let program = program.map_err(|why| format!("{}: {why}", tag.name))?;
        let untouched = self.has_starter();
        let earlier = mem::take(&mut self.experiment);
        let mut input = Inline::new("", text);
        if let ([old], true) = (earlier.inputs.as_slice(), same_file || awaited) {
            input.read = old.read.clone();
        }
        let experiment = &mut self.experiment;
        (experiment.source, experiment.inputs) = (Source::Inline, vec![input]);
        experiment.title = tag.name.chars().take(200).collect();
        experiment.view.insert(FILE.into(), tag.name.as_str().into());
        experiment.view.extend(
            earlier.view.get_key_value(ENCODING).filter(|_| same_file).map(|(key, value)| (key.clone(), value.clone())),
        );

        // The current rules are kept if they fit the new file.
        let mut kept = self.experiment.clone();
        (kept.rules, kept.parameters, kept.tables, kept.zone) =
            (earlier.rules, earlier.parameters, earlier.tables, earlier.zone);
        if let Some(Program { rules, parameters, zone, .. }) = program.filter(|_| !awaited) {
            (self.experiment.rules, self.experiment.zone) = (rules, zone);
            for (name, value) in parameters {
                self.experiment.parameters.retain(|known, _| !names::same(known, &name));
                self.experiment.parameters.insert(name, Setting(value));
            }
        } else if awaited || same_file || (earlier.source == Source::Inline && !untouched && kept.compile().is_ok()) {
            self.experiment = kept;
        } else {
            self.write_starter();
        }
        Ok(())
    }

    fn set_flag(&mut self, name: &str, value: &str, tag: Option<&FileTag>, file: ReadFile<'_>) -> Result<(), Refusal> {
        let untouched = self.has_starter();
        if name == ENCODING {
            let encoding = Some(value.to_owned()).filter(|label| !label.is_empty());
            // The last file chosen may have been one of rules.
            let tag = tag.filter(|tag| Some(&tag.name) == self.file_name().as_ref());
            let text = self.hold(tag.ok_or("choose the file again first")?, encoding.clone(), file)?.to_owned();
            self.experiment.inputs.first_mut().ok_or("there is no data")?.text = text;
            self.experiment.view.remove(ENCODING);
            self.experiment.view.extend(encoding.map(|label| (ENCODING.into(), label.as_str().into())));
        } else {
            self.experiment.inputs.first_mut().ok_or("there is no data")?.read.set(name, value)?;
        }
        if untouched {
            self.write_starter();
        }
        Ok(())
    }

    /// Whether the rules are still the starter rules that were generated for the current data.
    fn has_starter(&mut self) -> bool {
        self.reread();
        self.read.as_ref().is_some_and(|read| starter::rules(&read.events) == self.experiment.rules)
    }

    fn write_starter(&mut self) {
        self.reread();
        let rules = self.events().map(|events| starter::rules(events)).unwrap_or_default();
        rewrite(&mut self.experiment, rules);
    }
}

/// Changes the rules. A parameter's value is reset if its declaration is removed or gets a new default.
fn rewrite(experiment: &mut Experiment, text: String) {
    let outline = |text: &str| Rules::outline(text, &Options::default());
    let before = outline(&mem::replace(&mut experiment.rules, text));
    let (Ok(after), Ok(known)) = (outline(&experiment.rules), experiment.parameter_list()) else { return };
    let default = |rules: &Rules, name: &str| {
        rules
            .parameters()
            .iter()
            .find(|parameter| names::same(&parameter.name, name))
            .map(|parameter| parameter.default.clone())
    };
    experiment.parameters.retain(|name, _| {
        let defaults = before.as_ref().ok().and_then(|before| default(before, name)).zip(default(&after, name));
        known.iter().any(|known| names::same(&known.name, name)) && defaults.is_none_or(|(old, new)| old == new)
    });
}
