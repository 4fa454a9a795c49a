//! Corrections in words, for the rows of an experiment and for those of a running service.

use crate::RowNote;

pub const LATE: &str = "late";
pub const CHANGED: &str = "changed";
pub const WITHDRAWN: &str = "withdrawn";

const MOST_VALUES: usize = 6;

/// A field's name, and its value as a table shows it unless it is null.
pub type Cell = (String, Option<String>);

/// Such as `firing, unit cellar, no temp`.
pub fn in_words(cells: &[Cell]) -> String {
    let words = cells.iter().take(MOST_VALUES).map(|(name, value)| match value {
        None => format!("no {name}"),
        Some(state) if name == "_alert" => state.clone(),
        Some(text) => format!("{name} {text}"),
    });
    words.collect::<Vec<_>>().join(", ")
}

/// What a correction has done. `old` is the row that it replaces or withdraws, and a withdrawal has no `new` cells.
pub fn correction_detail(old: Option<Vec<Cell>>, new: &[Cell]) -> String {
    let Some(mut old) = old else { return "missed at its time".into() };
    old.retain(|cell| !new.contains(cell));
    if old.is_empty() { "sent again, since it still holds".into() } else { format!("was {}", in_words(&old)) }
}

impl RowNote {
    /// `own` is the row's word and detail if it is a correction, and `later` is the word of the row that corrects it.
    pub fn new(own: Option<(&str, String)>, later: Option<&str>) -> RowNote {
        let (kind, detail) = own.unzip();
        let details: Vec<String> = detail.into_iter().chain(later.map(|word| format!("{word} later"))).collect();
        RowNote { kind: kind.unwrap_or_default().into(), detail: details.join("; "), is_void: later.is_some() }
    }
}
