//! The source and the sink `kafka`.

mod client;
mod cluster;
mod committer;
mod courier;
mod cursor;
mod discovery;
mod gate;
mod group;
mod haul;
mod listener;
mod log;
mod loss;
#[expect(unsafe_code, reason = "the rdkafka crate does not wrap librdkafka's batch calls")]
mod native;
mod producer;
mod progress;
mod reader;
mod refusal;
mod routine;
mod rules;
mod security;
mod settings;
mod sink;
mod source;
#[cfg(test)]
mod tests;
mod topics;
mod transactions;
mod watch;

use std::fmt;
use std::time::Duration;

pub use self::cluster::KafkaAccess;
pub use self::committer::LogCommitter;
pub use self::log::{Marker, TransactionalLog};
pub use self::loss::OnDataLoss;
pub use self::refusal::Refusal;
pub use self::sink::KafkaSink;
pub use self::source::{KafkaSource, KafkaSourceSettings, Start};

/// How long brokers may fail to answer before the job goes back to its last checkpoint.
const TIMEOUT: Duration = Duration::from_secs(15);

/// One partition of one topic.
#[derive(Clone, Debug, PartialEq, Eq)]
struct TopicPartition {
    topic: String,
    number: i32,
}

impl TopicPartition {
    fn parse(name: &str) -> Option<Self> {
        let (topic, number) = name.rsplit_once('/')?;
        Some(Self { topic: topic.to_owned(), number: number.parse().ok()? })
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.number)
    }
}
