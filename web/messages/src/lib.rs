//! The messages between the playground's page and its worker.
//!
//! The page asks and the worker answers, once for each question. An answer is ready to draw and of bounded size, so the
//! page needs no engine and never holds a whole run. Times are microseconds since 1970, as JavaScript numbers.

mod chart;
mod corrections;
mod document;
mod incidents;
mod lab;
mod live;
mod run;
mod timeline;

pub use chart::*;
pub use corrections::*;
pub use document::*;
pub use incidents::*;
pub use lab::*;
pub use live::*;
pub use run::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use timeline::*;

/// A request, tied to the type of its answer.
pub trait Question: Into<Request> {
    type Answer: Serialize + DeserializeOwned + Clone + Send + Sync + 'static;
}

macro_rules! questions {
    ($($question:ident -> $answer:ty,)*) => {
        #[derive(Serialize, Deserialize)]
        pub enum Request {
            $($question($question),)*
        }

        $(
            impl From<$question> for Request {
                fn from(question: $question) -> Request {
                    Request::$question(question)
                }
            }

            impl Question for $question {
                type Answer = $answer;
            }
        )*
    };
}

questions! {
    GetCatalogue -> Catalogue,
    Open -> Opened,
    GetLink -> Link,
    GetReading -> Option<Reading>,
    GetWarnings -> Vec<String>,
    GetTables -> Vec<(String, Table)>,
    Advance -> Progress,
    Hear -> Heard,
    GetNeighbour -> Option<f64>,
    GetRace -> Race,
    GetCounts -> Vec<f64>,
    GetNetwork -> Network,
    GetPlot -> Plot,
    GetTable -> Table,
    Export -> String,
    GetTimeline -> Vec<Lane>,
    GetEvent -> Found,
    GetWhy -> Why,
    FindRow -> Option<Mark>,
    GetChanges -> Option<Changes>,
    GetZone -> Zone,
    GetIncidents -> Incidents,
    Seek -> Sought,
    Time -> Timing,
    Sweep -> Swept,
    GetFindings -> Findings,
}

/// Declares plain data that crosses between the page and the worker.
macro_rules! messages {
    ($($item:item)*) => {
        $(#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)] $item)*
    };
}
use messages;
