//! The rules for topics and topic filters.

use rumqttc::{has_wildcards, valid_filter};

/// Mosquitto drops a client that goes deeper.
const MAX_LEVELS: usize = 200;

/// Why a broker would not take a message for `topic`, if it would not.
pub(super) fn topic_objection(topic: &str) -> Option<String> {
    let problem = if has_wildcards(topic) {
        "`+` and `#` are only for subscribing"
    } else if topic.starts_with("$SYS") || topic.starts_with("$share") {
        "it is reserved for the broker"
    } else {
        text_problem(topic)?
    };
    Some(format!("{topic:?} is not an MQTT topic: {problem}"))
}

/// Why a broker would not take a subscription to `filter`, if it would not.
pub(super) fn filter_objection(filter: &str) -> Option<String> {
    let problem = text_problem(filter).or_else(|| {
        (!valid_filter(filter)).then_some("`+` must be a whole level, and `#` the whole last one")
    })?;
    Some(format!("{filter:?} is not an MQTT topic filter: {problem}"))
}

fn text_problem(text: &str) -> Option<&'static str> {
    let is_noncharacter = |c| matches!(c, 0xFDD0..=0xFDEF) || c & 0xFFFE == 0xFFFE;
    if text.is_empty() {
        Some("it is empty")
    } else if text.len() > usize::from(u16::MAX) || text.split('/').count() > MAX_LEVELS {
        Some("it has more than 65535 bytes or 200 levels")
    } else if text.chars().any(|c| c.is_control() || is_noncharacter(u32::from(c))) {
        Some("it holds a control character")
    } else {
        None
    }
}

/// Whether a subscription to `filter` gets the messages of `topic`.
pub(super) fn matches(filter: &str, topic: &str) -> bool {
    let shared = filter.strip_prefix("$share/").and_then(|rest| rest.split_once('/'));
    let filter = shared.map_or(filter, |(_group, filter)| filter);
    if topic.starts_with('$') && filter.starts_with(['+', '#']) {
        return false;
    }
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        match (wanted, levels.next()) {
            ("#", _) => return true,
            (_, Some(level)) if wanted == "+" || wanted == level => {}
            _ => return false,
        }
    }
    levels.next().is_none()
}

/// Filters that match all that these do, and maybe more, of which no two match the same topic.
pub(super) fn without_overlaps(filters: &[String]) -> Vec<String> {
    let mut apart: Vec<String> = Vec::new();
    for filter in filters {
        let mut filter = filter.clone();
        while let Some((index, wider)) =
            apart.iter().enumerate().find_map(|(i, other)| Some((i, cover(&filter, other)?)))
        {
            apart.remove(index);
            filter = wider;
        }
        apart.push(filter);
    }
    apart
}

/// One filter for the topics of both, if they have any in common.
fn cover(a: &str, b: &str) -> Option<String> {
    // No wildcard matches a first level that starts with `$`.
    if a.starts_with('$') != b.starts_with('$') {
        return None;
    }
    let (mut a, mut b, mut levels) = (a.split('/'), b.split('/'), Vec::new());
    while levels.last() != Some(&"#") {
        levels.push(match (a.next(), b.next()) {
            (None, None) => break,
            (Some("#"), _) | (_, Some("#")) => "#",
            (Some("+"), Some(_)) | (Some(_), Some("+")) => "+",
            (Some(a), Some(b)) if a == b => a,
            _ => return None,
        });
    }
    Some(levels.join("/"))
}
