//! Keeps messages that Kafka would refuse out of checkpoints.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use millrace_dataflow::Result;
use rdkafka::error::RDKafkaErrorCode;

use super::client::{Client, unusable};
use super::progress;
use super::settings::topic_objection;
use crate::outbox::{Gate, Message};

/// The most that the headers of a batch and of its only record add to a key and a value.
const FRAMING_BYTES: usize = 100;
/// For how long an objection to a topic stands, since its user may create it.
const REMEMBER_FOR: Duration = Duration::from_secs(5);

pub(super) struct KafkaGate {
    max_size: usize,
    /// Says which topics exist, if that has to be asked.
    directory: Option<Client>,
    /// The objection, if any, to each topic that has been seen.
    verdicts: HashMap<String, Option<String>>,
    /// When objections were last dropped.
    since: Instant,
    /// The topic of the last message, if it passed. The next mostly has the same.
    last_good: Option<String>,
}

impl KafkaGate {
    pub fn new(message_max_bytes: usize, directory: Option<Client>) -> Self {
        Self {
            max_size: message_max_bytes - FRAMING_BYTES,
            directory,
            verdicts: HashMap::new(),
            since: Instant::now(),
            last_good: None,
        }
    }

    fn verdict(&mut self, topic: &str) -> Result<Option<String>> {
        if self.since.elapsed() > REMEMBER_FOR {
            self.verdicts.retain(|_, objection| objection.is_none());
            self.since = Instant::now();
        }
        if !self.verdicts.contains_key(topic) {
            self.verdicts.insert(topic.to_owned(), self.judge(topic)?);
        }
        Ok(self.verdicts[topic].clone())
    }

    fn judge(&self, topic: &str) -> Result<Option<String>> {
        use RDKafkaErrorCode::{InvalidTopic, TopicAuthorizationFailed, UnknownTopicOrPartition};
        let objection = topic_objection(topic).or_else(|| progress::objection(topic));
        let (None, Some(directory)) = (&objection, &self.directory) else { return Ok(objection) };
        Ok(match directory.look_up(topic)? {
            Err(reason @ (InvalidTopic | TopicAuthorizationFailed | UnknownTopicOrPartition)) => {
                Some(unusable(topic, reason))
            }
            _ => None,
        })
    }
}

impl Gate for KafkaGate {
    fn objection(&mut self, message: &Message<'_>) -> Result<Option<String>> {
        if message.size() > self.max_size {
            return Ok(Some(format!(
                "the message has {} bytes, more than the property `message.max.bytes` allows; \
                 raise that, and the topic's `max.message.bytes` with it",
                message.size()
            )));
        }
        if self.last_good.as_deref() == Some(message.topic) {
            return Ok(None);
        }
        let verdict = self.verdict(message.topic)?;
        self.last_good = verdict.is_none().then(|| message.topic.to_owned());
        Ok(verdict)
    }
}
