//! Takes each message once, however many subscriptions it matches.
//!
//! A broker may send a copy for each matching subscription, and a session keeps those of filters
//! that the job no longer lists. So each subscription has an identifier, which the broker puts on
//! its copies. A copy is dropped only if its twin has just been taken: which subscriptions existed
//! when a queued message was published cannot be known, so no rule by filter would be safe.
//!
//! MQTT 3.1.1 has no identifiers, so there filters that overlap share one wider subscription.

use xxhash_rust::xxh3::xxh3_64;

use super::MqttVersion;
use super::link::Delivery;
use super::topic::{filter_objection, matches, without_overlaps};
use crate::SettingError;

const MAX_FILTERS: usize = 1024;

/// An identifier has 28 bits, and may not be zero.
const MAX_ID: u64 = (1 << 28) - 1;

/// A source's filters, and what one connection has taken.
#[derive(Clone, Hash)]
pub(super) struct Subscriptions {
    filters: Vec<String>,
    /// What the broker is asked for.
    subscribed: Vec<String>,
    version: MqttVersion,
    retained: Retained,
    last: Delivery,
}

/// Whether retained messages are new to the job. In MQTT 3.1.1 they come whenever it subscribes.
#[derive(Clone, Copy, PartialEq, Hash)]
enum Retained {
    New,
    /// The session is an old one, and subscribing has not been answered. So any that comes is one
    /// that the last connection ended too soon to take.
    Waiting,
    /// Any that comes is sent anew for subscribing again, unless it is marked as resent.
    Old,
}

impl Subscriptions {
    pub fn new(mut filters: Vec<String>, version: MqttVersion) -> Result<Self, SettingError> {
        filters.sort();
        filters.dedup();
        if !(1..=MAX_FILTERS).contains(&filters.len()) {
            let message = format!("name between 1 and {MAX_FILTERS} topic filters");
            return Err(SettingError::new("topics", message));
        }
        if let Some(objection) = filters.iter().find_map(|filter| filter_objection(filter)) {
            return Err(SettingError::new("topics", objection));
        }
        let subscribed = match version {
            MqttVersion::V3 => without_overlaps(&filters),
            MqttVersion::V5 => filters.clone(),
        };
        Ok(Self {
            filters,
            subscribed,
            version,
            retained: Retained::New,
            last: Delivery::default(),
        })
    }

    /// Each filter to subscribe to, with its identifier.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.subscribed.iter().map(|filter| (filter.as_str(), id(filter)))
    }

    /// Notes that the broker has accepted the connection.
    pub fn begin(&mut self, has_session: bool) {
        if has_session && self.version == MqttVersion::V3 {
            self.retained = Retained::Waiting;
        }
    }

    /// Notes that the broker has answered a request to subscribe.
    pub fn note_answer(&mut self) {
        if self.retained == Retained::Waiting {
            self.retained = Retained::Old;
        }
    }

    /// The message, if it is one to take.
    pub fn admit(&mut self, copy: Delivery) -> Option<&Delivery> {
        if copy.is_retained {
            if self.retained == Retained::Old && !copy.is_resent {
                return None;
            }
            // Where those that were left over end cannot be known, and a repeat is the lesser harm.
            self.retained = Retained::New;
        }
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
