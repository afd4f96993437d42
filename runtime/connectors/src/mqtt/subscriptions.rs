//! Takes each message once, however many subscriptions it matches.
//!
//! A broker may send a copy for each matching subscription, and a session keeps those of filters
//! that the job no longer lists. So each subscription has an identifier, which the broker puts on
//! its copies. A copy is dropped only if its twin has just been taken: which subscriptions existed
//! when a queued message was published cannot be known, so no rule by filter would be safe.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use super::topic::{filter_objection, matches};
use crate::SettingError;

const MAX_FILTERS: usize = 1024;

/// An identifier has 28 bits, and may not be zero.
const MAX_ID: u64 = (1 << 28) - 1;

/// A source's filters, and the last message that one connection has taken.
#[derive(Clone, Hash)]
pub(super) struct Subscriptions {
    filters: Vec<String>,
    last: Delivery,
}

/// A message as the broker sends it.
#[derive(Clone, Default, Hash)]
pub(super) struct Delivery {
    pub topic: String,
    pub payload: Bytes,
    /// The subscriptions for which it was sent.
    pub ids: Vec<usize>,
    /// Whether it comes because a subscription is new.
    pub is_retained: bool,
}

impl Subscriptions {
    pub fn new(mut filters: Vec<String>) -> Result<Self, SettingError> {
        filters.sort();
        filters.dedup();
        if !(1..=MAX_FILTERS).contains(&filters.len()) {
            let message = format!("name between 1 and {MAX_FILTERS} topic filters");
            return Err(SettingError::new("topics", message));
        }
        if let Some(objection) = filters.iter().find_map(|filter| filter_objection(filter)) {
            return Err(SettingError::new("topics", objection));
        }
        Ok(Self { filters, last: Delivery::default() })
    }

    /// Each filter, with its identifier.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.filters.iter().map(|filter| (filter.as_str(), id(filter)))
    }

    /// The message, if it is one to take.
    pub fn admit(&mut self, copy: Delivery) -> Option<&Delivery> {
        let first = self.filters.iter().find(|filter| matches(filter, &copy.topic))?;
        let has_ids = !copy.ids.is_empty();
        // Retained messages come filter by filter, so their copies are not side by side.
        if has_ids && copy.is_retained && !copy.ids.contains(&id(first)) {
            return None;
        }
        // No subscription gets a message twice, so an identifier that comes again marks the next.
        let is_twin = has_ids
            && copy.ids.iter().all(|id| !self.last.ids.contains(id))
            && (&copy.topic, &copy.payload, copy.is_retained)
                == (&self.last.topic, &self.last.payload, self.last.is_retained);
        if is_twin {
            self.last.ids.extend(copy.ids);
            return None;
        }
        self.last = copy;
        Some(&self.last)
    }
}

/// It stays the same when the other filters are edited.
fn id(filter: &str) -> usize {
    (1 + xxh3_64(filter.as_bytes()) % MAX_ID) as usize
}
