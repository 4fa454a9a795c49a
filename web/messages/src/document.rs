//! Opening, editing and sharing an experiment.

use serde::{Deserialize, Serialize};

use crate::{Broker, Progress, Table};

/// What the page opens when its address holds nothing.
pub const FIRST_PRESET: &str = "base";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    Rules(String),
    Parameter {
        name: String,
        text: String,
    },
    /// Takes in the file that came with the request: data, rules or a whole experiment.
    Load {
        /// Whether the user was asked for [`Opened::missing_file`]. The worker cannot tell this itself: it is sent one
        /// file at a time, so large data always looks missing while another file is being loaded.
        awaited: bool,
    },
    /// Makes the data an empty recording, which [`Hear`](crate::Hear) then adds to.
    Subscribe {
        broker: Broker,
        keep_rules: bool,
    },
    /// Sets how the data is read. An empty value leaves it to detection.
    Flag {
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
}

/// A change to the events of a small example, which are numbered from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EventEdit {
    Move {
        event: u32,
        to_us: f64,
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
        /// The file that is posted together with the request, if any.
        pub file: Option<FileTag>,
        /// Whether the page keeps showing the last run if these rules do not compile.
        pub keep_run: bool,
        /// Whether the data is still growing, and so stays out of the document.
        pub live: bool,
    }

    pub struct FileTag {
        pub name: String,
        /// Differs for each file chosen, so that the worker reads a file once.
        pub serial: u32,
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
        /// Why an edit was not made.
        pub refused: Option<String>,
        /// The file that it needs and does not have.
        pub missing_file: Option<String>,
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
    }

    pub struct GetReading {}

    /// How the data was read.
    pub struct Reading {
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
