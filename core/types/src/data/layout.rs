//! How a query's columns are named in the rows of its stream.

use serde::{Deserialize, Serialize};

use crate::value::Text;

/// Where a query's columns go in the rows of its stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub stream: Text,
    /// The stream's fields, each with the column that fills it.
    pub fields: Vec<(Text, Option<usize>)>,
    /// A record of further fields, from `*` over a stream whose fields are not known in advance.
    pub rest: Option<usize>,
    pub start: Option<usize>,
    pub alert: Option<usize>,
    pub members: Option<usize>,
}
