//! Topic filters: which topics one matches, and which filters match a topic.

const SHARED: &str = "$share/";

use crate::Error;

/// A topic of this many levels is matched by 191 filters.
const MAX_LEVELS: usize = 6;

pub fn check(text: &str) -> Result<(), Error> {
    let advice =
        "write a topic filter after the host, such as /sensors/+; `+` is one whole level, and `#` all the rest";
    if is_valid(text) { Ok(()) } else { Err(Error::invalid(advice)) }
}

fn is_valid(filter: &str) -> bool {
    let is_sound = |level: &str| level.len() == 1 || !level.contains(['+', '#']);
    // A shared subscription has a group without wildcards, and a filter.
    let (group, proper) = split_group(filter);
    let is_whole = !filter.starts_with(SHARED) || (group.len() > SHARED.len() + 1 && !group.contains(['+', '#']));
    is_whole && rumqttc::valid_filter(proper) && filter.split('/').all(is_sound)
}

/// The `$share/GROUP/` of a shared subscription, which is otherwise empty, and the filter proper.
pub fn split_group(filter: &str) -> (&str, &str) {
    let proper = filter.strip_prefix(SHARED).and_then(|rest| Some(rest.split_once('/')?.1)).unwrap_or(filter);
    filter.split_at(filter.len() - proper.len())
}

pub fn is_shared(filter: &str) -> bool {
    !split_group(filter).0.is_empty()
}

/// Whether a subscription to `filter` may bring a message on `topic`.
pub fn matches(filter: &str, topic: &str) -> bool {
    let (_, filter) = split_group(filter);
    // Brokers have prefixes of their own, such as `$queue/`, which their messages lack.
    if filter.starts_with('$') && !topic.starts_with('$') {
        return !filter.starts_with("$SYS/");
    }
    if topic.starts_with('$') && filter.starts_with(['+', '#']) {
        return false;
    }
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        }
        if !levels.next().is_some_and(|level| wanted == "+" || wanted == level) {
            return false;
        }
    }
    levels.next().is_none()
}

/// The filters that match all that `topic` does, which may be a filter itself. Below [`MAX_LEVELS`] they have no `+`
/// that it lacks.
pub fn covering(topic: &str) -> Vec<String> {
    let (mut all, mut prefixes) = (Vec::new(), vec![String::new()]);
    for (depth, level) in topic.split('/').enumerate().take(4 * MAX_LEVELS) {
        all.extend(prefixes.iter().map(|prefix| format!("{prefix}#")));
        if level == "#" {
            return all;
        }
        let choices = [Some(level), (level != "+" && depth < MAX_LEVELS).then_some("+")];
        let longer = |prefix: &String| choices.map(|choice| choice.map(|level| format!("{prefix}{level}/")));
        prefixes = prefixes.iter().flat_map(longer).flatten().collect();
    }
    all.extend(prefixes.iter().flat_map(|prefix| [format!("{prefix}#"), prefix[..prefix.len() - 1].to_owned()]));
    all.retain(|filter| is_valid(filter));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_match_as_the_standard_says() {
        for (filter, topic, want) in [
            ("a/#", "a", true),
            ("a/+", "a", false),
            ("a/+", "a/", true),
            ("+/b", "a/b/c", false),
            ("#", "$SYS/broker/version", false),
            ("$SYS/#", "$SYS/broker/version", true),
            ("$SYS/#", "a", false),
            ("$share/g/a/+", "a/b", true),
            ("$share/g/a/+", "b/b", false),
            ("$queue/a/+", "a/b", true),
        ] {
            assert_eq!(matches(filter, topic), want, "{filter} {topic}");
        }
    }

    #[test]
    fn every_filter_that_covers_a_topic_is_listed() {
        assert_eq!(covering("a/+").join(" "), "# a/# +/# a/+/# a/+ +/+/# +/+");
        assert_eq!(covering("a/#").join(" "), "# a/# +/#");
        let deep = "a/b/c/d/e/f/g/h";
        assert!(covering(deep).iter().all(|filter| matches(filter, deep)));
        assert_eq!(covering("a/b/c/d/e/f").len(), 191);
    }
}
