//! The topics of a source, by name and by pattern.

use std::collections::{BTreeMap, BTreeSet};

use millrace_dataflow::Result;
use regex::Regex;

use super::client::Client;
use super::progress;
use super::settings::topic_objection;
use crate::SettingError;

/// The number of partitions of each topic.
pub(super) type Sizes = BTreeMap<String, i32>;

#[derive(Clone, Default)]
pub(super) struct Topics {
    names: BTreeSet<String>,
    patterns: Vec<Regex>,
}

impl Topics {
    /// As in librdkafka, an entry that starts with `^` is a pattern. No topic's name can.
    pub fn parse(entries: Vec<String>) -> Result<Self, SettingError> {
        let wrong = |message| SettingError::new("topics", message);
        if entries.is_empty() {
            return Err(wrong("name at least one topic".to_owned()));
        }
        let mut topics = Self::default();
        for entry in entries {
            if entry.starts_with('^') {
                topics.patterns.push(Regex::new(&entry).map_err(|error| wrong(error.to_string()))?);
            } else if let Some(objection) = topic_objection(&entry) {
                return Err(wrong(format!("{objection}, or a pattern such as `^orders-.*`")));
            } else {
                topics.names.insert(entry);
            }
        }
        Ok(topics)
    }

    /// Whether a pattern takes `topic`. None takes Kafka's own topics or ours.
    pub fn matches(&self, topic: &str) -> bool {
        let is_internal = topic.starts_with("__") || topic == progress::TOPIC;
        !is_internal && self.patterns.iter().any(|pattern| pattern.is_match(topic))
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// The topics as they are now.
    pub fn sizes(&self, client: &Client) -> Result<Sizes> {
        let mut sizes = match self.patterns[..] {
            [] => Sizes::new(),
            _ => client.sizes_of(|topic| self.matches(topic))?,
        };
        for topic in &self.names {
            sizes.insert(topic.clone(), client.partition_count(topic)?);
        }
        Ok(sizes)
    }

    /// Words that there are no topics.
    pub fn absence(&self) -> String {
        let patterns = Vec::from_iter(self.patterns.iter().map(Regex::as_str)).join("` or `");
        format!("no topic matches `{patterns}` yet")
    }
}
