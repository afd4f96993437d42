//! Takes each message once, however many subscriptions it matches.
//!
//! A broker may send a copy for each matching subscription, and a session keeps those of filters
//! that the job no longer lists. So each subscription has an identifier, which the broker puts on
//! its copies, and the copy that counts is the one for the first filter that matches.

use xxhash_rust::xxh3::xxh3_64;

use super::topic::{filter_objection, matches};
use crate::SettingError;

/// An identifier has 28 bits: the list's edition, and in these low ones the filter's index.
const INDEX_BITS: u32 = 10;
const EDITION_BITS: u32 = 28 - INDEX_BITS;

/// A source's filters, and what one connection has seen of them.
#[derive(Clone, Hash)]
pub(super) struct Subscriptions {
    filters: Vec<String>,
    /// Tells this list's identifiers from those of the job's earlier lists.
    edition: usize,
    /// Whether a copy with this edition has come. The session's older messages come before it.
    backlog_is_over: bool,
}

impl Subscriptions {
    pub fn new(mut filters: Vec<String>) -> Result<Self, SettingError> {
        filters.sort();
        filters.dedup();
        if !(1..=1 << INDEX_BITS).contains(&filters.len()) {
            let message = format!("name between 1 and {} topic filters", 1 << INDEX_BITS);
            return Err(SettingError::new("topics", message));
        }
        if let Some(objection) = filters.iter().find_map(|filter| filter_objection(filter)) {
            return Err(SettingError::new("topics", objection));
        }
        // The top bit is set because an identifier may not be zero.
        let hash = xxh3_64(filters.join("\0").as_bytes()) >> (u64::BITS - EDITION_BITS);
        let edition = hash as usize | 1 << (EDITION_BITS - 1);
        Ok(Self { filters, edition, backlog_is_over: false })
    }

    /// Each filter, with its identifier.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.filters.iter().enumerate().map(|(index, filter)| (filter.as_str(), self.id(index)))
    }

    /// Whether to take the copy of a message for `topic` that carries the identifiers `ids`.
    pub fn admit(&mut self, topic: &str, ids: &[usize]) -> bool {
        self.backlog_is_over |= ids.iter().any(|id| id >> INDEX_BITS == self.edition);
        let Some(first) = self.filters.iter().position(|filter| matches(filter, topic)) else {
            return false;
        };
        // What was queued before the list changed has no copy with the right identifier.
        !self.backlog_is_over || ids.is_empty() || ids.contains(&self.id(first))
    }

    fn id(&self, index: usize) -> usize {
        self.edition << INDEX_BITS | index
    }
}
