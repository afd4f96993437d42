//! Messages that a broker will never take.

use rdkafka::error::RDKafkaErrorCode as Code;
use serde::{Deserialize, Serialize};

/// A reason that lies in a message, or in its batch, and so would be given again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Refusal {
    Size,
    Timestamp,
    Invalid,
}

impl Refusal {
    pub fn of(code: Code) -> Option<Self> {
        match code {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Some(Self::Size),
            Code::InvalidTimestamp => Some(Self::Timestamp),
            Code::InvalidRecord | Code::InvalidDifferentRecord => Some(Self::Invalid),
            _ => None,
        }
    }

    pub fn reason(self, topic: &str) -> String {
        let cause = match self {
            Self::Size => "it is too large for the topic's `max.message.bytes`",
            Self::Timestamp => "its timestamp is outside the range that the topic takes",
            Self::Invalid => "it is invalid, as one without a key is for a compacted topic",
        };
        format!("Kafka refused the message for `{topic}`: {cause}")
    }
}
