//! A received message, as the journal holds it.

use bytes::Bytes;
use millrace_dataflow::{Fault, Result, Time};
use serde::{Deserialize, Serialize};

/// The longest payload that becomes a row.
const MAX_PAYLOAD_BYTES: usize = 16 << 20;
/// How much of a longer one is kept for its dead letter.
const EXCERPT_BYTES: usize = 1024;

/// What an entry holds before its payload, in postcard.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Envelope<'a> {
    pub topic: &'a str,
    pub arrival: Time,
    /// The length of the payload as it was sent.
    size: usize,
}

impl<'a> Envelope<'a> {
    /// The entry for a message.
    pub fn seal(topic: &str, arrival: Time, payload: &[u8]) -> Result<Bytes> {
        let size = payload.len();
        let mut entry = postcard::to_stdvec(&Envelope { topic, arrival, size })?;
        entry.extend(if size > MAX_PAYLOAD_BYTES { &payload[..EXCERPT_BYTES] } else { payload });
        Ok(entry.into())
    }

    /// The entry that records a connection. It has no topic, unlike any message.
    pub fn of_connection(time: Time) -> Result<Bytes> {
        Self::seal("", time, &[])
    }

    pub fn is_message(&self) -> bool {
        !self.topic.is_empty()
    }

    /// An entry's envelope and payload.
    pub fn open(entry: &'a [u8]) -> Result<(Self, &'a [u8])> {
        postcard::take_from_bytes(entry)
            .map_err(|cause| Fault::fatal(cause).context("a journal entry is not an MQTT message"))
    }

    /// Why the payload must not be decoded, if it must not.
    pub fn objection(&self) -> Option<String> {
        (self.size > MAX_PAYLOAD_BYTES).then(|| {
            let limit = MAX_PAYLOAD_BYTES >> 20;
            format!("the message has {} bytes, over the limit of {limit} MiB", self.size)
        })
    }
}
