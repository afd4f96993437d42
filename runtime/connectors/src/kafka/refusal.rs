//! Messages that a broker will never take.

use millrace_dataflow::Rejection;
use rdkafka::error::RDKafkaErrorCode as Code;
use serde::{Deserialize, Serialize};

use crate::message::Message;

/// A reason that lies in a message, or in its batch, and so would be given again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Refusal {
    /// It is too large.
    Size,
    /// Its timestamp is out of range.
    Timestamp,
    /// It breaks another rule of its topic.
    Invalid,
}

impl Refusal {
    pub(super) fn of(code: Code) -> Option<Self> {
        match code {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Some(Self::Size),
            Code::InvalidTimestamp => Some(Self::Timestamp),
            Code::InvalidRecord | Code::InvalidDifferentRecord => Some(Self::Invalid),
            _ => None,
        }
    }

    pub(super) fn rejection(self, message: &Message<'_>) -> Rejection {
        Rejection::of_message(message.value, self.reason(message.topic))
    }

    pub(super) fn reason(self, topic: &str) -> String {
        let cause = match self {
            Self::Size => "it is too large for the topic's `max.message.bytes`",
            Self::Timestamp => "its timestamp is outside the range that the topic takes",
            Self::Invalid => "it is invalid, as one without a key is for a compacted topic",
        };
        format!("Kafka refused the message for `{topic}`: {cause}")
    }
}
