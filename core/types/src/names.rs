//! How names match, and the near miss for one that does not.

use serde::{Deserialize, Serialize};

use crate::value::Text;

/// Whether two names differ in case at most.
#[inline]
pub fn same(a: &str, b: &str) -> bool {
    // Most names that differ do so in their first letter.
    match (a.as_bytes().first(), b.as_bytes().first()) {
        (Some(a), Some(b)) if (a | b).is_ascii() && !a.eq_ignore_ascii_case(b) => false,
        _ => same_throughout(a, b),
    }
}

fn same_throughout(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// The candidate that `name` is most likely a slip for, if any is close.
pub fn near_miss<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 200;
    let name = name.to_lowercase();
    let allowed = (name.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| name.len().max(candidate.len()) <= LONGEST_NAME)
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&name, &lower);
            let abridged = name.len().min(lower.len()) >= 3 && (lower.starts_with(&name) || name.starts_with(&lower));
            let unrelated = distance >= name.chars().count();
            ((distance <= allowed && !unrelated) || abridged).then_some((distance, candidate))
        })
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// A name as rules write it. An unquoted one ignores case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Name {
    pub text: Text,
    pub quoted: bool,
}

impl Name {
    pub fn plain(text: &str) -> Name {
        Name { text: text.into(), quoted: false }
    }

    pub fn matches(&self, other: &str) -> bool {
        if self.quoted { self.text == other } else { same(&self.text, other) }
    }

    /// The rest of a name with dots, if it is that of a field inside `outer`: `b.c` for `a.b.c` inside `a`.
    pub fn inside(&self, outer: &str) -> Option<Name> {
        let (head, rest) = self.text.split_at_checked(outer.len())?;
        let rest = rest.strip_prefix('.').filter(|_| if self.quoted { head == outer } else { same(head, outer) })?;
        Some(Name { text: rest.into(), quoted: self.quoted })
    }

    /// The position of this name among `names`. An exact match wins over one in another case.
    pub fn find<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
        let exact = names.clone().position(|name| self.text == name);
        exact.or_else(|| names.into_iter().position(|name| self.matches(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_is_a_slip_or_an_abridgement() {
        let fields = ["temperature", "humidity", "x"];
        assert_eq!(near_miss("temprature", fields), Some("temperature"));
        assert_eq!(near_miss("TEMP", fields), Some("temperature"));
        assert_eq!(near_miss("y", fields), None);
        assert_eq!(near_miss("pressure", fields), None);
    }
}
