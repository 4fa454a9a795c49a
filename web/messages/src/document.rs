//! Opening, editing and sharing an experiment.

use serde::{Deserialize, Serialize};

use crate::{Broker, Progress, Stretch, Table};

/// What the page opens when its address holds nothing.
pub const FIRST_PRESET: &str = "base";
/// The name under which pasted text travels as a file.
pub const PASTED_FILE: &str = "pasted data";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    Rules(String),
    Parameter {
        name: String,
        text: String,
    },
    /// Takes in files that came with the request: data, tables, rules or a whole experiment.
    Load {
        /// Their [`FileTag::serial`]s.
        files: Vec<u32>,
        mode: LoadMode,
    },
    /// Says what a part of the data feeds. The parts are the inputs and then the tables.
    Feed {
        part: usize,
        target: String,
    },
    Remove {
        part: usize,
    },
    /// Makes the data an empty recording, which [`Hear`](crate::Hear) then adds to.
    Subscribe {
        broker: Broker,
        keep_rules: bool,
        /// What the recording is known by. It cannot be a hash, since the recording grows.
        fingerprint: String,
    },
    /// Sets how the data is read. An empty value leaves it to detection.
    Flag {
        part: usize,
        name: String,
        value: String,
    },
    Spike {
        sensor: u32,
        at_us: f64,
    },
    Silence {
        sensor: u32,
        at_us: f64,
    },
    ClearInterventions,
    Event(EventEdit),
    /// Marks an incident.
    Mark(Stretch),
    /// Removes an incident, or with `None`, all.
    Unmark(Option<Stretch>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LoadMode {
    /// In place of the present data, or as the data that a link left out.
    Replace,
    /// In place of the data that a link left out, although it differs from that.
    Substitute,
    /// Beside the present data.
    Add,
    /// As the incidents of the present data.
    Labels,
}

/// A change to the events of a small example. Each names an event by its [`Mark::key`](crate::Mark::key).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EventEdit {
    Move {
        event: u32,
        to_us: f64,
    },
    Shift {
        event: u32,
        by_us: f64,
    },
    /// Sets when an event arrives, and leaves its time alone.
    Arrive {
        event: u32,
        at_us: f64,
    },
    /// Moves its arrival.
    Delay {
        event: u32,
        by_us: f64,
    },
    /// Replaces an event's fields with those of a JSON object.
    Set {
        event: u32,
        fields: String,
    },
    Add {
        stream: String,
        at_us: f64,
    },
    Delete {
        event: u32,
    },
}

crate::messages! {
    pub struct GetCatalogue {}

    pub struct Catalogue {
        pub examples: Vec<Example>,
        pub words: Vec<Word>,
    }

    pub struct Example {
        /// What [`Open::text`] takes.
        pub name: String,
        pub section: String,
        pub title: String,
        pub look_for: String,
        /// For a preset of the CEPSwift study, what it reported: reactive and iterative throughput, and their ratio.
        pub study: Option<[f64; 3]>,
    }

    /// A keyword or function of the language.
    pub struct Word {
        pub name: String,
        pub function: bool,
        pub usage: String,
        pub help: String,
    }

    /// Opens an experiment, edits it and starts its run. It needs nothing from earlier requests, so a worker can be
    /// ended at any moment and the request made again of a new one.
    pub struct Open {
        /// A link, an example's name or an [`Opened::document`].
        pub text: String,
        pub edits: Vec<Edit>,
        /// The files that are posted together with the request.
        pub files: Vec<FileTag>,
        /// Whether to make the edits and start no run.
        pub idle: bool,
        /// Whether the page keeps showing the last run if these rules do not compile.
        pub keep_run: bool,
        /// Whether the data is still growing, and so stays out of the document.
        pub live: bool,
    }

    pub struct FileTag {
        pub name: String,
        /// Differs for each file chosen, so that the worker reads a file once.
        pub serial: u32,
        /// Known for a file that comes from the browser's storage or from a broker.
        pub fingerprint: Option<String>,
    }

    /// A file that an experiment's data came from.
    pub struct DataFile {
        pub name: String,
        /// Tells it from other files of that name. Links of the first release have none.
        pub fingerprint: Option<String>,
        /// Which of the posted files it is, if any.
        pub serial: Option<u32>,
    }

    /// Something that the user should know of an edit, and perhaps an edit that answers it, with its label.
    pub struct Notice {
        pub text: String,
        pub offer: Option<(String, Edit)>,
    }

    pub struct GetZone {
        pub name: String,
    }

    /// The zone of the rules, in which all times are shown.
    pub struct Zone {
        pub name: String,
        /// Ascending. Empty for UTC.
        pub offsets: Vec<Offset>,
    }

    pub struct Offset {
        pub from_us: f64,
        pub east_us: f64,
        /// Such as `CET`.
        pub label: String,
    }

    pub struct Opened {
        /// The experiment, without data that is too large for a link.
        pub document: String,
        /// The name of the example that this experiment is, if it has not been edited.
        pub example: Option<String>,
        pub title: String,
        pub look_for: String,
        pub rules: String,
        pub source: Source,
        /// The view and playback position that its link holds.
        pub place: Place,
        pub problems: Vec<Problem>,
        /// Whether an edit was not made. The notice then says why.
        pub refused: bool,
        pub notice: Option<Notice>,
        pub files: Vec<DataFile>,
        /// Whether the data of those files is left out of the document.
        pub left_out: bool,
        /// The names of the files that it needs and does not have.
        pub missing: Vec<String>,
        /// The streams and fields that the data has, whatever the rules read.
        pub inputs: Vec<Stream>,
        pub zone: Zone,
        /// The key of an event that an edit has just added.
        pub added: Option<u32>,
        /// The broker that its data came from.
        pub broker: Option<Broker>,
        /// The first line of a recording that has just begun.
        pub recording: String,
        pub interventions: u32,
        /// `None` if it cannot run.
        pub plan: Option<Plan>,
        pub progress: Progress,
    }

    #[derive(Copy)]
    pub enum Source {
        #[default]
        Network,
        Generator,
        Events,
        File,
    }

    pub struct Plan {
        pub sliders: Vec<Slider>,
        pub streams: Vec<Stream>,
        /// Whether there are so few events that each can be edited.
        pub editable: bool,
    }

    pub struct Slider {
        pub name: String,
        pub text: String,
        /// `None` for a parameter that is not a number.
        pub range: Option<(f64, f64)>,
        pub whole: bool,
        pub help: String,
        /// Whether it belongs to the rules, and not to the source of events.
        pub of_rules: bool,
    }

    pub struct Stream {
        pub name: Name,
        pub fields: Vec<Name>,
        /// The positions of the streams that its queries read.
        pub sources: Vec<usize>,
        pub input: bool,
    }

    pub struct Name {
        pub text: String,
        /// As the rules must spell it.
        pub spelt: String,
        /// Whether it is a field that holds only text which is no number.
        pub holds_words: bool,
    }

    /// An error or a warning.
    pub struct Problem {
        pub message: String,
        pub warning: bool,
        /// In UTF-16 units, as the editor counts.
        pub span: Option<(u32, u32)>,
        pub line: Option<u32>,
    }

    /// The view and the playback position.
    pub struct Place {
        pub view: Option<String>,
        pub moment_us: Option<f64>,
        pub playing: bool,
        pub zoom_us: Option<(f64, f64)>,
        pub column: Option<String>,
    }

    pub struct GetLink {
        pub place: Place,
    }

    pub struct Link {
        /// `#v1.…`; `None` if the rules alone are too large.
        pub fragment: Option<String>,
        /// Whether the data is in it too.
        pub whole: bool,
        /// What the link would hold, as [`Open::text`] takes it.
        pub text: String,
        /// A hash of the experiment without its place.
        pub id: String,
    }

    /// What the command would warn of after this run, and what is pending at its end.
    pub struct GetWarnings {}

    /// The first rows of each of the rules' tables.
    pub struct GetTables {}

    pub struct GetReading {
        pub part: usize,
    }

    /// An input or a table.
    pub struct Part {
        pub name: String,
        /// The stream or table that it feeds. Empty for the rules' only input, or for the streams that its rows name.
        pub target: String,
        pub unreadable: bool,
    }

    /// How the data was read.
    pub struct Reading {
        pub parts: Vec<Part>,
        /// The inputs and tables of the rules, and whether each is a table.
        pub targets: Vec<(String, bool)>,
        /// The part that the rest is about.
        pub part: usize,
        pub name: String,
        pub summary: String,
        pub error: Option<String>,
        pub warnings: Vec<String>,
        pub flags: Vec<Flag>,
        pub columns: Table,
        pub rejects: Table,
    }

    pub struct Flag {
        pub name: String,
        pub label: String,
        /// Values and their labels. Empty for free text.
        pub choices: Vec<(String, String)>,
        /// Empty if left to detection.
        pub value: String,
        pub detected: String,
        /// Whether setting this flag would fix the error.
        pub wanted: bool,
    }
}

impl Catalogue {
    /// The examples under their headings, in order.
    pub fn sections(&self) -> Vec<(String, Vec<Example>)> {
        let sections = self.examples.chunk_by(|one, next| one.section == next.section);
        sections.map(|examples| (examples[0].section.clone(), examples.to_vec())).collect()
    }
}

impl Zone {
    /// How far the zone's clocks are ahead of UTC at an instant, and what that time is called.
    pub fn at(&self, us: f64) -> (f64, &str) {
        let later = self.offsets.partition_point(|offset| offset.from_us <= us);
        self.offsets.get(later.saturating_sub(1)).map_or((0.0, "UTC"), |offset| (offset.east_us, &offset.label))
    }
}
